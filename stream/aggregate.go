package stream

import (
	"github.com/reprise-stream/reprise/internal/operator/window"
	"github.com/reprise-stream/reprise/stream/agg"
)

// Aggregate sums up each window with an aggregator from package [agg], or your own.
// Sliding and session windows need one that can merge.
func Aggregate[K comparable, T, A, R any](w Windowed[K, T], name string, a agg.Aggregator[T, A, R]) Stream[Result[K, R]] {
	return aggregate(w, name, functionsOf(a))
}

func functionsOf[T, A, R any](a agg.Aggregator[T, A, R]) window.Functions[T, A, R] {
	return window.Functions[T, A, R]{Add: a.Add, Merge: a.Merge, Result: a.Result, Ignores: a.Ignores, Exact: a.Exact, Err: a.Err}
}

// AggregateInPlace is [Aggregate] with functions that take pointers.
func AggregateInPlace[K comparable, T, A, R any](w Windowed[K, T], name string, a agg.InPlace[T, A, R]) Stream[Result[K, R]] {
	return aggregate(w, name, window.Functions[T, A, R]{AddTo: a.Add, MergeTo: a.Merge, Result: a.Result})
}

// Count counts the records of each window.
func Count[K comparable, T any](w Windowed[K, T], name string) Stream[Result[K, int64]] {
	count := functionsOf(agg.Count[T]())
	count.OfCount = func(records int64) int64 { return records }
	return aggregate(w, name, count)
}

// Fold adds the records of each window, one by one, to a value that starts as zero.
// The function may change that value's slices and maps in place.
//
// Fold cannot merge two values, which [Aggregate] and [Reduce] can. So it shuffles
// every record, adds a record to each hopping window in turn, and keeps the records of
// sliding and session windows to fold them anew for each result.
func Fold[K comparable, T, A any](w Windowed[K, T], name string, add func(A, T) A) Stream[Result[K, A]] {
	if !w.spec.Kind.NeedsMerge() || add == nil {
		return aggregate(w, name, window.Functions[T, A, A]{Add: add, Result: func(acc A) A { return acc }, Shares: true})
	}
	return aggregate(w, name, window.Functions[T, []T, A]{
		Add:   func(records []T, record T) []T { return append(records, record) },
		Merge: func(records, others []T) []T { return append(records, others...) },
		Result: func(records []T) (acc A) {
			for _, record := range records {
				acc = add(acc, record)
			}
			return acc
		},
		Collects: true, Exact: true,
	})
}

// Reduce combines the records of each window into one of the same type. The outcome
// must not depend on the order in which they are combined, and the function must
// change neither of its arguments.
func Reduce[K comparable, T any](w Windowed[K, T], name string, combine func(T, T) T) Stream[Result[K, T]] {
	add := func(acc *agg.Optional[T], record *T) {
		if acc.OK {
			acc.Value = combine(acc.Value, *record)
		} else {
			acc.Value, acc.OK = *record, true
		}
	}
	return AggregateInPlace(w, name, agg.InPlace[T, agg.Optional[T], T]{
		Add: add,
		Merge: func(acc, other *agg.Optional[T]) {
			if other.OK {
				add(acc, &other.Value)
			}
		},
		Result: func(acc agg.Optional[T]) T { return acc.Value },
	})
}

func aggregate[K comparable, T, A, R any](w Windowed[K, T], name string, fn window.Functions[T, A, R]) Stream[Result[K, R]] {
	results, late := window.Aggregate(w.keyed, name, w.spec, fn,
		func(out *Result[K, R], key *K, bounds *window.Bounds, value *R, phase window.Phase) {
			out.Key, out.Value = *key, *value
			out.Window = Window(*bounds)
			out.Final, out.Retracted = phase == window.Final, phase == window.Retracted
		})
	if w.late != nil {
		*w.late = Stream[T](late)
	}
	return Stream[Result[K, R]](results)
}
