package operator

import (
	"cmp"
	"slices"
)

// defaultBatchRecords is enough to spread the cost of a call and a guard, and few enough
// to stay in the processor's caches.
const defaultBatchRecords = 256

// A Batch is records on their way down a chain. Only those in the Selection count, so a
// filter moves none.
type Batch[T any] struct {
	Records []T
	// Selection is in rising order of Index.
	Selection []Selected
}

// Selected is one record of a Batch.
type Selected struct {
	// At is its event time, or task.MinTime if it has none.
	At int64
	// Index is its place in Records.
	Index int32
	// Origin is the place, in the source's read, of the record that it was made from, or
	// else stands for its request; see request.go.
	Origin int32
}

// Adjacent returns how many records at the start of a selection lie side by side.
func Adjacent(selection []Selected) int {
	first, n := int(selection[0].Index), len(selection)
	if int(selection[n-1].Index) == first+n-1 {
		return n
	}
	// Indexes rise, so a stretch whose ends are as far apart as it is long has no gap.
	const stride = 8
	for n = 1; n+stride < len(selection) && int(selection[n+stride].Index) == first+n+stride; {
		n += stride
	}
	for int(selection[n].Index) == first+n {
		n++
	}
	return n
}

// A Handler takes a batch that is not empty. It borrows all of that until it returns, and
// changes nothing but what the records point to. It never panics.
type Handler[T any] func(Batch[T])

// Emit is for one record what a Handler is for a batch.
type Emit[T any] func(at int64, record *T)

// Guard returns a Handler that works in two phases: run does what can fail for each record,
// and then, if that is not nil, takes those that have not failed. The step that is named is
// blamed for an error or a panic.
//
// After a failure, the records before it go on first, and those behind it make a new batch. So
// failures come in the order of their records, however the batches fall.
//
//go:noinline
func Guard[T any](c *Context, step string, run func(Batch[T]) error, then Handler[T]) Handler[T] {
	chain := c.chain
	return func(b Batch[T]) {
		outer := chain.cursor.Selected
		for len(b.Selection) > 0 && !chain.failed {
			chain.cursor.Selected = b.Selection[0]
			err := try(run, b)
			if err != nil && chain.stopped() {
				break
			}
			done := len(b.Selection)
			var subject string
			if err != nil {
				done, subject = positionOf(b.Selection, chain.cursor.Index), Describe(&b.Records[chain.cursor.Index])
			}
			if done > 0 && then != nil {
				then(Batch[T]{b.Records, b.Selection[:done]})
			}
			if err == nil {
				break
			}
			c.Pass()
			chain.cursor.Selected, b.Selection = b.Selection[done], b.Selection[done+1:]
			chain.reject(step, subject, err)
		}
		chain.cursor.Selected = outer
	}
}

func try[T any](run func(Batch[T]) error, b Batch[T]) (err error) {
	defer Catch(&err)
	return run(b)
}

func positionOf(selection []Selected, index int32) int {
	at, _ := slices.BinarySearchFunc(selection, index, func(s Selected, index int32) int { return cmp.Compare(s.Index, index) })
	return at
}

// Listen sets the Handler of an input port.
func Listen[T any](c *Context, port int, handle Handler[T]) { c.inputs[port] = handle }

// Running returns the Handler of a step that emits through its Outputs as it runs.
func Running[T any](c *Context, run func(Batch[T]) error) Handler[T] {
	return Guard(c, c.Name(), run, func(Batch[T]) { c.Pass() })
}

// Each is Running for a step that takes records one by one.
func Each[T any](c *Context, handle Emit[T]) Handler[T] {
	chain := c.chain
	return Running(c, func(b Batch[T]) error {
		for _, s := range b.Selection {
			if chain.failed {
				break
			}
			chain.cursor.Set(s)
			handle(s.At, &b.Records[s.Index])
		}
		return nil
	})
}

// Forward hands on records that may be more than a batch of the chain takes. Where they are
// slow, it makes the batches short enough for the host program to run between them.
func Forward[T any](c *Context, b Batch[T], handle Handler[T]) {
	for rest := b.Selection; len(rest) > 0; {
		n := min(c.Yielder.Batch(c.chain.batchRecords), len(rest))
		handle(Batch[T]{b.Records, rest[:n]})
		c.Yielder.Worked(n)
		rest = rest[n:]
	}
}

// inPieces hands on a batch as several of at most a size.
func inPieces[T any](b Batch[T], size int, handle Handler[T]) {
	for rest := b.Selection; len(rest) > 0; {
		n := min(size, len(rest))
		handle(Batch[T]{b.Records, rest[:n]})
		rest = rest[n:]
	}
}

// Sized returns a slice of a length, in the memory of another if that is large enough.
func Sized[T any](room []T, n int) []T { return slices.Grow(room[:0], n)[:n] }
