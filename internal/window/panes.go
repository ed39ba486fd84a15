package window

import (
	"slices"

	"github.com/reprise-stream/reprise/internal/dag"
	"github.com/reprise-stream/reprise/internal/state"
)

// A key has at most so many panes. With more, merging each window anew and storing them all
// at each change would cost more than the look-ups of sliced.
const maxNumericPanes, maxOtherPanes = 16, 4

// panes keeps hopping windows. While a key has few slices they are one value, in order of
// time, so a record and a result each cost one look-up. A key that gets more moves to a
// sliced layout, until it has none.
//
// Timers and marks are as in that. There is a timer at the end of a key's first open window.
type panes[A any] struct {
	*core[A]
	*cells[[]pane[A]]
	many *sliced[A]
	most int
	grid *Grid
	// open is the current key's panes. The cells lend them, and spare is room to add one.
	open, spare []pane[A]
	total       A
}

type pane[A any] struct {
	Start int64
	Acc   A
}

func declarePanes[K, A any](step *dag.Step) func(*core[A]) layout {
	table, openSliced := dag.NewTable[K, []pane[A]](step, "panes"), declareSliced[K, A](step)
	return func(core *core[A]) layout {
		p := &panes[A]{core: core, cells: openCells[A](core.c, table), many: openSliced(core), most: maxOtherPanes}
		if p.grid = p.many.grid; numeric[A]() {
			p.most = maxNumericPanes
		}
		return p
	}
}

func (p *panes[A]) tables() []state.Table { return append(p.many.tables(), p.table.Raw) }

func (p *panes[A]) cellOf(key []byte, _ int64) []byte { return key }

func (p *panes[A]) add(key []byte, at int64) bool {
	span := p.grid.slice(at)
	end, open := p.grid.firstOpen(span, p.horizon)
	if !open {
		return false
	}
	if !p.get(key, &p.open) && p.many.has(key) {
		return p.many.add(key, at)
	}
	switch i, found := p.find(span.Start); {
	case found:
		if !p.fold(&p.open[i].Acc) {
			return true
		}
	case len(p.open) >= p.most:
		for _, each := range p.open {
			p.many.adopt(key, each.Start, each.Acc)
		}
		p.delete(key)
		return p.many.add(key, at)
	default:
		var empty A
		p.total = empty
		p.fold(&p.total) // first, so that a record whose Add panics leaves no trace
		if !p.keeps(key) {
			p.spare = moved(p.spare, p.open, 1)
			p.open = p.spare
		}
		if p.open = slices.Insert(p.open, i, pane[A]{span.Start, p.total}); i == 0 {
			p.closings.Add(end, key)
		}
	}
	p.put(key, &p.open)
	p.changed(key, span.Start)
	return true
}

// find returns the place of the first pane that starts at a time or later.
func (p *panes[A]) find(start int64) (i int, found bool) {
	for end := len(p.open); i < end; {
		if middle := (i + end) / 2; p.open[middle].Start < start {
			i = middle + 1
		} else {
			end = middle
		}
	}
	return i, i < len(p.open) && p.open[i].Start == start
}

// result emits the current key's window, if that has records.
func (p *panes[A]) result(key []byte, end int64, phase Phase) {
	window := Span{end - p.spec.Kind.size, end}
	first, _ := p.find(window.Start)
	var empty A
	p.total = empty
	i := first
	for ; i < len(p.open) && p.open[i].Start < end; i++ {
		p.total = p.merge(p.total, p.open[i].Acc)
	}
	if i > first {
		p.emit(key, end-1, window, &p.total, phase)
	}
}

func (p *panes[A]) revise(key []byte, marks []int64) {
	if !p.get(key, &p.open) {
		p.many.revise(key, marks)
		return
	}
	done, kind := p.horizon, p.spec.Kind
	for _, mark := range marks {
		end, open := p.grid.firstOpen(p.grid.slice(mark), done)
		for ; open && end-kind.size <= mark; end += kind.slide {
			p.result(key, end, Revised)
			done = end
		}
	}
}

func (p *panes[A]) close(end int64, key []byte) {
	if !p.get(key, &p.open) {
		p.many.close(end, key)
		return
	}
	p.result(key, end, Final)
	kind := p.spec.Kind
	spent, _ := p.find(end - kind.size + kind.slide)
	if spent == len(p.open) {
		p.delete(key)
		return
	}
	if p.open = p.open[spent:]; spent > 0 {
		p.put(key, &p.open)
	}
	p.closings.Add(kind.endAfter(max(p.open[0].Start, end)), key)
}

func (p *panes[A]) finish() {}

func (p *panes[A]) writeBack() {
	p.cells.writeBack()
	p.many.writeBack()
}
