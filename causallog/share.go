package causallog

import (
	"fmt"
	"math"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/reprise-stream/reprise/encoding"
)

// A Cursor remembers how much of each log one peer is known to hold. It lasts as
// long as the connection, since a broken one may have lost deltas.
type Cursor struct{ ends []uint64 }

// NewCursor returns the cursor of a peer that may hold nothing.
func (s *Store) NewCursor() *Cursor { return &Cursor{ends: make([]uint64, len(s.logs))} }

// Clone returns a copy.
func (c *Cursor) Clone() *Cursor { return &Cursor{ends: slices.Clone(c.ends)} }

// Within reports whether the peer has got nothing beyond an offset in each log.
func (c *Cursor) Within(offsets []uint64) bool {
	for task, end := range c.ends {
		if end > offsets[task] {
			return false
		}
	}
	return true
}

// AppendDeltas appends what must travel with a frame from a task: the part that
// the peer lacks of each log in that task's past, unless the log has already come
// as far as the depth. After an error the cursor is of no more use.
func (s *Store) AppendDeltas(dst []byte, peer *Cursor, sender int) ([]byte, error) {
	past := s.cfg.Past(sender)
	return s.encode(dst, peer, s.shared, func(task int) bool {
		return !s.cfg.Prune || past.ContainsInt(task)
	})
}

// AppendGathered appends a survivor's answer about lost tasks: their logs however
// far those have come, and the deltas that their frames would carry. The asker
// will pass those logs on as its own, so it needs what they depend on.
func (s *Store) AppendGathered(dst []byte, peer *Cursor, lost []int) ([]byte, error) {
	past := roaring.New()
	for _, task := range lost {
		past.Or(s.cfg.Past(task))
	}
	tasks := slices.Concat(s.shared, lost)
	slices.Sort(tasks)
	return s.encode(dst, peer, slices.Compact(tasks), past.ContainsInt)
}

// AppendLogs appends what a journal lacks of some logs, however far those have come.
func (s *Store) AppendLogs(dst []byte, journal *Cursor, wanted func(task int) bool) ([]byte, error) {
	return s.encode(dst, journal, s.all, wanted)
}

func (s *Store) encode(dst []byte, peer *Cursor, tasks []int, wanted func(task int) bool) ([]byte, error) {
	s.deltas, s.scratch = s.deltas[:0], s.scratch[:0]
	for _, task := range tasks {
		l := &s.logs[task]
		from := max(peer.ends[task], l.start)
		if from >= l.end || !wanted(task) {
			continue
		}
		begin := len(s.scratch)
		var err error
		if s.scratch, err = s.Since(s.scratch, task, from); err != nil {
			return dst, err
		}
		hops := min(l.hops, math.MaxInt32-1) + 1
		s.deltas = append(s.deltas, encoding.Delta{
			Vertex: l.vertex, Subtask: l.subtask, Hops: hops, Offset: from, Data: s.scratch[begin:],
		})
		peer.ends[task] = l.end
	}
	if s.cfg.Flat {
		return encoding.AppendFlatDeltas(dst, s.deltas), nil
	}
	return encoding.AppendHierarchicalDeltas(dst, s.deltas), nil
}

// Merge stores the deltas that a peer sent: all of them, or on error none.
// Replicas of a log are prefixes of one another, so the longest wins.
func (s *Store) Merge(peer *Cursor, encoded []byte) error {
	var err error
	if s.deltas, err = encoding.DecodeDeltas(s.deltas[:0], encoded); err != nil {
		return err
	}
	for _, d := range s.deltas {
		if d.Vertex >= len(s.firstTask) || d.Subtask >= s.cfg.Parallelism[d.Vertex] {
			return fmt.Errorf("causallog: a delta names subtask %d of vertex %d, which the job lacks", d.Subtask, d.Vertex)
		}
	}
	for _, d := range s.deltas {
		task := s.firstTask[d.Vertex] + d.Subtask
		l := &s.logs[task]
		if d.Offset > l.end {
			// The peer heard of a completed checkpoint before this worker did.
			s.Truncate(task, d.Offset)
		}
		end := d.Offset + uint64(len(d.Data))
		if end > l.end {
			s.Append(task, d.Data[l.end-d.Offset:])
		}
		s.lowerHops(task, d.Hops)
		peer.ends[task] = max(peer.ends[task], end)
	}
	return nil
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
