package hot

import (
	"github.com/reprise-stream/reprise/internal/fetch"
	"github.com/reprise-stream/reprise/internal/state"
)

// Hot state outgrows the processor's nearest caches, and timers and partial aggregates come in
// no useful order. So whoever knows the next few slots has their memory fetched.

// touchKeys reads what the index has of slots, any of which may be none.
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

// Touch reads those values of slots that are hot.
func (s *Set) Touch(slots []Slot) {
	for _, c := range s.columns {
		c.touch(slots)
	}
}

// touch reads both ends of each value, and then what it refers to.
func (c *Column[V]) touch(slots []Slot) {
	if !c.used {
		return
	}
	var f fetch.List
	for _, slot := range slots {
		if c.isLoaded(slot) {
			if memory := memoryOf(c.at(slot)); len(memory) > 0 {
				f.Add(&memory[0])
				f.Add(&memory[len(memory)-1])
			}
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
