package window

import (
	"slices"

	"github.com/reprise-stream/reprise/encoding"
	"github.com/reprise-stream/reprise/internal/dag"
	"github.com/reprise-stream/reprise/internal/keyed"
	"github.com/reprise-stream/reprise/internal/operator"
	"github.com/reprise-stream/reprise/internal/state"
)

const (
	// maxCached is how many decoded values one table keeps.
	maxCached = 1 << 16
	// maxUncachedBytes is the largest list of flat accumulators that is decoded for each use.
	maxUncachedBytes = 1 << 10
)

// cells is a table of values that hold accumulators.
//
// Small values go straight to the store. One that grows, such as a set or a long list,
// would cost its size at every record that way, so it stays decoded in a cache and
// is written back at a checkpoint, or when the cache is full. That empties the
// cache, so a task goes on from a checkpoint just as one restored from it would.
type cells[V any] struct {
	table *operator.Table[V]
	// cacheFrom is the size from which a stored value is cached. At 0 all are.
	cacheFrom int
	cache     dict[cached[V]]
	// scratch, if set, holds the lists of the last value that was read from the store.
	scratch *encoding.Slab
}

type cached[V any] struct {
	value          V
	present, dirty bool
}

// openCells returns a table whose values hold As.
func openCells[A, V any](c *operator.Context, table dag.Table[V]) *cells[V] {
	t := &cells[V]{table: table.Open(c)}
	if !grows[V]() {
		t.cacheFrom = state.MaxEntryBytes
	} else if flat[A]() {
		t.cacheFrom, t.scratch = maxUncachedBytes, new(encoding.Slab)
	}
	return t
}

// get reads a key's value, or the zero value. Its slices and maps are borrowed until the
// next get, and may be the table's own, so put it back after any change.
func (t *cells[V]) get(key []byte, into *V) (found bool) {
	if !t.keeps(key) {
		data, found := t.table.Raw.Get(key)
		if len(data) < t.cacheFrom {
			if t.scratch != nil {
				t.scratch.Reset()
			}
			return t.table.Decode(data, found, into, t.scratch)
		}
	}
	e, known := t.cached(key)
	if !known {
		e.present = t.table.Get(key, &e.value)
	}
	*into = e.value
	return e.present
}

// keeps reports that put would keep the slices and maps of a key's value, and not copy them.
func (t *cells[V]) keeps(key []byte) bool {
	return t.cacheFrom == 0 || len(t.cache.values) > 0 && t.cache.keys.has(key)
}

func (t *cells[V]) put(key []byte, value *V) {
	if !t.keeps(key) {
		t.table.Put(key, value)
		return
	}
	e, _ := t.cached(key)
	e.value, e.present, e.dirty = *value, true, true
}

func (t *cells[V]) delete(key []byte) {
	t.table.Delete(key)
	if t.keeps(key) {
		e, _ := t.cached(key)
		*e = cached[V]{}
	}
}

func (t *cells[V]) cached(key []byte) (e *cached[V], known bool) {
	if len(t.cache.values) >= maxCached || len(t.cache.keys.keys) >= maxKeyBytes {
		t.writeBack()
	}
	return t.cache.entry(key, 0)
}

func (t *cells[V]) writeBack() {
	for i := range t.cache.values {
		if e := &t.cache.values[i]; e.dirty {
			t.table.PutLater(t.cache.keys.key(i), &e.value)
		}
	}
	t.table.Flush()
	t.cache.reset()
}

// moved copies a list that get has lent into room, with capacity for some more.
func moved[E any](room, list []E, more int) []E {
	return append(slices.Grow(room[:0], len(list)+max(more, 1)), list...)
}

// A timedKey builds keys of the store from a key and a time.
type timedKey struct{ data []byte }

// of lends the joined key until the next call.
func (k *timedKey) of(key []byte, t int64) []byte {
	k.data = keyed.With(k.data, key, t)
	return k.data
}
