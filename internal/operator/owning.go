package operator

import "github.com/reprise-stream/reprise/encoding"

// Owning returns one task's form of an aggregator's Add. If the accumulator can keep a part of
// a record, which is only borrowed, that gives it a copy.
func Owning[A, T any](add func(A, T) A) func(A, T) A {
	own := encoding.NewCopier[T]()
	if own == nil || !encoding.CanKeep[A, T]() {
		return add
	}
	copied := new(T)
	return func(acc A, record T) A {
		*copied = record
		own(copied)
		return add(acc, *copied)
	}
}
