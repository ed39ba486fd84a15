package window

import (
	"slices"

	"github.com/reprise-stream/reprise/encoding"
	"github.com/reprise-stream/reprise/internal/graph/dag"
	"github.com/reprise-stream/reprise/internal/state/hot"
)

// A key has at most so many panes. With more, merging each window anew and storing them all
// at each change would cost more than the look-ups of sliced.
const maxNumericPanes, maxOtherPanes = 16, 4

// panes keeps hopping windows of many slices. While a key has few they are one value, in order of
// time, so a record and a result each cost one look-up. A key that gets more moves to a
// sliced layout, until it has none.
//
// Timers and marks are as in that. There is a timer at the end of a key's first open window.
type panes[A any] struct {
	*core[A]
	lists *hot.Column[[]pane[A]]
	many  *sliced[A]
	most  int
	grid  *Grid
	spare pool[pane[A]]
	total A
	ends  []int64
	// amendment is an increment: one pane, to be merged into that of its start.
	amendment []pane[A]
}

type pane[A any] struct {
	Start int64
	Acc   A
}

func declarePanes[K, A any](step *dag.Step) func(*core[A]) *panes[A] {
	table, openSliced := dag.NewTable[K, []pane[A]](step, "panes"), declareSliced[K, A](step)
	return func(core *core[A]) *panes[A] {
		p := &panes[A]{core: core, lists: column(core, table), many: openSliced(core), most: maxOtherPanes}
		p.grid = p.many.grid
		amendable(core, p.lists, p.apply)
		if acc := encoding.TraitsOf[A](); !acc.References && !acc.Lossy {
			p.most = maxNumericPanes
		}
		return p
	}
}

func (p *panes[A]) hasStored() bool {
	return p.lists.Table().Len()+p.many.lists.column.Table().Len() > 0
}

func (p *panes[A]) has(key hot.Slot) bool {
	_, known := p.lists.Get(key)
	return known || p.many.has(key)
}

func (p *panes[A]) add(key hot.Slot, at int64) bool {
	span := p.grid.slice(at)
	end, open := p.grid.firstOpen(span, p.horizon)
	if !open {
		return false
	}
	list, known := p.lists.Get(key)
	if !known && p.many.has(key) {
		return p.many.add(key, at)
	}
	switch i, found := findPane(*list, span.Start); {
	case found:
		if !p.fold(&(*list)[i].Acc) {
			return true
		}
		if p.increment != nil && p.lists.Amends(key) {
			p.amendment = append(p.amendment[:0], pane[A]{span.Start, *p.increment()})
			p.lists.Amend(key, &p.amendment)
			clear(p.amendment)
			p.changed(key, span.Start)
			return true
		}
	case len(*list) >= p.most:
		for _, each := range *list {
			p.many.adopt(key, each.Start, each.Acc)
		}
		p.lists.Delete(key)
		return p.many.add(key, at)
	default:
		var empty A
		p.total = empty
		p.fold(&p.total) // first, so that a record whose Add panics leaves no trace
		if !known {
			*list = p.spare.take()
		}
		*list = slices.Insert(*list, i, pane[A]{span.Start, p.total})
		if i == 0 {
			p.closings.Add(hot.Timer{At: end, Slot: key})
		}
	}
	p.lists.Changed(key)
	p.changed(key, span.Start)
	return true
}

func (p *panes[A]) apply(list, increment *[]pane[A]) {
	for _, more := range *increment {
		if i, found := findPane(*list, more.Start); found {
			(*list)[i].Acc = p.merge((*list)[i].Acc, more.Acc)
		}
	}
}

// findPane returns the place of the first pane that starts at a time or later.
func findPane[A any](list []pane[A], start int64) (i int, found bool) {
	for i = len(list); i > 0 && list[i-1].Start >= start; {
		i--
	}
	return i, i < len(list) && list[i].Start == start
}

// result emits a key's window, if that has records.
func (p *panes[A]) result(key hot.Slot, list []pane[A], end int64, phase Phase) {
	var empty A
	p.total = empty
	window, held := Span{end - p.spec.Kind.size, end}, false
	for i := range list {
		if window.holds(list[i].Start) {
			p.total, held = p.merge(p.total, list[i].Acc), true
		}
	}
	if held {
		p.emit(key, end-1, window, &p.total, phase)
	}
}

func (p *panes[A]) revise(key hot.Slot, marks []int64) {
	list, known := p.lists.Get(key)
	if !known {
		p.many.revise(key, marks)
		return
	}
	p.ends = p.grid.openEnds(p.ends[:0], marks, p.horizon)
	for _, end := range p.ends {
		p.result(key, *list, end, Revised)
	}
}

func (p *panes[A]) closeDue() { p.popClosings(p.close) }

func (p *panes[A]) close(end int64, key hot.Slot) {
	list, known := p.lists.Get(key)
	if !known {
		p.many.close(end, key)
		return
	}
	p.result(key, *list, end, Final)
	kind := &p.spec.Kind
	spent, _ := findPane(*list, end-kind.size+kind.slide)
	if spent == len(*list) {
		p.spare.put(*list)
		p.lists.Delete(key)
		return
	}
	if spent > 0 {
		*list = withoutFirst(*list, spent)
		p.lists.Changed(key)
	}
	next := end + kind.slide
	if first := (*list)[0].Start; first > end {
		next = kind.endAfter(first)
	}
	p.closings.Add(hot.Timer{At: next, Slot: key})
}
