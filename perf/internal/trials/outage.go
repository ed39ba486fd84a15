package trials

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/reprise-stream/reprise"
	"github.com/reprise-stream/reprise/perf/internal/compare"
)

var errTooSlow = errors.New("the checkpoints before the kill took so long that the input was over; the machine is too busy")

// A plan is how a run's workers are killed.
type plan struct {
	parallelism int
	// waves holds the tasks of the sink whose workers die together, five durations after the
	// wave before. There is a spare worker for each victim.
	waves [][]int
}

func (k plan) workers() int {
	n := k.parallelism
	for _, wave := range k.waves {
		n += len(wave)
	}
	return n
}

// An outage is a run with kills.
type outage struct {
	timeline
	// The run was undisturbed from steadyFrom until the first kill.
	steadyFrom, firstKill, lastKill time.Duration
	// reopenings counts the restarts of the sink's tasks.
	reopenings int
	// recoveries are as our job reports them. A peer has none.
	recoveries []reprise.Recovery
}

// solveOutage covers the time that a slow recovery takes. A run that needs more ends
// its input there, and still waits for every row.
func (b *bench) solveOutage(w workload) (*answer, error) {
	length := b.durations(8) + 8*b.Config.CheckpointInterval
	if w.Query == synthetic {
		length += 2 * time.Minute
	} else {
		length += 10 * time.Second
	}
	return w.solve(length)
}

// outages returns what makes one run after another. The first kill comes at a share
// of the checkpoint interval after a checkpoint, and the runs spread that share evenly.
func (b *bench) outages(ctx context.Context, e engine, a *answer, k plan) func() (outage, error) {
	round := 0.0
	return func() (o outage, err error) {
		delay := time.Duration((round + 0.5) / float64(b.Runs) * float64(b.Config.CheckpointInterval))
		round++
		if p, isPeer := e.(*peer); isPeer {
			if err := p.prepare(ctx, a, k.workers()); err != nil {
				return o, err
			}
		}
		o.timeline, err = b.play(ctx, e, a, k.parallelism, k.workers(), func(ctx context.Context, r *run) (time.Duration, error) {
			if err := b.killWorkers(ctx, r, k, delay, &o); err != nil {
				return 0, err
			}
			err := r.awaitCatchUp(ctx, o.lastKill)
			if engine, isOurs := e.(*ours); isOurs {
				o.recoveries = engine.execution.Status().Recoveries
			}
			o.reopenings = r.progress().openings - k.parallelism
			afterwards := b.durations(1)
			if len(k.waves) > 1 || len(k.waves[0]) > 1 {
				afterwards = b.durations(4) // to see latency come back
			}
			return time.Since(r.origin) + max(afterwards, (recoveredSlots+2)*slot), err
		})
		if err == nil {
			b.Logf("%s on %s: silent for %.1f ms; %d tasks of the sink restarted", a.Query, e.name(), millis(o.longestSilence()), o.reopenings)
		}
		return o, err
	}
}

// prepare replaces the workers that were killed, and warms them.
func (p *peer) prepare(ctx context.Context, a *answer, workers int) error {
	if err := p.addWorkers(ctx, workers); err != nil {
		return err
	}
	small := *a
	small.Keys = a.Keys / 10
	return p.warm(ctx, &small, workers, max(p.durations(4), time.Second))
}

