package stream

import (
	"context"

	"github.com/reprise-stream/reprise/internal/graph/dag"
	"github.com/reprise-stream/reprise/internal/graph/plan"
	"github.com/reprise-stream/reprise/internal/operator"
	"github.com/reprise-stream/reprise/internal/operator/sink"
)

// To writes the stream to a sink. The name identifies the sink's uncommitted
// output in checkpoints.
func (s Stream[T]) To(name string, dst Sink[T]) SinkStep {
	step := dag.NewStep(s.node().Job(), name, "sink")
	input := s.node()
	if keyed, ok := dst.(KeyedSink[T]); ok {
		if appendKey := keyed.KeyFunc(); appendKey != nil {
			input = input.PartitionByKey(appendKey)
		}
	}
	writeTo(step, dst, dag.Consume(step, input).Listen)
	return SinkStep{step}
}

// A KeyedSink is a [Sink] in which a key's last record wins. Where its tasks are not those
// of its input, all records of a key still go to one of them, in order.
type KeyedSink[T any] interface {
	// KeyFunc returns a function that appends a record's key to dst, the same every time,
	// or nil if the order does not matter. Tasks call that function at the same time.
	KeyFunc() func(dst []byte, record *T) []byte
}

// A SinkStep is the step that [Stream.To] adds.
type SinkStep struct{ step *dag.Step }

// Parallelism sets the sink's number of tasks, like [Stream.Parallelism].
func (s SinkStep) Parallelism(tasks int) SinkStep {
	setParallelism(s.step, tasks)
	return s
}

// CommitImmediately makes output visible as soon as no failure can change it,
// whatever the setting sink.commit says. The sink must use an [Appender].
func (s SinkStep) CommitImmediately() SinkStep {
	s.step.Boundary = plan.ImmediateSink
	return s
}

// CommitAtCheckpoints holds output until a checkpoint covers it, whatever the setting
// sink.commit says.
func (s SinkStep) CommitAtCheckpoints() SinkStep {
	s.step.Boundary = plan.CheckpointSink
	return s
}

func writeTo[T any](step *dag.Step, dst Sink[T], handle func(*operator.Context, operator.Handler[T])) {
	if dst == nil {
		step.Errorf("its sink is nil")
	}
	taskState := dag.NewTaskState[sink.State](step)
	step.Boundary = plan.Sink
	_, step.Callback = dst.(sink.Callback)
	step.Open = func(c *operator.Context) (operator.Hooks, error) {
		write, hooks, err := sink.Open(c, taskState, step.Boundary.Immediate(c.Immediate),
			func(ctx context.Context, immediate bool) (sink.Target[T], error) {
				instance := instanceOf(c)
				instance.Immediate = immediate
				writer, err := dst.Open(ctx, instance)
				if a, ok := writer.(appending[T]); ok {
					return sink.Target[T]{Encode: a.Encode, Destination: destinationOf(a.Appender)}, err
				}
				if err != nil {
					return sink.Target[T]{}, err
				}
				return sink.Target[T]{Records: writer, Writer: writerAdapter{writer}}, nil
			})
		if err == nil {
			handle(c, write)
		}
		return hooks, err
	}
}

// The adapters take no type parameter, so that they are not compiled for every type.
type (
	writerAdapter struct{ committer }
	committer     interface {
		Prepare(epoch uint64) (Prepared, error)
		Commit(pending Pending) error
		Discard() error
		Close() error
	}
	untypedAppender interface {
		Claim(lane string) (Mark, error)
		Append(tranche Tranche) error
		Close() error
	}
)

func (w writerAdapter) Prepare(epoch uint64) ([]byte, func() error, error) {
	prepared, err := w.committer.Prepare(epoch)
	return prepared.Data, prepared.Persist, err
}

func (w writerAdapter) Commit(pending sink.Pending) error {
	return w.committer.Commit(Pending(pending))
}

func destinationOf(appender untypedAppender) *sink.Destination {
	d := &sink.Destination{
		Claim: func(lane string) (sink.Mark, error) {
			mark, err := appender.Claim(lane)
			return sink.Mark(mark), err
		},
		Append: func(t sink.Transaction) error {
			return appender.Append(Tranche{
				Lane: t.Lane, Previous: Mark(t.Previous), Mark: Mark(t.Mark), Records: t.Records, SkipRefused: t.SkipRefused, Reported: t.Reported,
			})
		},
		Close: appender.Close,
	}
	if reclaimer, ok := appender.(Reclaimer); ok {
		d.Reclaim = func(lane string) (sink.Mark, bool, error) {
			mark, found, err := reclaimer.Reclaim(lane)
			return sink.Mark(mark), found, err
		}
	}
	if callback, ok := appender.(sink.Callback); ok {
		d.Delivered = callback.Delivered
	}
	if refuser, ok := appender.(Refuser); ok {
		d.Refusals = func(lane string, from uint64) (refusals []sink.Refusal, err error) {
			stored, err := refuser.Refusals(lane, from)
			for _, refusal := range stored {
				refusals = append(refusals, sink.Refusal(refusal))
			}
			return refusals, err
		}
	}
	return d
}
