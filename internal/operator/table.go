package operator

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	"github.com/reprise-stream/reprise/encoding"
	"github.com/reprise-stream/reprise/internal/state"
)

// A Table is a table of the keyed store with typed values.
type Table[V any] struct {
	// Raw is the table as bytes.
	Raw   state.Table
	c     *Context
	codec *encoding.Codec[V]
	data  []byte
	later *state.Writer
}

// OpenTable returns the named table of the step's store.
func OpenTable[V any](c *Context, name string, codec *encoding.Codec[V]) *Table[V] {
	return &Table[V]{Raw: c.Store.Table(name), c: c, codec: codec}
}

// Get reads a key's value, or the zero value if there is none. The result shares
// no memory with what into held. Corrupt bytes fail the task, and read as none.
func (t *Table[V]) Get(key []byte, into *V) (found bool) {
	data, found := t.Raw.Get(key)
	return t.Decode(data, found, into, nil)
}

// Decode is the half of Get that follows Raw.Get. A slab, if given, replaces the chain's.
func (t *Table[V]) Decode(data []byte, found bool, into *V, slab *encoding.Slab) bool {
	if found && t.decoded(t.codec.DecodeCopy(data, into, cmp.Or(slab, t.c.Slab))) {
		return true
	}
	var zero V
	*into = zero
	return false
}

// Borrow is Get for a value whose Views are needed only until the next call on this table.
// It leaves into alone if there is none.
func (t *Table[V]) Borrow(key []byte, into *V) (found bool) {
	data, found := t.Raw.Get(key)
	return found && t.decoded(t.codec.Decode(data, into, t.c.Slab))
}

func (t *Table[V]) decoded(rest []byte, err error) bool {
	if err == nil && len(rest) == 0 {
		return true
	}
	t.c.Fail(fmt.Errorf("decoding state: %w", whole(rest, err)))
	return false
}

// Put stores a copy of the value.
func (t *Table[V]) Put(key []byte, value *V) {
	t.data = t.codec.Append(t.data[:0], value)
	t.Raw.Put(key, t.data)
}

// PutLater is a faster Put of a key that was not just read. Flush before the table is used
// in any other way. The chain does so after each event, but not after a Hooks.Prepare.
func (t *Table[V]) PutLater(key []byte, value *V) {
	if t.later == nil {
		t.later = state.NewWriter(t.Raw)
		t.c.chain.writers = append(t.c.chain.writers, t.later)
	}
	t.data = t.codec.Append(t.data[:0], value)
	t.later.Put(key, t.data)
}

// Flush completes every PutLater.
func (t *Table[V]) Flush() {
	if t.later != nil {
		t.later.Flush()
	}
}

// Delete removes a key.
func (t *Table[V]) Delete(key []byte) { t.Raw.Delete(key) }

// Len returns the number of keys.
func (t *Table[V]) Len() int { return t.Raw.Len() }

// Keys returns a copy of all keys, in an order that is the same after a restore.
func (t *Table[V]) Keys() [][]byte {
	keys := make([][]byte, 0, t.Raw.Len())
	t.Raw.Scan(func(key, _ []byte) bool {
		keys = append(keys, bytes.Clone(key))
		return true
	})
	slices.SortFunc(keys, bytes.Compare)
	return keys
}
