// Package steps has the operators that queries run on. They are steps of the same toolkit as
// those of packages stream and table, and most pass row.Change records.
//
// Times in rows, and those of the timers here, are microseconds. The engine's are nanoseconds.
package steps

import (
	"errors"
	"math"
	"slices"

	"github.com/reprise-stream/reprise/encoding"
	"github.com/reprise-stream/reprise/internal/graph/dag"
	"github.com/reprise-stream/reprise/internal/operator"
	"github.com/reprise-stream/reprise/internal/operator/window"
	"github.com/reprise-stream/reprise/internal/state"
	"github.com/reprise-stream/reprise/streamsql/internal/bag"
	"github.com/reprise-stream/reprise/streamsql/internal/expr"
	"github.com/reprise-stream/reprise/streamsql/internal/feed"
	"github.com/reprise-stream/reprise/streamsql/internal/plan"
	"github.com/reprise-stream/reprise/streamsql/internal/row"
	"github.com/reprise-stream/reprise/streamsql/internal/types"
	"github.com/reprise-stream/reprise/task"
)

// Rows is a stream of changes.
type Rows = dag.Stream[row.Change]

// An ID names a step's state, and says in Kind all that the state depends on.
type ID struct{ Name, Kind string }

type key = operator.Key[string]

func byKey(step *dag.Step, rows Rows) dag.KeyedInput[string, row.Change] {
	return dag.ConsumeKeyed(step, dag.KeyByPointer(rows, func(change *row.Change) string { return change.Key }))
}

// newBag declares a table of sorted sets, and returns the function that opens a task's.
func newBag(step *dag.Step, name string) func(*operator.Context) *bag.Bag {
	table := dag.NewKeyedTable[encoding.View](step, name)
	return func(c *operator.Context) *bag.Bag {
		c.Hot.PrefetchOnAdmit(c.Store.Table(table.Name), bag.RootSuffix())
		return bag.New(c.Store.Table(table.Name), table.Codec, c.Fail)
	}
}

// An output makes and emits one task's rows.
type output struct {
	row.Arena
	c         *operator.Context
	collector *operator.Output[row.Change]
}

func openOutput(c *operator.Context, out dag.Output[row.Change]) *output {
	return &output{c: c, collector: out.Collect(c, true)}
}

// emit sends a change some times, unless it changes nothing.
func (o *output) emit(at int64, change row.Change, times int64) {
	if change.HasOld == change.HasNew && (!change.HasOld || change.Old == change.New) {
		return
	}
	for ; times > 0 && !o.c.Failed(); times-- {
		*o.collector.Next() = change
		o.collector.Emit(at)
	}
}

// insertAt emits a row that was held back, dated at a time if that does not make it late.
func (o *output) insertAt(micros, times int64, parts ...string) {
	o.emit(max(operator.Nanos(row.Time(micros)), o.c.Sent()), row.Insert(o.Join(parts...)), times)
}

// micros converts a watermark. A time is complete once it is below the result.
func micros(nanos int64) int64 {
	switch nanos {
	case task.MaxTime:
		return math.MaxInt64
	case task.MinTime:
		return math.MinInt64 + 1
	}
	return row.FloorTo(max(nanos, operator.FirstEventTime), 1000) / 1000
}

// holdBack is the Hold of a step whose results can be so many microseconds behind its watermark.
// It sends whole milliseconds, since a window_time has no more.
func holdBack(c *operator.Context, reach int64) func() int64 {
	return func() int64 {
		w := operator.Later(c.Watermark(), -reach*1000)
		if w < operator.FirstEventTime || w == task.MaxTime {
			return w
		}
		return row.FloorTo(w, 1e6)
	}
}

// fire pops the timers that are due before a watermark. The key is borrowed.
func fire(c *operator.Context, timers state.Timers, watermark int64, handle func(due int64, stored []byte)) {
	for !c.Stopped() {
		due, stored, found := timers.Pop(micros(watermark) - 1)
		if !found {
			return
		}
		handle(due, stored)
	}
}

// timeOf returns the first value of a row.
func timeOf(r string) int64 { return row.Int(row.At(r, 0)) }

// A latecomers leaves out the rows whose time the watermark has passed.
type latecomers struct {
	c         *operator.Context
	discarder *operator.Discarder
}

func openLatecomers(c *operator.Context, reason string) latecomers {
	return latecomers{c, operator.NewDiscarder(c, window.Late(reason))}
}

// discards reports whether a row of some time is late, and then accounts for it.
func (l latecomers) discards(at, time int64, columns plan.Columns, r string) bool {
	if time >= micros(l.c.Watermark()) {
		return false
	}
	l.discarder.Discard(at, 1, func() string { return feed.Describe(columns, r) })
	return true
}

func placeOf(columns plan.Columns, column *expr.Column) int64 {
	return int64(slices.Index(columns, column))
}

func errOverflow(function string, t types.Type) error {
	return errors.New("the result of " + function + " does not fit " + t.String())
}

func count(b bool) (n int64) {
	if b {
		n = 1
	}
	return n
}
