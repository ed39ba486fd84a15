package nexmark

import (
	"context"
	"time"

	"github.com/reprise-stream/reprise/stream"
)

// A Meter is called by the tasks of a sink that counts rows. Several goroutines call it.
type Meter interface {
	Opened(stream.Instance)
	// Committed is called by each task for each completed checkpoint.
	Committed(subtask int)
	// Closed gives the number of rows that a task has taken since it opened.
	Closed(rows int64)
}

type countingSink[Row any] struct{ meter Meter }

func (s countingSink[Row]) Open(_ context.Context, instance stream.Instance) (stream.Writer[Row], error) {
	s.meter.Opened(instance)
	return &rowCounter[Row]{meter: s.meter}, nil
}

type rowCounter[Row any] struct {
	meter Meter
	rows  int64
}

func (c *rowCounter[Row]) Write(*Row, time.Time) error {
	c.rows++
	return nil
}

// Prepare returns a byte, since there is no commit without one.
func (*rowCounter[Row]) Prepare(uint64) (stream.Prepared, error) {
	return stream.Prepared{Data: []byte{0}}, nil
}

func (c *rowCounter[Row]) Commit(pending stream.Pending) error {
	c.meter.Committed(pending.Subtask)
	return nil
}

func (*rowCounter[Row]) Discard() error { return nil }

func (c *rowCounter[Row]) Close() error {
	c.meter.Closed(c.rows)
	return nil
}

// A meteredSink tells a meter what another sink does.
type meteredSink[Row any] struct {
	sink  stream.Sink[Row]
	meter Meter
}

func (s meteredSink[Row]) Open(ctx context.Context, instance stream.Instance) (stream.Writer[Row], error) {
	writer, err := s.sink.Open(ctx, instance)
	if err != nil {
		return nil, err
	}
	s.meter.Opened(instance)
	return &meteredWriter[Row]{Writer: writer, meter: s.meter}, nil
}

type meteredWriter[Row any] struct {
	stream.Writer[Row]
	meter Meter
	rows  int64
}

func (w *meteredWriter[Row]) Write(row *Row, at time.Time) error {
	w.rows++
	return w.Writer.Write(row, at)
}

// Prepare puts a byte before the data, so that a checkpoint without rows is committed too.
func (w *meteredWriter[Row]) Prepare(epoch uint64) (stream.Prepared, error) {
	prepared, err := w.Writer.Prepare(epoch)
	prepared.Data = append([]byte{0}, prepared.Data...)
	return prepared, err
}

func (w *meteredWriter[Row]) Commit(pending stream.Pending) error {
	if len(pending.Data) > 1 {
		pending.Data = pending.Data[1:]
		if err := w.Writer.Commit(pending); err != nil {
			return err
		}
	}
	w.meter.Committed(pending.Subtask)
	return nil
}

func (w *meteredWriter[Row]) Close() error {
	err := w.Writer.Close()
	w.meter.Closed(w.rows)
	return err
}
