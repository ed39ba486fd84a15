package compare

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/reprise-stream/reprise/internal/testutil/child"
)

// runOurs runs a job in new processes: Go needs no warming up.
func (env *Env) runOurs(ctx context.Context, job Job) (run Run, err error) {
	if job.StateDir, err = env.Dir("state"); err != nil {
		return run, err
	}
	var c cluster
	defer func() {
		c.all().Kill()
		_ = os.RemoveAll(job.StateDir)
	}()
	if c.coordinator, err = env.Start("coordinator", child.Self(nodeCommand, job.asJSON(), "")); err != nil {
		return run, err
	}
	if job.Coordinator, err = c.coordinator.Expect(ctx, "listening"); err != nil {
		return run, err
	}
	for i := range job.Workers {
		name := fmt.Sprint("worker", i)
		worker, err := env.Start(name, child.Self(nodeCommand, job.asJSON(), name))
		if err != nil {
			return run, err
		}
		c.workers = append(c.workers, worker)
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
	return run, c.broadcast(ctx, "finish", "finished")
}

// ours returns our side for Alternate.
func (env *Env) ours(ctx context.Context, job Job) func() (Run, error) {
	return side(ctx, env.runOurs, job)
}

// sized returns a job with as many events as our side gets through in about the given time.
func (env *Env) sized(ctx context.Context, job Job, duration time.Duration) (Job, error) {
	for job.Events = fewestEvents; ; {
		run, err := env.runOurs(ctx, job)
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
