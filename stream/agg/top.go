package agg

import (
	"slices"

	"github.com/reprise-stream/reprise/encoding"
)

// A ranking orders the records that tie by their encoding, so that their arrival does not.
type ranking[T any] struct {
	compare func(a, b T) int
	encoder *encoder[T] // nil if no job can store such records
}

func newRanking[T any](compare func(a, b T) int) *ranking[T] {
	r := &ranking[T]{compare: compare}
	if codec, err := encoding.NewCodec[T](); err == nil {
		r.encoder = newEncoder(codec)
	}
	return r
}

func (r *ranking[T]) order(a, b *T) int {
	if order := r.compare(*a, *b); order != 0 || r.encoder == nil {
		return order
	}
	return r.encoder.compare(b, a)
}

// Top finds the n greatest records, and lists them greatest first. compare is as for
// [slices.SortFunc]. Records that tie are put in an order that depends only on their
// contents. If n is not positive, none is listed.
func Top[T any](n int, compare func(a, b T) int) Aggregator[T, []T, []T] {
	// The accumulator is a heap with the least record on top, to be replaced first.
	r := newRanking(compare)
	return Aggregator[T, []T, []T]{
		Add:     func(kept []T, record T) []T { return r.offer(kept, n, &record) },
		Ignores: func(kept []T, record T) bool { return r.refuses(kept, n, &record) },
		Merge: func(kept, others []T) []T {
			if len(kept) == 0 && len(others) <= n {
				return append(kept, others...)
			}
			for i := range others {
				kept = r.offer(kept, n, &others[i])
			}
			return kept
		},
		Result: func(kept []T) []T {
			top := slices.Clone(kept)
			for last := len(top) - 1; last > 0; last-- { // heapsort
				moved := top[last]
				top[last] = top[0]
				r.siftDown(top[:last], &moved)
			}
			return top[:max(0, min(n, len(top)))] // n may have been greater before an upgrade
		},
	}
}

func (r *ranking[T]) refuses(heap []T, n int, record *T) bool {
	return n <= 0 || len(heap) >= n && r.order(record, &heap[0]) <= 0
}

// offer adds a record to a heap of at most n. Package container/heap would allocate for each.
func (r *ranking[T]) offer(heap []T, n int, record *T) []T {
	if r.refuses(heap, n, record) {
		return heap
	}
	i := len(heap)
	if i >= n {
		r.siftDown(heap, record)
		return heap
	}
	if i == cap(heap) {
		heap = slices.Grow(heap, min(n-i, max(4, i)))
	}
	for heap = heap[:i+1]; i > 0 && r.order(record, &heap[(i-1)/2]) < 0; i = (i - 1) / 2 {
		heap[i] = heap[(i-1)/2]
	}
	heap[i] = *record
	return heap
}

// siftDown replaces a heap's first record.
func (r *ranking[T]) siftDown(heap []T, record *T) {
	i := 0
	for child := 1; child < len(heap); i, child = child, 2*child+1 {
		if child+1 < len(heap) && r.order(&heap[child+1], &heap[child]) < 0 {
			child++
		}
		if r.order(&heap[child], record) >= 0 {
			break
		}
		heap[i] = heap[child]
	}
	heap[i] = *record
}

// Best finds all records that tie for the greatest, in an order that depends only on
// their contents. compare is as for [slices.SortFunc].
func Best[T any](compare func(a, b T) int) Aggregator[T, []T, []T] {
	r := newRanking(compare)
	add := func(best []T, record T) []T {
		if len(best) > 0 {
			if order := compare(record, best[0]); order < 0 {
				return best
			} else if order > 0 {
				clear(best)
				best = best[:0]
			}
		}
		return append(best, record)
	}
	return Aggregator[T, []T, []T]{
		Add:     add,
		Ignores: func(best []T, record T) bool { return len(best) > 0 && compare(record, best[0]) < 0 },
		Merge: func(best, others []T) []T {
			for _, record := range others {
				best = add(best, record)
			}
			return best
		},
		Result: func(best []T) []T {
			best = slices.Clone(best)
			slices.SortFunc(best, func(a, b T) int { return r.order(&b, &a) })
			return best
		},
	}
}
