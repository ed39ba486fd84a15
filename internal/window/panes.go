package window

import (
	"slices"

	"github.com/reprise-stream/reprise/internal/dag"
	"github.com/reprise-stream/reprise/internal/state"
)

// maxPaneOverlap is the most windows over one instant for which panes are used. With
// more, merging each window anew would cost more than all the look-ups of sliced.
const maxPaneOverlap = 8

// panes keeps hopping windows that overlap little. All slices of a key are one value, in
// order of time, so a record and a result each cost one look-up.
//
// A timer has the key alone, and there is one at the end of the key's first open window.
// A mark is a slice's start.
type panes[A any] struct {
	*core[A]
	*cells[[]pane[A]]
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
	table := dag.NewTable[K, []pane[A]](step, "panes")
	return func(core *core[A]) layout {
		grid, _ := core.spec.Kind.Grid()
		return &panes[A]{core: core, cells: openCells[A](core.c, table), grid: grid}
	}
}

func (p *panes[A]) tables() []state.Table { return []state.Table{p.table.Raw} }

func (p *panes[A]) cellOf(key []byte, _ int64) []byte { return key }

func (p *panes[A]) add(key []byte, at int64) bool {
	span := p.grid.slice(at)
	end, open := p.grid.firstOpen(span, p.horizon)
	if !open {
		return false
	}
	p.get(key, &p.open)
	i, found := p.find(span.Start)
	if found {
		if !p.fold(&p.open[i].Acc) {
			return true
		}
	} else {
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
