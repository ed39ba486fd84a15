// Package join pairs the records of two streams that share a key and are close in
// time.
//
// Each side keeps its records in bags, one for each key and time. That is a
// record's own time in an interval join, and a window's last instant in a window
// join. All records of a bag have the same partners and expire together, so a
// record costs nothing for the stored records that it does not match.
//
// A record without a partner is reported only when its bag expires. By then any
// partner would be late, so the report is never wrong.
package join

import (
	"github.com/reprise-stream/reprise/internal/graph/dag"
	"github.com/reprise-stream/reprise/internal/operator"
	"github.com/reprise-stream/reprise/internal/operator/window"
	"github.com/reprise-stream/reprise/task"
)

// A Span says which records are partners. With neither Forever nor Windows, those
// are where the right one's time less the left one's is from Lower to Upper.
type Span struct {
	Forever bool
	// Windows must have a Grid.
	Windows      *window.Kind
	Lower, Upper int64
	Grace        int64
}

func (s Span) interval() bool { return !s.Forever && s.Windows == nil }

// A Spec describes a join.
type Spec[L, R, Out any] struct {
	Span
	// KeepLeft and KeepRight ask for the records that find no partner.
	KeepLeft, KeepRight bool
	// LeftRepeat or RightRepeat, in a join for ever, says that a key has one record of that side. The
	// other side's are then stored only until it has come. A further one goes to the function instead.
	LeftRepeat  Repeat[L]
	RightRepeat Repeat[R]
	// Combine borrows a pair, of which a missing half is nil, and sets all of a result.
	Combine func(*L, *R, *Out)
}

// A Repeat borrows the record that a key has, and another that has come for it.
type Repeat[T any] func(c *operator.Context, first, again *T)

// Outputs are the streams that a join makes.
type Outputs[L, R, Out any] struct {
	Joined    dag.Stream[Out]
	LateLeft  dag.Stream[L]
	LateRight dag.Stream[R]
}

// Build makes step a join.
func Build[K, L, R, Out any](step *dag.Step, left dag.Keyed[K, L], right dag.Keyed[K, R], spec Spec[L, R, Out]) Outputs[L, R, Out] {
	out, taskState := dag.Produce[Out](step), dag.NewTaskState[int64](step)
	leftPlan := planSide(step, "left", left, spec.Span, spec.Upper, spec.KeepLeft)
	rightPlan := planSide(step, "right", right, spec.Span, -spec.Lower, spec.KeepRight)
	step.UsesClock = step.UsesClock || spec.Forever && step.Timed
	step.Open = func(c *operator.Context) (operator.Hooks, error) {
		// The horizon is kept, so that a longer grace after an upgrade reopens nothing.
		horizon := task.MinTime
		for _, former := range taskState.Open(c, func() int64 { return horizon }) {
			horizon = max(horizon, former)
		}
		l, r := leftPlan.open(c, &horizon), rightPlan.open(c, &horizon)
		joined := out.Collect(c, false)
		pair := pairer(c, spec.Combine, joined)
		flipped := func(at int64, r *R, l *L) { pair(at, l, r) }
		l.pass, r.pass, l.repeat, r.repeat = joined.Pass, joined.Pass, spec.LeftRepeat, spec.RightRepeat
		listen(leftPlan.in, l, r, pair)
		listen(rightPlan.in, r, l, flipped)
		if spec.Forever {
			return operator.Hooks{}, nil
		}
		return operator.Hooks{
			Watermark: func(w int64) {
				horizon = max(horizon, operator.Later(w, -spec.Grace))
				expire(l, pair)
				expire(r, flipped)
			},
			Hold: func() int64 { return operator.Later(horizon, -max(l.lag(), r.lag())) },
		}, nil
	}
	return Outputs[L, R, Out]{out.Stream(), leftPlan.late.Stream(), rightPlan.late.Stream()}
}

func listen[K, T, U any](in dag.KeyedInput[K, T], s *side[T], other *side[U], pair func(int64, *T, *U)) {
	c, cursor := s.c, s.c.Cursor()
	in.Numbered(s.firstBag).Run(c, func(b operator.KeyedBatch[K, T]) error {
		other.beginBatch()
		for k, record := range b.Selection {
			cursor.Set(record)
			arrive(s, other, b.Slots[k], record.At, &b.Records[record.Index], pair)
		}
		return nil
	})
}

// pairer returns the function that emits one result. A panic in combine costs that
// pair alone, and leaves the record's other pairs and the state as they should be.
//
//go:noinline
func pairer[L, R, Out any](c *operator.Context, combine func(*L, *R, *Out), out *operator.Output[Out]) func(int64, *L, *R) {
	return func(at int64, l *L, r *R) {
		if c.Stopped() {
			return
		}
		returned := false
		defer func() {
			if !returned {
				if value := recover(); value != nil {
					c.Reject(operator.Describe(new(l))+" with "+operator.Describe(new(r)), operator.Recovered(value))
				}
			}
		}()
		combine(l, r, out.Next())
		returned = true
		out.Emit(at)
	}
}
