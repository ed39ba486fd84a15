package window

import (
	"github.com/reprise-stream/reprise/internal/dag"
	"github.com/reprise-stream/reprise/internal/keyed"
	"github.com/reprise-stream/reprise/internal/state"
)

// fixed keeps one accumulator for each window of a Grid, under its key and start.
// The window's timer has the same key, and its mark is its start.
type fixed[A any] struct {
	*core[A]
	*cells[A]
	grid *Grid
	cell timedKey
	acc  A
}

func declareFixed[K, A any](step *dag.Step) func(*core[A]) layout {
	table := dag.NewTable[K, A](step, "windows")
	return func(core *core[A]) layout {
		grid, _ := core.spec.Kind.Grid()
		return &fixed[A]{core: core, cells: openCells[A](core.c, table), grid: grid}
	}
}

func (f *fixed[A]) tables() []state.Table { return []state.Table{f.table.Raw} }

func (f *fixed[A]) cellOf(key []byte, at int64) []byte {
	return f.cell.of(key, f.grid.Holding(at).At(0).Start)
}

func (f *fixed[A]) add(key []byte, at int64) (onTime bool) {
	windows := f.grid.Holding(at)
	for i := range windows.Len {
		window := windows.At(i)
		if window.End <= f.horizon {
			continue
		}
		onTime = true
		cell := f.cell.of(key, window.Start)
		found := f.get(cell, &f.acc)
		if !f.fold(&f.acc) && found {
			continue
		}
		f.put(cell, &f.acc)
		if !found {
			f.closings.Add(window.End, cell)
		}
		f.changed(key, window.Start)
	}
	return onTime
}

func (f *fixed[A]) revise(key []byte, starts []int64) {
	for _, start := range starts {
		if f.get(f.cell.of(key, start), &f.acc) {
			end := start + f.spec.Kind.size
			if f.spec.Kind.shape == Days {
				end = f.grid.slice(start).End
			}
			f.emit(key, end-1, Span{start, end}, &f.acc, Revised)
		}
	}
}

func (f *fixed[A]) close(end int64, cell []byte) {
	if f.get(cell, &f.acc) {
		f.delete(cell)
		key, start := keyed.Cut(cell)
		f.emit(key, end-1, Span{start, end}, &f.acc, Final)
	}
}

func (f *fixed[A]) finish() {}
