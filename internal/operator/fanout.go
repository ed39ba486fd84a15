package operator

import (
	"slices"

	"github.com/reprise-stream/reprise/encoding"
)

// Readers returns the Handler that feeds every reader of an output port. No reader can
// change what another sees: where that is possible, all but the last get a copy.
func Readers[T any](c *Context, port int) Handler[T] {
	readers := make([]Handler[T], len(c.outputs[port]))
	for i, reader := range c.outputs[port] {
		readers[i] = reader.(Handler[T])
	}
	if len(readers) == 1 {
		return readers[0]
	}
	if len(readers) > 1 && !c.chain.sharesRecords {
		readers = withCopies(c, port, readers)
	}
	feedAll := func(b Batch[T]) {
		for _, handle := range readers {
			handle(b)
		}
	}
	if !c.interleaves {
		return feedAll
	}
	return func(b Batch[T]) { inPieces(b, 1, feedAll) }
}

// withCopies puts the edges first. They only encode the records, so they need no copy.
func withCopies[T any](c *Context, port int, readers []Handler[T]) []Handler[T] {
	own, steps := encoding.NewCopier[T](), c.stepsFed(port)
	if own == nil || steps == 0 {
		return readers
	}
	for i, deliver := range readers[:steps-1] {
		readers[i] = copying(c, deliver, own)
	}
	return slices.Concat(readers[steps:], readers[:steps])
}

// stepsFed counts the readers of a port that are in the chain.
func (c *Context) stepsFed(port int) int {
	return len(slices.DeleteFunc(slices.Clone(c.spec.Feeds), func(feed Feed) bool { return feed.Port != port }))
}

// Private gives a sink copies of its records if other steps of the chain may read the same memory.
// A sink is not the job's own code, and is lent its records by pointer.
func Private[T any](c *Context, deliver Handler[T]) Handler[T] {
	if c.chain.sharesRecords || !c.chain.forks {
		return deliver
	}
	return copying(c, deliver, nil)
}

// copying delivers copies of the records. They are shallow, unless own makes them deep.
func copying[T any](c *Context, deliver Handler[T], own func(*T)) Handler[T] {
	return Mapping(c, deliver, func(cursor *Cursor, b Batch[T], copies []T) error {
		for k, s := range b.Selection {
			copies[k] = b.Records[cursor.Move(s.Index)]
			if own != nil {
				own(&copies[k])
			}
		}
		return nil
	})
}

// forks reports whether any step has several readers.
func (l *Layout) forks() bool {
	for i := range l.Steps {
		if len(l.Steps[i].Feeds)+len(l.Steps[i].Sends) > 1 {
			return true
		}
	}
	return false
}

// interleaves reports whether it would show if a step gave one of its readers a whole batch
// before the next. It does where their ways meet again in the chain, or where two of them
// write to the causal log. Such a step passes records on one by one.
func (l *Layout) interleaves(step *Step) bool {
	logging := 0
	if l.DeadLetters != nil {
		logging = len(step.Sends) // Any record can fail, also on its way out.
	}
	reached := make([]bool, len(l.Steps))
	for _, feed := range step.Feeds {
		logs := l.DeadLetters != nil
		for i, onItsWay := range l.downstreamOf(feed.Step) {
			if onItsWay && reached[i] {
				return true
			}
			reached[i], logs = reached[i] || onItsWay, logs || onItsWay && l.Steps[i].Logs
		}
		if logs {
			logging++
		}
	}
	return logging > 1
}

// downstreamOf marks a step and all that its records can reach in the chain.
func (l *Layout) downstreamOf(first int) []bool {
	reached := make([]bool, len(l.Steps))
	reached[first] = true
	for i := first; i < len(l.Steps); i++ {
		for _, feed := range l.Steps[i].Feeds {
			reached[feed.Step] = reached[feed.Step] || reached[i]
		}
	}
	return reached
}
