// Package feed runs the filters and computed columns of a query on batches of records. Whatever follows
// them in the same step reads their vectors, so a row is encoded only to leave its task or be stored.
package feed

import (
	"fmt"
	"slices"

	"github.com/reprise-stream/reprise/internal/graph/dag"
	"github.com/reprise-stream/reprise/internal/operator"
	"github.com/reprise-stream/reprise/streamsql/internal/expr"
	"github.com/reprise-stream/reprise/streamsql/internal/row"
)

// A Feed is a stream whose records have columns.
type Feed interface {
	job() *dag.Job
	// consume makes a step read it, and returns what gives a task's Batch its Machine and has it listen.
	consume(step *dag.Step) func(*Batch, expr.Program)
}

// An Input is a Feed, and what is computed from its columns.
type Input struct {
	Feed    Feed
	Query   string
	Columns []*expr.Column
	Stages  []expr.Stage
}

// Then returns an input with more stages.
func (in Input) Then(stages ...expr.Stage) Input {
	in.Stages = slices.Concat(in.Stages, stages)
	return in
}

// Step adds a step that reads the input. Each of its tasks opens a Batch, and sets that's Take.
func (in Input) Step() (*dag.Step, func(*operator.Context) *Batch) {
	step, program := dag.NewUnnamedStep(in.Feed.job(), "expressions of "+in.Query), expr.Program{Inputs: in.Columns, Stages: in.Stages}
	open, size := in.Feed.consume(step), expr.Lanes
	step.UsesClock, step.Logs = program.Volatile(), program.Volatile()
	if program.Draws() {
		size = 1 // Where batches fall is not logged, so it must not decide which row draws which number.
	}
	return step, func(c *operator.Context) *Batch {
		b := &Batch{c: c, size: size}
		open(b, program)
		return b
	}
}

// A Batch is the records that one task has at hand, with a lane for each of their rows.
type Batch struct {
	*expr.Machine
	// From has the record of each lane. The two rows of an update are neighbours.
	From []operator.Selected
	// Deleted marks the rows that are taken back. Deletes says that any may be.
	Deleted [expr.Lanes]bool
	Deletes bool

	// Take gets the lanes that have passed all stages, in order.
	Take func(kept []expr.Lane)
	// Check, if set, runs after every CheckEvery records since Restart. A step that holds rows back
	// lets go of them there, since that does not depend on where batches fall.
	Check func()

	c        *operator.Context
	size     int
	seen     int
	describe func(expr.Lane) string
	// loader is nil unless the Feed is Records.
	loader *loader
}

// CheckEvery is a number of records.
const CheckEvery = 1024

// Restart counts from 0 again, as a task does after a restore.
func (b *Batch) Restart() { b.seen = 0 }

// Now implements expr.Env.
func (b *Batch) Now() int64 { return b.c.Env.Now() }

// Rand implements expr.Env.
func (b *Batch) Rand() uint64 {
	b.c.Pass() // Later steps draw from the same generator.
	return b.c.Env.Rand()
}

// Enter makes a lane's record the one that is blamed, and that results come from. It returns that's time.
func (b *Batch) Enter(lane expr.Lane) (at int64) {
	b.c.Cursor().Selected = b.From[lane]
	return b.From[lane].At
}

// listen has fill turn pieces of each batch, of at most so many records, into lanes.
func listen[T any](b *Batch, in dag.Input[T], most int, fill func([]T, []operator.Selected)) {
	in.Listen(b.c, operator.Running(b.c, func(batch operator.Batch[T]) error {
		for rest := batch.Selection; len(rest) > 0 && !b.c.Failed(); {
			n := min(len(rest), most, b.size)
			if b.Check != nil {
				n = min(n, CheckEvery-b.seen)
			}
			b.c.Cursor().Set(rest[0])
			b.From = rest[:n]
			fill(batch.Records, rest[:n])
			b.evaluate()
			rest, b.seen = rest[n:], b.seen+n
			if b.Check != nil && b.seen == CheckEvery {
				b.Restart()
				b.Check()
			}
		}
		return nil
	}))
}

// evaluate treats a row that fails as absent: it is reported when it comes, and passed over in silence when it goes.
func (b *Batch) evaluate() {
	kept := b.Evaluate(len(b.From))
	for i := 0; b.Failed() && i < len(b.From); i++ {
		if lane := expr.Lane(i); b.Err(lane) != nil && !b.Deleted[lane] {
			before, _ := slices.BinarySearch(kept, lane)
			b.take(kept[:before])
			kept = kept[before:]
			b.Enter(lane)
			b.c.Reject(b.describe(lane), b.Err(lane))
		}
	}
	b.take(kept)
}

func (b *Batch) take(kept []expr.Lane) {
	if len(kept) > 0 && !b.c.Failed() {
		b.Take(kept)
	}
}

// Describe writes a row for an error or a dead letter.
func Describe(columns []*expr.Column, r string) string {
	text := []byte{'{'}
	for i, value := range row.Split(nil, r) {
		if i > 0 {
			text = append(text, ' ')
		}
		text = fmt.Appendf(text, "%s:%s", columns[i].Name, expr.Constant(columns[i].Type, value))
	}
	return string(text) + "}"
}
