package state

import (
	"errors"
	"math/bits"
)

// A ref is an address in an arena: a region in the top 7 bits, and an offset in
// units of 4 bytes below them. Regions count from 1, so 0 is no address.
type ref uint32

const (
	refUnit     = 4
	regionShift = 25
	regionLimit = 1 << (32 - regionShift)
	offsetMask  = 1<<regionShift - 1

	pageBytes = 4096
	pageRefs  = pageBytes / refUnit

	// A block of order n has 2^n pages.
	maxOrder  = 15
	hugeOrder = 9
	hugeBytes = pageBytes << hugeOrder
	// maxSpares is how many free huge pages stay resident, so that state which
	// drains and refills does not make a system call each time.
	maxSpares = 4
)

var errArenaFull = errors.New("one task's keyed state is over the limit of 15 GiB; " +
	"raise the parallelism, or keep the state on disk with store/pebble")

func blockBytes(order uint8) int { return pageBytes << order }

// orderFor returns the smallest order whose blocks hold the bytes.
func orderFor(bytes int) uint8 { return uint8(bits.Len(uint(bytes-1) / pageBytes)) }

// A role says what the block that starts at a page is used for.
type role uint8

const (
	innerPage role = iota // no block starts here
	freeBlock
	slabBlock
	otherBlock
)

// pageInfo describes the block that starts at a page. It is kept apart from the
// page, so that free blocks are never touched.
type pageInfo struct {
	next, prev ref    // in a free list, or among the slabs that have room
	cellBytes  uint32 // slab: the size of its cells
	cutBytes   uint32 // slab: how much of it has been cut into cells
	freeCell   uint32 // slab: 1 + the offset of a freed cell, in refs; or 0
	table      uint32 // slab: the number of its table
	count      uint16 // cells of a slab, or slots of an index segment, in use
	order      uint8
	role       role
	depth      uint8 // index segment: how many leading hash bits its keys share
}

// An arena hands out blocks of 2^n pages by the buddy method, so that memory
// freed in one shape can be used again in any other. Regions never move: a
// Delta can read them while the arena grows.
type arena struct {
	regions [regionLimit]region
	last    int // the newest region
	free    [maxOrder + 1]ref
	spares  []ref

	budget  *Budget
	charged int
	// reclaim frees whatever can be freed, before the budget is declared spent.
	reclaim func()
	// err is the store's first failure.
	err error
}

// bytes returns the memory from r to the end of its region.
func (a *arena) bytes(r ref) []byte {
	return a.regions[r>>regionShift].data[(r&offsetMask)*refUnit:]
}

func (a *arena) page(r ref) *pageInfo {
	return &a.regions[r>>regionShift].pages[r&offsetMask/pageRefs]
}

func (a *arena) fail(err error) {
	if a.err == nil {
		a.err = err
	}
}

func cost(order uint8) int { return (pageBytes + pageInfoBytes) << order }

// alloc returns a block with any contents, or 0 after noting why there is none.
func (a *arena) alloc(order uint8) ref {
	if a.budget.Take(cost(order)) != nil {
		a.reclaim()
		if err := a.budget.Take(cost(order)); err != nil {
			a.fail(err)
			return 0
		}
	}
	a.charged += cost(order)
	block := a.takeAtLeast(order)
	if block == 0 {
		return 0
	}
	for size := a.page(block).order; size > order; size-- {
		a.addFree(block+pageRefs<<(size-1), size-1)
	}
	*a.page(block) = pageInfo{order: order, role: otherBlock}
	return block
}

func (a *arena) takeAtLeast(order uint8) ref {
	for size := order; size <= maxOrder; size++ {
		if n := len(a.spares); size == hugeOrder && n > 0 {
			block := a.spares[n-1]
			a.spares = a.spares[:n-1]
			return block
		}
		if block := a.free[size]; block != 0 {
			a.unlink(&a.free[size], block)
			return block
		}
	}
	return a.addRegion(order)
}

func (a *arena) addRegion(atLeast uint8) ref {
	if a.last+1 == regionLimit {
		a.fail(errArenaFull)
		return 0
	}
	order := uint8(maxOrder)
	if a.last < len(regionOrders) {
		order = max(regionOrders[a.last], atLeast)
	}
	added, err := newRegion(order)
	if err != nil {
		a.fail(err)
		return 0
	}
	a.last++
	a.regions[a.last] = added
	added.pages[0].order = order
	return ref(a.last) << regionShift
}

// release frees a block, and joins it with its buddy for as long as that is free.
func (a *arena) release(block ref) {
	order := a.page(block).order
	a.budget.Give(cost(order))
	a.charged -= cost(order)
	regionPages := len(a.regions[block>>regionShift].pages)
	for resident := true; ; order++ {
		if resident && order == hugeOrder && len(a.spares) < maxSpares {
			*a.page(block) = pageInfo{order: order, role: otherBlock}
			a.spares = append(a.spares, block)
			return
		}
		if resident && order >= hugeOrder {
			dropPages(a.bytes(block)[:blockBytes(order)])
			resident = false
		}
		buddy := block ^ pageRefs<<order
		if 1<<order == regionPages || a.page(buddy).role != freeBlock || a.page(buddy).order != order {
			a.addFree(block, order)
			return
		}
		a.unlink(&a.free[order], buddy)
		a.page(max(block, buddy)).role = innerPage
		block = min(block, buddy)
	}
}

func (a *arena) addFree(block ref, order uint8) {
	*a.page(block) = pageInfo{order: order, role: freeBlock}
	a.link(&a.free[order], block)
}

func (a *arena) link(head *ref, block ref) {
	info := a.page(block)
	info.next, info.prev = *head, 0
	if *head != 0 {
		a.page(*head).prev = block
	}
	*head = block
}

func (a *arena) unlink(head *ref, block ref) {
	info := a.page(block)
	if info.next != 0 {
		a.page(info.next).prev = info.prev
	}
	if info.prev != 0 {
		a.page(info.prev).next = info.next
	} else {
		*head = info.next
	}
}

// firstPage and after walk the arena's blocks in the order of their addresses.
const firstPage ref = 1 << regionShift

// after returns the page behind the block at r, or 0 at the end of the arena.
func (a *arena) after(r ref) ref {
	pages := ref(1)
	if info := a.page(r); info.role != innerPage {
		pages <<= info.order
	}
	number := int(r >> regionShift)
	switch {
	case int(r&offsetMask/pageRefs+pages) < len(a.regions[number].pages):
		return r + pages*pageRefs
	case number < a.last:
		return ref(number+1) << regionShift
	}
	return 0
}

func (a *arena) close() error {
	var err error
	for ; a.last > 0; a.last-- {
		err = errors.Join(err, a.regions[a.last].close())
	}
	a.budget.Give(a.charged)
	a.charged = 0
	return err
}
