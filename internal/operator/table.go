package operator

import (
	"fmt"

	"github.com/reprise-stream/reprise/encoding"
	"github.com/reprise-stream/reprise/internal/state"
)

// A Table is a table of the keyed store with typed values, none of which are hot. It suits
// entries whose keys are longer than a user's, and that are seldom used twice in a row.
type Table[V any] struct {
	// Raw is the table as bytes.
	Raw   state.Table
	c     *Context
	codec *encoding.Codec[V]
	data  []byte
}

// OpenTable returns the named table of the step's store.
func OpenTable[V any](c *Context, name string, codec *encoding.Codec[V]) *Table[V] {
	return &Table[V]{Raw: c.Store.Table(name), c: c, codec: codec}
}

// Get reads a key's value, or the zero value if there is none. The result shares
// no memory with what into held. Corrupt bytes fail the task, and read as none.
func (t *Table[V]) Get(key []byte, into *V) (found bool) {
	if data, found := t.Raw.Get(key); found && t.decoded(t.codec.DecodeCopy(data, into, t.c.Slab)) {
		return true
	}
	var zero V
	*into = zero
	return false
}

func (t *Table[V]) decoded(rest []byte, err error) bool {
	if err == nil && len(rest) == 0 {
		return true
	}
	t.c.Fail(fmt.Errorf("decoding state: %w", encoding.Whole(rest, err)))
	return false
}

// Put stores a copy of the value.
func (t *Table[V]) Put(key []byte, value *V) {
	t.data = t.codec.Append(t.data[:0], value)
	t.Raw.Put(key, t.data)
}

// Delete removes a key.
func (t *Table[V]) Delete(key []byte) { t.Raw.Delete(key) }

// Len returns the number of keys.
func (t *Table[V]) Len() int { return t.Raw.Len() }

// Keys returns a copy of all keys, in an order that is the same after a restore.
func (t *Table[V]) Keys() [][]byte { return state.SortedKeys(t.Raw) }
