package process

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/reprise-stream/reprise/encoding"
	"github.com/reprise-stream/reprise/internal/operator"
	"github.com/reprise-stream/reprise/internal/state"
	"github.com/reprise-stream/reprise/internal/state/hot"
)

// A mapEntry is a map's value, with its field's place in the map's list of those.
type mapEntry[V any] struct {
	Slot  int
	Value V
}

// A Map holds a map from fields to Vs for each key. All but All and Clear cost the same
// however large the map is. The store cannot scan by prefix, so the places, which have no
// gaps, list each map's fields.
//
//	sizes:    key         -> number of places
//	places:   key, place  -> field
//	entries:  key, field  -> mapEntry
type Map[F, V any] struct {
	c       *operator.Context
	sizes   *hot.Values[int]
	places  *operator.Table[[]byte]
	entries *operator.Table[mapEntry[V]]
	codec   *encoding.Codec[F]
	expiry  *Expiry

	size                 int
	field                F
	fieldBytes           []byte
	stored               mapEntry[V]
	entry, place, moving []byte
}

func (m *Map[F, V]) entryOf(slot hot.Slot, field F) []byte {
	m.field = field
	m.entry = m.codec.Append(append(m.entry[:0], m.c.Hot.Stored(slot)...), &m.field)
	return m.entry
}

func (m *Map[F, V]) placeOf(slot hot.Slot, place int) []byte {
	m.place = binary.AppendUvarint(append(m.place[:0], m.c.Hot.Stored(slot)...), uint64(place))
	return m.place
}

// Get returns a field's value, or the zero value.
func (m *Map[F, V]) Get(slot hot.Slot, field F) (V, bool) {
	found := m.entries.Get(m.entryOf(slot, field), &m.stored)
	return m.stored.Value, found
}

// Put stores a copy of the value.
func (m *Map[F, V]) Put(slot hot.Slot, at int64, field F, value V) {
	entry, keyBytes := m.entryOf(slot, field), len(m.c.Hot.Stored(slot))
	known := m.entries.Get(entry, &m.stored)
	if !known {
		m.stored.Slot = m.Len(slot)
	}
	m.stored.Value = value
	m.entries.Put(entry, &m.stored) // first, as a user's encoder may panic
	if !known {
		m.fieldBytes = entry[keyBytes:]
		m.places.Put(m.placeOf(slot, m.stored.Slot), &m.fieldBytes)
		m.resize(slot, m.stored.Slot+1)
	}
	m.expiry.renew(entry, keyBytes, at)
}

// Delete removes a field.
func (m *Map[F, V]) Delete(slot hot.Slot, field F) {
	entry := m.entryOf(slot, field)
	m.remove(slot, entry)
	m.expiry.forget(entry)
}

// remove fills the entry's place with the last one.
func (m *Map[F, V]) remove(slot hot.Slot, entry []byte) {
	if !m.entries.Get(entry, &m.stored) {
		return
	}
	m.entries.Delete(entry)
	freed, last := m.stored.Slot, m.Len(slot)-1
	if freed != last {
		m.moving = m.entryAt(m.moving[:0], slot, last)
		m.places.Put(m.placeOf(slot, freed), &m.fieldBytes)
		m.entries.Get(m.moving, &m.stored)
		m.stored.Slot = freed
		m.entries.Put(m.moving, &m.stored)
	}
	m.places.Delete(m.placeOf(slot, last))
	m.resize(slot, last)
}

var errBadSize = errors.New("a stored map has fewer fields than its size says")

func (m *Map[F, V]) entryAt(dst []byte, slot hot.Slot, place int) []byte {
	if !m.places.Get(m.placeOf(slot, place), &m.fieldBytes) {
		m.c.Fail(errBadSize)
	}
	return append(append(dst, m.c.Hot.Stored(slot)...), m.fieldBytes...)
}

func (m *Map[F, V]) resize(slot hot.Slot, size int) {
	m.size = size
	if size > 0 {
		m.sizes.Set(slot, &m.size)
	} else {
		m.sizes.Delete(slot)
	}
}

// Len returns the number of the key's fields.
func (m *Map[F, V]) Len(slot hot.Slot) int {
	m.sizes.Get(slot, &m.size)
	return m.size
}

// All yields the fields that the map has when the loop begins, in the order of their
// bytes. The loop may change the map.
func (m *Map[F, V]) All(slot hot.Slot) iter.Seq2[F, V] {
	return func(yield func(F, V) bool) {
		var entries [][]byte
		for place, size := 0, m.Len(slot); place < size && !m.c.Failed(); place++ {
			entries = append(entries, m.entryAt(nil, slot, place))
		}
		slices.SortFunc(entries, bytes.Compare)
		keyBytes := len(m.c.Hot.Stored(slot))
		for _, entry := range entries {
			if err := encoding.Whole(m.codec.DecodeCopy(entry[keyBytes:], &m.field, m.c.Slab)); err != nil {
				m.c.Fail(fmt.Errorf("decoding the key of a map: %w", err))
				return
			}
			if m.entries.Get(entry, &m.stored) && !yield(m.field, m.stored.Value) {
				return
			}
		}
	}
}

// Clear removes the key's fields.
func (m *Map[F, V]) Clear(slot hot.Slot) {
	for place, size := 0, m.Len(slot); place < size && !m.c.Failed(); place++ {
		m.entry = m.entryAt(m.entry[:0], slot, place)
		m.entries.Delete(m.entry)
		m.places.Delete(m.placeOf(slot, place))
		m.expiry.forget(m.entry)
	}
	m.resize(slot, 0)
}

// Keys implements State.
func (m *Map[F, V]) Keys() [][]byte { return m.sizes.Keys() }

// Head implements State.
func (m *Map[F, V]) Head() state.Table { return m.sizes.Table() }

// Expiry implements State.
func (m *Map[F, V]) Expiry() *Expiry { return m.expiry }
