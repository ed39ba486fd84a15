package dag

import (
	"github.com/reprise-stream/reprise/encoding"
	"github.com/reprise-stream/reprise/internal/graph/plan"
	"github.com/reprise-stream/reprise/internal/operator"
	"github.com/reprise-stream/reprise/internal/operator/source"
)

// Pushed adds a source that takes source.Push values through a plan.Sender. It
// returns the codec of their records, or nil if the job will not compile.
func Pushed[T any](job *Job, name string) (*Step, Stream[T], *encoding.Codec[T]) {
	step := NewStep(job, name, plan.PushedKind)
	taskState, out, records := NewTaskState[source.State](step), Produce[T](step), Codec[T](step, "its records")
	if records != nil {
		step.Records = records.Schema()
	}
	var eventTime *source.EventTime[T]
	step.EventTime, step.Positioned, step.Parallelism, step.Boundary = &eventTime, true, 1, plan.Pushed
	step.Open = func(c *operator.Context) (operator.Hooks, error) {
		return source.OpenPushed(c, taskState, eventTime, records)
	}
	return step, out.Stream(), records
}
