package table

import (
	"github.com/reprise-stream/reprise/internal/dag"
	"github.com/reprise-stream/reprise/internal/operator"
	"github.com/reprise-stream/reprise/task"
)

// A step has one watermark, the least of its inputs'. So a look-up fixes its table's: at
// the start of time while records wait, which keeps their results from being late; then
// at the end of time, which leaves the stream's. These are the ways to say when.

// untilLoaded waits for the backlog of the table's sources, and again in a changed job.
func untilLoaded[T any](s dag.Stream[T]) dag.Stream[T] {
	step := dag.NewUnnamedStep(s.Job(), "load")
	loading := holdWatermark(step, s, func(c *operator.Context, in dag.Input[T]) func() bool {
		var loaded bool
		in.OnLoaded(c, func() { loaded = true })
		return func() bool { return loaded }
	})
	step.TrackLoading()
	return loading
}

// untilIdle waits until the table ends or first goes idle. The step has a name so that
// it does not start over after a rescale.
func untilIdle[T any](s dag.Stream[T], name string) dag.Stream[T] {
	return holdWatermark(dag.NewStep(s.Job(), name+".load", "load"), s, func(c *operator.Context, _ dag.Input[T]) func() bool { return c.Idle })
}

func atOnce[T any](s dag.Stream[T]) dag.Stream[T] {
	return holdWatermark(dag.NewUnnamedStep(s.Job(), "fixed watermark"), s, func(*operator.Context, dag.Input[T]) func() bool {
		return func() bool { return true }
	})
}

func holdWatermark[T any](step *dag.Step, s dag.Stream[T], open func(*operator.Context, dag.Input[T]) (ready func() bool)) dag.Stream[T] {
	in, out := dag.Consume(step, s), dag.Produce[T](step)
	step.LoadsByWatermark = true
	step.Open = func(c *operator.Context) (operator.Hooks, error) {
		in.Handle(c, out.Open(c))
		ready := open(c, in)
		return operator.Hooks{Hold: func() int64 {
			if ready() {
				return task.MaxTime
			}
			return task.MinTime
		}}, nil
	}
	return out.Stream()
}
