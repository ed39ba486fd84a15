package inflight

import (
	"fmt"
	"slices"

	"github.com/reprise-stream/reprise/bufpool"
	"github.com/reprise-stream/reprise/encoding"
	"github.com/reprise-stream/reprise/internal/storage/spill"
)

// A segment is one buffer of consecutive frames. Barriers seal segments, so a
// checkpoint always covers whole ones.
type segment struct {
	buffer     *bufpool.Buffer // nil while it is on disk only
	block      spill.Block
	size       int    // bytes of finished frames
	end        uint64 // the sequence number after its last frame
	afterEpoch uint64
}

// fewSegments is room that a channel never gives back.
const fewSegments = 32

// A Channel is the frames for one receiver, and a cursor at the first unsent one.
//
//	segments:  [ on disk ... | sealed, in memory ... | tail ]
//	           0             spilled                 sealed
type Channel struct {
	log             *Log
	segments        []segment
	spilled, sealed int

	open bool
	// from is the next frame that the receiver lacks. In a replay it can lie
	// beyond the tail, and the frames before it are then logged but never sent.
	from           uint64
	cursor, offset int // no frame before this place needs sending
	// slack is backlog that built up while the receiver was away.
	slack int
}

// Begin seals the tail and returns a new one for the caller to write frames into.
// afterEpoch is the last barrier before them.
func (c *Channel) Begin(afterEpoch uint64) []byte {
	c.Seal()
	buffer := c.log.cfg.Pool.Take(bufpool.Send)
	c.segments = append(c.segments, segment{buffer: buffer, afterEpoch: afterEpoch})
	return buffer.Bytes()
}

// Extend records that the tail now holds size bytes of finished frames, the last
// of which has the given sequence number. Those bytes never change again.
func (c *Channel) Extend(size int, sequence uint64) {
	tail := &c.segments[c.sealed]
	tail.size, tail.end = size, sequence+1
}

// Seal ends the tail, if there is one, so that it can be spilled and truncated.
func (c *Channel) Seal() {
	c.log.resident += len(c.segments) - c.sealed
	c.sealed = len(c.segments)
}

// Resume opens the channel at the first frame that the receiver says it lacks, or
// at the oldest one kept.
func (c *Channel) Resume(from uint64) {
	c.Pause()
	c.open, c.from, c.cursor, c.offset = true, from, 0, 0
	c.skipDelivered()
	c.ExemptBacklog()
}

// ExemptBacklog keeps the present backlog from counting as backpressure. It must still
// shrink: the task may make one buffer for every two that the receiver takes.
func (c *Channel) ExemptBacklog() { c.slack = 2 * (c.sealed - c.cursor) }

// Pause stops sending while the receiver is away.
func (c *Channel) Pause() {
	c.open = false
	for i := c.cursor; i < c.spilled; i++ {
		c.log.unload(&c.segments[i])
	}
}

// Open reports whether a receiver is there.
func (c *Channel) Open() bool { return c.open }

// Waiting returns how many full buffers have yet to be sent.
func (c *Channel) Waiting() int { return c.sealed - c.cursor }

// Congested reports that too many full buffers wait for a receiver that is there.
func (c *Channel) Congested() bool { return c.open && c.Waiting() > c.log.cfg.Backlog+c.slack/2 }

// Next returns a reference to the next unsent frames, at most one buffer of them,
// and counts them as sent. It returns the zero Slice if there are none.
func (c *Channel) Next() (bufpool.Slice, error) {
	c.skipDelivered()
	if !c.open || c.cursor == len(c.segments) || c.segments[c.cursor].end <= c.from {
		return bufpool.Slice{}, nil
	}
	s := &c.segments[c.cursor]
	if s.buffer == nil {
		if err := c.log.load(s); err != nil {
			return bufpool.Slice{}, err
		}
	}
	frames := s.buffer.Bytes()[c.offset:s.size]
	for {
		frame, rest, err := encoding.NextFrame(frames)
		if err != nil {
			return bufpool.Slice{}, fmt.Errorf("inflight: seeking frame %d: %w", c.from, err)
		}
		if frame.Sequence >= c.from {
			break
		}
		frames = rest
	}
	s.buffer.Retain()
	sent := bufpool.Slice{Buffer: s.buffer, Data: frames}
	c.from, c.offset = s.end, s.size
	c.skipDelivered()
	return sent, nil
}

func (c *Channel) skipDelivered() {
	for c.cursor < c.sealed && c.segments[c.cursor].end <= c.from {
		if c.cursor < c.spilled {
			c.log.unload(&c.segments[c.cursor])
		}
		c.cursor, c.offset, c.slack = c.cursor+1, 0, max(c.slack-1, 0)
	}
}

// Acknowledge drops the frames before next. It is for jobs that never replay, and
// keep frames only in case a connection breaks.
func (c *Channel) Acknowledge(next uint64) {
	c.dropWhile(func(s *segment) bool { return s.end <= next })
}

func (c *Channel) dropWhile(covered func(*segment) bool) {
	n := 0
	for ; n < c.sealed && covered(&c.segments[n]); n++ {
		if s := &c.segments[n]; n < c.spilled {
			c.log.unload(s)
			c.log.spill.Free(s.block)
		} else {
			s.buffer.Release()
			c.log.resident--
		}
	}
	if n == 0 {
		return
	}
	if used := max(len(c.segments), fewSegments); cap(c.segments) > 4*used {
		// One long epoch must not keep its room on the heap for good.
		c.segments = append(make([]segment, 0, used), c.segments[n:]...)
	} else {
		c.segments = slices.Delete(c.segments, 0, n)
	}
	if n > c.cursor {
		c.offset = 0
	}
	c.cursor, c.spilled, c.sealed = max(c.cursor-n, 0), max(c.spilled-n, 0), c.sealed-n
}

func (c *Channel) resident() int { return c.sealed - c.spilled }

func (c *Channel) spillOldest() error {
	l, s := c.log, &c.segments[c.spilled]
	block, err := l.spill.Write(s.buffer.Bytes()[:s.size])
	if err != nil {
		return err
	}
	s.block = block
	l.spilledBytes += int64(block.Stored())
	l.resident--
	// What is about to be sent stays, as if it had been prefetched.
	l.prefetched++
	if !c.open || c.spilled < c.cursor || l.prefetched > l.cfg.Prefetch {
		l.unload(s)
	}
	c.spilled++
	return nil
}
