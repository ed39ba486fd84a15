package window

import (
	"github.com/reprise-stream/reprise/encoding"
	"github.com/reprise-stream/reprise/internal/graph/dag"
	"github.com/reprise-stream/reprise/internal/operator"
)

// copying holds the codecs of the types whose values must be copied. An accumulator stays
// decoded for as long as it happens to be hot. So it must borrow nothing, and must not differ
// from what decoding it would give, as a time with the name of its zone does.
type copying[T, A, R any] struct {
	// records and partials are copied on their way into an accumulator.
	records  *encoding.Codec[T]
	partials *encoding.Codec[A]
	// accumulators are copied after each change. Where that can be avoided for one that grows,
	// alone copies the accumulator of each record instead.
	accumulators, alone *encoding.Codec[A]
	// results are copied if they are the accumulator.
	results *encoding.Codec[R]
}

func (d *definition[K, T, A, R]) planCopies(step *dag.Step) {
	record, acc := encoding.TraitsOf[T](), encoding.TraitsOf[A]()
	growsLossy := acc.References && acc.Lossy
	if record.Views && acc.Text || record.Lossy && d.fn.Collects {
		d.copying.records = dag.Codec[T](step, "its input")
	}
	switch {
	case growsLossy && d.fn.Collects:
	case growsLossy && d.fn.Exact && d.fn.merges():
		d.copying.alone = dag.Codec[A](step, "its accumulator")
	case acc.Lossy || acc.Custom && !acc.References:
		d.copying.accumulators = dag.Codec[A](step, "its accumulator")
	}
	if d.combines() && (acc.Views || growsLossy) {
		d.copying.partials = dag.Codec[A](step, "its accumulator")
	}
	if d.fn.Shares && encoding.TraitsOf[R]().References && d.spec.Policy != FinalOnly {
		d.copying.results = dag.Codec[R](step, "its result")
	}
}

// byValue returns one task's form of whichever function is set, for accumulators that are copied.
func byValue[A, In any](fn func(A, In) A, inPlace func(*A, *In)) func(A, In) A {
	if inPlace == nil {
		return fn
	}
	ownAcc, ownIn := new(A), new(In)
	return func(acc A, in In) A {
		*ownAcc, *ownIn = acc, in
		inPlace(ownAcc, ownIn)
		return *ownAcc
	}
}

// inPlace returns AddTo and MergeTo, unless something has to be copied, or undone after a failure.
func (d *definition[K, T, A, R]) inPlace(c *operator.Context) (addTo func(*A, *T), mergeTo func(into, from *A)) {
	if copies := d.copying; c.HasDeadLetters() || encoding.CanKeep[A, T]() || copies.records != nil || copies.accumulators != nil || copies.alone != nil {
		return nil, nil
	}
	return d.fn.AddTo, d.fn.MergeTo
}

// adder returns a task's Add, which takes its own copy of a record if it must.
func (d *definition[K, T, A, R]) adder(c *operator.Context) func(A, T) A {
	add, own := undoable(c, byValue(d.fn.Add, d.fn.AddTo)), newCopier(d.copying.records, c.Slab)
	if own == nil {
		return operator.Owning(add)
	}
	return func(acc A, record T) A { return add(acc, *own.copy(record)) }
}

// storingAdder is adder for accumulators that stay hot.
func (d *definition[K, T, A, R]) storingAdder(c *operator.Context) func(A, T) A {
	add, alone := d.adder(c), newCopier(d.copying.alone, c.Slab)
	if alone == nil {
		return asStored(c, d.copying.accumulators, add)
	}
	var empty A
	merge := undoable(c, byValue(d.fn.Merge, d.fn.MergeTo))
	return func(acc A, record T) A { return merge(acc, *alone.copy(add(empty, record))) }
}

// asStored returns a function whose accumulators are as the store would give them back.
func asStored[A, In any](c *operator.Context, codec *encoding.Codec[A], fn func(A, In) A) func(A, In) A {
	if codec == nil || fn == nil {
		return fn
	}
	own := newCopier(codec, c.Slab)
	return func(acc A, in In) A { return *own.copy(fn(acc, in)) }
}
