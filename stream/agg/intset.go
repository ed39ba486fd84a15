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
	// few holds the numbers in order while there is no more. It is encoded with one copy.
	few  []uint32
	more *manyInts
}

const fewInts = 128

// Len returns how many numbers the set has.
func (s *IntSet) Len() int64 {
	if s.more != nil {
		return s.more.len()
	}
	return int64(len(s.few))
}

// Add puts a number into the set.
func (s *IntSet) Add(n int64) {
	switch last := len(s.few) - 1; {
	case s.more != nil || n < 0 || n > math.MaxUint32:
		s.many().add(n)
	case last < 0 || last+1 < fewInts && s.few[last] < uint32(n):
		s.few = append(s.few, uint32(n))
	default:
		if i, found := slices.BinarySearch(s.few, uint32(n)); !found && len(s.few) < fewInts {
			s.few = slices.Insert(s.few, i, uint32(n))
		} else if !found {
			s.many().add(n)
		}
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
