package hot

import (
	"github.com/reprise-stream/reprise/internal/fetch"
	"github.com/reprise-stream/reprise/internal/state"
)

// Hot state outgrows the processor's nearest caches, and timers and partial aggregates come in
// no useful order. So whoever knows the next few slots has their memory fetched.

// touchBuckets fetches the first buckets of keys of some words each, if the index is large.
func (x *Index) touchBuckets(words []uint64, width int, number int64) {
	const cachedBuckets = 1 << 16
	if len(x.buckets) <= cachedBuckets {
		return
	}
	var f fetch.List
	for ; len(words) > 0; words = words[width:] {
		k := id{head: words[0], number: number}
		if width == 2 {
			k.tail = words[1]
		}
		f.Add(&memoryOf(&x.buckets[x.home(k)])[0])
	}
	f.Fetch()
}

// touchKeys fetches what the index has of slots, any of which may be none.
func (x *Index) touchKeys(slots []Slot) {
	var f fetch.List
	for _, slot := range slots {
		if slot != noSlot {
			f.Add(&memoryOf(&x.ids[slot])[0])
			f.Add(&memoryOf(&x.spans[slot])[0])
		}
	}
	f.Fetch()
	for i := 0; i < len(slots) && x.form.kind != inWords; i++ {
		if slots[i] != noSlot {
			f.Add(&x.stored[x.spans[slots[i]].from])
		}
	}
	f.Fetch()
}

// Touch fetches what the set has for slots.
func (s *Set) Touch(slots []Slot) {
	for _, m := range s.members {
		if timers, ok := m.(*Timers); ok {
			timers.touch(slots)
		}
	}
	for _, c := range s.columns {
		c.touch(slots)
	}
}

func (q *Timers) touch(slots []Slot) {
	if len(q.latest) == 0 {
		return
	}
	var f fetch.List
	for _, slot := range slots {
		if int(slot) < len(q.latest) {
			f.Add(&memoryOf(&q.latest[slot])[0])
		}
	}
	f.Fetch()
}

// touch fetches each value, or the place that it will be loaded to, and then what it refers to.
func (c *Column[V]) touch(slots []Slot) {
	const enoughBytes = 512
	if !c.used {
		return
	}
	var f fetch.List
	for _, slot := range slots {
		if page := int(slot) / pageSlots; page < len(c.pages) && c.pages[page] != nil {
			memory := memoryOf(c.at(slot))
			f.AddAll(memory[:min(len(memory), enoughBytes)])
		}
	}
	f.Fetch()
	for i := 0; i < len(slots) && c.codec.Refers(); i++ {
		if c.isLoaded(slots[i]) {
			c.codec.Fetch(&f, c.at(slots[i]))
		}
	}
	f.Fetch()
}

// prefetchChanged readies the first few of some slots to be written back.
func (c *Column[V]) prefetchChanged(slots []Slot) {
	slots = slots[:min(len(slots), state.Lookahead)]
	if c.codec.HasText() {
		var f fetch.List
		for _, slot := range slots {
			c.codec.FetchText(&f, c.pages[slot/pageSlots][slot%pageSlots:][:1])
		}
		f.Fetch()
	}
	if c.table.Len() < worthPrefetching {
		return
	}
	hints := c.set.hints[:len(slots)]
	for i, slot := range slots {
		hints[i] = state.HintOf(c.storedKey(slot))
		if !c.IsStored(slot) {
			hints[i] |= state.Absent
		}
	}
	c.table.Prefetch(hints)
}

// prefetchStored has the store read its entries for slots whose values are not hot.
func (s *Set) prefetchStored(slots []Slot) {
	for _, c := range s.columns {
		c.prefetchStored(slots)
	}
}

func (c *column) prefetchStored(slots []Slot) {
	if c.complete || c.table.Len() < worthPrefetching {
		return
	}
	hints := c.set.hints[:0]
	for _, slot := range slots {
		if !c.isLoaded(slot) {
			hints = append(hints, state.HintOf(c.storedKey(slot)))
		}
		if len(hints) == state.Lookahead {
			c.table.Prefetch(hints)
			hints = hints[:0]
		}
	}
	c.table.Prefetch(hints)
}

// A rawTable is one that a step reads by itself, under a key and a suffix.
type rawTable struct {
	state.Table
	suffix []byte
}

// PrefetchOnAdmit says that new keys will be looked up, with a suffix, in a table that has no Column.
func (s *Set) PrefetchOnAdmit(table state.Table, suffix []byte) {
	s.raw = append(s.raw, rawTable{table, suffix})
}

func (s *Set) prefetchRaw(slots []Slot) {
	for _, table := range s.raw {
		for rest := slots; len(rest) > 0 && table.Len() > 0; {
			hints := s.hints[:min(len(rest), state.Lookahead)]
			for i := range hints {
				s.key = append(append(s.key[:0], s.Stored(rest[i])...), table.suffix...)
				hints[i] = state.HintOf(s.key)
			}
			table.Prefetch(hints)
			rest = rest[len(hints):]
		}
	}
}
