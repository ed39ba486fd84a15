package window

import (
	"github.com/reprise-stream/reprise/internal/dag"
	"github.com/reprise-stream/reprise/internal/state"
	"github.com/reprise-stream/reprise/task"
)

// untimed keeps one accumulator for each key: a counting window until it is full,
// or a running aggregate for ever.
type untimed[A any] struct {
	*core[A]
	*cells[tally[A]]
	tally tally[A]
}

type tally[A any] struct {
	// Latest dates the results, so that none is older than a rightly dated one that it replaces.
	Latest int64
	// Records is kept only for counting windows.
	Records int64
	Acc     A
}

func declareUntimed[K, A any](step *dag.Step) func(*core[A]) layout {
	table := dag.NewTable[K, tally[A]](step, "windows")
	return func(core *core[A]) layout { return &untimed[A]{core: core, cells: openCells[A](core.c, table)} }
}

func (u *untimed[A]) tables() []state.Table { return []state.Table{u.table.Raw} }

func (u *untimed[A]) cellOf(key []byte, _ int64) []byte { return key }

func (u *untimed[A]) add(key []byte, at int64) bool {
	t := &u.tally
	found := u.get(key, t)
	if !found {
		t.Latest = task.MinTime
	}
	changed := u.fold(&t.Acc) || !found
	t.Latest = u.c.Latest(t.Latest, at)
	if u.spec.Kind.shape == Counting {
		if t.Records++; t.Records >= u.spec.Kind.size {
			u.closeTally(key)
			return true
		}
	}
	u.put(key, t)
	if changed {
		u.changed(key, 0)
	}
	return true
}

func (u *untimed[A]) closeTally(key []byte) {
	u.delete(key)
	u.emit(key, u.tally.Latest, noSpan, &u.tally.Acc, Final)
}

func (u *untimed[A]) revise(key []byte, _ []int64) {
	if u.get(key, &u.tally) {
		u.emit(key, u.tally.Latest, noSpan, &u.tally.Acc, Revised)
	}
}

func (u *untimed[A]) close(int64, []byte) {}

// finish leaves alone a running aggregate whose revisions have said all there is.
func (u *untimed[A]) finish() {
	if u.spec.Kind.shape == Running && u.spec.Policy != FinalOnly {
		return
	}
	u.writeBack()
	for _, key := range u.table.Keys() {
		if !u.c.Failed() && u.get(key, &u.tally) {
			u.closeTally(key)
		}
	}
}
