package steps

import (
	"strings"

	"github.com/reprise-stream/reprise/internal/graph/dag"
	"github.com/reprise-stream/reprise/internal/operator"
	"github.com/reprise-stream/reprise/streamsql/internal/bag"
	"github.com/reprise-stream/reprise/streamsql/internal/feed"
	"github.com/reprise-stream/reprise/streamsql/internal/plan"
	"github.com/reprise-stream/reprise/streamsql/internal/row"
)

// Rank gives the first rows of each partition, with their number if that is wanted. Rows beyond
// the limit are stored only if the input can take rows back.
//
// An item of the state is a row's sort key and then the row, so ties go by the rest of the row.
// Its note is the length of the sort key.
func Rank(id ID, inputs []feed.Input, op *plan.Rank, retracts bool) Rows {
	inRuns := !retracts && !op.ByArrival && !op.Versions && op.Limit > 0 && op.Limit <= maxCombinedLimit
	rows := Union(inputs, func(in feed.Input) Rows {
		if inRuns {
			return combineRanks(in, op)
		}
		return Calculate(in, op.Partition, op.Row)
	})
	step := dag.NewStep(rows.Job(), id.Name, id.Kind)
	in, out, openRows := byKey(step, rows), dag.Produce[row.Change](step), newBag(step, "rows")
	var ends dag.Timers
	if op.Close != nil {
		ends = dag.NewKeyedTimers(step, "ends")
	}
	step.Open = func(c *operator.Context) (operator.Hooks, error) {
		r := &ranker{output: openOutput(c, out), op: op, rows: openRows(c), retracts: retracts}
		r.order, _ = op.SplitOrder()
		for _, key := range r.order {
			r.places = append(r.places, placeOf(op.Row, key.Column))
		}
		apply := r.apply
		if op.Ties {
			apply = r.mergeTies
		} else if inRuns {
			apply = r.merge
		}
		if op.Close == nil {
			in.Handle(c, func(at int64, key *key, change *row.Change) {
				if apply(key.Bytes, change) {
					r.emitDifference(at)
				}
			})
			return operator.Hooks{}, nil
		}
		ends, late, place := ends.Open(c), openLatecomers(c, "its window has closed"), placeOf(op.Partition, op.Close)
		in.Handle(c, func(at int64, key *key, change *row.Change) {
			switch last := row.Int(row.At(key.Value, place)) - 1; {
			case last >= micros(c.Watermark()):
				if apply(key.Bytes, change) {
					ends.Add(last, key.Bytes)
				}
			case inRuns:
				for run := change.New; run != ""; {
					var e bag.Entry
					e, run = cutRun(run)
					late.discards(at, last, op.Row, e.Item[e.Note:])
				}
			default:
				late.discards(at, last, op.Row, change.New)
			}
		})
		closeWindow := r.closeWindow
		return operator.Hooks{Watermark: func(w int64) { fire(c, ends, w, closeWindow) }, Hold: holdBack(c, 0)}, nil
	}
	return out.Stream()
}

func (r *ranker) closeWindow(last int64, stored []byte) {
	place := 0
	for r.rows.Seek(stored, ""); r.rows.Next() && !r.c.Stopped(); {
		for range r.rows.Count {
			r.insertAt(last, 1, r.rows.Item[r.rows.Note:], r.number(place))
			place++
		}
	}
	r.rows.Clear(stored)
}

// A ranking is a copy of a partition's first rows, with equal ones repeated.
type ranking struct {
	entries []bag.Entry
	text    []byte
}

type ranker struct {
	*output
	op       *plan.Rank
	order    []plan.SortKey
	places   []int64
	rows     *bag.Bag
	retracts bool

	before, after ranking
	gone, come    []bag.Entry
	item, digits  []byte
}

func (r *ranker) read(owner []byte, into *ranking) {
	into.entries, into.text = into.entries[:0], into.text[:0]
	for r.rows.Seek(owner, ""); int64(len(into.entries)) < r.op.Limit && r.rows.Next(); {
		// If the text moves as it grows, the earlier entries keep the memory that they had.
		start, e := len(into.text), r.rows.Entry
		into.text = append(into.text, e.Item...)
		e.Item = row.Borrow(into.text[start:])
		for range min(e.Count, r.op.Limit-int64(len(into.entries))) {
			into.entries = append(into.entries, e)
		}
	}
	r.c.Yielder.Worked(len(into.entries))
}

func (r *ranker) entryOf(values string) bag.Entry {
	r.item = r.item[:0]
	for i := 0; i < len(r.places) && !r.op.ByClock; i++ {
		r.item = row.AppendOrdered(r.item, row.At(values, r.places[i]), r.order[i].Descending, r.order[i].NullsFirst)
	}
	r.item = append(r.item, values...)
	return bag.Entry{Item: row.Borrow(r.item), Note: int64(len(r.item) - len(values))}
}

