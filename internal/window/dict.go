package window

import (
	"bytes"
	"encoding/binary"

	"github.com/zeebo/xxh3"
)

// A dict maps bytes to values on the heap. Unlike a Go map it lists its entries in
// the order they were added, and allocates nothing for a key once it has grown.
type dict[V any] struct {
	entries []dictEntry[V]
	// slots holds an entry's index plus one, or 0. It is at most half full.
	slots []uint32
	keys  []byte
}

type dictEntry[V any] struct {
	digest   digest
	slot     uint32
	from, to int
	value    V
}

// A digest stands for a key. Most keys are a number and a time, and fit into it whole.
type digest struct{ head, tail uint64 }

func digestOf(key []byte) (d digest, whole bool) {
	if len(key) < 8 || len(key) > 16 {
		return digest{head: xxh3.Hash(key)}, false
	}
	return digest{binary.LittleEndian.Uint64(key), binary.LittleEndian.Uint64(key[len(key)-8:])}, true
}

func (d digest) hash() uint32 {
	h := d.head*0x9E3779B97F4A7C15 + d.tail
	return uint32((h ^ h>>32) * 0xBF58476D1CE4E5B9 >> 32)
}

func (d *dict[V]) key(e *dictEntry[V]) []byte { return d.keys[e.from:e.to] }

// entry returns a key's value, which is zero if new, until the next call.
func (d *dict[V]) entry(key []byte) (value *V, found bool) {
	if 2*len(d.entries) >= len(d.slots) {
		d.grow()
	}
	wanted, whole := digestOf(key)
	mask := uint32(len(d.slots) - 1)
	slot := wanted.hash() & mask
	for ; d.slots[slot] != 0; slot = (slot + 1) & mask {
		if e := &d.entries[d.slots[slot]-1]; e.digest == wanted && e.to-e.from == len(key) && (whole || bytes.Equal(d.key(e), key)) {
			return &e.value, true
		}
	}
	d.entries = append(d.entries, dictEntry[V]{digest: wanted, slot: slot, from: len(d.keys), to: len(d.keys) + len(key)})
	d.keys = append(d.keys, key...)
	d.slots[slot] = uint32(len(d.entries))
	return &d.entries[len(d.entries)-1].value, false
}

func (d *dict[V]) grow() {
	d.slots = make([]uint32, max(64, 2*len(d.slots)))
	mask := uint32(len(d.slots) - 1)
	for i := range d.entries {
		e := &d.entries[i]
		for e.slot = e.digest.hash() & mask; d.slots[e.slot] != 0; {
			e.slot = (e.slot + 1) & mask
		}
		d.slots[e.slot] = uint32(i + 1)
	}
}

// reset takes time for the entries, not for the room they once needed.
func (d *dict[V]) reset() {
	for i := range d.entries {
		d.slots[d.entries[i].slot] = 0
	}
	clear(d.entries)
	d.entries, d.keys = d.entries[:0], d.keys[:0]
}
