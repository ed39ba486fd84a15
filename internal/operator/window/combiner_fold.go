package window

import (
	"github.com/reprise-stream/reprise/internal/operator"
	"github.com/reprise-stream/reprise/internal/state/hot"
)

// run takes a batch in stretches, within which nothing can make partials leave. Where that
// happens depends on the records alone, and not on where batches end.
func (b *combiner[K, T, A]) run(batch operator.Batch[T]) error {
	for rest := batch.Selection; len(rest) > 0; {
		n := b.stretch(rest, &batch.Records[rest[0].Index])
		if n == 0 {
			rest = rest[1:]
			continue
		}
		b.keys.FindAll(b.batchKeys[len(b.batchKeys)-len(rest):][:n], b.slice.Start, b.slots[:])
		for len(b.held) < b.keys.Len() {
			b.held = append(b.held, held[A]{times: noTimes()})
		}
		b.fold(batch.Records, rest[:n])
		if last := &rest[n-1]; b.due <= b.horizon || b.records%measureEvery == 0 || b.keepsOriginals && b.wasIdle {
			b.flushIfDue(last, &b.held[b.slots[n-1]], &batch.Records[last.Index])
		}
		rest = rest[n:]
	}
	return nil
}

// stretch returns how many records can be folded together, or 0 if the first is in no window.
func (b *combiner[K, T, A]) stretch(selection []operator.Selected, first *T) int {
	b.c.Cursor().Set(selection[0])
	if b.records%measureEvery == 0 && (len(b.held) >= maxCombinedKeys || b.keys.KeyBytes() >= maxCombinedBytes) {
		b.flush()
	}
	at := selection[0].At
	if b.spec.ByClock {
		at = b.c.Env.Now()
	}
	if !b.open.holds(at) && !b.enter(at, first) {
		return 0
	}
	if !b.open.holds(at) || b.keepsOriginals && b.wasIdle {
		return 1
	}
	selection = selection[:min(len(selection), measureEvery-b.records%measureEvery)]
	for n, open := 1, b.open; n < len(selection) && !b.spec.ByClock; n++ {
		if at := selection[n].At; at < open.Start || at >= open.End {
			return n
		}
	}
	return len(selection)
}

// enter finds the slice of a record, unless it is in no window.
func (b *combiner[K, T, A]) enter(at int64, record *T) (ok bool) {
	if !b.slice.holds(at) || at < b.horizon {
		if b.spec.byEventTime() && !b.spec.Kind.Holds(at) {
			Refuse(b.c, at, record, b.late)
			return false
		}
		b.move(at)
	}
	b.open = Span{max(b.slice.Start, b.horizon), b.slice.End}
	return true
}

// fold is the record path. A record whose Add panics counts, and leaves no other trace.
func (b *combiner[K, T, A]) fold(records []T, stretch []operator.Selected) {
	added := 0
	defer func() {
		b.records += min(added+1, len(stretch))
		b.date(stretch[:added])
	}()
	switch {
	case b.ofCount != nil:
		added = len(stretch)
	case b.addTo != nil:
		addInPlace(b.c.Cursor(), records, stretch, &b.slots, b.held, b.addTo, &added)
	default:
		addByValue(b.c.Cursor(), records, stretch, &b.slots, b.held, b.add, &added)
	}
}

func addInPlace[T, A any](cursor *operator.Cursor, records []T, stretch []operator.Selected, slots *[measureEvery]hot.Slot,
	held []held[A], addTo func(*A, *T), added *int,
) {
	for k := range stretch {
		index := cursor.Move(stretch[k].Index)
		addTo(&held[slots[uint(k)%measureEvery]].acc, &records[index])
		*added = k + 1
	}
}

func addByValue[T, A any](cursor *operator.Cursor, records []T, stretch []operator.Selected, slots *[measureEvery]hot.Slot,
	held []held[A], add func(A, T) A, added *int,
) {
	for k := range stretch {
		index := cursor.Move(stretch[k].Index)
		acc := &held[slots[uint(k)%measureEvery]].acc
		*acc = add(*acc, records[index])
		*added = k + 1
	}
}

func unlessIgnored[A, T any](add func(A, T) A, ignores func(A, T) bool) func(A, T) A {
	return func(acc A, record T) A {
		if ignores(acc, record) {
			return acc
		}
		return add(acc, record)
	}
}
