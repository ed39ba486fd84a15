package window

import (
	"math/bits"

	"github.com/reprise-stream/reprise/internal/graph/dag"
	"github.com/reprise-stream/reprise/internal/state/hot"
	"github.com/reprise-stream/reprise/task"
)

// tables keeps a typed table of accumulators for each slice of a Grid. A window closes by one pass over
// its slices, and those that no later window needs are dropped whole. Without Merge, overlapping
// windows cannot share slices, so each is one by itself.
//
// A hot key has no timer. One that goes to the store is listed in closings, under its first window
// that is still open, so that closing finds it there. A mark is a slice's start.
type tables[A any] struct {
	*core[A]
	slices *hot.Slices[A]
	grid   *Grid
	// shared says that a slice can be part of several windows.
	shared bool
	// lists has the keys that checkpoints of version 1 hold in that layout, until their windows have
	// closed. It is nil if there are none.
	lists *panes[A]
	// closed is the time up to which windows have closed, or are closing. It follows the horizon.
	closed int64

	total        A
	starts, ends []int64
}

func declareTables[K, A any](step *dag.Step, shared bool) func(*core[A]) layout {
	name, openLists := "windows", func(*core[A]) *panes[A] { return nil }
	if shared {
		name, openLists = "tables", declarePanes[K, A](step)
	}
	table := dag.NewTable[K, A](step, name)
	return func(core *core[A]) layout {
		t := &tables[A]{core: core, slices: hot.NewSlices(core.c.Hot, table.Name, table.Codec), shared: shared, closed: core.horizon}
		t.grid, _ = core.spec.Kind.Grid()
		t.slices.Stored = t.list
		if kind := core.spec.Kind; kind.shape == Hopping && !shared {
			t.slices.Overlap(kind.size/kind.slide + 1)
		}
		if lists := openLists(core); lists != nil && lists.hasStored() {
			t.lists = lists
		}
		amendable(core, t.slices, func(acc, increment *A) { *acc = core.merge(*acc, *increment) })
		return t
	}
}

func (t *tables[A]) add(key hot.Slot, at int64) (onTime bool) {
	if t.lists != nil && t.lists.has(key) {
		return t.lists.add(key, at)
	}
	if t.shared {
		slice := t.grid.slice(at)
		_, onTime = t.grid.firstOpen(slice, t.horizon)
		if onTime {
			t.addTo(key, slice.Start)
		}
		return onTime
	}
	windows := t.grid.Holding(at)
	for i := range windows.Len {
		if window := windows.At(i); window.End > t.horizon {
			onTime = true
			t.addTo(key, window.Start)
		}
	}
	return onTime
}

func (t *tables[A]) addTo(key hot.Slot, start int64) {
	slice := t.slices.At(start)
	acc, found := slice.Get(key)
	if !t.fold(acc) && found {
		return
	}
	if t.increment != nil && slice.Amends(key) {
		slice.Amend(key, t.increment())
	} else {
		slice.Changed(key)
	}
	t.changed(key, start)
}

// firstOpen returns the first window over a slice that has yet to close.
func (t *tables[A]) firstOpen(start int64) (window Span, ok bool) {
	if t.shared {
		end, ok := t.grid.firstOpen(t.grid.slice(start), t.closed)
		return Span{end - t.spec.Kind.size, end}, ok
	}
	window = Span{start, start + t.spec.Kind.size}
	if t.spec.Kind.shape == Calendar {
		window.End = t.grid.slice(start).End
	}
	return window, window.End > t.closed
}

// list notes that the store has a value.
func (t *tables[A]) list(key hot.Slot, start int64) {
	if window, ok := t.firstOpen(start); ok {
		t.closings.Add(t.timer(key, window))
	}
}

func (t *tables[A]) timer(key hot.Slot, window Span) hot.Timer {
	if t.shared {
		return hot.Timer{At: window.End, Slot: key}
	}
	return hot.Timer{At: window.End, Slot: key, Mark: window.Start}
}

// use lends a window's slices.
func (t *tables[A]) use(window Span) []*hot.Column[A] {
	t.starts = append(t.starts[:0], window.Start)
	for t.shared {
		next := t.spec.Kind.slice(t.starts[len(t.starts)-1]).End
		if next >= window.End {
			break
		}
		t.starts = append(t.starts, next)
	}
	return t.slices.Use(t.starts)
}

