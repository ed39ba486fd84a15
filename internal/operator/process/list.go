package process

import (
	"bytes"
	"errors"
	"iter"

	"github.com/reprise-stream/reprise/internal/operator"
	"github.com/reprise-stream/reprise/internal/state"
	"github.com/reprise-stream/reprise/internal/state/hot"
)

// A span says which numbers a list's items have. Expiry may leave gaps in it, but
// not at its ends.
type span struct {
	First, Next uint64
	Len         int
}

// A List holds a sequence of Vs for each key. An append costs the same however long it is.
//
//	spans:  key          -> span
//	items:  key, number  -> a chunk of Vs
type List[V any] struct {
	c      *operator.Context
	spans  *hot.Values[span]
	items  *hot.Chunks[V]
	table  state.Table // of the items
	expiry *Expiry
	// singly says that each new item is a chunk of its own: to expire, to be undone, or
	// because it takes no bytes.
	singly bool

	span  span
	value V
	// spare is room for a loop's copy of a chunk, and clears counts the calls of Clear.
	spare  []byte
	clears int
}

func openList[V any](c *operator.Context, spans *hot.Values[span], items *hot.Chunks[V], table state.Table, expiry *Expiry) *List[V] {
	l := &List[V]{c: c, spans: spans, items: items, table: table, expiry: expiry}
	l.singly = expiry != nil || c.HasDeadLetters() || items.Empty()
	if expiry != nil && table.Len() > expiry.leases.Len() {
		items.Split(c.Slab) // The list has gained a TTL.
	}
	expiry.attach(table, items.Keys, spans.Keys, l.expire)
	return l
}

func (l *List[V]) has(slot hot.Slot, number uint64) bool {
	_, found := l.items.Chunk(slot, number)
	return found
}

// Append adds a copy of the value at the end.
func (l *List[V]) Append(slot hot.Slot, at int64, value V) {
	l.spans.Get(slot, &l.span)
	l.value = value
	if l.singly {
		l.items.Put(slot, l.span.Next, &l.value)
		l.expiry.renew(l.items.StoredKey(slot, l.span.Next), len(l.c.Hot.Stored(slot)), at)
	} else {
		l.items.Append(slot, l.span.Next, &l.value)
	}
	l.span.Next++
	l.span.Len++
	l.spans.Set(slot, &l.span)
}

// Len returns the number of the key's items.
func (l *List[V]) Len(slot hot.Slot) int {
	l.spans.Get(slot, &l.span)
	return l.span.Len
}

// maxGap is the most items that can have expired between those of a list. Without a limit a
// damaged span would keep a loop going for ever.
const maxGap = 1 << 32

var errBadSpan = errors.New("a stored list lacks its first or last item")

// next returns where to look after an item that is missing.
func (l *List[V]) next(number uint64, s span) uint64 {
	if number == s.First || number == s.Next-1 || s.Next-number > maxGap {
		l.c.Fail(errBadSpan)
		return s.Next
	}
	return number + 1
}

// All yields the items that the list has when the loop begins, oldest first. The loop
// ends if its body clears the list.
func (l *List[V]) All(slot hot.Slot) iter.Seq[V] {
	return func(yield func(V) bool) { l.each(slot, yield) }
}

func (l *List[V]) each(slot hot.Slot, yield func(V) bool) {
	l.spans.Get(slot, &l.span)
	s, clears, room := l.span, l.clears, l.spare
	l.spare = nil
	defer func() { l.spare = room }()
	for number := s.First; number < s.Next; {
		rows, found := l.items.Chunk(slot, number)
		if !found {
			number = l.next(number, s)
			continue
		}
		room = append(room[:0], rows...)
		for rows, more := room, true; more && number < s.Next; number++ {
			rows, more = l.items.Next(rows, &l.value, l.c.Slab, false)
			if !more || !yield(l.value) || l.clears != clears {
				return
			}
			more = len(rows) > 0
		}
	}
}

// Clear removes the key's items.
func (l *List[V]) Clear(slot hot.Slot) {
	if !l.spans.Get(slot, &l.span) {
		return
	}
	l.clears++
	for s, number := l.span, l.span.First; number < s.Next; {
		if l.expiry != nil {
			l.expiry.forget(l.items.StoredKey(slot, number))
		}
		if rows := l.items.Delete(slot, number, &l.value, l.c.Slab); rows > 0 {
			number += rows
		} else {
			number = l.next(number, s)
		}
	}
	l.spans.Delete(slot)
}

func (l *List[V]) expire(slot hot.Slot, entry []byte) {
	l.spans.Get(slot, &l.span)
	s := &l.span
	if s.Len > 0 && (!l.has(slot, s.First) || !l.has(slot, s.Next-1)) {
		l.c.Fail(errBadSpan)
		return
	}
	last := bytes.Equal(entry, l.items.StoredKey(slot, s.Next-1))
	l.table.Delete(entry)
	s.Len--
	if s.Len <= 0 {
		l.spans.Delete(slot)
		return
	}
	for !last && s.First < s.Next && !l.has(slot, s.First) {
		s.First++
	}
	for last && s.First < s.Next && !l.has(slot, s.Next-1) {
		s.Next--
	}
	l.spans.Set(slot, s)
}

// Keys implements State.
func (l *List[V]) Keys() [][]byte { return l.spans.Keys() }

// Head implements State.
func (l *List[V]) Head() state.Table { return l.spans.Table() }

// Expiry implements State.
func (l *List[V]) Expiry() *Expiry { return l.expiry }
