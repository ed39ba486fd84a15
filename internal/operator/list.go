package operator

import (
	"bytes"
	"encoding/binary"
	"errors"
	"iter"

	"github.com/reprise-stream/reprise/internal/state"
)

// A Span says which numbers a list's items have. Expiry may leave gaps in it, but
// not at its ends.
type Span struct {
	First, Next uint64
	Len         int
}

// A List holds a sequence of Vs for each key. Each item is an entry of its own, so
// an append costs the same however long the list is.
//
//	spans:  key          -> Span
//	items:  key, number  -> V
type List[V any] struct {
	spans  *Table[Span]
	items  *Table[V]
	expiry *Expiry

	span  Span
	value V
	entry []byte
	hints []state.Hint
}

// NewList returns a List in two tables. expiry may be nil.
func NewList[V any](spans *Table[Span], items *Table[V], expiry *Expiry) *List[V] {
	l := &List[V]{spans: spans, items: items, expiry: expiry}
	expiry.attach(items, spans, l.expire)
	return l
}

func (l *List[V]) item(key []byte, number uint64) []byte {
	l.entry = binary.BigEndian.AppendUint64(append(l.entry[:0], key...), number)
	return l.entry
}

// next is item for a loop over a span. It warms the items to come.
func (l *List[V]) next(key []byte, number uint64, span Span) []byte {
	const worthWarming = 3
	if (number-span.First)%state.Lookahead == 0 && span.Next-number >= worthWarming {
		l.hints = l.hints[:0]
		for ahead := range min(span.Next-number, state.Lookahead) {
			l.hints = append(l.hints, state.HintOf(l.item(key, number+ahead)))
		}
		l.items.Raw.Warm(l.hints)
	}
	return l.item(key, number)
}

func (l *List[V]) has(key []byte, number uint64) bool {
	_, found := l.items.Raw.Get(l.item(key, number))
	return found
}

var errBadSpan = errors.New("a stored list lacks its first or last item")

// checkedSpan is for loops, which a damaged span would keep going for ever.
func (l *List[V]) checkedSpan(key []byte) Span {
	if l.items.Flush(); l.spans.Get(key, &l.span) && (!l.has(key, l.span.First) || !l.has(key, l.span.Next-1)) {
		l.spans.c.Fail(errBadSpan)
		return Span{}
	}
	return l.span
}

// Append adds a copy of the value at the end.
func (l *List[V]) Append(key []byte, at int64, value V) {
	l.spans.Get(key, &l.span)
	l.value = value
	entry := l.item(key, l.span.Next)
	l.items.PutLater(entry, &l.value)
	l.span.Next++
	l.span.Len++
	l.spans.Put(key, &l.span)
	l.expiry.renew(entry, len(key), at)
}

// Len returns the number of the key's items.
func (l *List[V]) Len(key []byte) int {
	l.spans.Get(key, &l.span)
	return l.span.Len
}

// All yields the items that the list has when the loop begins, oldest first.
func (l *List[V]) All(key []byte) iter.Seq[V] {
	key = bytes.Clone(key)
	return func(yield func(V) bool) {
		span := l.checkedSpan(key)
		for number := span.First; number < span.Next; number++ {
			// The loop's body may clear the list, and add to it.
			if l.items.Flush(); l.items.Get(l.next(key, number, span), &l.value) && !yield(l.value) {
				return
			}
		}
	}
}

// Clear removes the key's items.
func (l *List[V]) Clear(key []byte) {
	span := l.checkedSpan(key)
	for number := span.First; number < span.Next; number++ {
		entry := l.next(key, number, span)
		l.items.Delete(entry)
		l.expiry.forget(entry)
	}
	l.spans.Delete(key)
}

func (l *List[V]) expire(entry []byte, ownerBytes int) {
	key := entry[:ownerBytes]
	l.span = l.checkedSpan(key)
	l.items.Delete(entry)
	if l.span.Len--; l.span.Len <= 0 {
		l.spans.Delete(key)
		return
	}
	for l.span.First < l.span.Next && !l.has(key, l.span.First) {
		l.span.First++
	}
	for l.span.First < l.span.Next && !l.has(key, l.span.Next-1) {
		l.span.Next--
	}
	l.spans.Put(key, &l.span)
}

// Keys implements State.
func (l *List[V]) Keys() [][]byte { return l.spans.Keys() }

// Head implements State.
func (l *List[V]) Head() state.Table { return l.spans.Raw }

// Expiry implements State.
func (l *List[V]) Expiry() *Expiry { return l.expiry }
