package stream

import (
	"context"

	"github.com/reprise-stream/reprise/internal/dag"
	"github.com/reprise-stream/reprise/internal/operator"
)

// From adds a source to a job. The name identifies its positions in checkpoints.
func From[T any](job *Job, name string, source Source[T]) Stream[T] {
	step := dag.NewStep((*dag.Job)(job), name, "source")
	if source == nil {
		step.Errorf("its source is nil")
	}
	kept, out := dag.Keep[operator.SourceState](step), dag.Produce[T](step)
	var eventTime *operator.EventTime[T]
	step.EventTime, step.Positioned = &eventTime, true
	step.Open = func(c *operator.Context) (operator.Hooks, error) {
		return operator.OpenSource(c, kept, eventTime,
			func(ctx context.Context, known func() []operator.SplitState) (operator.Reader[T], error) {
				instance := instanceOf(c)
				instance.Known = func() []Progress { return progressOf(known()) }
				reader, err := source.Open(ctx, instance)
				return readerAdapter[T]{reader}, err
			})
	}
	return Stream[T](out.Stream())
}

type readerAdapter[T any] struct{ Reader[T] }

func (r readerAdapter[T]) Splits() (operator.Listing, error) {
	l, err := r.Reader.Splits()
	return operator.Listing{Splits: splitsOf(l.Splits), Resume: splitsOf(l.Resume), Forget: l.Forget, Final: l.Final, Retry: l.Retry}, err
}

func splitsOf(listed []Split) []operator.Split {
	splits := make([]operator.Split, len(listed))
	for i, split := range listed {
		splits[i] = operator.Split(split)
	}
	return splits
}

func progressOf(states []operator.SplitState) []Progress {
	progress := make([]Progress, len(states))
	for i, state := range states {
		progress[i] = Progress{Name: state.Name, Slot: state.Slot, Position: state.Position, Ended: state.Ended}
	}
	return progress
}

func (r readerAdapter[T]) Acknowledge() func(map[string][]byte) {
	if reader, ok := r.Reader.(Acknowledger); ok {
		return reader.Acknowledge
	}
	return nil
}

func (r readerAdapter[T]) OpenSplit(name string, position []byte) (operator.SplitReader[T], error) {
	split, err := r.Reader.OpenSplit(name, position)
	return &splitAdapter[T]{SplitReader: split}, err
}

type splitAdapter[T any] struct {
	SplitReader[T]
	batch Batch[T]
}

func (s *splitAdapter[T]) Read(batch *operator.SourceBatch[T]) error {
	s.batch.raw = batch
	return s.SplitReader.Read(&s.batch)
}
