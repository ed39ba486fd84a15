package operator

import (
	"reflect"

	"github.com/reprise-stream/reprise/encoding"
	"github.com/reprise-stream/reprise/internal/sched"
)

// maxBatchBytes keeps a batch of very large structs from taking hundreds of times their memory.
const maxBatchBytes = 256 << 10

func batchLimit[T any](c *Context) int {
	return max(1, min(c.chain.batchRecords, maxBatchBytes/max(1, int(reflect.TypeFor[T]().Size()))))
}

// An Output collects what a step emits into batches. The chain has it pass them on after
// each input batch and each hook, so no record waits for others.
type Output[T any] struct {
	// Copies says that no step gets what a record refers to, but only a copy.
	Copies bool

	// There is always room for one more record than are selected.
	records   []T
	selection []Selected
	limit     int
	// used is how many records may still refer to memory.
	used int
	// ownOrigin says that the cursor is not the chain's.
	ownOrigin bool
	cursor    *Cursor
	yielder   *sched.Yielder
	deliver   Handler[T]
}

// An anyOutput is an Output of any type.
type anyOutput interface {
	Pass()
	release()
}

// NewOutput returns the Output of a port. Unless the step guarantees that what its records
// refer to is theirs alone, such records go on one by one, before it can change that. The steps
// that follow then get copies, so that they cannot change it either.
func NewOutput[T any](c *Context, port int, owned bool) *Output[T] {
	o := &Output[T]{records: make([]T, 1), limit: batchLimit[T](c), cursor: c.Cursor(), yielder: c.Yielder, deliver: Readers[T](c, port)}
	lent := !owned && encoding.TraitsOf[T]().References
	if c.interleaves || lent {
		o.limit = 1
	}
	if own := encoding.NewCopier[T](); own != nil && lent && !c.chain.sharesRecords && c.stepsFed(port) > 0 {
		o.deliver, o.Copies = copying(c, o.deliver, own), true
	}
	if c.chain.carriesRequests && !c.spec.CarriesRequests {
		o.cursor, o.ownOrigin = new(Cursor), true // What it emits need not come from the record at hand.
	}
	c.collectors = append(c.collectors, o)
	return o
}

// Next lends the record to fill in, which may hold an old value. Emit must follow at once.
func (o *Output[T]) Next() *T { return &o.records[len(o.selection)] }

// Emit adds the record of Next to the batch.
func (o *Output[T]) Emit(at int64) {
	n := len(o.selection)
	o.selection = append(o.selection, Selected{At: at, Index: int32(n), Origin: o.cursor.Origin})
	if n+1 == len(o.records) {
		o.makeRoom()
	}
}

func (o *Output[T]) makeRoom() {
	if n := len(o.records); n < o.limit {
		o.records = append(o.records, make([]T, min(n, o.limit-n))...)
	} else {
		o.Pass()
		o.yielder.Worked(n) // One record or watermark can make any number.
	}
}

// Add is an Emit.
func (o *Output[T]) Add(at int64, record *T) {
	o.records[len(o.selection)] = *record
	o.Emit(at)
}

// Lend hands on records that lie elsewhere, which spares copying them. It may change their selection.
func (o *Output[T]) Lend(b Batch[T]) {
	o.Pass()
	for k := 0; o.ownOrigin && k < len(b.Selection); k++ {
		b.Selection[k].Origin = o.cursor.Origin
	}
	inPieces(b, o.limit, o.deliver)
}

// Pass hands the batch on.
func (o *Output[T]) Pass() {
	if selection := o.selection; len(selection) > 0 {
		o.selection, o.used = selection[:0], max(o.used, len(selection))
		o.deliver(Batch[T]{o.records, selection})
	}
}

func (o *Output[T]) release() {
	clear(o.records[:o.used])
	o.used = 0
}

// Pass hands on all that the step has emitted. That precedes whatever the step logs, so the
// causal log is as if records went down the chain one by one.
func (c *Context) Pass() {
	for _, output := range c.collectors {
		output.Pass()
	}
}

// Emitter returns an Emit that copies records to a new Output.
func Emitter[T any](c *Context, port int) Emit[T] { return NewOutput[T](c, port, false).Add }
