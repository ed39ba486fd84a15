package operator

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/reprise-stream/reprise/encoding"
	"github.com/reprise-stream/reprise/internal/state"
)

// A MapEntry is a map's value, with its place among the map's slots.
type MapEntry[V any] struct {
	Slot  int
	Value V
}

// MapTables are the tables of a Map. The store cannot scan by prefix, so the slots,
// which have no gaps, list each map's fields.
//
//	Sizes:    key         -> number of slots
//	Slots:    key, slot   -> field
//	Entries:  key, field  -> MapEntry
type MapTables[V any] struct {
	Sizes   *Table[int]
	Slots   *Table[[]byte]
	Entries *Table[MapEntry[V]]
}

// A Map holds a map from fields to Vs for each key. All but All and Clear cost the
// same however large the map is.
type Map[F, V any] struct {
	tables MapTables[V]
	codec  *encoding.Codec[F]
	expiry *Expiry

	size                int
	field               F
	fieldBytes          []byte
	stored              MapEntry[V]
	entry, slot, moving []byte
}

// NewMap returns a Map whose fields a key codec encodes. expiry may be nil.
func NewMap[F, V any](tables MapTables[V], codec *encoding.Codec[F], expiry *Expiry) *Map[F, V] {
	m := &Map[F, V]{tables: tables, codec: codec, expiry: expiry}
	expiry.attach(tables.Entries, tables.Sizes, func(entry []byte, ownerBytes int) { m.remove(entry[:ownerBytes], entry) })
	return m
}

func (m *Map[F, V]) entryOf(key []byte, field F) []byte {
	m.field = field
	m.entry = m.codec.Append(append(m.entry[:0], key...), &m.field)
	return m.entry
}

func (m *Map[F, V]) slotOf(key []byte, slot int) []byte {
	m.slot = binary.AppendUvarint(append(m.slot[:0], key...), uint64(slot))
	return m.slot
}

// Get returns a field's value, or the zero value.
func (m *Map[F, V]) Get(key []byte, field F) (V, bool) {
	found := m.tables.Entries.Get(m.entryOf(key, field), &m.stored)
	return m.stored.Value, found
}

// Put stores a copy of the value.
func (m *Map[F, V]) Put(key []byte, at int64, field F, value V) {
	entry := m.entryOf(key, field)
	known := m.tables.Entries.Get(entry, &m.stored)
	if !known {
		m.stored.Slot = m.Len(key)
	}
	m.stored.Value = value
	m.tables.Entries.Put(entry, &m.stored) // first, as a user's encoder may panic
	if !known {
		m.fieldBytes = entry[len(key):]
		m.tables.Slots.Put(m.slotOf(key, m.stored.Slot), &m.fieldBytes)
		m.resize(key, m.stored.Slot+1)
	}
	m.expiry.renew(entry, len(key), at)
}

// Delete removes a field.
func (m *Map[F, V]) Delete(key []byte, field F) {
	entry := m.entryOf(key, field)
	m.remove(key, entry)
	m.expiry.forget(entry)
}

// remove fills the entry's slot with the last one.
func (m *Map[F, V]) remove(key, entry []byte) {
	if !m.tables.Entries.Get(entry, &m.stored) {
		return
	}
	m.tables.Entries.Delete(entry)
	freed, last := m.stored.Slot, m.Len(key)-1
	if freed != last {
		m.moving = m.entryAt(m.moving[:0], key, last)
		m.tables.Slots.Put(m.slotOf(key, freed), &m.fieldBytes)
		m.tables.Entries.Get(m.moving, &m.stored)
		m.stored.Slot = freed
		m.tables.Entries.Put(m.moving, &m.stored)
	}
	m.tables.Slots.Delete(m.slotOf(key, last))
	m.resize(key, last)
}

var errBadSlot = errors.New("a stored map has fewer fields than its size says")

func (m *Map[F, V]) entryAt(dst, key []byte, slot int) []byte {
	if !m.tables.Slots.Get(m.slotOf(key, slot), &m.fieldBytes) {
		m.tables.Slots.c.Fail(errBadSlot)
	}
	return append(append(dst, key...), m.fieldBytes...)
}

func (m *Map[F, V]) resize(key []byte, size int) {
	if m.size = size; size > 0 {
		m.tables.Sizes.Put(key, &m.size)
	} else {
		m.tables.Sizes.Delete(key)
	}
}

// Len returns the number of the key's fields.
func (m *Map[F, V]) Len(key []byte) int {
	m.tables.Sizes.Get(key, &m.size)
	return m.size
}

// All yields the fields that the map has when the loop begins, in the order of their
// bytes. The loop may change the map.
func (m *Map[F, V]) All(key []byte) iter.Seq2[F, V] {
	key = bytes.Clone(key)
	return func(yield func(F, V) bool) {
		c := m.tables.Entries.c
		var entries [][]byte
		for slot, size := 0, m.Len(key); slot < size && !c.Failed(); slot++ {
			entries = append(entries, m.entryAt(nil, key, slot))
		}
		slices.SortFunc(entries, bytes.Compare)
		for _, entry := range entries {
			if err := whole(m.codec.DecodeCopy(entry[len(key):], &m.field, c.Slab)); err != nil {
				c.Fail(fmt.Errorf("decoding the key of a map: %w", err))
				return
			}
			if m.tables.Entries.Get(entry, &m.stored) && !yield(m.field, m.stored.Value) {
				return
			}
		}
	}
}

// Clear removes the key's fields.
func (m *Map[F, V]) Clear(key []byte) {
	for slot, size := 0, m.Len(key); slot < size && !m.tables.Slots.c.Failed(); slot++ {
		m.entry = m.entryAt(m.entry[:0], key, slot)
		m.tables.Entries.Delete(m.entry)
		m.tables.Slots.Delete(m.slotOf(key, slot))
		m.expiry.forget(m.entry)
	}
	m.resize(key, 0)
}

// Keys implements State.
func (m *Map[F, V]) Keys() [][]byte { return m.tables.Sizes.Keys() }

// Head implements State.
func (m *Map[F, V]) Head() state.Table { return m.tables.Sizes.Raw }

// Expiry implements State.
func (m *Map[F, V]) Expiry() *Expiry { return m.expiry }
