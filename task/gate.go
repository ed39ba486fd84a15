package task

import (
	"github.com/reprise-stream/reprise/bufpool"
	"github.com/reprise-stream/reprise/encoding"
)

// gate is a task's input channels: their queues, the alignment of barriers and
// the merging of watermarks.
type gate struct {
	channels []channel
	last     int // the channel taken last, for round robin
	// merged is the progress that the chain has been told.
	merged progress

	aligning Epoch // 0 unless some channels wait for a barrier on the others
	blocked  int
}

// channelState is the part of an input channel that a snapshot holds.
type channelState struct {
	Position encoding.Position
	Progress progress
}

type channel struct {
	channelState
	edge int
	// queue is as long as the channel has credits, at most.
	queue   []bufpool.Slice
	blocked bool
	// large collects an element that spans frames. No barrier falls inside one.
	large []byte
}

func (g *gate) init(inputs []Input) {
	g.merged.Watermark = MinTime
	g.channels = make([]channel, len(inputs))
	for i, input := range inputs {
		g.channels[i].edge = input.Edge
		g.channels[i].Progress.Watermark = MinTime
	}
}

func (c *channel) push(frames bufpool.Slice) { c.queue = append(c.queue, frames) }

// peek returns the next frame. Whoever delivered it has checked its form.
func (c *channel) peek() (encoding.Frame, bool) {
	if len(c.queue) == 0 {
		return encoding.Frame{}, false
	}
	frame, _, err := encoding.NextFrame(c.queue[0].Data)
	return frame, err == nil
}

// pop moves past a frame, and reports whether that used up a delivery.
func (c *channel) pop(frame encoding.Frame) bool {
	c.Position = c.Position.After(frame)
	head := &c.queue[0]
	head.Data = head.Data[encoding.FrameHeaderBytes+len(frame.Payload):]
	if len(head.Data) > 0 {
		return false
	}
	head.Release()
	c.queue = c.queue[:copy(c.queue, c.queue[1:])]
	return true
}

// next picks a channel that has a frame and is not held by alignment.
func (g *gate) next() (int, encoding.Frame, bool) {
	for range g.channels {
		g.last++
		if g.last >= len(g.channels) {
			g.last = 0
		}
		if c := &g.channels[g.last]; !c.blocked {
			if frame, found := c.peek(); found {
				return g.last, frame, true
			}
		}
	}
	return 0, encoding.Frame{}, false
}

// block holds a channel at a barrier, and reports whether all now stand at it.
func (g *gate) block(c *channel, epoch Epoch) bool {
	g.aligning = epoch
	if !c.blocked {
		c.blocked = true
		g.blocked++
	}
	return g.blocked == len(g.channels)
}

func (g *gate) unblock() {
	g.aligning, g.blocked = 0, 0
	for i := range g.channels {
		g.channels[i].blocked = false
	}
}

// merge returns the progress of all channels together: that of the slowest active
// one. If the unfinished ones are all idle it is that of the fastest, so that the
// order in which they fell idle does not matter.
func (g *gate) merge() progress {
	slowestActive, fastestIdle := MaxTime, MinTime
	anyIdle, ended := false, true
	for i := range g.channels {
		p := g.channels[i].Progress
		ended = ended && p.Ended
		if p.Idle && p.Watermark < MaxTime {
			anyIdle, fastestIdle = true, max(fastestIdle, p.Watermark)
		} else {
			slowestActive = min(slowestActive, p.Watermark)
		}
	}
	if anyIdle && slowestActive == MaxTime {
		return progress{Watermark: fastestIdle, Idle: true}
	}
	return progress{Watermark: slowestActive, Ended: ended}
}

func (g *gate) loaded(edge int) (start Start, watermark int64) {
	start, watermark = EveryStart, MaxTime
	for i := range g.channels {
		if c := &g.channels[i]; c.edge == edge && !c.Progress.Ended {
			start, watermark = min(start, c.Progress.Loaded), min(watermark, c.Progress.Watermark)
		}
	}
	return start, watermark
}

func (g *gate) close() {
	for i := range g.channels {
		for _, frames := range g.channels[i].queue {
			frames.Release()
		}
		g.channels[i].queue = nil
	}
}
