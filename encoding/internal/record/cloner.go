package record

import "reflect"

// cloneBytes is how much a cloner allocates at once. A copy that is kept keeps that alive.
const cloneBytes = 4 << 10

// A cloner copies runs of values of one type into arrays that many copies share.
type cloner struct {
	size        int
	copyElement copier
	// The collector must see pointers move, which reflect.Copy does for these two slices.
	from, to cell

	array      address
	used, room int
}

func newCloner(t reflect.Type, copyElement copier) *cloner {
	slice := reflect.SliceOf(t)
	return &cloner{size: int(t.Size()), copyElement: copyElement, from: newCell(slice), to: newCell(slice)}
}

// of returns the address of a deep copy of count values.
func (c *cloner) of(first address, count, depth int) address {
	if count*c.size == 0 {
		return first
	}
	if count > c.room-c.used {
		c.used, c.room = 0, max(count, cloneBytes/c.size)
		c.array = addressOfReference(reflect.MakeSlice(c.to.value.Type(), c.room, c.room))
	}
	own := c.array.index(c.used, c.size)
	c.used += count
	if c.used == c.room {
		c.array = address{}
	}
	from, to := as[sliceHeader](c.from.address), as[sliceHeader](c.to.address)
	*from, *to = sliceHeader{first, count, count}, sliceHeader{own, count, count}
	reflect.Copy(c.to.value, c.from.value)
	*from, *to = sliceHeader{}, sliceHeader{}
	for i := 0; c.copyElement != nil && i < count; i++ {
		c.copyElement(own.index(i, c.size), depth)
	}
	return own
}
