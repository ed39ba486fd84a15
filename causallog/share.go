package causallog

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"sync/atomic"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/reprise-stream/reprise/encoding"
)

// ErrClosed says that the store has dropped the logs that were asked for.
var ErrClosed = errors.New("causallog: the store is closed")

// A Cursor remembers how much of each log one peer is known to hold. It lasts as
// long as the connection, since a broken one may have lost deltas. One goroutine at a
// time may send with it, and another may merge.
type Cursor struct {
	ends              []atomic.Uint64
	sending, received []encoding.Delta
	scratch           []byte
}

// NewCursor returns the cursor of a peer that may hold nothing.
func (s *Store) NewCursor() *Cursor { return &Cursor{ends: make([]atomic.Uint64, len(s.logs))} }

// Ends appends to dst how far the peer holds each log.
func (c *Cursor) Ends(dst []uint64) []uint64 {
	for task := range c.ends {
		dst = append(dst, c.ends[task].Load())
	}
	return dst
}

// Rewind goes back to some Ends, since what followed them has not arrived.
func (c *Cursor) Rewind(ends []uint64) {
	for task, end := range ends {
		c.ends[task].Store(end)
	}
}

func (c *Cursor) advance(task int, end uint64) {
	for {
		if known := c.ends[task].Load(); end <= known || c.ends[task].CompareAndSwap(known, end) {
			return
		}
	}
}

// AppendDeltas appends what must travel with a frame from a task: the part that
// the peer lacks of each log in that task's past, unless the log has already come
// as far as the depth. After an error the cursor is of no more use.
func (s *Store) AppendDeltas(dst []byte, peer *Cursor, sender int) ([]byte, error) {
	past := s.cfg.Past(sender)
	return s.AppendLogs(dst, peer, func(task int) bool {
		return s.travels(task) && (!s.cfg.Prune || past.ContainsInt(task))
	})
}

func (s *Store) travels(task int) bool { return int(s.logs[task].hops.Load()) < s.cfg.Depth }

// AppendGathered appends a survivor's answer about lost tasks: their logs however
// far those have come, and the deltas that their frames would carry. The asker
// will pass those logs on as its own, so it needs what they depend on.
func (s *Store) AppendGathered(dst []byte, peer *Cursor, lost []int) ([]byte, error) {
	past := roaring.New()
	for _, task := range lost {
		past.Or(s.cfg.Past(task))
	}
	return s.AppendLogs(dst, peer, func(task int) bool {
		return past.ContainsInt(task) && (s.travels(task) || slices.Contains(lost, task))
	})
}

// AppendLogs appends what a peer or a journal lacks of some logs, however far those have
// come. It reads the disk if the peer is so far behind that they have spilled.
func (s *Store) AppendLogs(dst []byte, peer *Cursor, wanted func(task int) bool) ([]byte, error) {
	peer.sending, peer.scratch = peer.sending[:0], peer.scratch[:0]
	for task := len(s.logs) - 1; task >= 0; task-- { // downstream first; see Store
		l, known := &s.logs[task], peer.ends[task].Load()
		if known >= l.end.Load() || !wanted(task) {
			continue
		}
		scratch, from, err := s.read(peer.scratch, l, known)
		if err != nil {
			return dst, err
		}
		if data := scratch[len(peer.scratch):]; len(data) > 0 {
			hops := int(min(l.hops.Load(), math.MaxInt32-1)) + 1
			peer.sending = append(peer.sending, encoding.Delta{Vertex: l.vertex, Subtask: l.subtask, Hops: hops, Offset: from, Data: data})
			peer.advance(task, from+uint64(len(data)))
		}
		peer.scratch = scratch
	}
	if s.closed.Load() {
		return dst, ErrClosed
	}
	slices.Reverse(peer.sending)
	if s.cfg.Flat {
		return encoding.AppendFlatDeltas(dst, peer.sending), nil
	}
	return encoding.AppendHierarchicalDeltas(dst, peer.sending), nil
}

// Merge stores the deltas that a peer sent: all of them, or on error none.
// Replicas of a log are prefixes of one another, so the longest wins.
func (s *Store) Merge(peer *Cursor, encoded []byte) error {
	var err error
	if peer.received, err = encoding.DecodeDeltas(peer.received[:0], encoded); err != nil {
		return err
	}
	for _, d := range peer.received {
		if d.Vertex >= len(s.firstTask) || d.Subtask >= s.cfg.Parallelism[d.Vertex] {
			return fmt.Errorf("causallog: a delta names subtask %d of vertex %d, which the job lacks", d.Subtask, d.Vertex)
		}
	}
	for _, d := range peer.received { // upstream first, as AppendLogs wrote them
		task := s.firstTask[d.Vertex] + d.Subtask
		peer.advance(task, d.Offset+uint64(len(d.Data)))
		s.merge(&s.logs[task], d)
	}
	return nil
}

func (s *Store) merge(l *log, d encoding.Delta) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.hops.Store(int32(min(int(l.hops.Load()), d.Hops)))
	if d.Offset > l.end.Load() {
		// The peer heard of a completed checkpoint before this worker did.
		s.truncate(l, d.Offset)
	}
	if held := l.end.Load() - d.Offset; held < uint64(len(d.Data)) {
		s.append(l, d.Data[held:])
	}
}

// Restore merges a journal's entries.
func (s *Store) Restore(entries [][]byte) error {
	journal := s.NewCursor()
	for _, entry := range entries {
		if err := s.Merge(journal, entry); err != nil {
			return err
		}
	}
	return nil
}
