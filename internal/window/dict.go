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
	entries []dictEntry[V]
	// slots holds the top of a hash above an entry's index plus one, or 0. It is at most half full.
	slots []uint32
	keys  []byte
}

// indexBits is enough for the entries of a combiner and of a cache.
const indexBits = 17

type dictEntry[V any] struct {
	digest   digest
	from, to int
	value    V
}

// A digest stands for a key and a time. Most keys are a number or two, and fit into it whole.
type digest struct {
	head, tail uint64
	at         int64
}

func fitsDigest(key []byte) bool { return len(key) >= 8 && len(key) <= 16 }

func digestOf(key []byte, at int64) digest {
	if !fitsDigest(key) {
		return digest{head: xxh3.Hash(key), at: at}
	}
	return digest{binary.LittleEndian.Uint64(key), binary.LittleEndian.Uint64(key[len(key)-8:]), at}
}

func (d digest) hash() uint32 {
	high, low := bits.Mul64(d.head*0x9E3779B97F4A7C15+d.tail^uint64(d.at), 0xBF58476D1CE4E5B9)
	return uint32((high ^ low) * 0x9E3779B97F4A7C15 >> 32)
}

func (d *dict[V]) key(e *dictEntry[V]) []byte { return d.keys[e.from:e.to] }

// find returns a key's entry, or else the free slot for it.
func (d *dict[V]) find(key []byte, wanted digest, hash uint32) (_ *dictEntry[V], slot uint32) {
	mask := uint32(len(d.slots) - 1)
	for slot = hash & mask; d.slots[slot] != 0; slot = (slot + 1) & mask {
		if index := d.slots[slot] ^ hash>>indexBits<<indexBits; index < 1<<indexBits {
			if e := &d.entries[index-1]; e.digest == wanted && e.to-e.from == len(key) && (fitsDigest(key) || bytes.Equal(d.key(e), key)) {
				return e, slot
			}
		}
	}
	return nil, slot
}

// has looks for a key at time 0, in a dict that is not empty.
func (d *dict[V]) has(key []byte) bool {
	wanted := digestOf(key, 0)
	e, _ := d.find(key, wanted, wanted.hash())
	return e != nil
}

// entry returns a key's value, which is zero if new, until the next call.
func (d *dict[V]) entry(key []byte, at int64) (value *V, found bool) {
	if 2*len(d.entries) >= len(d.slots) {
		d.grow()
	}
	wanted := digestOf(key, at)
	hash := wanted.hash()
	e, slot := d.find(key, wanted, hash)
	if e != nil {
		return &e.value, true
	}
	n := len(d.entries)
	if n == cap(d.entries) {
		d.entries = slices.Grow(d.entries, n+1)
	}
	d.entries = d.entries[:n+1] // reset has cleared it
	e = &d.entries[n]
	e.digest, e.from, e.to = wanted, len(d.keys), len(d.keys)+len(key)
	d.keys = append(d.keys, key...)
	d.slots[slot] = hash>>indexBits<<indexBits | uint32(n+1)
	return &e.value, false
}

func (d *dict[V]) grow() {
	d.slots = make([]uint32, max(64, 2*len(d.slots)))
	for i := range d.entries {
		e := &d.entries[i]
		hash := e.digest.hash()
		_, slot := d.find(d.key(e), e.digest, hash)
		d.slots[slot] = hash>>indexBits<<indexBits | uint32(i+1)
	}
}

// reset takes time for the entries, not for the room they once needed.
func (d *dict[V]) reset() {
	if len(d.entries) == 0 {
		return
	}
	const slotsPerEntry = 64 // that take as long to clear as it takes to find one
	if len(d.slots) <= slotsPerEntry*len(d.entries) {
		clear(d.slots)
	} else {
		for i := len(d.entries) - 1; i >= 0; i-- { // backwards, so that no probe stops early
			e := &d.entries[i]
			_, slot := d.find(d.key(e), e.digest, e.digest.hash())
			d.slots[slot] = 0
		}
	}
	clear(d.entries)
	d.entries, d.keys = d.entries[:0], d.keys[:0]
}
