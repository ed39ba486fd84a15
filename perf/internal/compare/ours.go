package compare

import (
	"context"
	"fmt"
	"time"
)

// nodeCommand is the child command that runs a process of our side.
const nodeCommand = "compare-node"

// runOurs runs a job in new processes: Go needs no warming up.
func (l *Lab) runOurs(ctx context.Context, job Job) (Run, error) {
	return l.withState(job, func(job Job) (run Run, err error) {
		var c cluster
		defer func() { c.all().Kill() }()
		if c.coordinator, err = l.Start("coordinator", l.Child(nodeCommand)); err != nil {
			return run, err
		}
		if job.Coordinator, err = c.coordinator.Ask(ctx, job.line(), "listening"); err != nil {
			return run, err
		}
		for i := range job.Workers {
			name := fmt.Sprint("worker", i)
			worker, err := l.Start(name, l.Child(nodeCommand, name))
			if err != nil {
				return run, err
			}
			c.workers = append(c.workers, worker)
		}
		if err := c.tell(ctx, job.line(), ""); err != nil {
			return run, err
		}
		if job.Timed() {
			if run, err = c.time(ctx, job); err != nil {
				return run, err
			}
			// The last one is the checkpoint that ends the job.
			run.Checkpoints--
		}
		if _, err := c.coordinator.Ask(ctx, "finish", "finished"); err != nil {
			return run, err
		}
		return run, c.tell(ctx, "finish", "finished")
	})
}

// ours returns one side for Alternate.
func (l *Lab) ours(ctx context.Context, job Job) func() (Run, error) {
	return func() (Run, error) { return l.runOurs(ctx, job) }
}

// sized returns a job with as many events as our side gets through in about the given time.
func (l *Lab) sized(ctx context.Context, job Job, duration time.Duration) (Job, error) {
	for job.Events = fewestEvents; ; {
		run, err := l.runOurs(ctx, job)
		if err != nil {
			return job, err
		}
		job.Events = eventsIn(duration, run.perWallSecond())
		job.Touch = touchFor(run)
		if run.Wall >= duration/4 || job.Events <= run.Events {
			return job, nil
		}
		job.Events = max(job.Events/2, 2*run.Events)
	}
}

// fewestEvents span 30 s of event time, so windows close even in the shortest run.
const fewestEvents = 300_000

func eventsIn(duration time.Duration, perSecond float64) int64 {
	const round = 10_000
	return max(fewestEvents, int64(duration.Seconds()*perSecond/round)*round)
}