// merge is apply for a run.
func (r *ranker) merge(owner []byte, change *row.Change) (matters bool) {
	r.read(owner, &r.before)
	stored, after, gone, come := r.before.entries, r.after.entries[:0], r.gone[:0], r.come[:0]
	for run := change.New; run != "" && int64(len(after)) < r.op.Limit; {
		e, rest := cutRun(run)
		if len(stored) > 0 && stored[0].Item <= e.Item {
			after, stored = append(after, stored[0]), stored[1:]
			continue
		}
		if last := len(stored) - 1; int64(len(after)+len(stored)) == r.op.Limit {
			gone, stored = append(gone, stored[last]), stored[:last]
		}
		after, come, run = append(after, e), append(come, e), rest
	}
	after = append(after, stored...)
	r.after.entries, r.gone, r.come = after, gone, come
	if len(come) == 0 || r.rows.Rewrite(owner, r.after.entries) {
		return len(come) > 0
	}
	for _, e := range gone {
		r.rows.Add(owner, e.Item, -1, e.Note)
	}
	for _, e := range come {
		r.rows.Add(owner, e.Item, 1, e.Note)
	}
	return true
}

// mergeTies takes a run whose rows share their sort key, as do those that are stored.
func (r *ranker) mergeTies(owner []byte, change *row.Change) (matters bool) {
	first, _ := cutRun(change.New)
	r.rows.Seek(owner, "")
	if r.rows.Next() {
		switch order := strings.Compare(first.Item[:first.Note], r.rows.Item[:r.rows.Note]); {
		case order > 0:
			return false
		case order < 0:
			r.rows.Clear(owner)
		}
	}
	for run := change.New; run != ""; {
		var e bag.Entry
		e, run = cutRun(run)
		r.rows.Add(owner, e.Item, 1, e.Note)
	}
	return true
}

// apply stores a change, and reports whether the first rows may differ, from r.before to r.after.
func (r *ranker) apply(owner []byte, change *row.Change) (matters bool) {
	matters = r.store(owner, change)
	if matters && r.op.Close == nil {
		r.read(owner, &r.after)
	}
	return matters
}

func (r *ranker) store(owner []byte, change *row.Change) (matters bool) {
	if r.op.Limit == 0 {
		return false
	}
	r.read(owner, &r.before)
	full := int64(len(r.before.entries)) == r.op.Limit
	var last bag.Entry
	if full {
		last = r.before.entries[r.op.Limit-1]
	}
	if change.HasOld {
		e := r.entryOf(change.Old)
		r.rows.Add(owner, e.Item, -1, e.Note)
		matters = !full || e.Item <= last.Item
	}
	if !change.HasNew {
		return matters
	}
	e := r.entryOf(change.New)
	enters := !full || e.Item < last.Item
	if full && r.op.ByArrival && e.Item[:e.Note] == last.Item[:last.Note] {
		enters = len(r.op.Order) > 0 && r.op.Order[0].Descending
	}
	if enters || r.retracts {
		r.rows.Add(owner, e.Item, 1, e.Note)
	}
	if enters && full && !r.retracts {
		r.rows.Add(owner, last.Item, -1, last.Note)
	}
	return matters || enters
}

// number lends the column of the row at a place, if there is one.
func (r *ranker) number(place int) string {
	if r.op.Number == nil {
		return ""
	}
	r.digits = row.AppendInt(r.digits[:0], int64(place)+1)
	return row.Borrow(r.digits)
}

func (r *ranker) emitDifference(at int64) {
	gone, come := r.before.entries, r.after.entries
	if r.op.Number == nil { // A row that only moves has not changed.
		r.gone, r.come = r.gone[:0], r.come[:0]
		for len(gone) > 0 && len(come) > 0 {
			switch {
			case gone[0].Item < come[0].Item:
				r.gone, gone = append(r.gone, gone[0]), gone[1:]
			case gone[0].Item > come[0].Item:
				r.come, come = append(r.come, come[0]), come[1:]
			default:
				gone, come = gone[1:], come[1:]
			}
		}
		r.gone, r.come = append(r.gone, gone...), append(r.come, come...)
		gone, come = r.gone, r.come
	}
	for i := range max(len(gone), len(come)) {
		change := row.Change{HasOld: i < len(gone), HasNew: i < len(come)}
		if change.HasOld && change.HasNew && gone[i].Item == come[i].Item {
			continue
		}
		if change.HasOld {
			change.Old = r.Join(gone[i].Item[gone[i].Note:], r.number(i))
		}
		if change.HasNew {
			change.New = r.Join(come[i].Item[come[i].Note:], r.number(i))
		}
		r.emit(at, change, 1)
	}
}
