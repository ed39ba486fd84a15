package record

import (
	"math/bits"
	"reflect"
)

const wordBytes = bits.UintSize / 8

// cloneBytes is how much a cloner allocates at once. A copy that is kept keeps that alive.
const cloneBytes = 4 << 10

// A cloner copies runs of values of one type into arrays that many copies share.
type cloner struct {
	size        int
	copyElement copier
	slice       reflect.Type
	// pointers says which words of a value are. It is nil if none is.
	pointers []bool

	array      address
	used, room int
}

func newCloner(t reflect.Type, copyElement copier) *cloner {
	c := &cloner{size: int(t.Size()), copyElement: copyElement, slice: reflect.SliceOf(t)}
	if !pointerFree(t) {
		c.pointers = make([]bool, c.size/wordBytes)
		markPointers(c.pointers, t, 0)
	}
	return c
}

// markPointers marks the words that the collector follows, in a value at an offset.
func markPointers(words []bool, t reflect.Type, offset int) {
	switch first := offset / wordBytes; {
	case t.Size() == 0 || pointerFree(t):
	case t.Kind() == reflect.Struct:
		for f := range t.Fields() {
			markPointers(words, f.Type, offset+int(f.Offset))
		}
	case t.Kind() == reflect.Array:
		for i := range t.Len() {
			markPointers(words, t.Elem(), offset+i*int(t.Elem().Size()))
		}
	case t.Kind() == reflect.Interface:
		words[first], words[first+1] = true, true
	default: // All others start with their only pointer.
		words[first] = true
	}
}

// of returns the address of a deep copy of count values.
func (c *cloner) of(first address, count, depth int) address {
	if count*c.size == 0 {
		return first
	}
	if count > c.room-c.used {
		c.used, c.room = 0, max(count, cloneBytes/c.size)
		c.array = addressOfReference(reflect.MakeSlice(c.slice, c.room, c.room))
	}
	own := c.array.index(c.used, c.size)
	c.used += count
	if c.used == c.room {
		c.array = address{}
	}
	c.assign(own, first, count)
	for i := 0; c.copyElement != nil && i < count; i++ {
		c.copyElement(own.index(i, c.size), depth)
	}
	return own
}

// assign copies pointers as such, since the collector must see them move.
func (c *cloner) assign(to, from address, count int) {
	if c.pointers == nil {
		copy(to.bytes(count*c.size), from.bytes(count*c.size))
		return
	}
	for i := range count {
		to, from := to.index(i, c.size), from.index(i, c.size)
		for w, isPointer := range c.pointers {
			if isPointer {
				*as[address](to.index(w, wordBytes)) = *as[address](from.index(w, wordBytes))
			} else {
				*as[uintptr](to.index(w, wordBytes)) = *as[uintptr](from.index(w, wordBytes))
			}
		}
	}
}
