package state

import (
	"bytes"
	"encoding/binary"
	"slices"
)

// An order sorts the cells of timers, by time and then by key.
//
// Most are in a heap. The next few to fire are moved from there to a sorted list, where
// they can be seen in advance. When a window ends, much of the heap is due at one
// instant, and one sort of all those costs far less than taking them off one by one.
type order struct {
	set   *table
	arena *arena
	heap  list[heapItem]
	// due has the timers from taken on. One that was removed has no cell, and the
	// first never is such a one.
	due   []heapItem
	taken int
	// sparse is a time with too few timers for a sort, if isSparse.
	sparse   int64
	isSparse bool

	ranks, spare []uint64
}

// A heapItem repeats the start of its key, to break most ties without the cell.
type heapItem struct {
	at     int64
	prefix uint32
	cell   ref
}

const (
	// heapArity children fill one cache line's worth of memory.
	heapArity = 4
	// inDue marks a cell's position as one in the sorted list.
	inDue = 1 << 31

	// The timers of one instant are sorted together if there are between so many,
	// and if they are at least that share of the heap.
	leastSorted, mostSorted, sortedShare = 64, 1 << 19, 8
	// mostKept is the longest list whose room, which is on the Go heap, is kept for the next.
	mostKept = 1 << 14
)

func (o *order) add(joined []byte, cell ref) {
	at, key := SplitTimerKey(joined)
	if item := (heapItem{at, PrefixOf(key), cell}); o.heap.push(o.arena, item) {
		o.siftUp(o.heap.len-1, item)
	}
}

func (o *order) remove(cell ref) {
	if position := binary.LittleEndian.Uint32(o.arena.bytes(cell)[stampBytes:]); position&inDue == 0 {
		o.removeFromHeap(int(position))
	} else {
		o.due[position&^inDue].cell = 0
		o.skipRemoved()
	}
}

func (o *order) skipRemoved() {
	for o.taken < len(o.due) && o.due[o.taken].cell == 0 {
		o.taken++
	}
	if o.taken == len(o.due) && cap(o.due) > mostKept {
		o.due, o.ranks, o.spare, o.taken = nil, nil, nil, 0
	}
}

func (o *order) first() (at int64, found bool) {
	found = o.taken < len(o.due)
	if found {
		at = o.due[o.taken].at
	}
	if o.heap.len > 0 && (!found || o.top().at < at) {
		return o.top().at, true
	}
	return at, found
}

func (o *order) top() *heapItem { return o.heap.at(o.arena, 0) }

// overtaken reports that a timer was added that comes before the list, which is not empty.
func (o *order) overtaken() bool { return o.heap.len > 0 && o.before(o.top(), &o.due[o.taken]) }

// peek and pop give the first timer. They follow an advance.
func (o *order) peek() ref {
	if o.overtaken() {
		return o.top().cell
	}
	return o.due[o.taken].cell
}

func (o *order) pop() ref {
	if o.overtaken() {
		cell := o.top().cell
		o.removeFromHeap(0)
		return cell
	}
	cell := o.due[o.taken].cell
	o.taken++
	o.skipRemoved()
	return cell
}

// advance makes a new list if the last is used up. There must be a timer up to the time.
func (o *order) advance(upTo int64) (made bool) {
	if o.taken < len(o.due) {
		return false
	}
	o.due, o.taken = o.due[:0], 0
	if at := o.top().at; !o.isSparse || o.sparse != at {
		if ties := o.ties(0, at); ties >= max(leastSorted, o.heap.len/sortedShare) && ties <= mostSorted {
			o.takeAll(at, ties)
		} else {
			o.sparse, o.isSparse = at, true
		}
	}
	for len(o.due) < Lookahead && o.heap.len > 0 && o.top().at <= upTo {
		o.due = append(o.due, *o.top())
		o.removeFromHeap(0)
	}
	for i, item := range o.due {
		o.setPosition(item.cell, inDue|i)
	}
	return true
}

// ties counts the items from one downwards that have the heap's least time.
func (o *order) ties(i int, at int64) int {
	if i >= o.heap.len || o.heap.at(o.arena, i).at != at {
		return 0
	}
	n := 1
	for child := heapArity*i + 1; child <= heapArity*i+heapArity && child < o.heap.len; child++ {
		n += o.ties(child, at)
	}
	return n
}

// takeAll moves the timers of a time to the list, and makes a new heap of the others.
func (o *order) takeAll(at int64, count int) {
	o.due, o.ranks = slices.Grow(o.due, count), slices.Grow(o.ranks[:0], count)
	kept := 0
	for i := range o.heap.len {
		if item := *o.heap.at(o.arena, i); item.at == at {
			o.ranks = append(o.ranks, uint64(item.prefix)<<32|uint64(item.cell))
		} else {
			o.siftUp(kept, item)
			kept++
		}
	}
	for o.heap.len > kept {
		o.heap.pop(o.arena)
	}
	o.ranks, o.spare = SortAbove(o.ranks, o.spare, 32)
	EachTie(o.ranks, 32, func(ties []uint64) {
		slices.SortFunc(ties, func(a, b uint64) int { return o.compareKeys(ref(a), ref(b)) })
	})
	for _, rank := range o.ranks {
		o.due = append(o.due, heapItem{at, uint32(rank >> 32), ref(rank)})
	}
}

func (o *order) before(a, b *heapItem) bool {
	if a.at != b.at {
		return a.at < b.at
	}
	if a.prefix != b.prefix {
		return a.prefix < b.prefix
	}
	return o.compareKeys(a.cell, b.cell) < 0
}

func (o *order) compareKeys(a, b ref) int {
	first, _ := o.set.read(a)
	second, _ := o.set.read(b)
	return bytes.Compare(first[:len(first)-TimeBytes], second[:len(second)-TimeBytes])
}

func (o *order) setPosition(cell ref, position int) {
	binary.LittleEndian.PutUint32(o.arena.bytes(cell)[stampBytes:], uint32(position))
}

func (o *order) place(i int, item heapItem) {
	*o.heap.at(o.arena, i) = item
	o.setPosition(item.cell, i)
}

func (o *order) removeFromHeap(hole int) {
	if last := o.heap.pop(o.arena); hole < o.heap.len {
		o.siftUp(o.sink(hole), last)
	}
}

// sink moves a hole down to a leaf, which it returns. The item that will fill it
// came from a leaf, so comparing with that on the way down would rarely pay.
func (o *order) sink(hole int) int {
	for first := heapArity*hole + 1; first < o.heap.len; first = heapArity*hole + 1 {
		least, item := first, o.heap.at(o.arena, first)
		for i := first + 1; i < min(first+heapArity, o.heap.len); i++ {
			if other := o.heap.at(o.arena, i); o.before(other, item) {
				least, item = i, other
			}
		}
		o.place(hole, *item)
		hole = least
	}
	return hole
}

// siftUp fills a hole with item, which rises as far as it must.
func (o *order) siftUp(hole int, item heapItem) {
	for hole > 0 {
		parent := (hole - 1) / heapArity
		above := o.heap.at(o.arena, parent)
		if !o.before(&item, above) {
			break
		}
		o.place(hole, *above)
		hole = parent
	}
	o.place(hole, item)
}