func (b *bench) killWorkers(ctx context.Context, r *run, k plan, delay time.Duration, o *outage) error {
	// The first checkpoint may have begun before the state was whole.
	if r.Keys > 0 {
		if err := r.awaitCheckpoints(ctx, r.progress().checkpoints+2); err != nil {
			return err
		}
	}
	o.steadyFrom = max(time.Since(r.origin), 0) + b.durations(0.25)
	if err := sleepUntil(ctx, r.origin.Add(o.steadyFrom+b.durations(0.5))); err != nil {
		return err
	}
	if err := r.awaitCheckpoints(ctx, r.progress().checkpoints+1); err != nil {
		return err
	}
	first, hosts := time.Now().Add(delay), map[int]int{}
	for task := range k.parallelism {
		hosts[task] = r.host(task)
	}
	for i, wave := range k.waves {
		var victims []int
		for _, task := range wave {
			victims = append(victims, hosts[task])
		}
		if err := sleepUntil(ctx, first.Add(b.durations(5*float64(i)))); err != nil {
			return err
		}
		o.lastKill = time.Since(r.origin)
		if i == 0 {
			o.firstKill = o.lastKill
		}
		if err := r.kill(victims...); err != nil {
			return err
		}
	}
	if o.lastKill > r.due(r.answer.horizon)-time.Second {
		return errTooSlow
	}
	return nil
}

// awaitCatchUp waits until the job has given rows from after the kill, and is little behind.
func (r *run) awaitCatchUp(ctx context.Context, kill time.Duration) error {
	const behind = 500 * time.Millisecond
	return await(ctx, r.engine, "its job to catch up", func() bool {
		through := time.Since(r.origin) - behind
		position := min(r.positionAt(through), r.answer.horizon)
		return through > kill+slot && r.holds(r.answer.before(position), position)
	})
}

func (o outage) longestSilence() time.Duration { return o.silence(o.firstKill, math.MaxInt64) }

// recoveries are one side's figures, in milliseconds.
type recoveries struct {
	Silence compare.Sample `json:"silence_ms"`
	// UsualSilence is the same before the kill: no recovery can seem shorter.
	UsualSilence compare.Sample `json:"usual_silence_ms"`
	PeakLatency  compare.Sample `json:"peak_latency_ms"`
	// Reopenings shows a job that has restarted more often than it was killed.
	Reopenings compare.Sample `json:"sink_tasks_restarted"`
	// Settling runs from the last kill until latency is back within 10%. A run in which
	// it never was counts with its end, and in Unsettled.
	Settling  compare.Sample `json:"settling_ms,omitzero"`
	Unsettled int            `json:"unsettled_runs,omitempty"`
	Rollbacks int            `json:"global_rollbacks,omitempty"`
	// These are the phases of our recoveries.
	Detect  compare.Sample `json:"detect_ms,omitzero"`
	Restore compare.Sample `json:"restore_ms,omitzero"`
	Replay  compare.Sample `json:"replay_ms,omitzero"`
}

func recoveriesOf(w workload, runs []outage) (r recoveries) {
	r.Silence = compare.SampleOf(runs, func(o outage) float64 { return millis(o.longestSilence()) })
	r.UsualSilence = compare.SampleOf(runs, func(o outage) float64 { return millis(o.silence(o.steadyFrom, o.firstKill)) })
	r.PeakLatency = compare.SampleOf(runs, func(o outage) float64 { return o.dueFrom(o.steadyFrom).percentile(100) })
	r.Reopenings = compare.SampleOf(runs, func(o outage) float64 { return float64(o.reopenings) })
	var settling []float64
	var reported []reprise.Recovery
	for _, o := range runs {
		reported = append(reported, o.recoveries...)
		if w.Query != synthetic { // The others have too few rows for a median in each slot.
			continue
		}
		at, recoveredAt := o.recoveredAt(o.steadyFrom, o.firstKill, o.lastKill)
		settling = append(settling, millis(at-o.lastKill))
		if !recoveredAt {
			r.Unsettled++
		}
	}
	r.Settling = compare.Summarize(settling)
	r.Detect = compare.SampleOf(reported, func(r reprise.Recovery) float64 { return millis(r.Detect) })
	r.Restore = compare.SampleOf(reported, func(r reprise.Recovery) float64 { return millis(r.Restore) })
	r.Replay = compare.SampleOf(reported, func(r reprise.Recovery) float64 { return millis(r.Replay) })
	for _, recovery := range reported {
		if recovery.Global {
			r.Rollbacks++
		}
	}
	return r
}
