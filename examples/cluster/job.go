package main

import (
	"context"
	"fmt"
	"time"

	"github.com/reprise-stream/reprise/connector/host"
	"github.com/reprise-stream/reprise/stream"
)

type summary struct {
	Readings int
	Peak     float64
}

// newJob prints a line for each sensor and second. Every whole second has 100 readings, so a
// record that was lost or repeated would show.
func newJob() *stream.Job {
	job := stream.NewJob("sensors")
	readings := stream.From(job, "readings", sensors{}).EventTime(func(r reading) time.Time { return r.At }, 0)
	bySensor := stream.KeyBy(readings, func(r reading) int { return r.Sensor })
	summaries := stream.Fold(bySensor.Window(stream.Tumbling(time.Second)), "summarise", func(s summary, r reading) summary {
		return summary{s.Readings + 1, max(s.Peak, r.Celsius)}
	})
	summaries.To("print", host.Callback(func(_ context.Context, _ string, r stream.Result[int, summary]) error {
		_, err := fmt.Printf("%s sensor %d: %d readings, peak %.1f\n", r.Start.Format(time.RFC3339), r.Key, r.Value.Readings, r.Value.Peak)
		return err
	}))
	return job
}
