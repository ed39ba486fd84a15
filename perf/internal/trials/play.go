package trials

import (
	"context"
	"errors"
	"path/filepath"
	"time"
)

// A run is a job that generates its input and sends its rows to a probe.
type run struct {
	engine
	*probe
	answer *answer
	origin time.Time
}

// A script acts while a run goes on, and returns the time from the origin at which to end it.
type script func(ctx context.Context, r *run) (time.Duration, error)

// play runs a job until the script ends it, checks its rows, and returns their timeline.
func (b *bench) play(ctx context.Context, e engine, a *answer, parallelism, workers int, act script) (_ timeline, err error) {
	dir, err := b.Dir("run")
	if err != nil {
		return nil, err
	}
	r := &run{engine: e, answer: a}
	if r.probe, err = newProbe(a.workload); err != nil {
		return nil, err
	}
	defer r.close()
	o := jobSpec{workload: a.workload, Parallelism: parallelism, Workers: workers, Origin: filepath.Join(dir, "origin"), Probe: r.listener.Addr().String()}
	defer func() { err = errors.Join(err, e.stop(ctx)) }()
	if err := e.start(ctx, o); err != nil {
		return nil, err
	}
	if err := r.awaitReady(ctx, parallelism); err != nil {
		return nil, err
	}
	if err := b.AwaitQuiet(ctx); err != nil {
		return nil, err
	}
	r.origin = time.Now().Add(20 * time.Millisecond) // The sources look every 5 ms.
	if err := writeOrigin(o.Origin, r.origin); err != nil {
		return nil, err
	}
	length, err := act(ctx, r)
	if err != nil {
		return nil, err
	}
	end := min(a.positionAt(length), a.horizon)
	if err := sleepUntil(ctx, r.origin.Add(a.due(end))); err != nil {
		return nil, err
	}
	arrivals, err := r.collect(ctx, e, a, 0, end)
	return a.timeline(arrivals, r.origin), err
}

// awaitReady waits for the sink's tasks, and for any first lap to be read.
func (r *run) awaitReady(ctx context.Context, parallelism int) error {
	return await(ctx, r.engine, "its job to start", func() bool {
		now := r.progress()
		return now.tasks == parallelism && (r.Keys == 0 || now.loaded == parallelism)
	})
}

func (r *run) awaitCheckpoints(ctx context.Context, n int) error {
	return await(ctx, r.engine, "a checkpoint", func() bool { return r.progress().checkpoints >= n })
}

// warm runs a workload on all of a peer's JVMs, the spares too, if any is cold. So the
// output is also checked before anything is timed.
func (p *peer) warm(ctx context.Context, a *answer, jvms int, length time.Duration) error {
	if !p.cold {
		return nil
	}
	p.cold = false
	_, err := p.play(ctx, p, a, jvms, jvms, func(ctx context.Context, r *run) (time.Duration, error) {
		return length, r.awaitCheckpoints(ctx, 1)
	})
	return err
}
