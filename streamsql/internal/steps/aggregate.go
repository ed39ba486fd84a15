package steps

import (
	"slices"

	"github.com/reprise-stream/reprise/encoding"
	"github.com/reprise-stream/reprise/internal/graph/dag"
	"github.com/reprise-stream/reprise/internal/operator"
	"github.com/reprise-stream/reprise/internal/state"
	"github.com/reprise-stream/reprise/internal/state/hot"
	"github.com/reprise-stream/reprise/streamsql/internal/feed"
	"github.com/reprise-stream/reprise/streamsql/internal/plan"
	"github.com/reprise-stream/reprise/streamsql/internal/row"
)

// Aggregate gives the keys of each group and what the operator makes.
func Aggregate(id ID, inputs []feed.Input, op *plan.Aggregate, retracts bool) Rows {
	l := newLayout(op.Calls, plan.Arguments(op.Calls))
	switch {
	case op.Windows != nil && isInteger(op.Keys):
		return aggregateWindows(id, inputs, integerKeys(), op, l)
	case op.Windows != nil:
		return aggregateWindows(id, inputs, rowKeys(), op, l)
	case op.Close != nil, retracts && slices.ContainsFunc(l.cells, func(c cell) bool { return c.Distinct || c.picks() }):
		return aggregateRows(id, Union(inputs, func(in feed.Input) Rows { return Calculate(in, op.Keys, plan.Arguments(op.Calls)) }), op, l, retracts)
	}
	return aggregatePartials(id, Union(inputs, func(in feed.Input) dag.Stream[partial] { return combineGroups(in, op.Keys, l) }), op, l)
}

// aggregateRows is for the groups that need each row: to tell whether it is late, or what is left when it goes.
func aggregateRows(id ID, rows Rows, op *plan.Aggregate, l *layout, retracts bool) Rows {
	step := dag.NewStep(rows.Job(), id.Name, id.Kind)
	in, out := byKey(step, rows), dag.Produce[row.Change](step)
	open, openValues := declareGroups(step, in.Codec, out, op, l), newBag(step, "values")
	var ends dag.Timers
	if op.Close != nil {
		ends = dag.NewKeyedTimers(step, "ends")
	}
	step.Open = func(c *operator.Context) (operator.Hooks, error) {
		a := open(c)
		a.retracts, a.values = retracts, openValues(c)
		apply := func(key *key, t *totals, change *row.Change) {
			if change.HasNew {
				a.apply(key.Bytes, t, change.New, 1)
			}
			if change.HasOld {
				a.apply(key.Bytes, t, change.Old, -1)
			}
		}
		if op.Close == nil {
			in.Handle(c, func(at int64, key *key, change *row.Change) {
				t := a.begin(key.Slot, key.Value)
				apply(key, t, change)
				a.finish(at, key.Slot, key.Value, t)
			})
			return operator.Hooks{End: a.showEmpty}, nil
		}
		ends, late, place := ends.Open(c), openLatecomers(c, "its window has closed"), placeOf(op.Keys, op.Close)
		in.Handle(c, func(at int64, key *key, change *row.Change) {
			if last := row.Int(row.At(key.Value, place)) - 1; !late.discards(at, last, op.Keys, key.Value) {
				t, found := a.open(key.Slot)
				apply(key, t, change)
				if !found {
					ends.Add(last, key.Bytes)
				}
			}
		})
		closeWindow := a.closeWindow
		return operator.Hooks{Watermark: func(w int64) { fire(c, ends, w, closeWindow) }, Hold: holdBack(c, 0)}, nil
	}
	return out.Stream()
}

