package hot

import (
	"cmp"
	"math"
	"reflect"
	"slices"

	"github.com/reprise-stream/reprise/encoding"
	"github.com/reprise-stream/reprise/internal/state"
)

// Slices is a table with a Column for each slice of time. A key has one slot in all of them, so
// the slices of a window are read side by side without a search, and one that has ended is dropped whole.
//
// The store has a value under its key and its slice's start.
type Slices[V any] struct {
	set   *Set
	table state.Table
	codec *encoding.Codec[V]
	// Stored hears of each value that reaches the store for the first time.
	Stored func(slot Slot, start int64)
	// apply is that of Column.Amendable, if amendable is set.
	apply     func(value, increment *V)
	amendable bool

	// hot is in order of time, and inUse is those that were last asked for.
	hot, inUse []*Column[V]
	most       int
	// coldUpTo is the last start of a slice that may be in the store without being hot.
	coldUpTo int64

	spareColumns          []*Column[V]
	sparePages            []*[pageSlots]V
	pageBytes, spareBytes int
	among                 []Among
	sorter                sorter
}

// MostSlices is how many can be in use at once: the bits of an Among.
const MostSlices = 8

// When mostHotSlices are hot, all go to the store. Evicting them one by one would cost a search each.
const mostHotSlices = 1 << 10

// NewSlices adds a table of the set's store to it.
func NewSlices[V any](set *Set, table string, codec *encoding.Codec[V]) *Slices[V] {
	s := &Slices[V]{set: set, table: set.Store.Table(table), codec: codec, pageBytes: pageSlots * int(reflect.TypeFor[V]().Size())}
	s.most, s.coldUpTo = min(max(set.Keys, MostSlices), mostHotSlices), math.MaxInt64
	s.checkCold()
	set.columns = append(set.columns, s)
	return s
}

// Table returns the table in the store, which lacks the latest changes.
func (s *Slices[V]) Table() state.Table { return s.table }

// Overlap says that each record goes to so many slices. They all stay hot, if the set could hold as many keys.
func (s *Slices[V]) Overlap(slices int64) {
	if 2*slices <= int64(s.set.Keys) {
		s.most = max(s.most, 2*int(slices))
	}
}

// Amendable is that of a Column, for all slices.
func (s *Slices[V]) Amendable(apply func(value, increment *V)) { s.apply, s.amendable = apply, true }

// At lends one slice, until the next call of At or Use.
func (s *Slices[V]) At(start int64) *Column[V] {
	if len(s.inUse) != 1 || s.inUse[0].number != start {
		s.inUse = append(s.inUse[:0], s.find(start))
	}
	return s.inUse[0]
}

// Use is At for several.
func (s *Slices[V]) Use(starts []int64) []*Column[V] {
	s.inUse = s.inUse[:0]
	for _, start := range starts {
		s.inUse = append(s.inUse, s.find(start))
	}
	return s.inUse
}

func (s *Slices[V]) find(start int64) *Column[V] {
	byStart := func(c *Column[V], start int64) int { return cmp.Compare(c.number, start) }
	i, found := slices.BinarySearchFunc(s.hot, start, byStart)
	if !found {
		if len(s.hot) >= s.most {
			s.writeBack()
			s.dropWhere(func(c *Column[V]) bool { return !slices.Contains(s.inUse, c) })
			i, _ = slices.BinarySearchFunc(s.hot, start, byStart)
		}
		s.hot = slices.Insert(s.hot, i, s.newColumn(start))
	}
	return s.hot[i]
}

func (s *Slices[V]) newColumn(start int64) (c *Column[V]) {
	if last := len(s.spareColumns) - 1; last >= 0 {
		c, s.spareColumns = s.spareColumns[last], s.spareColumns[:last]
		s.spareBytes -= c.roomBytes()
	} else {
		c = newColumn(s.set, s.table, s.codec)
		c.slices = s
		if s.amendable {
			c.Amendable(s.apply)
		}
	}
	c.number, c.complete = start, start > s.coldUpTo
	return c
}

// Starts yields those of the hot slices, in order.
func (s *Slices[V]) Starts(yield func(start int64) bool) {
	for _, c := range s.hot {
		if !yield(c.number) {
			return
		}
	}
}

// DropBefore forgets the slices that start before a time, and those in use that have no hot value.
// It leaves the store as it is.
func (s *Slices[V]) DropBefore(start int64) {
	s.dropWhere(func(c *Column[V]) bool { return c.number < start || slices.Contains(s.inUse, c) && c.isEmpty() })
	s.inUse = s.inUse[:0]
	s.checkCold()
}

// checkCold finds out whether all that the store has is hot, as it cannot be known after a restore.
func (s *Slices[V]) checkCold() {
	hot := 0
	for _, c := range s.hot {
		hot += c.mirrored
	}
	if hot == s.table.Len() {
		s.coldUpTo = math.MinInt64
		for _, c := range s.hot {
			c.complete = true
		}
	}
}

func (c *column) isEmpty() bool {
	for _, f := range c.loaded {
		if f&present != 0 {
			return false
		}
	}
	return true
}

func (s *Slices[V]) dropWhere(goes func(*Column[V]) bool) {
	s.hot = slices.DeleteFunc(s.hot, func(c *Column[V]) bool {
		if !goes(c) {
			return false
		}
		s.empty(c)
		if s.spares(c.roomBytes()) {
			s.spareColumns = append(s.spareColumns, c)
		}
		return true
	})
}

// spares reports whether memory is to be kept for the slices to come, and counts it if so.
func (s *Slices[V]) spares(bytes int) bool {
	const share, leastBytes = 16, 256 << 10
	if s.spareBytes+bytes > max(s.set.Bytes/share, leastBytes) {
		return false
	}
	s.spareBytes += bytes
	return true
}

