package window

import (
	"github.com/reprise-stream/reprise/internal/graph/dag"
	"github.com/reprise-stream/reprise/internal/state/hot"
	"github.com/reprise-stream/reprise/task"
)

// sliced keeps overlapping windows so that neither a record nor a final result
// costs more when more windows overlap.
//
// A record goes into one slice: a span of a hopping Grid, or the record's own
// instant if the windows slide. The slices of a key that have records form a list
// in order of time, each in a slot whose number is its start. Windows close in that order too, so the list is a
// queue, and its total is found as with a queue made of two stacks:
//
//	Head                 Pivot                Upto              Tail
//	 | each slice holds    | slices hold their  | not yet in a    |
//	 | the total from      | own records; Back  | window that has |
//	 | itself up to Pivot  | is their total     | closed          |
//
// The window that ends at Upto is its first slice merged with Back. When its start
// passes Pivot, one walk backwards makes totals of the middle part. So each slice
// is merged twice in its life, and an aggregate needs no way to subtract.
//
// A timer has the key alone, and is due at a window's end. A mark is a slice's start.
type sliced[A any] struct {
	*core[A]
	lists  cells[sliceList[A]]
	slices cells[slice[A]]
	// grid is nil if the windows slide.
	grid *Grid
	size int64

	sliceList    sliceList[A]
	slice, other slice[A]
	total        A
	preview      preview[A]
}

// none is the link to no slice.
const none = task.MinTime

// A sliceList is the list of one key. Slices are known by their start.
type sliceList[A any] struct {
	Head, Tail  int64
	Pivot, Upto int64
	// Ahead is the first slice from Upto on.
	Ahead int64
	Back  A
}

type slice[A any] struct {
	Prev, Next int64
	Acc        A
}

func declareSliced[K, A any](step *dag.Step) func(*core[A]) *sliced[A] {
	lists, slices := dag.NewTable[K, sliceList[A]](step, "lanes"), dag.NewTable[K, slice[A]](step, "slices")
	return func(core *core[A]) *sliced[A] {
		s := &sliced[A]{core: core, size: core.spec.Kind.size}
		s.lists.column, s.slices.column = column(core, lists), dag.Column(core.c, slices)
		amendable(core, s.slices.column, func(own, increment *slice[A]) { own.Acc = core.merge(own.Acc, increment.Acc) })
		if grid, hops := core.spec.Kind.Grid(); hops {
			s.grid = grid
		} else {
			s.size++ // a sliding window includes the instants at both its ends
		}
		return s
	}
}

func (s *sliced[A]) read(key hot.Slot, start int64, into *slice[A]) {
	if !s.slices.get(s.c.Hot.With(key, start), into) {
		into.Prev, into.Next = none, none // the store has failed; let walks end
	}
}

func (s *sliced[A]) write(key hot.Slot, start int64, from *slice[A]) {
	s.slices.put(s.c.Hot.With(key, start), from)
}

// place returns the slice of a time, and the end of the first open window over it.
func (s *sliced[A]) place(at int64) (start, end int64, open bool) {
	if s.grid == nil {
		at = s.spec.Kind.clamp(at)
		return at, at + 1, at >= s.horizon
	}
	span := s.grid.slice(at)
	end, open = s.grid.firstOpen(span, s.horizon)
	return span.Start, end, open
}

func (s *sliced[A]) add(key hot.Slot, at int64) bool {
	start, end, open := s.place(at)
	if !open {
		return false
	}
	slot := s.c.Hot.With(key, start)
	found := s.slices.get(slot, &s.slice)
	if !s.fold(&s.slice.Acc) && found {
		return true
	}
	if !found {
		s.link(key, start)
		s.closings.Add(hot.Timer{At: end, Slot: key})
		if s.grid == nil {
			s.closings.Add(hot.Timer{At: end + s.size, Slot: key}) // the window that starts just after the record
		}
	}
	if found && s.increment != nil && s.slices.column.Amends(slot) {
		s.other = slice[A]{Acc: *s.increment()}
		s.slices.amend(slot, &s.slice, &s.other)
	} else {
		s.slices.put(slot, &s.slice)
	}
	if start < s.horizon {
		s.amendTotals(key, start)
	}
	s.changed(key, start)
	return true
}

func (s *sliced[A]) has(key hot.Slot) bool { return s.lists.get(key, &s.sliceList) }

// adopt takes over an open slice from another layout. It must be later than the key's others.
func (s *sliced[A]) adopt(key hot.Slot, start int64, acc A) {
	_, end, _ := s.place(start)
	s.slice.Acc = acc
	s.link(key, start)
	s.closings.Add(hot.Timer{At: end, Slot: key})
	s.write(key, start, &s.slice)
}

