package dag

import (
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/reprise-stream/reprise/internal/operator"
)

// PartitionByKey keeps a key's records together wherever they would be dealt to the reader's
// tasks in turn. Those that can stay in their task still do.
func (s Stream[T]) PartitionByKey(appendKey func(dst []byte, record *T) []byte) Stream[T] {
	router := func(channels int, cursor *operator.Cursor) func(operator.Batch[T], []int) {
		var key []byte
		return func(b operator.Batch[T], to []int) {
			if channels == 1 {
				clear(to)
				return
			}
			for k, s := range b.Selection {
				key = appendKey(key[:0], &b.Records[cursor.Move(s.Index)])
				to[k] = int(xxh3.Hash(key) % uint64(channels))
			}
		}
	}
	s.branches = slices.Clone(s.branches)
	for i, b := range s.branches {
		if b.spread == forward || b.spread == rebalance {
			s.branches[i].router = router
		}
	}
	return s
}
