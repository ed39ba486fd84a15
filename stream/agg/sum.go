package agg

import (
	"errors"
	"fmt"

	"github.com/reprise-stream/reprise/stream/agg/internal/exact"
)

// ErrOverflow says that the result of a [Sum] does not fit its type of integer.
var ErrOverflow = errors.New("integer overflow")

// An ExactSum is the accumulator of [Sum].
type ExactSum[N Number] struct {
	head N          `reprise:"_"`
	tail exact.Tail `reprise:"Tail,omitzero"`
}

// Sum adds up a number from each record, exactly. So the result depends neither on the
// order of the records, nor on those that a table has taken out again.
//
// A sum of floats is rounded once. It is NaN while there is a NaN among them, or
// infinities of both signs. A sum of integers may exceed N on the way, but if a result
// does, it fails: Result panics with an error that wraps [ErrOverflow].
func Sum[T any, N Number](value func(T) N) Aggregator[T, ExactSum[N], N] {
	return Aggregator[T, ExactSum[N], N]{
		Add: func(s ExactSum[N], record T) ExactSum[N] {
			s.head = exact.Add(s.head, &s.tail, value(record))
			return s
		},
		Subtract: func(s ExactSum[N], record T) ExactSum[N] {
			s.head = exact.Subtract(s.head, &s.tail, value(record))
			return s
		},
		Merge: func(s, other ExactSum[N]) ExactSum[N] {
			s.head = exact.Merge(s.head, &s.tail, other.head, &other.tail)
			return s
		},
		Result: func(s ExactSum[N]) N {
			if exact.IsFloat[N]() {
				return exact.Float(s.head, &s.tail)
			}
			sum, overflow := exact.Integer(s.head, &s.tail)
			if overflow != "" {
				panic(fmt.Errorf("%w: the sum %s does not fit %T; sum a wider type", ErrOverflow, overflow, sum))
			}
			return sum
		},
	}
}

// A Total is the accumulator of [Mean].
type Total struct {
	// Sum lacks what rounding has cut off, and terms that are not finite.
	Sum   float64
	Count int64
	tail  exact.Tail `reprise:"Tail,omitzero"`
}

// Mean averages a number from each record. Its sum is as exact as that of [Sum], and
// cannot overflow. The mean of no records is 0.
func Mean[T any, N Number](value func(T) N) Aggregator[T, Total, float64] {
	return Aggregator[T, Total, float64]{
		Add: func(t Total, record T) Total {
			high, low := exact.Split(value(record))
			t.Sum, t.Count = exact.Add(t.Sum, &t.tail, high), t.Count+1
			if low != 0 {
				t.Sum = exact.Add(t.Sum, &t.tail, low)
			}
			return t
		},
		Subtract: func(t Total, record T) Total {
			high, low := exact.Split(value(record))
			t.Sum, t.Count = exact.Subtract(t.Sum, &t.tail, high), t.Count-1
			t.Sum = exact.Subtract(t.Sum, &t.tail, low)
			return t
		},
		Merge: func(t, other Total) Total {
			t.Sum, t.Count = exact.Merge(t.Sum, &t.tail, other.Sum, &other.tail), t.Count+other.Count
			return t
		},
		Result: func(t Total) float64 {
			if t.Count == 0 {
				return 0
			}
			return exact.Mean(t.Sum, &t.tail, t.Count)
		},
	}
}
