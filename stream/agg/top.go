package agg

import (
	"slices"

	"github.com/reprise-stream/reprise/encoding"
)

// untied orders the records that tie by their encoding, so that their arrival does not.
func untied[T any](compare func(a, b T) int) func(a, b T) int {
	codec, err := encoding.NewCodec[T]()
	if err != nil {
		return compare // no job can store such records
	}
	encoded := newEncoder(codec)
	return func(a, b T) int {
		if order := compare(a, b); order != 0 {
			return order
		}
		return encoded.compare(&b, &a)
	}
}

// Top finds the n greatest records, and lists them greatest first. compare is as for
// [slices.SortFunc]. Records that tie are put in an order that depends only on their
// contents. If n is not positive, none is listed.
func Top[T any](n int, compare func(a, b T) int) Aggregator[T, []T, []T] {
	compare = untied(compare)
	// The accumulator is a heap with the least record on top, to be replaced first.
	ignores := func(kept []T, record T) bool { return n <= 0 || len(kept) >= n && compare(record, kept[0]) <= 0 }
	add := func(kept []T, record T) []T {
		switch {
		case ignores(kept, record):
		case len(kept) < n:
			kept = append(kept, record)
			siftUp(kept, compare)
		default:
			kept[0] = record
			siftDown(kept, compare)
		}
		return kept
	}
	return Aggregator[T, []T, []T]{
		Add:     add,
		Ignores: ignores,
		Merge: func(kept, others []T) []T {
			for _, record := range others {
				kept = add(kept, record)
			}
			return kept
		},
		Result: func(kept []T) []T {
			top := slices.Clone(kept)
			slices.SortFunc(top, func(a, b T) int { return compare(b, a) })
			return top[:max(0, min(n, len(top)))] // n may have been greater before an upgrade
		},
	}
}

// siftUp restores a heap after its last item was added. Package container/heap
// would allocate for each record.
func siftUp[T any](heap []T, compare func(a, b T) int) {
	for i := len(heap) - 1; i > 0 && compare(heap[i], heap[(i-1)/2]) < 0; i = (i - 1) / 2 {
		heap[i], heap[(i-1)/2] = heap[(i-1)/2], heap[i]
	}
}

// siftDown restores a heap after its first item was replaced.
func siftDown[T any](heap []T, compare func(a, b T) int) {
	for i, child := 0, 1; child < len(heap); i, child = child, 2*child+1 {
		if child+1 < len(heap) && compare(heap[child+1], heap[child]) < 0 {
			child++
		}
		if compare(heap[child], heap[i]) >= 0 {
			return
		}
		heap[i], heap[child] = heap[child], heap[i]
	}
}

// Best finds all records that tie for the greatest, in an order that depends only on
// their contents. compare is as for [slices.SortFunc].
func Best[T any](compare func(a, b T) int) Aggregator[T, []T, []T] {
	byContents := untied(compare)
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
			slices.SortFunc(best, func(a, b T) int { return byContents(b, a) })
			return best
		},
	}
}
