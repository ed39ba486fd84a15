package operator

import "github.com/reprise-stream/reprise/internal/state"

// A State is a Value, a List or a Map. Their methods take the bytes of a Key, and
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
	table  *Table[V]
	expiry *Expiry
	value  V
}

// NewValue returns a Value in a table. expiry may be nil.
func NewValue[V any](table *Table[V], expiry *Expiry) *Value[V] {
	expiry.attach(table, table, func(entry []byte, _ int) { table.Delete(entry) })
	return &Value[V]{table: table, expiry: expiry}
}

// Get returns the key's value, or the zero value.
func (v *Value[V]) Get(key []byte) (V, bool) {
	found := v.table.Get(key, &v.value)
	return v.value, found
}

// Set stores a copy of the value.
func (v *Value[V]) Set(key []byte, at int64, value V) {
	v.value = value
	v.table.Put(key, &v.value)
	v.expiry.renew(key, len(key), at)
}

// Clear removes the key's value.
func (v *Value[V]) Clear(key []byte) {
	v.table.Delete(key)
	v.expiry.forget(key)
}

// Keys implements State.
func (v *Value[V]) Keys() [][]byte { return v.table.Keys() }

// Head implements State.
func (v *Value[V]) Head() state.Table { return v.table.Raw }

// Expiry implements State.
func (v *Value[V]) Expiry() *Expiry { return v.expiry }