// link puts s.slice into a key's list. It looks from the tail, where most belong.
func (s *sliced[A]) link(key hot.Slot, start int64) {
	l := &s.sliceList
	if !s.lists.get(key, l) {
		*l = sliceList[A]{Head: none, Tail: none, Pivot: none, Upto: none, Ahead: none}
	}
	prev, next := l.Tail, none
	for prev > start {
		s.read(key, prev, &s.other)
		prev, next = s.other.Prev, prev
	}
	s.slice.Prev, s.slice.Next = prev, next
	if next == none {
		l.Tail = start
	} else {
		if next < l.Pivot {
			s.slice.Acc = s.merge(s.slice.Acc, s.other.Acc)
		}
		s.other.Prev = start
		s.write(key, next, &s.other)
	}
	if prev == none {
		l.Head = start
	} else {
		s.read(key, prev, &s.other)
		s.other.Next = start
		s.write(key, prev, &s.other)
	}
	if start >= l.Upto && (l.Ahead == none || start < l.Ahead) {
		l.Ahead = start
	}
	s.lists.put(key, l)
}

// amendTotals adds an input to the totals that cover its slice, s.slice. That is
// needed only when it has missed some of its windows and is in time for others.
func (s *sliced[A]) amendTotals(key hot.Slot, start int64) {
	l := &s.sliceList
	s.lists.get(key, l)
	if start >= l.Upto {
		return
	}
	if start >= l.Pivot {
		s.fold(&l.Back)
		s.lists.put(key, l)
		return
	}
	for prev := s.slice.Prev; prev != none; prev = s.other.Prev {
		s.read(key, prev, &s.other)
		s.fold(&s.other.Acc)
		s.write(key, prev, &s.other)
	}
}

func (s *sliced[A]) closeDue() { s.popClosings(s.close) }

func (s *sliced[A]) close(end int64, key hot.Slot) {
	l := &s.sliceList
	if !s.lists.get(key, l) {
		return
	}
	window := Span{end - s.size, end}
	s.evict(key, window.Start)
	if l.Head != none && l.Head < end {
		if l.Head < l.Pivot {
			s.extendBack(key, end)
		} else {
			s.flipStacks(key, end)
		}
		var empty A
		s.read(key, l.Head, &s.slice)
		s.total = s.merge(s.merge(empty, s.slice.Acc), l.Back)
		s.emit(key, end-1, window, &s.total, Final)
	}
	if s.grid != nil {
		slide := s.spec.Kind.slide
		s.evict(key, window.Start+slide)
		if l.Head != none && l.Head < end {
			s.closings.Add(hot.Timer{At: end + slide, Slot: key})
		}
	}
	if l.Head == none {
		s.lists.delete(key)
	} else {
		s.lists.put(key, l)
	}
}

// evict frees the slices that start before a time.
func (s *sliced[A]) evict(key hot.Slot, before int64) {
	l := &s.sliceList
	head := l.Head
	for l.Head != none && l.Head < before {
		s.read(key, l.Head, &s.slice)
		s.slices.delete(s.c.Hot.With(key, l.Head))
		l.Head = s.slice.Next
	}
	if l.Head != head && l.Head != none {
		s.read(key, l.Head, &s.slice)
		s.slice.Prev = none
		s.write(key, l.Head, &s.slice)
	}
}

// extendBack moves Upto on to a window's end.
func (s *sliced[A]) extendBack(key hot.Slot, end int64) {
	l := &s.sliceList
	for ; l.Ahead != none && l.Ahead < end; l.Ahead = s.slice.Next {
		s.read(key, l.Ahead, &s.slice)
		l.Back = s.merge(l.Back, s.slice.Acc)
	}
	l.Upto = end
}

// flipStacks moves Pivot and Upto on to a window's end, when no slice holds a total.
func (s *sliced[A]) flipStacks(key hot.Slot, end int64) {
	l := &s.sliceList
	for l.Ahead = l.Head; l.Ahead != none && l.Ahead < end; l.Ahead = s.slice.Next {
		s.read(key, l.Ahead, &s.slice)
	}
	for s.slice.Prev != none {
		start, later := s.slice.Prev, s.slice.Acc
		s.read(key, start, &s.slice)
		s.slice.Acc = s.merge(s.slice.Acc, later)
		s.write(key, start, &s.slice)
	}
	var empty A
	l.Pivot, l.Upto, l.Back = end, end, empty
}
