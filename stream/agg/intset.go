package agg

import (
	"math"
	"slices"
)

// An IntSet is a set of integers for use in accumulators. The zero IntSet is empty.
// Copies share their memory, as those of a slice do, so use only the latest.
//
// In a large set, numbers from 0 to 2³²-1 are kept in a roaring bitmap, at two bytes each
// or less where they are close together. Others are too often far apart for that to pay.
type IntSet struct {
	// few holds the numbers while there is no more. It is encoded with one copy. It is only
	// appended to, so an aggregator that panics after an Add has lost no other number.
	few  []uint32
	more *manyInts
}

const fewInts = 64

// Len returns how many numbers the set has.
func (s *IntSet) Len() int64 {
	if s.more != nil {
		return s.more.len()
	}
	return int64(len(s.few))
}

// Add puts a number into the set.
func (s *IntSet) Add(n int64) {
	switch {
	case s.more != nil || n < 0 || n > math.MaxUint32:
		s.many().add(n)
	case slices.Contains(s.few, uint32(n)):
	case len(s.few) < fewInts:
		s.few = append(s.few, uint32(n))
	default:
		s.many().add(n)
	}
}

func (s *IntSet) many() *manyInts {
	if s.more == nil {
		s.more = newManyInts(s.few)
		s.few = nil
	}
	return s.more
}

// Merge adds the numbers of another set, and shares no memory with it afterwards.
func (s *IntSet) Merge(other *IntSet) {
	for _, n := range other.few {
		s.Add(int64(n))
	}
	if other.more != nil {
		s.many().merge(other.more)
	}
}
