package process

import (
	"github.com/reprise-stream/reprise/encoding"
	"github.com/reprise-stream/reprise/internal/operator"
	"github.com/reprise-stream/reprise/internal/state"
	"github.com/reprise-stream/reprise/internal/state/hot"
)

// A State is a Value, a List or a Map. Their methods take the slot of a key, and
// those that write take the event time of what caused the write, for the TTL.
type State interface {
	// Keys returns the keys that hold anything, sorted.
	Keys() [][]byte
	// Head returns the table that has the keys as they are, and is asked first.
	Head() state.Table
	// Expiry is nil if the state has no TTL.
	Expiry() *Expiry
}

// A Value holds one V for each key.
type Value[V any] struct {
	set    *hot.Set
	values *hot.Values[V]
	expiry *Expiry
	traits encoding.Traits
	// simple says that willEdit has nothing more to do, and that no edit is undone.
	simple bool
	value  V
}

func openValue[V any](c *operator.Context, values *hot.Values[V], expiry *Expiry) *Value[V] {
	expiry.attach(values.Table(), values.Keys, values.Keys, func(owner hot.Slot, _ []byte) { values.Delete(owner) })
	return &Value[V]{set: c.Hot, values: values, expiry: expiry, traits: encoding.TraitsOf[V]()}
}

// Get returns the key's value, or the zero value.
func (v *Value[V]) Get(slot hot.Slot) (value V, found bool) {
	found = v.values.Get(slot, &v.value)
	return v.value, found
}

// Set stores a copy of the value.
func (v *Value[V]) Set(slot hot.Slot, at int64, value V) {
	v.value = value
	v.values.Set(slot, &v.value)
	if v.expiry != nil {
		v.renew(slot, at)
	}
}

// Edit lends the value of the scope's key until its callback ends.
func (v *Value[V]) Edit(s *Scope) *V {
	if !v.simple {
		v.willEdit(s)
	} else if value := v.values.Edited(s.slot); value != nil && s.hasKey {
		return value
	}
	return v.values.Edit(s.Slot())
}

// willEdit sees to what a value with a TTL, with references or with borrowed text needs.
func (v *Value[V]) willEdit(s *Scope) {
	if v.expiry != nil {
		v.renew(s.Slot(), s.At)
	}
	s.lends = s.lends || v.traits.References
	needsOwn := v.values.NeedsOwn(s.records)
	if needsOwn {
		s.edited(v.values)
	}
	v.simple = v.expiry == nil && !needsOwn && v.set.Undo == nil
}

func (v *Value[V]) renew(slot hot.Slot, at int64) {
	key := v.set.Stored(slot)
	v.expiry.renew(key, len(key), at)
}

// Clear removes the key's value.
func (v *Value[V]) Clear(slot hot.Slot) {
	v.values.Delete(slot)
	v.expiry.forget(v.set.Stored(slot))
}

// Keys implements State.
func (v *Value[V]) Keys() [][]byte { return v.values.Keys() }

// Head implements State.
func (v *Value[V]) Head() state.Table { return v.values.Table() }

// Expiry implements State.
func (v *Value[V]) Expiry() *Expiry { return v.expiry }
