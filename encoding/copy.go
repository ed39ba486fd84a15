package encoding

import "github.com/reprise-stream/reprise/encoding/internal/record"

// NewCopier returns a function that gives a value its own copy of all the slices, maps and
// pointers in it, or nil if a T has none. One goroutine at a time may use it.
//
// Fields that a [Codec] skips stay shared, and so do pointers to what it cannot encode. The
// function panics on a cyclic value, and if a [Marshaler] fails.
func NewCopier[T any]() func(value *T) { return record.Copier[T]() }
