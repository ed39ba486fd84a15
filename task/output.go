package task

import (
	"fmt"

	"github.com/reprise-stream/reprise/encoding"
	"github.com/reprise-stream/reprise/inflight"
)

// edge is the Output for one of a vertex's output edges.
type edge struct {
	writers  []writer
	tails    []*Tail
	progress progress
	muted    bool
}

// writer packs one channel's elements into frames, in the tail buffer of its
// in-flight log. A frame is cut only when the buffer is full, at a barrier or at a
// logged Flush or Cut, and each epoch begins a new buffer, so replay cuts the same frames.
//
//	buffer:  [ finished frames | header, elements of the open frame | free ]
//	         0                 frame                                end
type writer struct {
	task  *Task
	index int
	log   *inflight.Channel
	Tail
	frame    int
	position encoding.Position
	credits  int
}

// initOutputs builds the edges and returns the receiver of each channel.
func (t *Task) initOutputs() (receivers []string) {
	for _, names := range t.cfg.Outputs {
		receivers = append(receivers, names...)
	}
	t.cfg.InFlight.Channels = len(receivers)
	t.log = inflight.New(t.cfg.InFlight)
	t.writers = make([]writer, len(receivers))
	for i := range t.writers {
		t.writers[i] = writer{task: t, index: i, log: t.log.Channel(i)}
	}
	rest := t.writers
	for _, names := range t.cfg.Outputs {
		e := edge{writers: rest[:len(names)], progress: progress{Watermark: MinTime}}
		for i := range e.writers {
			e.tails = append(e.tails, &e.writers[i].Tail)
		}
		t.edges, rest = append(t.edges, e), rest[len(names):]
	}
	return receivers
}

func (t *Task) setMuted(muted bool) {
	t.muted = muted
	for i := range t.edges {
		t.edges[i].muted = muted
	}
}

func (e *edge) Channels() int { return len(e.writers) }

func (e *edge) Record(channel int, at int64, data []byte) {
	if !e.muted {
		e.writers[channel].records++
		e.writers[channel].write(tagRecord, at, data)
	}
}

func (e *edge) Tails() []*Tail {
	if e.muted {
		return nil
	}
	return e.tails
}

func (e *edge) Watermark(w int64) {
	if w > e.progress.Watermark {
		e.broadcast(tagWatermark, w)
	}
}

func (e *edge) Idle(idle bool) {
	if idle != e.progress.Idle {
		e.broadcast(tagIdle, int64(flag(idle)))
	}
}

func (e *edge) Loaded(start Start) {
	if start > e.progress.Loaded {
		e.broadcast(tagEnd, int64(start))
	}
}

func (e *edge) End() {
	if !e.progress.Ended {
		e.broadcast(tagEnd, 0)
	}
}

func (e *edge) broadcast(kind tag, at int64) {
	e.progress = e.progress.after(kind, at)
	for i := range e.writers {
		e.writers[i].write(kind, at, nil)
	}
}

func (w *writer) write(kind tag, at int64, data []byte) {
	size := elementHeaderBytes + len(data)
	if w.end+size > len(w.buffer) {
		w.cut(encoding.FrameElements)
		if encoding.FrameHeaderBytes+size > w.task.cfg.InFlight.Pool.BufferBytes() {
			w.writeLarge(at, data)
			return
		}
		w.begin()
	}
	element := w.buffer[w.end : w.end+size]
	putElementHeader(element, kind, at, len(data))
	copy(element[elementHeaderBytes:], data)
	w.end += size
}

func (w *writer) writeLarge(at int64, data []byte) {
	if len(data) > MaxRecordBytes {
		w.task.fail(fmt.Errorf("task %s: a record of %d bytes is over the limit of %d", w.task.cfg.Name, len(data), MaxRecordBytes))
		return
	}
	w.begin()
	putElementHeader(w.buffer[w.end:], tagRecord, at, len(data))
	w.end += elementHeaderBytes
	for kind := encoding.FrameFirstPart; ; kind = encoding.FrameNextPart {
		n := copy(w.buffer[w.end:], data)
		w.end += n
		w.cut(kind)
		data = data[n:]
		if len(data) == 0 {
			return
		}
		w.begin()
	}
}

func (w *writer) begin() {
	// One turn can emit more than the pool holds, such as when a window closes.
	if w.task.cfg.InFlight.Pool.Exhausted() {
		w.log.Seal()
		w.task.spill()
	}
	w.buffer = w.log.Begin(uint64(w.task.epoch))
	w.frame, w.end = 0, encoding.FrameHeaderBytes
}

// cut finishes the open frame, if it holds anything, and opens the next behind it.
func (w *writer) cut(kind encoding.FrameKind) {
	if w.end <= w.frame+encoding.FrameHeaderBytes {
		return
	}
	frame := encoding.SealFrame(w.buffer[w.frame:w.end], kind, w.position.Next)
	w.position = w.position.After(frame)
	w.task.status.Sent, w.records = w.task.status.Sent+w.records, 0
	w.log.Extend(w.end, frame.Sequence)
	w.frame, w.end = w.end, w.end+encoding.FrameHeaderBytes
	w.task.fail(w.task.session.Produced(w.index, w.position))
}

// barrier follows a flush.
func (w *writer) barrier(epoch Epoch, p progress) {
	if w.end+loadedBarrierBytes > len(w.buffer) {
		w.begin()
	}
	w.end += putBarrier(w.buffer[w.end:], epoch, p)
	w.cut(encoding.FrameBarrier)
	w.log.Seal()
	w.buffer, w.frame, w.end = nil, 0, 0
}

func (t *Task) flush(all bool) {
	t.chain.Flush(all)
	for i := range t.writers {
		t.writers[i].cut(encoding.FrameElements)
	}
}
