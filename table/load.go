package table

import (
	"github.com/reprise-stream/reprise/internal/graph/dag"
	"github.com/reprise-stream/reprise/internal/operator"
	"github.com/reprise-stream/reprise/task"
)

// A step has one watermark, the least of its inputs'. So a look-up puts its table's at the
// end of time, which leaves the stream's. These are the ways to do so.

// untilLoaded passes on the news that the table's sources have given their backlog.
func untilLoaded[T any](s dag.Stream[T]) dag.Stream[T] {
	step := dag.NewUnnamedStep(s.Job(), "load")
	out := endWatermark(step, s, always)
	step.TrackLoading()
	return out
}

// untilIdle has loaded when the table ends or first goes idle. The step has a name so that
// it does not start over after a rescale.
func untilIdle[T any](s dag.Stream[T], name string) dag.Stream[T] {
	step := dag.NewStep(s.Job(), name+".load", "load")
	step.LoadsByWatermark = true
	return endWatermark(step, s, (*operator.Context).Idle)
}

func atOnce[T any](s dag.Stream[T]) dag.Stream[T] {
	step := dag.NewUnnamedStep(s.Job(), "fixed watermark")
	step.LoadsByWatermark = true
	return endWatermark(step, s, always)
}

func always(*operator.Context) bool { return true }

// endWatermark keeps the watermark at the start of time until ready, and then at the end.
func endWatermark[T any](step *dag.Step, s dag.Stream[T], ready func(*operator.Context) bool) dag.Stream[T] {
	in, out := dag.Consume(step, s), dag.Produce[T](step)
	step.Open = func(c *operator.Context) (operator.Hooks, error) {
		in.Handle(c, out.Open(c))
		return operator.Hooks{Hold: func() int64 {
			if ready(c) {
				return task.MaxTime
			}
			return task.MinTime
		}}, nil
	}
	return out.Stream()
}
