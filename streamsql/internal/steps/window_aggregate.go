package steps

import (
	"slices"

	"github.com/reprise-stream/reprise/internal/graph/dag"
	"github.com/reprise-stream/reprise/internal/operator"
	"github.com/reprise-stream/reprise/internal/operator/window"
	"github.com/reprise-stream/reprise/streamsql/internal/decimal"
	"github.com/reprise-stream/reprise/streamsql/internal/expr"
	"github.com/reprise-stream/reprise/streamsql/internal/feed"
	"github.com/reprise-stream/reprise/streamsql/internal/plan"
	"github.com/reprise-stream/reprise/streamsql/internal/row"
)

// aggregateWindows runs on the windows of package stream, with their combiner, slices and sessions.
// Totals that fit an array allocate nothing there.
func aggregateWindows[K any](id ID, inputs []feed.Input, form keyForm[K], op *plan.Aggregate, l *layout) Rows {
	rows := Union(inputs, func(in feed.Input) dag.Stream[keyedRow[K]] { return dateRows(in, form, op) })
	type count [1]int64
	type few [8]int64
	switch {
	case l.numbers == len(count{}):
		return windowsOf(id, rows, form, op, l, func(a *count) totals { return totals{Numbers: a[:]} },
			func(a *count, _ *keyedRow[K]) { a[0]++ }, func(a, from *count) { a[0] += from[0] })
	case l.numbers <= len(few{}) && l.texts+l.floats == 0:
		return windowsOf(id, rows, form, op, l, func(a *few) totals { return totals{Numbers: a[:]} },
			func(a *few, r *keyedRow[K]) { l.addRow(&totals{Numbers: a[:]}, r.Row) },
			func(a, from *few) { l.merge(&totals{Numbers: a[:]}, &totals{Numbers: from[:]}) })
	}
	prepared := func(t *totals) *totals {
		if t.Numbers == nil {
			l.extend(t, 1)
		}
		return t
	}
	return windowsOf(id, rows, form, op, l, func(t *totals) totals { return *t },
		func(t *totals, r *keyedRow[K]) { l.addRow(prepared(t), r.Row) }, func(t, from *totals) { l.merge(prepared(t), from) })
}

// dateRows gives the arguments of each row, dated by the column of its windows.
func dateRows[K any](in feed.Input, form keyForm[K], op *plan.Aggregate) dag.Stream[keyedRow[K]] {
	step, open := in.Step()
	out, args := dag.Produce[keyedRow[K]](step), plan.Arguments(op.Calls)
	step.Open = func(c *operator.Context) (operator.Hooks, error) {
		b, rows := open(c), out.Collect(c, true)
		keyer := newRowKeyer(b, form, op.Keys, args)
		var times *expr.Vector
		if !op.ByClock {
			times = b.Vector(op.Windows.Time)
		}
		b.Take = func(lanes []expr.Lane) {
			dated := keyer.batchOf(lanes)
			for k := 0; k < len(lanes) && times != nil; k++ {
				dated.Selection[k].At = times.Ints[lanes[k]] * 1000
			}
			for k, labels := 0, times != nil && c.HasDeadLetters(); k < len(lanes) && labels; k++ {
				r := &dated.Records[k]
				r.Label = ""
				if dated.Selection[k].At < c.Watermark() {
					r.Label = operator.Label(feed.Describe(slices.Concat(op.Keys, args, plan.Columns{op.Windows.Time}), string(form.append(nil, r.Key))+r.Row+string(times.Encode(nil, lanes[k]))))
				}
			}
			rows.Lend(dated)
		}
		return operator.Hooks{}, nil
	}
	return out.Stream()
}

type windowResult[K, A any] struct {
	Key        K
	Start, End int64
	Totals     A
}

func specOf(id ID, op *plan.Aggregate) window.Spec {
	w := op.Windows
	kind := window.NewKind(window.Session, w.Size*1000, 0)
	switch {
	case w.Kind == plan.Session:
	case w.Step == w.Size:
		kind = window.NewKind(window.Tumbling, w.Size*1000, w.Size*1000).Offset(w.Offset * 1000)
	default:
		kind = window.NewKind(window.Hopping, w.Size*1000, w.Step*1000).Offset(w.Offset * 1000)
	}
	return window.Spec{Kind: kind, ByClock: op.ByClock, StepKind: id.Kind}
}

func windowsOf[K, A any](id ID, rows dag.Stream[keyedRow[K]], form keyForm[K], op *plan.Aggregate, l *layout,
	view func(*A) totals, add func(*A, *keyedRow[K]), merge func(into, from *A),
) Rows {
	results, _ := window.Aggregate(byKeyOfRow(rows), id.Name, specOf(id, op),
		window.Functions[keyedRow[K], A, A]{AddTo: add, MergeTo: merge, Result: func(a A) A { return a }, Shares: true},
		func(out *windowResult[K, A], key *K, bounds *window.Bounds, value *A, _ window.Phase) {
			*out = windowResult[K, A]{*key, bounds.Start.UnixMicro(), bounds.End.UnixMicro(), *value}
		})

	step := dag.NewUnnamedStep(rows.Job(), "results of "+id.Name)
	in, out := dag.Consume(step, results), dag.Produce[row.Change](step)
	step.Open = func(c *operator.Context) (operator.Hooks, error) {
		o, calculator, tick := openOutput(c, out), new(decimal.Calculator), row.Tick(op.Windows.End.Type)
		in.Handle(c, func(_ int64, result *windowResult[K, A]) {
			t, start, end := view(&result.Totals), result.Start, result.End
			if op.ByClock {
				start, end = row.FloorTo(start, tick), row.FloorTo(end, tick)
			}
			r, err := l.appendResults(form.append(o.Room(), result.Key), &t, calculator)
			if err != nil {
				c.Reject("the group "+feed.Describe(slices.Concat(op.Keys, op.Windows.Makes()), string(row.AppendInt(row.AppendInt(form.append(nil, result.Key), start), end))), err)
				return
			}
			o.emit(max((end-1)*1000, c.Sent()), row.Insert(o.Adopt(row.AppendInt(row.AppendInt(r, start), end))), 1)
		})
		// A session closes only when the watermark is past its end, and its row must not be late then.
		return operator.Hooks{Hold: holdBack(c, count(op.Windows.Kind == plan.Session))}, nil
	}
	return out.Stream()
}
