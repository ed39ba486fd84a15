package nexmark

import (
	"context"
	"time"

	"github.com/reprise-stream/reprise/stream"
)

// A Meter hears from the tasks of a sink that only counts rows. Several goroutines call it.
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
