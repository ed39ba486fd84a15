// Package inflight keeps the frames that a task has made until a checkpoint
// covers them, so that a restarted receiver can have them again.
//
// The log is also the send queue. A frame is written once, into a pooled buffer;
// sending it, and sending it again, only lends a reference. So there is one path
// for live frames and replayed ones, and a receiver that is down costs nothing
// but a cursor that stands still.
//
// A Log and its channels belong to the task's goroutine, which also does the
// spilling: files are never synced, so a write is a copy into the page cache, and
// a disk that falls behind slows exactly the task that is filling it.
//
// Beyond the names that the user docs show, this package may change freely.
package inflight

import (
	"github.com/reprise-stream/reprise/bufpool"
	"github.com/reprise-stream/reprise/internal/storage/spill"
)

// Policy says when full buffers go to disk.
type Policy uint8

const (
	// WhenLow spills what the log has borrowed once the pool runs low.
	WhenLow Policy = iota
	// Eager spills each buffer as soon as it is full.
	Eager
	// Never keeps everything in memory.
	Never
)

// spillBatch bounds the buffers written or read in one call, to keep turns short.
const spillBatch = 8

// Config describes one task's log.
type Config struct {
	Pool     *bufpool.Pool
	Channels int
	Policy   Policy
	// Scratch opens a file to spill to.
	Scratch     func() (spill.File, error)
	Compression spill.Compression
	// Share is the number of full buffers that the log keeps when the pool is low.
	Share int
	// Backlog is the number of full buffers that may wait for one open channel.
	Backlog int
	// Prefetch is the number of spilled buffers read ahead of their credits.
	Prefetch int
}

// A Log holds the frames of all of a task's output channels.
type Log struct {
	cfg      Config
	channels []Channel
	spill    *spill.Spill
	// resident counts the full buffers that are in memory only.
	resident     int
	prefetched   int
	spilledBytes int64
}

// New returns an empty log whose channels are paused.
func New(cfg Config) *Log {
	l := &Log{cfg: cfg, channels: make([]Channel, cfg.Channels), spill: spill.New(cfg.Scratch, cfg.Compression)}
	for i := range l.channels {
		l.channels[i].log = l
	}
	return l
}

// Channel returns one channel's part of the log.
func (l *Log) Channel(i int) *Channel { return &l.channels[i] }

// Truncate drops the frames up to and including the barrier of a checkpoint.
func (l *Log) Truncate(epoch uint64) {
	for i := range l.channels {
		l.channels[i].dropWhile(func(s *segment) bool { return s.afterEpoch < epoch })
	}
}

// Spillable reports whether Spill could have work if the pool ran low.
func (l *Log) Spillable() bool { return l.cfg.Policy != Never && l.resident > 0 }

func (l *Log) mustSpill() bool {
	if !l.Spillable() {
		return false
	}
	return l.cfg.Policy == Eager || l.cfg.Pool.Exhausted() || l.resident > l.cfg.Share && l.cfg.Pool.Low()
}

// Spill writes a few buffers to disk if the policy says so, and reports whether
// more should follow. After an error, such as a full disk, nothing is lost.
func (l *Log) Spill() (more bool, err error) {
	for range spillBatch {
		if !l.mustSpill() {
			return false, nil
		}
		if err := l.fullest().spillOldest(); err != nil {
			return false, err
		}
	}
	return l.mustSpill(), nil
}

func (l *Log) fullest() *Channel {
	fullest := &l.channels[0]
	for i := range l.channels {
		if l.channels[i].resident() > fullest.resident() {
			fullest = &l.channels[i]
		}
	}
	return fullest
}

// Prefetch reads spilled buffers that open channels will soon have credit for.
func (l *Log) Prefetch() error {
	budget := min(spillBatch, l.cfg.Prefetch-l.prefetched)
	// Breadth first, so that channels replaying side by side share the buffers.
	for ahead, wanted := 0, true; wanted && budget > 0; ahead++ {
		wanted = false
		for i := range l.channels {
			c := &l.channels[i]
			if !c.open || c.cursor+ahead >= c.spilled {
				continue
			}
			wanted = true
			if s := &c.segments[c.cursor+ahead]; s.buffer == nil && s.end > c.from && budget > 0 {
				if err := l.load(s); err != nil {
					return err
				}
				budget--
			}
		}
	}
	return nil
}

func (l *Log) load(s *segment) error {
	buffer := l.cfg.Pool.Take(bufpool.Prefetch)
	if _, err := l.spill.Read(s.block, buffer.Bytes()[:0]); err != nil {
		buffer.Release()
		return err
	}
	s.buffer = buffer
	l.prefetched++
	return nil
}

// unload lets go of the copy in memory of a segment that is on disk.
func (l *Log) unload(s *segment) {
	if s.buffer != nil {
		s.buffer.Release()
		s.buffer = nil
		l.prefetched--
	}
}

// SpilledBytes returns how much the log has written to disk in its life.
func (l *Log) SpilledBytes() int64 { return l.spilledBytes }

// Close gives back every buffer and file.
func (l *Log) Close() error {
	for i := range l.channels {
		c := &l.channels[i]
		c.Seal()
		c.dropWhile(func(*segment) bool { return true })
	}
	return l.spill.Close()
}
