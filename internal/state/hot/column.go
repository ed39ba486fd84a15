package hot

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"

	"github.com/reprise-stream/reprise/encoding"
	"github.com/reprise-stream/reprise/internal/state"
)

// A Column is a table of the store, with one decoded value for each slot. It lends its own
// values, to be changed in place. Whoever does so sees to it that they borrow nothing, and
// would come back from their encoding as they are.
type Column[V any] struct {
	column
	codec *encoding.Codec[V]
	// pages never move, so a value stays where it is while other keys come.
	pages []*[pageSlots]V
	// increments is nil unless values can be amended.
	increments *increments[V]
}

const pageSlots = 64

// column is the part of a Column that has no type.
type column struct {
	set   *Set
	table state.Table
	typed interface {
		member
		drop(Slot)
		measure()
		touch([]Slot)
	}
	flags []flags
	// sizes has the length of each value when it was last read or written, if that varies.
	sizes     []int32
	varies    bool
	holdsText bool
	// used says that some value has been hot.
	used    bool
	changed []Slot
	// guessed is how much the first measured of the changed values are thought to have grown.
	measured, guessed int
	slab              encoding.Slab
	encoded           []byte
}

type flags uint8

const (
	loaded  flags = 1 << iota // the other flags and the value count
	present                   // the key has a value
	dirty                     // the store lacks that
	stored                    // the store has some value
	recent                    // it has changed since the last eviction
)

// NewColumn adds a table of the set's store to it.
func NewColumn[V any](set *Set, table string, codec *encoding.Codec[V]) *Column[V] {
	traits := encoding.TraitsOf[V]()
	c := &Column[V]{codec: codec}
	c.column = column{set: set, table: set.Store.Table(table), typed: c, varies: traits.References || traits.Text, holdsText: traits.Text}
	set.members, set.columns = append(set.members, c), append(set.columns, &c.column)
	set.slotBytes += int(reflect.TypeFor[V]().Size()) + 1
	return c
}

// Table returns the table in the store, which lacks the latest changes.
func (c *column) Table() state.Table { return c.table }

func (c *column) isLoaded(slot Slot) bool {
	return uint(slot) < uint(len(c.flags)) && c.flags[slot]&loaded != 0
}

// isEdited reports that Changed would do nothing.
func (c *column) isEdited(slot Slot) bool {
	return uint(slot) < uint(len(c.flags)) && c.flags[slot]|stored == loaded|present|dirty|stored|recent
}

// Get lends a key's value, which is zero if it has none.
func (c *Column[V]) Get(slot Slot) (value *V, found bool) {
	if !c.isLoaded(slot) {
		c.load(slot)
	}
	return &c.pages[uint(slot)/pageSlots][uint(slot)%pageSlots], c.flags[slot]&present != 0
}

func (c *Column[V]) at(slot Slot) *V { return &c.pages[uint(slot)/pageSlots][uint(slot)%pageSlots] }

func (c *Column[V]) load(slot Slot) {
	page := int(slot) / pageSlots
	for len(c.pages) <= page {
		c.pages = append(c.pages, nil)
		c.grow()
	}
	if c.pages[page] == nil {
		c.pages[page] = new([pageSlots]V)
	}
	c.flags[slot] = loaded
	if c.table.Len() == 0 {
		return
	}
	data, found := c.table.Get(c.set.Stored(slot))
	if !found || !c.decode(data, c.at(slot)) {
		return
	}
	c.flags[slot], c.used = c.flags[slot]|present|stored, true
	c.resize(slot, len(data))
	if c.increments != nil {
		c.increments.load(slot)
	}
}

func (c *column) grow() {
	c.flags = append(c.flags, make([]flags, pageSlots)...)
	if c.varies {
		c.sizes = append(c.sizes, make([]int32, pageSlots)...)
	}
}

func (c *Column[V]) decode(data []byte, into *V) bool {
	err := encoding.Whole(c.codec.DecodeCopy(data, into, &c.slab))
	if err != nil {
		c.set.Fail(fmt.Errorf("decoding state: %w", err))
	}
	return err == nil
}

func (c *column) resize(slot Slot, size int) {
	if c.varies {
		c.set.heldBytes += size - int(c.sizes[slot])
		c.sizes[slot] = int32(size)
	}
}

func (c *column) size(slot Slot) int {
	if !c.varies {
		return 0
	}
	return int(c.sizes[slot])
}

// Changed says that what Get has lent is now the key's value.
func (c *column) Changed(slot Slot) {
	if c.flags[slot]&dirty == 0 {
		c.changed, c.used = append(c.changed, slot), true
	}
	c.flags[slot] |= present | dirty | recent
}