// aggregatePartials merges what combiners have made of the rows.
func aggregatePartials(id ID, partials dag.Stream[partial], op *plan.Aggregate, l *layout) Rows {
	step := dag.NewStep(partials.Job(), id.Name, id.Kind)
	in, out := dag.ConsumeKeyed(step, dag.KeyByPointer(partials, func(p *partial) string { return p.Key })), dag.Produce[row.Change](step)
	open, seen := declareGroups(step, in.Codec, out, op, l), dag.NewKeyedTable[uint64](step, "distinct")
	step.Open = func(c *operator.Context) (operator.Hooks, error) {
		a, distinct := open(c), &distinctValues{layout: l, sets: setsOf(l), seen: dag.Entries(c, seen)}
		in.Run(c, func(b operator.KeyedBatch[string, partial]) error {
			c.Hot.Touch(b.Slots) // Unlike rows, partials seldom repeat a key.
			for k := 0; k < len(b.Selection) && !c.Failed(); k++ {
				s, slot := b.Selection[k], b.Slots[k]
				c.Cursor().Set(s)
				p := &b.Records[s.Index]
				t := a.begin(slot, p.Key)
				l.merge(t, &p.Totals)
				distinct.merge(c.Hot.Stored(slot), t, p.Values)
				a.finish(s.At, slot, p.Key, t)
			}
			return nil
		})
		return operator.Hooks{End: a.showEmpty}, nil
	}
	return out.Stream()
}

type aggregator struct {
	*output
	accumulator
	op     *plan.Aggregate
	keys   *encoding.Codec[string]
	groups *hot.Column[totals]
	// change is that of the group at hand.
	change row.Change
	key    string
}

func declareGroups(step *dag.Step, keys *encoding.Codec[string], out dag.Output[row.Change], op *plan.Aggregate, l *layout) func(*operator.Context) *aggregator {
	groups := dag.NewKeyedTable[totals](step, "groups")
	return func(c *operator.Context) *aggregator {
		return &aggregator{output: openOutput(c, out), accumulator: accumulator{layout: l}, op: op, keys: keys, groups: dag.Column(c, groups)}
	}
}

func (a *aggregator) open(slot hot.Slot) (t *totals, found bool) {
	t, found = a.groups.Get(slot)
	if !found {
		*t = a.newTotals()
	}
	a.groups.Changed(slot)
	return t, found
}

// begin opens a group that is about to change. The row that later steps have follows from its totals.
func (a *aggregator) begin(slot hot.Slot, key string) *totals {
	t, found := a.open(slot)
	a.change = row.Change{}
	if found {
		old, err := a.rowOf(key, t)
		a.change.Old, a.change.HasOld = old, err == nil
	}
	return t
}

func (a *aggregator) finish(at int64, slot hot.Slot, key string, t *totals) {
	if t.Numbers[0] > 0 || len(a.op.Keys) == 0 {
		a.change.New, a.change.HasNew = a.reported(key, t)
	} else {
		a.groups.Delete(slot)
	}
	a.emit(at, a.change, 1)
}

func (a *aggregator) rowOf(key string, t *totals) (string, error) {
	r, err := a.appendResults(append(a.Room(), key...), t, &a.calculator)
	return a.Adopt(r), err
}

// reported is rowOf for a new row. A group whose result fails is reported, and has no row meanwhile.
func (a *aggregator) reported(key string, t *totals) (r string, ok bool) {
	r, err := a.rowOf(key, t)
	if err != nil {
		a.c.Reject("the group "+feed.Describe(a.op.Keys, key), err)
	}
	return r, err == nil
}

// showEmpty gives the row that an aggregate without keys has even if no input has come.
func (a *aggregator) showEmpty() {
	encoded := a.keys.Append(nil, new(string))
	home := state.GroupOf(encoded)
	if len(a.op.Keys) > 0 || home.Owner(a.c.Parallelism) != a.c.Subtask {
		return
	}
	if slot, ok := a.c.SlotOf(append(home.Append(nil), encoded...)); ok {
		if _, found := a.groups.Get(slot); !found {
			a.finish(a.c.Sent(), slot, "", a.begin(slot, ""))
		}
	}
}

func (a *aggregator) closeWindow(last int64, stored []byte) {
	slot, ok := a.c.SlotOf(stored)
	if !ok {
		return
	}
	if _, err := a.keys.DecodeCopy(stored[state.GroupBytes:], &a.key, a.c.Slab); err != nil {
		a.c.Fail(err)
		return
	}
	if t, found := a.groups.Get(slot); found {
		if r, ok := a.reported(a.key, t); ok {
			a.insertAt(last, 1, r)
		}
	}
	a.groups.Delete(slot)
	a.forget(stored)
}