// roomBytes is about what a column without values takes.
func (c *column) roomBytes() int {
	return 512 + cap(c.flags) + 4*(cap(c.sizes)+cap(c.changed)) + cap(c.encoded)
}

func (s *Slices[V]) empty(c *Column[V]) {
	if !c.complete || c.mirrored > 0 {
		s.coldUpTo = max(s.coldUpTo, c.number)
	}
	for _, page := range c.filled {
		s.freePage(c, page)
	}
	s.set.heldBytes -= c.guessed + c.directoryBytes()
	c.pages, c.flags, c.sizes, c.filled, c.changed = c.pages[:0], c.flags[:0], c.sizes[:0], c.filled[:0], c.changed[:0]
	c.measured, c.guessed, c.mirrored = 0, 0, 0
	if c.increments != nil {
		clear(c.increments.stored)
	}
}

func (s *Slices[V]) newPage() (page *[pageSlots]V) {
	s.set.heldBytes += s.pageBytes
	if last := len(s.sparePages) - 1; last >= 0 {
		page, s.sparePages = s.sparePages[last], s.sparePages[:last]
		s.spareBytes -= s.pageBytes
		return page
	}
	return new([pageSlots]V)
}

func (s *Slices[V]) freePage(c *Column[V], page int32) {
	for slot := Slot(page * pageSlots); c.varies && slot < Slot(page+1)*pageSlots; slot++ {
		c.resize(slot, 0)
	}
	clear(c.flagsOf(page))
	if s.spares(s.pageBytes) {
		clear(c.pages[page][:])
		s.sparePages = append(s.sparePages, c.pages[page])
	}
	c.pages[page] = nil
	s.set.heldBytes -= s.pageBytes
}

// Among has a bit for each of the slices in use.
type Among uint8

// Keys yields the slots that have a hot value in the slices in use, in the order of their stored keys.
func (s *Slices[V]) Keys(yield func(Slot, Among) bool) {
	s.among = slices.Grow(s.among[:0], len(s.set.ids))[:len(s.set.ids)]
	clear(s.among)
	for i, c := range s.inUse {
		c.markAmong(s.among, 1<<i)
	}
	for next := range slices.Chunk(s.sorter.sort(s.set.Index, s.among), state.Lookahead) {
		s.set.touchKeys(next)
		for _, slot := range next {
			if !yield(slot, s.among[slot]) {
				return
			}
		}
	}
}

// Holding returns those of the slices in use that may have a value for a key, hot or stored.
func (s *Slices[V]) Holding(key Slot) (among Among) {
	for i, c := range s.inUse {
		if !c.complete || c.IsHot(key) {
			among |= 1 << i
		}
	}
	return among
}

func (c *column) markAmong(among []Among, bit Among) {
	for _, page := range c.filled {
		marks := among[min(int(page)*pageSlots, len(among)):]
		for i, f := range c.flagsOf(page)[:min(len(marks), pageSlots)] {
			marks[i] |= bit & -Among(f&present/present)
		}
	}
}

// The rest treats all slices as a Column treats itself.

func (s *Slices[V]) writeBack() {
	for _, c := range s.hot {
		c.writeBack()
	}
}

func (s *Slices[V]) markUsed(used []bool) {
	for _, c := range s.hot {
		c.markUsed(used)
	}
}

func (s *Slices[V]) forgetUnused(used []bool) {
	for _, c := range s.hot {
		c.forgetUnused(used)
	}
}

func (s *Slices[V]) changes() (n int) {
	for _, c := range s.hot {
		n += len(c.changed)
	}
	return n
}

func (s *Slices[V]) measure() {
	for _, c := range s.hot {
		c.measure()
	}
}

func (s *Slices[V]) unpin() {
	for _, c := range s.hot {
		c.unpin()
	}
}

// evict also gives up the pages, and then the slices, in which nothing is left.
func (s *Slices[V]) evict(keepFrom int, needed []bool) {
	for _, c := range s.hot {
		c.evict(keepFrom, needed)
		c.filled = slices.DeleteFunc(c.filled, func(page int32) bool {
			if slices.ContainsFunc(c.flagsOf(page), func(f flags) bool { return f&present != 0 }) {
				return false
			}
			s.freePage(c, page)
			return true
		})
	}
	s.dropWhere(func(c *Column[V]) bool { return len(c.filled) == 0 && !slices.Contains(s.inUse, c) })
}

// The slices in use are the best guess at those that will be.
func (s *Slices[V]) touch(slots []Slot) {
	for _, c := range s.inUse {
		c.touch(slots)
	}
}

func (s *Slices[V]) prefetchStored(slots []Slot) {
	for _, c := range s.inUse {
		c.prefetchStored(slots)
	}
}

// A sorter keeps the room for putting slots in the order of their stored keys.
type sorter struct {
	ranks, room []uint64
	sorted      []Slot
}

func (s *sorter) sort(index *Index, chosen []Among) []Slot {
	s.ranks = s.ranks[:0]
	for slot, among := range chosen {
		if among != 0 {
			s.ranks = append(s.ranks, uint64(index.spans[slot].prefix)<<32|uint64(slot))
		}
	}
	s.ranks, s.room = state.SortAbove(s.ranks, s.room, 32)
	state.EachTie(s.ranks, 32, func(ties []uint64) {
		slices.SortFunc(ties, func(a, b uint64) int { return index.compare(Slot(uint32(a)), Slot(uint32(b))) })
	})
	s.sorted = s.sorted[:0]
	for _, rank := range s.ranks {
		s.sorted = append(s.sorted, Slot(uint32(rank)))
	}
	return s.sorted
}
