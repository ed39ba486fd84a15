package state

import "math/bits"

// A slab is a block cut into cells of one size class. Classes grow by 4 bytes up
// to 64, and then by four to each doubling.
const (
	fineBytes   = 64
	fineClasses = fineBytes/refUnit + 1
	classes     = fineClasses + 4*(maxOrder+6)

	minCellsPerSlab = 4
	// A larger cell than this has a block to itself.
	maxSharedCellBytes = 256 << 10
)

func classOf(bytes int) (class, cellBytes int) {
	if bytes <= fineBytes {
		class = (bytes + refUnit - 1) / refUnit
		return class, class * refUnit
	}
	shift := bits.Len(uint(bytes-1)) - 3
	steps := (bytes - 1) >> shift // 4 to 7
	return fineClasses + 4*(shift-4) + steps - 4, (steps + 1) << shift
}

// slabs are the cells of one table.
type slabs struct {
	table uint32
	// roomy lists, for each class, the slabs that can take another cell.
	roomy [classes]ref
}

func (p *pageInfo) full() bool {
	return p.freeCell == 0 && int(p.cutBytes+p.cellBytes) > blockBytes(p.order)
}

// alloc returns a cell of at least the given size, or 0 if the arena failed.
func (s *slabs) alloc(a *arena, bytes int) ref {
	class, cellBytes := classOf(bytes)
	if s.roomy[class] == 0 && !s.add(a, class, cellBytes) {
		return 0
	}
	slab := s.roomy[class]
	info := a.page(slab)
	cell := slab + ref(info.cutBytes/refUnit)
	if info.freeCell != 0 {
		cell = slab + ref(info.freeCell-1)
		info.freeCell = uint32(stampOf(a.bytes(cell)) / stampUnit)
	} else {
		info.cutBytes += info.cellBytes
	}
	info.count++
	if info.full() {
		a.unlink(&s.roomy[class], slab)
	}
	return cell
}

func (s *slabs) add(a *arena, class, cellBytes int) bool {
	shared := cellBytes <= maxSharedCellBytes
	order := orderFor(cellBytes)
	if shared {
		order = orderFor(minCellsPerSlab * cellBytes)
	}
	slab := a.alloc(order)
	if slab == 0 {
		return false
	}
	if order == 0 {
		clear(a.bytes(slab)[:pageBytes]) // which brings it into the caches faster than cell by cell
	}
	// Every page in which a cell can start must lead back to the slab.
	for page := ref(1); shared && page < 1<<order; page++ {
		a.page(slab + page*pageRefs).order = order
	}
	*a.page(slab) = pageInfo{order: order, role: slabBlock, table: s.table, cellBytes: uint32(cellBytes)}
	a.link(&s.roomy[class], slab)
	return true
}

func slabOf(a *arena, cell ref) ref { return cell &^ (pageRefs<<a.page(cell).order - 1) }

// release frees a cell, and with the last cell its slab. It keeps a class's only
// page, which an entry that comes and goes would otherwise take and free each time.
func (s *slabs) release(a *arena, cell ref) {
	slab := slabOf(a, cell)
	info := a.page(slab)
	class, _ := classOf(int(info.cellBytes))
	if info.full() {
		a.link(&s.roomy[class], slab)
	}
	setStamp(a.bytes(cell), stamp(info.freeCell)*stampUnit)
	info.freeCell = uint32(cell-slab) + 1
	info.count--
	if info.count == 0 && (info.order > 0 || info.next != 0 || info.prev != 0) {
		a.unlink(&s.roomy[class], slab)
		a.release(slab)
	}
}
