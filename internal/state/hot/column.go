package hot

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"

	"github.com/reprise-stream/reprise/encoding"
	"github.com/reprise-stream/reprise/internal/state"
	"github.com/reprise-stream/reprise/internal/state/keyed"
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
	// slices is nil unless this is one of them.
	slices *Slices[V]
}

const pageSlots = 64

// column is the part of a Column that has no type.
type column struct {
	set   *Set
	table state.Table
	typed interface {
		writeBack()
		drop(Slot)
	}
	// number follows the key in the store, unless it is NoNumber.
	number int64
	flags  []flags
	// filled lists the pages that exist.
	filled []int32
	// sizes has the length of each value when it was last read or written, if that varies.
	sizes     []int32
	varies    bool
	holdsText bool
	// used says that some value has been hot.
	used bool
	// mirrored counts the hot values that the store has too. complete says that it has no others.
	mirrored int
	complete bool
	changed  []Slot
	// guessed is how much the first measured of the changed values are thought to have grown.
	measured, guessed int
	slab              encoding.Slab
	key, encoded      []byte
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
	c := newColumn(set, set.Store.Table(table), codec)
	set.columns = append(set.columns, c)
	set.slotBytes += int(reflect.TypeFor[V]().Size()) + 1
	return c
}

func newColumn[V any](set *Set, table state.Table, codec *encoding.Codec[V]) *Column[V] {
	traits := encoding.TraitsOf[V]()
	c := &Column[V]{codec: codec}
	c.column = column{set: set, table: table, typed: c, number: NoNumber, varies: traits.References || traits.Text, holdsText: traits.Text}
	return c
}

// storedKey lends the key of a slot's value.
func (c *column) storedKey(slot Slot) []byte {
	if c.number == NoNumber {
		return c.set.Stored(slot)
	}
	c.key = keyed.With(c.key, c.set.Stored(slot), c.number)
	return c.key
}

// Table returns the table in the store, which lacks the latest changes.
func (c *column) Table() state.Table { return c.table }

func (c *column) isLoaded(slot Slot) bool { return c.has(slot, loaded) }

// IsHot reports that a key has a value which Get need not load.
func (c *column) IsHot(slot Slot) bool { return c.has(slot, present) }

// IsStored follows a Get, and reports that the store has some value of the key.
func (c *column) IsStored(slot Slot) bool { return c.has(slot, stored) }

func (c *column) has(slot Slot, flag flags) bool {
	return uint(slot) < uint(len(c.flags)) && c.flags[slot]&flag != 0
}

func (c *column) flagsOf(page int32) []flags { return c.flags[page*pageSlots:][:pageSlots] }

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
	if page := int(slot) / pageSlots; page >= len(c.pages) || c.pages[page] == nil {
		c.addPage(page)
	}
	c.flags[slot] = loaded
	if c.complete || c.table.Len() == 0 {
		return
	}
	data, found := c.table.Get(c.storedKey(slot))
	if !found || !c.decode(data, c.at(slot)) {
		return
	}
	c.flags[slot], c.used = c.flags[slot]|present|stored, true
	c.mirrored++
	c.resize(slot, len(data))
	if c.increments != nil {
		c.increments.load(slot)
	}
}

func (c *Column[V]) addPage(page int) {
	before := c.directoryBytes()
	if more := page + 1 - len(c.pages); more > 0 {
		c.pages, c.flags = append(c.pages, make([]*[pageSlots]V, more)...), append(c.flags, make([]flags, more*pageSlots)...)
		if c.varies {
			c.sizes = append(c.sizes, make([]int32, more*pageSlots)...)
		}
	}
	c.filled = append(c.filled, int32(page))
	if c.slices == nil {
		c.pages[page] = new([pageSlots]V) // It is part of what each slot costs.
		return
	}
	c.pages[page] = c.slices.newPage()
	c.set.heldBytes += c.directoryBytes() - before
}

func (c *column) directoryBytes() int { return len(c.flags) + 4*len(c.sizes) }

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
		c.table.Delete(c.storedKey(slot))
		c.mirrored--
	}
	if c.increments != nil {
		c.increments.delete(slot)
	}
	c.drop(slot)
	c.set.hasDeleted = true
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
	if c.IsStored(slot) {
		c.mirrored, c.complete = c.mirrored-1, false
	}
	if c.isLoaded(slot) {
		c.typed.drop(slot)
		c.flags[slot] = 0
	}
}

// measureEvery is for how many changed values one is encoded early, to see how they grow.
const measureEvery = 32

func (c *column) changes() int { return len(c.changed) }

func (c *Column[V]) measure() {
	if !c.varies || c.measured+measureEvery > len(c.changed) {
		return
	}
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
		if i%state.Lookahead == 0 {
			c.prefetchChanged(changed[i:])
		}
		c.encoded = c.codec.Append(c.encoded[:0], c.at(slot))
		c.table.Put(c.storedKey(slot), c.encoded)
		c.set.Yielder.Worked(1)
		if !c.IsStored(slot) {
			c.mirrored++
			if c.slices != nil {
				c.slices.Stored(slot, c.number)
			}
		}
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

// loaded yields the slots whose flags count.
func (c *column) loaded(yield func(Slot, flags) bool) {
	for _, page := range c.filled {
		for i, f := range c.flagsOf(page) {
			if f != 0 && !yield(Slot(page*pageSlots)+Slot(i), f) {
				return
			}
		}
	}
}

func (c *column) markUsed(used []bool) {
	for slot, f := range c.loaded {
		used[slot] = used[slot] || f&present != 0
	}
}

// forgetUnused readies the slots that are about to be freed for other keys.
func (c *column) forgetUnused(used []bool) {
	for slot := range c.loaded {
		if !used[slot] {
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
	for slot, f := range c.loaded {
		if f&recent != 0 && c.size(slot) >= keepFrom {
			c.flags[slot] &^= recent
		} else if f&present != 0 && !needed[slot] {
			c.unload(slot)
		}
	}
}

// unpin drops the small values that hold text. One short string keeps its whole slab alive.
func (c *column) unpin() {
	if !c.holdsText {
		return
	}
	c.typed.writeBack()
	for slot, f := range c.loaded {
		if f&present != 0 && c.size(slot) < costlyBytes {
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