// Delete removes a key's value. It follows a Get.
func (c *Column[V]) Delete(slot Slot) {
	if c.flags[slot]&stored != 0 {
		c.table.Delete(c.set.Stored(slot))
	}
	if c.increments != nil {
		c.increments.delete(slot)
	}
	c.drop(slot)
	c.flags[slot] = loaded | c.flags[slot]&dirty // It stays on the list of changes.
}

// drop lets go of a value's memory.
func (c *Column[V]) drop(slot Slot) {
	var zero V
	*c.at(slot) = zero
	c.resize(slot, 0)
	if c.increments != nil {
		delete(c.increments.stored, slot)
	}
}

// unload forgets a value, whether or not the store has it.
func (c *column) unload(slot Slot) {
	if c.isLoaded(slot) {
		c.typed.drop(slot)
		c.flags[slot] = 0
	}
}

// measureEvery is for how many changed values one is encoded early, to see how they grow.
const measureEvery = 32

func (c *Column[V]) measure() {
	defer c.failOnPanic()
	for ; c.measured+measureEvery <= len(c.changed); c.measured += measureEvery {
		if slot := c.changed[c.measured]; c.flags[slot]&present != 0 {
			c.encoded = c.codec.Append(c.encoded[:0], c.at(slot))
			grown := measureEvery * max(0, len(c.encoded)-c.size(slot))
			c.guessed, c.set.heldBytes = c.guessed+grown, c.set.heldBytes+grown
		}
	}
}

// failOnPanic is for a user's encoder, which fails through no fault of the current record.
func (c *column) failOnPanic() {
	if value := recover(); value != nil {
		c.set.Fail(fmt.Errorf("storing state: %v", value))
	}
}

func (c *Column[V]) writeBack() {
	defer c.failOnPanic()
	c.set.heldBytes -= c.guessed
	c.measured, c.guessed = 0, 0
	changed := slices.DeleteFunc(c.changed, func(slot Slot) bool {
		unwritten := c.flags[slot]&(present|dirty) == present|dirty
		c.flags[slot] &^= dirty
		return !unwritten
	})
	c.changed = c.changed[:0]
	for i, slot := range changed {
		if i%state.Lookahead == 0 && c.table.Len() >= worthPrefetching {
			c.table.Prefetch(c.set.hintsOf(changed[i:]))
		}
		c.encoded = c.codec.Append(c.encoded[:0], c.at(slot))
		c.table.Put(c.set.Stored(slot), c.encoded)
		c.set.Yielder.Worked(1)
		c.flags[slot] |= stored
		c.resize(slot, len(c.encoded))
		if c.increments != nil {
			c.increments.delete(slot)
		}
	}
	if cap(c.encoded) > c.set.Bytes {
		c.encoded = nil
	}
}

func (c *column) markUsed(used []bool) {
	for slot, f := range c.flags[:min(len(c.flags), len(used))] {
		used[slot] = used[slot] || f&present != 0
	}
}

// forgetUnused readies the slots that are about to be freed for other keys.
func (c *column) forgetUnused(used []bool) {
	for slot, f := range c.flags[:min(len(c.flags), len(used))] {
		if f != 0 && !used[slot] {
			c.flags[slot] = 0 // Its value is zero.
		}
	}
	c.changed = slices.DeleteFunc(c.changed, func(slot Slot) bool { return c.flags[slot]&dirty == 0 })
	if len(c.changed) < c.measured { // Their share of the guess has gone with them.
		kept := c.guessed * len(c.changed) / c.measured
		c.set.heldBytes -= c.guessed - kept
		c.measured, c.guessed = len(c.changed), kept
	}
}

// evict follows a writeBack.
func (c *column) evict(keepFrom int, needed []bool) {
	for i, f := range c.flags {
		if slot := Slot(i); f&recent != 0 && c.size(slot) >= keepFrom {
			c.flags[slot] &^= recent
		} else if f&present != 0 && !needed[slot] {
			c.unload(slot)
		}
	}
}

// unloadSmall follows a writeBack.
func (c *column) unloadSmall() {
	for i, f := range c.flags {
		if slot := Slot(i); f&present != 0 && c.size(slot) < costlyBytes {
			c.unload(slot)
		}
	}
}

// Keys returns a copy of all keys that have values, in an order that is the same after a restore.
func (c *column) Keys() [][]byte {
	c.typed.writeBack()
	keys := state.SortedKeys(c.table)
	// No key is the start of another, so what follows one that it starts with is an increment.
	kept := keys[:0]
	for _, key := range keys {
		if len(kept) == 0 || !bytes.HasPrefix(key, kept[len(kept)-1]) {
			kept = append(kept, key)
		}
	}
	return kept
}
