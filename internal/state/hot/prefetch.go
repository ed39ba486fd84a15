package hot

import (
	"reflect"

	"github.com/reprise-stream/reprise/internal/state"
)

// Hot state outgrows the processor's nearest caches, and timers and partial aggregates come in
// no useful order. So whoever knows the next few slots has their memory read together, as
// state.Lookahead explains for the store.

// A fetcher collects addresses for state.Fetch.
type fetcher struct {
	addresses [2 * state.Lookahead]*byte
	len       int
}

func (f *fetcher) add(address *byte) {
	f.addresses[f.len] = address
	if f.len++; f.len == len(f.addresses) {
		f.fetch()
	}
}

func (f *fetcher) fetch() {
	state.Fetch(f.addresses[:f.len])
	f.len = 0
}

// touch reads what the index has of slots, any of which may be none.
func (x *Index) touch(slots []Slot) {
	var f fetcher
	for _, slot := range slots {
		if slot != noSlot {
			f.add(&memoryOf(&x.ids[slot])[0])
			f.add(&memoryOf(&x.spans[slot])[0])
		}
	}
	f.fetch()
	for i := 0; i < len(slots) && x.form.kind != inWords; i++ {
		if slots[i] != noSlot {
			f.add(&x.stored[x.spans[slots[i]].from])
		}
	}
	f.fetch()
}

// Touch reads those values of slots that are hot.
func (s *Set) Touch(slots []Slot) {
	for _, c := range s.columns {
		if c.used {
			c.typed.touch(slots)
		}
	}
}

// touch reads both ends of each value, and then the first thing that it refers to.
func (c *Column[V]) touch(slots []Slot) {
	var f fetcher
	for _, slot := range slots {
		if c.isLoaded(slot) {
			if memory := memoryOf(c.at(slot)); len(memory) > 0 {
				f.add(&memory[0])
				f.add(&memory[len(memory)-1])
			}
		}
	}
	f.fetch()
	for i := 0; i < len(slots) && c.reference >= 0; i++ {
		if c.isLoaded(slots[i]) {
			if target := referenceAt(c.at(slots[i]), c.reference); target != nil {
				f.add(target)
			}
		}
	}
	f.fetch()
}

// referenceIn returns the offset of a type's first slice or pointer, or -1.
func referenceIn(t reflect.Type) int {
	switch t.Kind() {
	case reflect.Slice, reflect.Pointer:
		if t.Elem().Size() > 0 {
			return 0
		}
	case reflect.Struct:
		for field := range t.Fields() {
			if offset := referenceIn(field.Type); offset >= 0 {
				return int(field.Offset) + offset
			}
		}
	}
	return -1
}

// warm has the store read its entries for slots whose values are not hot.
func (s *Set) warm(slots []Slot) {
	for _, c := range s.columns {
		if c.table.Len() < worthWarming {
			continue
		}
		hints := s.hints[:0]
		for _, slot := range slots {
			if !c.isLoaded(slot) {
				hints = append(hints, state.HintOf(s.Stored(slot)))
			}
			if len(hints) == state.Lookahead {
				c.table.Warm(hints)
				hints = hints[:0]
			}
		}
		c.table.Warm(hints)
	}
}