// result emits a key's window, if that has records in some of its slices.
func (t *tables[A]) result(key hot.Slot, window Span, slices []*hot.Column[A], among hot.Among, phase Phase) {
	var total *A
	for ; among != 0; among &= among - 1 {
		switch acc, found := slices[bits.TrailingZeros8(uint8(among))].Get(key); {
		case !found:
		case !t.shared:
			total = acc
		case total == nil:
			var empty A
			t.total, total = t.merge(empty, *acc), &t.total
		default:
			t.total = t.merge(t.total, *acc)
		}
	}
	if total != nil {
		t.emit(key, window.End-1, window, total, phase)
	}
}

func (t *tables[A]) revise(key hot.Slot, marks []int64) {
	switch {
	case t.lists != nil && t.lists.has(key):
		t.lists.revise(key, marks)
	case t.shared:
		t.ends = t.grid.openEnds(t.ends[:0], marks, t.horizon)
		for _, end := range t.ends {
			window := Span{end - t.spec.Kind.size, end}
			t.result(key, window, t.use(window), t.slices.Holding(key), Revised)
		}
	default:
		for _, start := range marks {
			if window, ok := t.firstOpen(start); ok {
				t.result(key, window, t.use(window), t.slices.Holding(key), Revised)
			}
		}
	}
}

// firstHot returns the first window with a hot slice that has yet to close.
func (t *tables[A]) firstHot() (window Span, found bool) {
	for start := range t.slices.Starts {
		if window, ok := t.firstOpen(start); ok {
			return window, true
		}
	}
	return Span{task.MaxTime, task.MaxTime}, false
}

func (t *tables[A]) nextClosing() int64 {
	window, _ := t.firstHot()
	listed, _ := t.closings.Next()
	return min(window.End, listed)
}

func (t *tables[A]) closeDue() {
	for !t.c.Stopped() {
		window, isHot := t.firstHot()
		listed, isListed := t.closings.Next()
		switch {
		case isHot && window.End <= min(t.horizon, listed):
			t.closeHot(window)
		case isListed && listed <= t.horizon:
			t.closed = max(t.closed, listed)
			t.closeListed(listed)
		default:
			t.closed = t.horizon
			return
		}
	}
}

// closeHot closes a window with hot keys. If it has others too, all go through closings, which keeps their order.
func (t *tables[A]) closeHot(window Span) {
	slices := t.use(window) // First, since that can move some of them to the store.
	listed, isListed := t.closings.Next()
	hasListed := isListed && listed == window.End
	t.closed = window.End
	for key, among := range t.slices.Keys {
		if hasListed {
			t.closings.Add(t.timer(key, window))
		} else {
			t.result(key, window, slices, among, Final)
		}
	}
	if hasListed {
		t.closeListed(window.End)
	} else {
		t.slices.DropBefore(t.keptFrom(window))
	}
}

// keptFrom returns the start of a window's first slice that a later one needs.
func (t *tables[A]) keptFrom(window Span) int64 {
	if t.shared {
		return window.Start + t.spec.Kind.slide
	}
	return window.Start + 1
}

// closeListed closes a window key by key.
func (t *tables[A]) closeListed(end int64) {
	var window Span
	var slices []*hot.Column[A]
	for !t.c.Stopped() {
		t.c.Hot.MakeRoom()
		timer, found := t.closings.Pop(end)
		if !found {
			break
		}
		start := timer.Mark
		if t.shared {
			start = end - t.spec.Kind.size
		}
		if slices == nil || start != window.Start {
			window = Span{start, end}
			slices = t.use(window)
		}
		if t.lists != nil && t.lists.has(timer.Slot) {
			t.lists.close(end, timer.Slot)
		} else {
			t.closeKey(timer.Slot, window, slices)
		}
	}
	if slices != nil {
		t.slices.DropBefore(t.keptFrom(window))
	}
}

func (t *tables[A]) closeKey(key hot.Slot, window Span, slices []*hot.Column[A]) {
	t.result(key, window, slices, t.slices.Holding(key), Final)
	for i, slice := range slices {
		switch {
		case t.starts[i] < t.keptFrom(window):
			if slice.IsHot(key) {
				slice.Delete(key)
			}
		case slice.IsStored(key):
			t.closings.Add(hot.Timer{At: window.End + t.spec.Kind.slide, Slot: key})
		}
	}
}
