package dag

import (
	"slices"

	"github.com/zeebo/xxh3"
)

// DealByKey keeps a key's records together wherever they would be dealt to the reader's
// tasks in turn. Those that can stay in their task still do.
func (s Stream[T]) DealByKey(appendKey func(dst []byte, record *T) []byte) Stream[T] {
	router := func(channels int) func(*T) int {
		var key []byte
		return func(record *T) int {
			if channels == 1 {
				return 0
			}
			key = appendKey(key[:0], record)
			return int(xxh3.Hash(key) % uint64(channels))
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
