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
// Numbers near the highest, as new ids are, are the quickest to add.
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
	if s.more != nil {
		if known := s.more.guess(uint64(n) / 32); known != nil {
			s.more.narrow += int64(^*known >> (n & 31) & 1)
			*known |= 1 << (n & 31)
			return
		}
	}
	s.add(n)
}

func (s *IntSet) add(n int64) {
	switch {
	case n < 0 || n > math.MaxUint32:
		s.many().addWide(n)
	case s.more != nil:
		s.more.add(wordOf(uint32(n)))
	case slices.Contains(s.few, uint32(n)):
	case len(s.few) < fewInts:
		s.few = append(s.few, uint32(n))
	default:
		s.many().add(wordOf(uint32(n)))
	}
}

func (s *IntSet) many() *manyInts {
	if s.more == nil {
		s.more = new(manyInts)
		for _, n := range s.few {
			s.more.add(wordOf(n))
		}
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
