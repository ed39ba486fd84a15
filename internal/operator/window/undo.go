package window

import (
	"fmt"

	"github.com/reprise-stream/reprise/encoding"
	"github.com/reprise-stream/reprise/internal/operator"
)

// An accumulator is copied for every input up to cheapBytes. A larger one pauses that for an
// input to each of its bytesPerInput, which keeps the cost linear.
const cheapBytes, bytesPerInput = 1 << 10, 16

// An undoer sees to it that an Add or a Merge that panics has not changed its accumulator in
// place. It lets that work on a copy, or, during a pause, first on an empty accumulator.
type undoer[A, In any] struct {
	c      *operator.Context
	fn     func(A, In) A
	copier *copier[A]
	paused int
}

// undoable returns fn itself where a failure ends the job, or can leave no trace.
func undoable[A, In any](c *operator.Context, fn func(A, In) A) func(A, In) A {
	if fn == nil || !c.HasDeadLetters() || !encoding.TraitsOf[A]().References {
		return fn
	}
	codec, err := encoding.NewCodec[A]()
	if err != nil {
		c.Fail(err)
		return fn
	}
	return (&undoer[A, In]{c: c, fn: fn, copier: newCopier(codec, c.Slab)}).apply
}

func (u *undoer[A, In]) apply(acc A, in In) A {
	if u.paused > 0 && u.passesAlone(in) {
		u.paused--
		return u.inPlace(acc, in)
	}
	own := *u.copier.copy(acc)
	if size := len(u.copier.data); size > cheapBytes {
		u.paused, u.copier.data = size/bytesPerInput, nil
	}
	return u.fn(own, in)
}

func (u *undoer[A, In]) passesAlone(in In) bool {
	return operator.Safely(func() error {
		var empty A
		u.fn(empty, in)
		return nil
	}) == nil
}

func (u *undoer[A, In]) inPlace(acc A, in In) A {
	if err := operator.Safely(func() error { acc = u.fn(acc, in); return nil }); err != nil {
		u.c.Fail(fmt.Errorf("its aggregator failed on an accumulator in a way that cannot be undone, as some are too large to copy: %w", err))
	}
	return acc
}
