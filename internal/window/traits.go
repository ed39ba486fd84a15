package window

import (
	"reflect"
	"time"

	"github.com/reprise-stream/reprise/encoding"
	"github.com/reprise-stream/reprise/internal/exact"
)

// grows reports whether a V can be of any size, and has parts that its copies share.
func grows[V any]() bool {
	return contains[V](func(t reflect.Type) bool {
		return t.Kind() == reflect.Slice || t.Kind() == reflect.Map || t.Kind() == reflect.Pointer
	})
}

// numeric reports whether a V is only numbers and exact sums, which are cheap to merge.
func numeric[V any]() bool { return !grows[V]() && !holdsText[V]() && !holds[V, time.Time]() }

// flat reports whether a V is only numbers, so that a list of them is decoded without allocating.
func flat[V any]() bool { return numeric[V]() && !holds[V, exact.Rest]() }

func holds[V, Part any]() bool {
	return contains[V](func(t reflect.Type) bool { return t == reflect.TypeFor[Part]() })
}

// borrows reports whether a V can point into the frame that it arrived in.
func borrows[V any]() bool { return holds[V, encoding.View]() }

// holdsText reports whether a V could keep what another value borrows.
func holdsText[V any]() bool {
	return contains[V](func(t reflect.Type) bool {
		return t.Kind() == reflect.String && t != reflect.TypeFor[exact.Rest]() || t == reflect.TypeFor[any]()
	})
}

// contains reports whether V, or a type that it is built of, matches.
func contains[V any](match func(reflect.Type) bool) bool {
	seen := map[reflect.Type]bool{}
	var walk func(reflect.Type) bool
	walk = func(t reflect.Type) bool {
		if seen[t] {
			return false
		}
		seen[t] = true
		if match(t) {
			return true
		}
		if t == reflect.TypeFor[time.Time]() {
			return false // its pointer is no part of its value
		}
		switch t.Kind() {
		case reflect.Map:
			return walk(t.Key()) || walk(t.Elem())
		case reflect.Array, reflect.Slice, reflect.Pointer:
			return walk(t.Elem())
		case reflect.Struct:
			for field := range t.Fields() {
				if walk(field.Type) {
					return true
				}
			}
		}
		return false
	}
	return walk(reflect.TypeFor[V]())
}

// A copier makes values that share no memory with the originals.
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
	c.data = c.codec.Append(c.data[:0], v)
	if _, err := c.codec.DecodeCopy(c.data, &c.value, c.slab); err != nil {
		panic(err)
	}
	return &c.value
}
