package operator

import (
	"slices"

	"github.com/reprise-stream/reprise/encoding"
)

// Emitter returns the function that feeds every reader of an output port. No reader can
// change what another sees: where that is possible, all but the last get a copy.
func Emitter[T any](c *Context, port int) Emit[T] {
	readers := make([]Emit[T], len(c.outputs[port]))
	for i, reader := range c.outputs[port] {
		readers[i] = reader.(Emit[T])
	}
	if len(readers) == 1 {
		return readers[0]
	}
	if len(readers) > 1 && !c.chain.sharesRecords {
		readers = withCopies(c, port, readers)
	}
	return func(at int64, record *T) {
		for _, emit := range readers {
			emit(at, record)
		}
	}
}

// withCopies puts the edges first. They only encode the record, so they need no copy.
func withCopies[T any](c *Context, port int, readers []Emit[T]) []Emit[T] {
	own := encoding.NewCopier[T]()
	steps := len(slices.DeleteFunc(slices.Clone(c.spec.Feeds), func(feed Feed) bool { return feed.Port != port }))
	if own == nil || steps == 0 {
		return readers
	}
	for i, emit := range readers[:steps-1] {
		copied := new(T)
		readers[i] = guard(c.chain, c.Name(), func(at int64, record *T) {
			*copied = *record
			own(copied)
			emit(at, copied)
		})
	}
	return slices.Concat(readers[steps:], readers[:steps])
}
