package window

import (
	"slices"

	"github.com/reprise-stream/reprise/encoding"
	"github.com/reprise-stream/reprise/internal/state/hot"
)

// cells is a column for layouts that work on several values at once, and so on copies.
type cells[V any] struct{ column *hot.Column[V] }

// get reads a key's value, or the zero value. Its slices and maps are the column's own, so
// put it back after any change.
func (t cells[V]) get(slot hot.Slot, into *V) (found bool) {
	value, found := t.column.Get(slot)
	*into = *value
	return found
}

func (t cells[V]) put(slot hot.Slot, value *V) {
	own, _ := t.column.Get(slot)
	*own = *value
	t.column.Changed(slot)
}

// amend is put where the column Amends, for a value that has become just what an increment makes of it.
func (t cells[V]) amend(slot hot.Slot, value, increment *V) {
	own, _ := t.column.Get(slot)
	*own = *value
	t.column.Amend(slot, increment)
}

func (t cells[V]) delete(slot hot.Slot) {
	t.column.Get(slot)
	t.column.Delete(slot)
}

// A pool keeps the memory of the short lists that keys leave behind, for the keys to come.
type pool[E any] [][]E

const maxPooled, maxPooledItems = 1 << 12, 16

func (p *pool[E]) put(list []E) {
	if len(*p) < maxPooled && cap(list) > 0 && cap(list) <= maxPooledItems {
		clear(list)
		*p = append(*p, list[:0])
	}
}

func (p *pool[E]) take() (list []E) {
	if last := len(*p) - 1; last >= 0 {
		list, *p = (*p)[last], (*p)[:last]
	}
	return list
}

// withoutFirst keeps a short list at the start of its memory, for a pool to take.
func withoutFirst[E any](list []E, n int) []E {
	if len(list) <= maxPooledItems {
		return slices.Delete(list, 0, n)
	}
	clear(list[:n])
	return list[n:]
}

// A copier makes values that share no memory with the originals, and are as if decoded.
type copier[V any] struct {
	codec *encoding.Codec[V]
	slab  *encoding.Slab
	data  []byte
	value V
}

// newCopier returns nil for a nil codec, which says that no copies are needed.
func newCopier[V any](codec *encoding.Codec[V], slab *encoding.Slab) *copier[V] {
	if codec == nil {
		return nil
	}
	return &copier[V]{codec: codec, slab: slab}
}

// of lends a copy until the next call. It panics if the user's encoding of a V
// cannot be read back.
func (c *copier[V]) of(v *V) *V {
	if c == nil {
		return v
	}
	return c.copy(*v)
}

func (c *copier[V]) copy(v V) *V {
	c.value = v
	c.data = c.codec.Append(c.data[:0], &c.value)
	if _, err := c.codec.DecodeCopy(c.data, &c.value, c.slab); err != nil {
		panic(err)
	}
	return &c.value
}
