package hot

import (
	"github.com/reprise-stream/reprise/encoding"
	"github.com/reprise-stream/reprise/internal/state"
)

// Values is a table that takes and gives copies, which are just what encoding a value and
// decoding it again would give. The way depends on the type:
//
//	numbers                 are assigned
//	strings and times       are encoded and decoded once, by Set
//	slices, maps, pointers  stay in the store, as Get has to decode a copy anyway
type Values[V any] struct {
	column *Column[V]
	traits encoding.Traits
}

// An Undo keeps what is about to be changed, so that a failed callback can be undone.
type Undo interface {
	// Recording reports whether there is a callback to undo.
	Recording() bool
	// SaveFormer borrows a slot's encoded value.
	SaveFormer(of Restorer, slot Slot, former []byte, found bool)
}

// A Restorer takes back what it has given to Undo.SaveFormer.
type Restorer interface {
	Restore(slot Slot, former []byte, found bool)
}

// NewValues adds a table of the set's store to it.
func NewValues[V any](set *Set, table string, codec *encoding.Codec[V]) *Values[V] {
	return &Values[V]{column: NewColumn(set, table, codec), traits: encoding.TraitsOf[V]()}
}

// Table returns the table in the store, which lacks the latest changes.
func (v *Values[V]) Table() state.Table { return v.column.table }

// Keys is that of a Column.
func (v *Values[V]) Keys() [][]byte { return v.column.Keys() }

// Get reads a key's value, or the zero value if it has none.
func (v *Values[V]) Get(slot Slot, into *V) (found bool) {
	c := v.column
	if !v.traits.References {
		value, found := c.Get(slot)
		*into = *value
		return found
	}
	if data, found := v.encode(slot); found && c.decode(data, into) {
		return true
	}
	var zero V
	*into = zero
	return false
}

// encode lends a key's value as bytes.
func (v *Values[V]) encode(slot Slot) (data []byte, found bool) {
	c := v.column
	if !c.isLoaded(slot) {
		return c.table.Get(c.set.Stored(slot))
	}
	c.encoded = c.codec.Append(c.encoded[:0], c.at(slot))
	return c.encoded, c.flags[slot]&present != 0
}

func (v *Values[V]) willChange(slot Slot) {
	if undo := v.column.set.Undo; undo.Recording() {
		former, found := v.encode(slot)
		undo.SaveFormer(&v.column.column, slot, former, found)
	}
}

// Restore implements Restorer.
func (c *column) Restore(slot Slot, former []byte, found bool) {
	c.unload(slot)
	if found {
		c.table.Put(c.set.Stored(slot), former)
	} else {
		c.table.Delete(c.set.Stored(slot))
	}
}

// Set stores a copy of a value. If a user's encoder panics, nothing has changed.
func (v *Values[V]) Set(slot Slot, value *V) {
	c := v.column
	if c.set.Undo != nil {
		v.willChange(slot)
	}
	if v.traits.Verbatim() {
		own, _ := c.Get(slot)
		*own = *value
		c.Changed(slot)
		return
	}
	data := c.codec.Append(c.encoded[:0], value)
	c.encoded = data
	if v.traits.References || len(data) >= costlyBytes {
		c.Restore(slot, data, true)
		return
	}
	own, _ := c.Get(slot)
	c.decode(data, own)
	c.resize(slot, len(data))
	c.Changed(slot)
}

// Delete removes a key's value.
func (v *Values[V]) Delete(slot Slot) {
	c := v.column
	if c.set.Undo != nil {
		v.willChange(slot)
	}
	if c.isLoaded(slot) {
		c.Delete(slot)
	} else {
		c.table.Delete(c.set.Stored(slot))
	}
}

// Edit lends a key's own value, which starts as zero, to be changed in place. If that can
// then hold what it must not, follow with Own.
func (v *Values[V]) Edit(slot Slot) *V {
	c := v.column
	if c.set.Undo != nil {
		v.willChange(slot)
	}
	if !c.isEdited(slot) {
		c.Get(slot)
		c.Changed(slot)
	}
	return &c.pages[uint(slot)/pageSlots][uint(slot)%pageSlots]
}

// Edited returns what Edit would, if that has nothing to do first, and else nil. It is small enough to inline.
func (v *Values[V]) Edited(slot Slot) *V {
	if c := v.column; c.isEdited(slot) {
		return &c.pages[uint(slot)/pageSlots][uint(slot)%pageSlots]
	}
	return nil
}

// NeedsOwn reports whether an edited value can differ from its encoding, or borrow from a
// record that has the given traits.
func (v *Values[V]) NeedsOwn(records encoding.Traits) bool {
	return v.traits.Lossy || v.traits.Views || v.traits.Text && records.Views
}

// Own makes an edited value what decoding it would give.
func (v *Values[V]) Own(slot Slot) {
	if c := v.column; c.isLoaded(slot) && c.flags[slot]&present != 0 {
		c.encoded = c.codec.Append(c.encoded[:0], c.at(slot))
		c.decode(c.encoded, c.at(slot))
	}
}
