package operator

import (
	"context"
	"sync/atomic"
)

// A Cursor is the record that the innermost step of a chain is at. A loop over a batch moves
// it before users' code sees a record, which is all that a guard needs to name the one at fault.
//
// Once the task is to stop, a move panics. So slow code does not run for the rest of a batch.
type Cursor struct {
	Selected
	stopping *atomic.Bool
}

// Cursor returns the chain's.
func (c *Context) Cursor() *Cursor { return &c.chain.cursor }

// Set moves to a record.
func (c *Cursor) Set(record Selected) {
	c.Move(record.Index)
	c.Selected = record
}

// Move sets only the Index, and returns it. That is enough for a loop that neither emits nor rejects.
func (c *Cursor) Move(index int32) int32 {
	c.Index = index
	if c.stopping.Load() {
		panic(context.Canceled)
	}
	return index
}
