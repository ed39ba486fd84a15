// Package agg holds the aggregators that windows, running aggregates and regrouped
// tables sum up records with.
package agg

import "cmp"

// An Aggregator adds records of type T to an accumulator of type A, and makes a
// result of type R from it. The zero A stands for no records. Accumulators are part
// of the job's state, so A must be a type that can be encoded.
//
// Add, Merge and Subtract own their first argument: they may change its slices and
// maps in place, and return it. They must not change their second.
type Aggregator[T, A, R any] struct {
	// Add takes in a record.
	Add func(acc A, record T) A
	// Result must not change the accumulator, nor return anything that a later
	// record would change, such as one of its slices.
	Result func(acc A) R

	// Merge, if set, takes in the records of another accumulator, without keeping
	// that one's slices or maps. Either may be zero, and the result must not depend on
	// how records were shared among accumulators. With it, records are combined before
	// the shuffle, and overlapping windows share their work.
	Merge func(acc, other A) A
	// Exact declares that merging a record's own accumulator does just what adding the record
	// does, with no rounding. A large accumulator is then checkpointed in part even where
	// records are not combined.
	Exact bool
	// Subtract, if set, undoes Add. Tables need it, to take out a row that has changed.
	Subtract func(acc A, record T) A
	// Ignores, if set, reports that Add would change nothing. That can save a copy of
	// the record, and a revision without news.
	Ignores func(acc A, record T) bool

	// Err, if set, is a mistake in making the aggregator. A job that uses it does not start.
	Err error
}

// InPlace is an [Aggregator] for a hot path, where the accumulator or the record is too large
// to pass by value. Add and Merge change *acc and nothing else, and no function keeps an argument.
type InPlace[T, A, R any] struct {
	Add func(acc *A, record *T)
	// Merge may be nil.
	Merge  func(acc, other *A)
	Result func(acc A) R
}

// Number is any type of integer or float.
type Number interface {
	Integer | ~float32 | ~float64
}

// Integer is any type of integer.
type Integer interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64
}

// Count counts the records.
func Count[T any]() Aggregator[T, int64, int64] {
	return Aggregator[T, int64, int64]{
		Add:      func(n int64, _ T) int64 { return n + 1 },
		Subtract: func(n int64, _ T) int64 { return n - 1 },
		Merge:    func(n, other int64) int64 { return n + other },
		Result:   same[int64],
	}
}

func same[V any](v V) V { return v }

// An Optional is a value that may not be there yet: the accumulator of [Min], [Max]
// and [Reduce].
type Optional[V any] struct {
	Value V
	OK    bool `reprise:"Set"`
}

// Min finds the least of a value from each record. A NaN makes the result NaN, and -0 counts as 0.
func Min[T any, V cmp.Ordered](value func(T) V) Aggregator[T, Optional[V], V] {
	return extreme(value, func(a, b V) V { return min(a, b) })
}

// Max finds the greatest of a value from each record. A NaN makes the result NaN, and -0 counts as 0.
func Max[T any, V cmp.Ordered](value func(T) V) Aggregator[T, Optional[V], V] {
	return extreme(value, func(a, b V) V { return max(a, b) })
}

func extreme[T any, V cmp.Ordered](value func(T) V, pick func(V, V) V) Aggregator[T, Optional[V], V] {
	a := reduce(value, pick)
	a.Result = func(acc Optional[V]) (result V) {
		if acc.Value != result { // which leaves 0 for -0
			result = acc.Value
		}
		return result
	}
	return a
}

// Reduce combines the records into one of the same type. The outcome must not depend
// on the order in which they are combined, and the function must change neither of
// its arguments.
func Reduce[T any](combine func(T, T) T) Aggregator[T, Optional[T], T] {
	return reduce(same[T], combine)
}

func reduce[T, V any](value func(T) V, combine func(V, V) V) Aggregator[T, Optional[V], V] {
	add := func(acc Optional[V], v V) Optional[V] {
		if acc.OK {
			v = combine(acc.Value, v)
		}
		return Optional[V]{Value: v, OK: true}
	}
	return Aggregator[T, Optional[V], V]{
		Add: func(acc Optional[V], record T) Optional[V] { return add(acc, value(record)) },
		Merge: func(acc, other Optional[V]) Optional[V] {
			if !other.OK {
				return acc
			}
			return add(acc, other.Value)
		},
		Result: func(acc Optional[V]) V { return acc.Value },
	}
}
