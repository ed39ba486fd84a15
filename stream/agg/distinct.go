package agg

import (
	"fmt"

	"github.com/reprise-stream/reprise/encoding"
)

// A Multiset is the accumulator of [Distinct]: each value with the number of its records.
type Multiset[V comparable] struct {
	byValue map[V]int64 `reprise:"_"`
	// byBytes has the values that == cannot compare. A count is behind a pointer so that
	// changing it makes no new string.
	byBytes map[string]*int64 `reprise:"ByBytes"`
	// canonical is false in a set that was migrated from a plain map.
	canonical bool `reprise:"Canonical"`
}

func (m *Multiset[V]) add(keys *encoder[V], value V, records int64) {
	if !keys.Canonical(&value) {
		data := keys.encode(&value)
		m.addBytes(*data, records)
		keys.release(data)
		return
	}
	if m.byValue == nil {
		m.byValue = make(map[V]int64)
	}
	records += m.byValue[value]
	if records == 0 {
		delete(m.byValue, value)
	} else {
		m.byValue[value] = records
	}
}

func (m *Multiset[V]) addBytes(value []byte, records int64) {
	count := m.byBytes[string(value)]
	if count == nil {
		if m.byBytes == nil {
			m.byBytes = make(map[string]*int64)
		}
		count = new(int64)
		m.byBytes[string(value)] = count
	}
	*count += records
	if *count == 0 {
		delete(m.byBytes, string(value))
	}
}

func (m *Multiset[V]) merge(keys *encoder[V], other Multiset[V]) {
	for value, records := range other.byValue {
		m.add(keys, value, records)
	}
	for value, records := range other.byBytes {
		m.addBytes([]byte(value), *records)
	}
}

// makeCanonical leaves the former maps as they are.
func (m *Multiset[V]) makeCanonical(keys *encoder[V]) {
	if !m.canonical {
		former := *m
		*m = Multiset[V]{canonical: true}
		m.merge(keys, former)
	}
}

// Distinct counts the different values among the records, exactly. It keeps each
// value with the number of its records, so it can subtract.
//
// V must be a type that can be a key, and values are the same if they would be as keys:
// all NaNs are one value, and so are times of one instant.
func Distinct[T any, V comparable](value func(T) V) Aggregator[T, Multiset[V], int64] {
	codec, err := encoding.NewKeyCodec[V]()
	if err != nil {
		err = fmt.Errorf("the values of Distinct are compared as keys: %w", err)
	}
	keys := newEncoder(codec)
	adder := func(records int64) func(Multiset[V], T) Multiset[V] {
		return func(seen Multiset[V], record T) Multiset[V] {
			v := value(record)
			seen.makeCanonical(keys)
			seen.add(keys, v, records)
			return seen
		}
	}
	return Aggregator[T, Multiset[V], int64]{
		Add: adder(1), Subtract: adder(-1), Exact: true, Err: err,
		Merge: func(seen, other Multiset[V]) Multiset[V] {
			seen.makeCanonical(keys)
			seen.merge(keys, other)
			return seen
		},
		Result: func(seen Multiset[V]) int64 {
			seen.makeCanonical(keys)
			return int64(len(seen.byValue) + len(seen.byBytes))
		},
	}
}

// DistinctInts is [Distinct] for integers. It takes far less memory, and cannot subtract.
func DistinctInts[T any, N Integer](value func(T) N) Aggregator[T, IntSet, int64] {
	return Aggregator[T, IntSet, int64]{
		Exact: true,
		Add: func(seen IntSet, record T) IntSet {
			seen.Add(int64(value(record)))
			return seen
		},
		Merge: func(seen, other IntSet) IntSet {
			seen.Merge(&other)
			return seen
		},
		Result: func(seen IntSet) int64 { return seen.Len() },
	}
}
