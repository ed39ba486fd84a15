package steps

import (
	"github.com/reprise-stream/reprise/internal/graph/dag"
	"github.com/reprise-stream/reprise/internal/operator"
	"github.com/reprise-stream/reprise/streamsql/internal/expr"
	"github.com/reprise-stream/reprise/streamsql/internal/feed"
	"github.com/reprise-stream/reprise/streamsql/internal/goval"
	"github.com/reprise-stream/reprise/streamsql/internal/plan"
	"github.com/reprise-stream/reprise/streamsql/internal/row"
)

// Convert adds a step at the edge of a query. A record for which the function that open
// returns fails is a bad one.
func Convert[In, Out any](records dag.Stream[In], kind string, open func() func(at int64, record *In, emit operator.Emit[Out]) error) dag.Stream[Out] {
	step := dag.NewUnnamedStep(records.Job(), kind)
	in, out := dag.Consume(step, records), dag.Produce[Out](step)
	step.Open = func(c *operator.Context) (operator.Hooks, error) {
		emit, convert := out.Collect(c, true).Add, open()
		in.Listen(c, operator.Running(c, func(b operator.Batch[In]) error {
			for _, s := range b.Selection {
				c.Cursor().Set(s)
				if err := convert(s.At, &b.Records[s.Index], emit); err != nil {
					return err
				}
			}
			return nil
		}))
		return operator.Hooks{}, nil
	}
	return out.Stream()
}

// Gather brings all changes to one task, which keeps the order of those from each other task.
func Gather(rows Rows) Rows {
	step := dag.NewUnnamedStep(rows.Job(), "gather")
	in, out := dag.Consume(step, rows), dag.Produce[row.Change](step)
	step.Parallelism = 1
	step.Open = func(c *operator.Context) (operator.Hooks, error) {
		in.Listen(c, out.Readers(c))
		return operator.Hooks{}, nil
	}
	return out.Stream()
}

// Records gives a Go record for each row that comes or goes, with a field for each column. It calls
// markDeleted for those that go.
func Records[T any](inputs []feed.Input, columns plan.Columns, fields []goval.Field, markDeleted func(*T)) dag.Stream[T] {
	return Union(inputs, func(in feed.Input) dag.Stream[T] {
		step, open := in.Step()
		out := dag.Produce[T](step)
		step.Open = func(c *operator.Context) (operator.Hooks, error) {
			r := &recordMaker[T]{Batch: open(c), out: out.Collect(c, true), markDeleted: markDeleted}
			r.lanes, r.records = goval.NewRecords[T]()
			r.Then(r.prepare)
			r.Store(columns, fields, r.lanes)
			r.Take = r.take
			return operator.Hooks{}, nil
		}
		return out.Stream()
	})
}

// A recordMaker puts the records of the lanes that are kept side by side, so that they go to a sink in one call.
type recordMaker[T any] struct {
	*feed.Batch
	out         *operator.Output[T]
	markDeleted func(*T)
	lanes       *goval.Records
	records     *[expr.Lanes]T
	places      [expr.Lanes]int32
	// inPlace is how many of the first lanes are known to have the record of their own number.
	inPlace   int
	selection [expr.Lanes]operator.Selected
}

func (r *recordMaker[T]) prepare(kept []expr.Lane) {
	clear(r.records[:len(kept)])
	areFirst := int(kept[len(kept)-1]) == len(kept)-1
	if areFirst && len(kept) <= r.inPlace {
		return
	}
	goval.Spread(r.lanes, r.records, kept)
	for k, lane := range kept {
		r.places[lane] = int32(k)
	}
	r.inPlace = len(kept) * int(count(areFirst))
}

func (r *recordMaker[T]) take(kept []expr.Lane) {
	from, selection := r.From, r.selection[:len(kept)]
	// The two rows of an update have one Index, so that must be ruled out first.
	if n := len(kept); n == len(from) && !r.Deletes && int(from[n-1].Index) == n-1 {
		copy(selection, from)
	} else {
		for k, lane := range kept {
			selection[k] = operator.Selected{At: from[lane].At, Index: r.places[lane], Origin: from[lane].Origin}
		}
	}
	for i := 0; r.Deletes && i < len(kept); i++ {
		if r.Deleted[kept[i]] {
			r.markDeleted(&r.records[r.places[kept[i]]])
		}
	}
	r.out.Lend(operator.Batch[T]{Records: r.records[:], Selection: selection})
}

// A Fill turns a row that comes or goes into a record, which starts as zero.
type Fill[T any] func(r string, deleted bool, into *T) error

// Results gives a record for each row of a change, but of an upsert only one. A row that cannot
// be converted counts as absent, as in package feed.
func Results[T any](rows Rows, query string, columns plan.Columns, upserts bool, open func() Fill[T]) dag.Stream[T] {
	step := dag.NewUnnamedStep(rows.Job(), "result of "+query)
	in, out := dag.Consume(step, rows), dag.Produce[T](step)
	step.Open = func(c *operator.Context) (operator.Hooks, error) {
		records, fill := out.Collect(c, true), open()
		emit := func(at int64, r string, deleted bool) error {
			var zero T
			*records.Next() = zero
			err := fill(r, deleted, records.Next())
			if err == nil {
				records.Emit(at)
			}
			return err
		}
		in.Handle(c, func(at int64, change *row.Change) {
			if change.HasOld && (!upserts || !change.HasNew) {
				_ = emit(at, change.Old, true)
			}
			if !change.HasNew {
				return
			}
			if err := emit(at, change.New, false); err != nil {
				c.Reject(feed.Describe(columns, change.New), err)
				if upserts && change.HasOld {
					_ = emit(at, change.Old, true)
				}
			}
		})
		return operator.Hooks{}, nil
	}
	return out.Stream()
}
