package process

import (
	"github.com/reprise-stream/reprise/encoding"
	"github.com/reprise-stream/reprise/internal/operator"
)

// An Emitter is an output that users' callbacks emit to.
type Emitter[T any] struct {
	output *operator.Output[T]
	// hold is nil unless the callback can be undone.
	hold operator.Emit[T]
	// own is nil unless a record can share memory with state, which lends says that it may.
	own    func(*T)
	lends  *bool
	record T
}

// NewEmitter follows Context.Attempts. The scope is nil for a step without state.
func NewEmitter[T any](c *operator.Context, s *Scope, output *operator.Output[T]) *Emitter[T] {
	e := &Emitter[T]{output: output, hold: operator.Holding(c, output)}
	if s != nil && !output.Copies {
		e.own, e.lends = encoding.NewCopier[T](), &s.lends
	}
	return e
}

// Emit sends a record on.
func (e *Emitter[T]) Emit(at int64, record T) {
	if e.hold != nil {
		e.record = record
		e.hold(at, &e.record)
		return
	}
	next := e.output.Next()
	*next = record
	if e.own != nil && *e.lends {
		e.own(next)
	}
	e.output.Emit(at)
}
