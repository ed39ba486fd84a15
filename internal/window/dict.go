package window

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/zeebo/xxh3"
)

// A dict maps bytes and a time to values on the heap. Unlike a Go map it lists its entries
// in the order they were added, and allocates nothing for a key once it has grown.
type dict[V any] struct {
	keys   numbering
	values []V
}

// entry returns a key's value, which is zero if new, until the next call.
func (d *dict[V]) entry(key []byte, at int64) (value *V, found bool) {
	n := d.keys.number(key, at)
	if found = n < len(d.values); !found {
		d.values = slices.Grow(d.values, 1)[:n+1] // reset has cleared it
	}
	return &d.values[n], found
}

func (d *dict[V]) reset() {
	d.keys.reset()
	clear(d.values)
	d.values = d.values[:0]
}

// A numbering gives keys the numbers from 0 up. It is apart from dict because the compiler
// inlines far less into code that it makes for a user's types.
type numbering struct {
	entries []numbered
	// slots holds the top of a hash above a number plus one, or 0. It is at most half full.
	slots []uint32
	keys  []byte
}

// numberBits is enough for the entries of a combiner and of a cache.
const numberBits = 17

// numbered stands for a key and a time. Most keys are a number or two, and fit in whole.
type numbered struct {
	head, tail uint64
	at         int64
	size       uint32
	// from is where the key is among all. Those are less than 4 GiB: see maxKeyBytes.
	from uint32
}

// maxKeyBytes is the size of all keys at which a dict is full.
const maxKeyBytes = 64 << 20

func (n *numbering) key(number int) []byte {
	e := &n.entries[number]
	return n.keys[e.from : e.from+e.size]
}

// find returns a key's number, or else -1 and what to put into which slot.
func (n *numbering) find(key []byte, at int64) (number int, head, tail uint64, slot, tag uint32) {
	whole := len(key) >= 8 && len(key) <= 16
	if whole {
		head, tail = binary.LittleEndian.Uint64(key), binary.LittleEndian.Uint64(key[len(key)-8:])
	} else if whole = len(key) == 0; !whole {
		head = xxh3.Hash(key)
	}
	high, low := bits.Mul64(head*0x9E3779B97F4A7C15+tail^uint64(at), 0xBF58476D1CE4E5B9)
	hash, mask := uint32((high^low)*0x9E3779B97F4A7C15>>32), uint32(len(n.slots)-1)
	tag = hash >> numberBits << numberBits
	for slot = hash & mask; n.slots[slot] != 0; slot = (slot + 1) & mask {
		if number = int(n.slots[slot]^tag) - 1; number < len(n.entries) {
			e := &n.entries[number]
			if e.head == head && e.tail == tail && e.at == at && int(e.size) == len(key) && (whole || bytes.Equal(n.key(number), key)) {
				return number, head, tail, slot, tag
			}
		}
	}
	return -1, head, tail, slot, tag
}

// has looks for a key at time 0.
func (n *numbering) has(key []byte) bool {
	if len(n.entries) == 0 {
		return false
	}
	number, _, _, _, _ := n.find(key, 0)
	return number >= 0
}

func (n *numbering) number(key []byte, at int64) int {
	if 2*len(n.entries) >= len(n.slots) {
		n.grow()
	}
	number, head, tail, slot, tag := n.find(key, at)
	if number >= 0 {
		return number
	}
	n.entries = append(n.entries, numbered{head, tail, at, uint32(len(key)), uint32(len(n.keys))})
	n.keys = append(n.keys, key...)
	n.slots[slot] = tag | uint32(len(n.entries))
	return len(n.entries) - 1
}

func (n *numbering) grow() {
	n.slots = make([]uint32, max(64, 2*len(n.slots)))
	for i := range n.entries {
		_, _, _, slot, tag := n.find(n.key(i), n.entries[i].at)
		n.slots[slot] = tag | uint32(i+1)
	}
}

// reset takes time for the entries, not for the room they once needed.
func (n *numbering) reset() {
	const slotsPerEntry = 64 // that take as long to clear as it takes to find one
	if len(n.slots) <= slotsPerEntry*len(n.entries) {
		clear(n.slots)
	} else {
		for i := len(n.entries) - 1; i >= 0; i-- { // backwards, so that no probe stops early
			_, _, _, slot, _ := n.find(n.key(i), n.entries[i].at)
			n.slots[slot] = 0
		}
	}
	n.entries, n.keys = n.entries[:0], n.keys[:0]
}
