package window

import (
	"github.com/reprise-stream/reprise/internal/graph/dag"
	"github.com/reprise-stream/reprise/internal/state/hot"
)

// untimed keeps one accumulator for each key: a counting window until it is full,
// or a running aggregate for ever.
type untimed[A any] struct {
	*core[A]
	windows   *hot.Column[untimedWindow[A]]
	amendment untimedWindow[A]
}

type untimedWindow[A any] struct {
	// Latest dates the results, so that none is older than a rightly dated one that it replaces.
	Latest int64
	// Records is kept only for counting windows.
	Records int64
	Acc     A
}

func declareUntimed[K, A any](step *dag.Step) func(*core[A]) layout {
	table := dag.NewTable[K, untimedWindow[A]](step, "windows")
	return func(core *core[A]) layout {
		u := &untimed[A]{core: core, windows: column(core, table)}
		amendable(core, u.windows, func(t, increment *untimedWindow[A]) {
			*t = untimedWindow[A]{increment.Latest, increment.Records, core.merge(t.Acc, increment.Acc)}
		})
		return u
	}
}

func (u *untimed[A]) add(slot hot.Slot, at int64) bool {
	t, found := u.windows.Get(slot)
	changed := u.fold(&t.Acc) || !found
	if !found || at >= t.Latest || u.c.Misdated(t.Latest, at) {
		t.Latest = at
	}
	if u.spec.Kind.shape == Counting {
		t.Records++
		if t.Records >= u.spec.Kind.size {
			u.closeWindow(slot, t)
			return true
		}
	}
	if u.increment != nil && u.windows.Amends(slot) {
		u.amendment = untimedWindow[A]{t.Latest, t.Records, *u.increment()}
		u.windows.Amend(slot, &u.amendment)
	} else {
		u.windows.Changed(slot)
	}
	if changed {
		u.changed(slot, 0)
	}
	return true
}

func (u *untimed[A]) closeWindow(slot hot.Slot, t *untimedWindow[A]) {
	u.emit(slot, t.Latest, noSpan, &t.Acc, Final)
	u.windows.Delete(slot)
}

func (u *untimed[A]) revise(slot hot.Slot, _ []int64) {
	if t, found := u.windows.Get(slot); found {
		u.emit(slot, t.Latest, noSpan, &t.Acc, Revised)
	}
}

func (u *untimed[A]) closeDue() {}

// finish ends the input. It leaves alone a running aggregate whose revisions have said all there is.
func (u *untimed[A]) finish() {
	if u.spec.Kind.shape == Running && u.spec.Policy != FinalOnly {
		return
	}
	for _, key := range u.windows.Keys() {
		slot, ok := u.c.SlotOf(key)
		if !ok || u.c.Failed() {
			return
		}
		if t, found := u.windows.Get(slot); found {
			u.closeWindow(slot, t)
		}
	}
}
