package state

import (
	"errors"

	"github.com/zeebo/xxh3"
)

// An index finds cells by the hashes of their keys, by extendible hashing: the
// leading bits of a hash pick a segment, and the trailing ones a slot in it, from
// which probing is linear. A full segment splits alone, so growth takes
// microseconds at a time. A slot holds a hash above a ref, so no split reads a key.
type index struct {
	directory directory
	depth     uint8  // how many leading bits pick a segment
	mask      uint32 // the slots of a segment, less one
}

const (
	slotBytes = 8
	// A table's first segment starts at one page, and doubles up to full size.
	segmentBits  = 11
	segmentSlots = 1 << segmentBits
	maxDepth     = 32 - segmentBits
)

var errCollisions = errors.New("over a thousand keys of one state table have the same hash; " +
	"keep such keys on disk with store/pebble")

// hashOf bends the leading bits from u to (2u+u²)/3, which makes low hashes twice
// as dense as high ones. With even hashes all segments would split at about the
// same time, and the whole index would then be less than half full.
func hashOf(key []byte) uint32 {
	h := xxh3.Hash(key)
	u := h >> 32
	bent := uint32((2*u + u*u>>32) / 3)
	return bent&^(segmentSlots-1) | uint32(h)&(segmentSlots-1)
}

func slotHash(slot uint64) uint32 { return uint32(slot >> 32) }

func makeSlot(hash uint32, cell ref) uint64 { return uint64(hash)<<32 | uint64(cell) }

func (x *index) segment(hash uint32) ref { return x.directory.refs[uint64(hash)<<(x.depth&31)>>32] }

func (x *index) slots(a *arena, segment ref) []uint64 {
	return sliceOf[uint64](a.bytes(segment), int(x.mask)+1)
}

// insert adds a cell whose key is absent, in the slot at which the search for that has ended.
// It reports false if the arena failed.
func (x *index) insert(a *arena, hash, at uint32, cell ref) bool {
	if x.mask != 0 {
		segment := x.segment(hash)
		if info := a.page(segment); !x.isFull(info) {
			x.slots(a, segment)[at] = makeSlot(hash, cell)
			info.count++
			return true
		}
	}
	if x.mask == 0 && !x.start(a) {
		return false
	}
	for x.isFull(a.page(x.segment(hash))) {
		grow := x.split
		if x.mask+1 < segmentSlots {
			grow = x.widen
		}
		if !grow(a, hash) {
			return false
		}
	}
	x.place(a, makeSlot(hash, cell))
	return true
}

func (x *index) isFull(segment *pageInfo) bool { return uint32(segment.count) >= (x.mask+1)/32*27 }

func (x *index) place(a *arena, slot uint64) {
	segment := x.segment(slotHash(slot))
	slots := x.slots(a, segment)
	i := slotHash(slot) & x.mask
	for slots[i] != 0 {
		i = (i + 1) & x.mask
	}
	slots[i] = slot
	a.page(segment).count++
}

// slotOf returns the number of the slot that points to a cell.
func (x *index) slotOf(a *arena, hash uint32, cell ref) uint32 {
	slots, i := x.slots(a, x.segment(hash)), hash&x.mask
	for ref(slots[i]) != cell {
		i = (i + 1) & x.mask
	}
	return i
}

// remove empties a slot, and moves later ones back so that no probe stops early.
func (x *index) remove(a *arena, hash, hole uint32) {
	segment := x.segment(hash)
	slots := x.slots(a, segment)
	for i := (hole + 1) & x.mask; slots[i] != 0; i = (i + 1) & x.mask {
		if (i-slotHash(slots[i]))&x.mask >= (i-hole)&x.mask {
			slots[hole], hole = slots[i], i
		}
	}
	slots[hole] = 0
	a.page(segment).count--
}

func newSegment(a *arena, slots uint32, depth uint8) ref {
	bytes := int(slots) * slotBytes
	segment := a.alloc(orderFor(bytes))
	if segment != 0 {
		clear(a.bytes(segment)[:bytes])
		a.page(segment).depth = depth
	}
	return segment
}

func (x *index) start(a *arena) bool {
	const slots = pageBytes / slotBytes
	segment := newSegment(a, slots, 0)
	if segment == 0 {
		return false
	}
	x.directory.refs, x.mask = []ref{segment}, slots-1
	return true
}

// widen doubles the only segment.
func (x *index) widen(a *arena, hash uint32) bool {
	old := x.segment(hash)
	slots := x.slots(a, old)
	wider := newSegment(a, 2*(x.mask+1), 0)
	if wider == 0 {
		return false
	}
	x.directory.refs[0], x.mask = wider, 2*x.mask+1
	for _, slot := range slots {
		if slot != 0 {
			x.place(a, slot)
		}
	}
	a.release(old)
	return true
}

// split moves the upper half of a segment's hashes to a new one.
func (x *index) split(a *arena, hash uint32) bool {
	lower := x.segment(hash)
	info := a.page(lower)
	if info.depth == x.depth && !x.deepen(a) {
		return false
	}
	upper := newSegment(a, segmentSlots, info.depth+1)
	if upper == 0 {
		return false
	}
	span := 1 << (x.depth - info.depth)
	first := int(hash>>(32-x.depth)) &^ (span - 1)
	for i := first + span/2; i < first+span; i++ {
		x.directory.refs[i] = upper
	}
	// Neither loop branches on a slot's half, or on whether it is empty.
	var moving [segmentSlots]uint64
	from, n := x.slots(a, lower), 0
	for _, slot := range from {
		moving[n%segmentSlots] = slot
		n += int((slot | -slot) >> 63)
	}
	clear(from)
	halves, half, inUpper := [2]*[segmentSlots]uint64{(*[segmentSlots]uint64)(from), (*[segmentSlots]uint64)(x.slots(a, upper))}, 63-info.depth, uint16(0)
	for _, slot := range moving[:n] {
		to, i := halves[slot>>half&1], slotHash(slot)%segmentSlots
		for to[i] != 0 {
			i = (i + 1) % segmentSlots
		}
		to[i], inUpper = slot, inUpper+uint16(slot>>half&1)
	}
	info.depth, info.count, a.page(upper).count = info.depth+1, uint16(n)-inUpper, inUpper
	return true
}

func (x *index) deepen(a *arena) bool {
	if x.depth == maxDepth {
		a.fail(errCollisions)
		return false
	}
	doubled := x.directory.double(a, func(grown, old []ref) {
		for i, segment := range old {
			grown[2*i], grown[2*i+1] = segment, segment
		}
	})
	if doubled {
		x.depth++
	}
	return doubled
}

// each visits every cell until visit returns false. It works from a copy of each
// segment, so visit may replace or remove the cell that it is given.
func (x *index) each(a *arena, visit func(ref) bool) {
	var slots [segmentSlots]uint64
	for i := 0; i < len(x.directory.refs); {
		segment := x.directory.refs[i]
		i += 1 << (x.depth - a.page(segment).depth)
		for _, slot := range slots[:copy(slots[:], x.slots(a, segment))] {
			if slot != 0 && !visit(ref(slot)) {
				return
			}
		}
	}
}
