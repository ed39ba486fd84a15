package agg

import (
	"bytes"
	"sync"

	"github.com/reprise-stream/reprise/encoding"
)

// An encoder lends the bytes of values without allocating. All tasks of a step share it.
type encoder[V any] struct {
	*encoding.Codec[V]
	buffers sync.Pool // of *[]byte
}

func newEncoder[V any](codec *encoding.Codec[V]) *encoder[V] {
	return &encoder[V]{Codec: codec, buffers: sync.Pool{New: func() any { return new([]byte) }}}
}

// encode returns a buffer to release.
func (e *encoder[V]) encode(value *V) *[]byte {
	buffer := e.buffers.Get().(*[]byte)
	*buffer = e.Append((*buffer)[:0], value)
	return buffer
}

func (e *encoder[V]) release(buffer *[]byte) { e.buffers.Put(buffer) }

func (e *encoder[V]) compare(a, b *V) int {
	both := e.encode(a)
	middle := len(*both)
	*both = e.Append(*both, b)
	order := bytes.Compare((*both)[:middle], (*both)[middle:])
	e.release(both)
	return order
}
