package compare

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

const (
	memoryRatioTarget = 3
	smallestHeapMiB   = 32
	// keptSpeed is the share of its speed on a roomy heap that Flink must keep on a small one.
	keptSpeed = 0.9
	// hopelessSpeed is the share, while warming up, below which no run is timed.
	hopelessSpeed = 0.5
)

// A footprint is the memory that one query takes on both sides.
type footprint struct {
	Events int64 `json:"events"`
	// Roomy is Flink with all the heap that it wants, and Flink with HeapMiB for each task manager.
	HeapMiB int     `json:"flink_heap_mib"`
	Roomy   Figures `json:"flink_roomy"`
	Flink   Figures `json:"flink"`
	Ours    Figures `json:"reprise"`
	Ratio   float64 `json:"ratio"`
}

// A fitting is a query for which a heap is still being sought.
type fitting struct {
	job   Job
	roomy Figures
	// ours is our side in the runs that gave roomy.
	ours Figures
}

// keptShare returns how much of its roomy speed Flink has on a smaller heap. Its best run
// counts, so that noise does not give it a larger heap than it needs. And if our side
// shows that the machine has become slower meanwhile, Flink may be as much slower too.
func (f fitting) keptShare(now footprint) float64 {
	drift := min(1, now.Ours.PerCPUSecond.Median/f.ours.PerCPUSecond.Median)
	return now.Flink.PerCPUSecond.Max / (drift * f.roomy.PerCPUSecond.Median)
}

// Memory finds the smallest heap at which Flink keeps its speed, and compares the
// peaks of resident memory there. Every heap takes new JVMs, so unless asked it
// runs only a query without state, one with windows, and one with a growing join.
func Memory(ctx context.Context, env *Env) error {
	open, err := env.timeRoomy(ctx, env.chosenOr("q1", "q5", "q20"))
	for mib := smallestHeapMiB; err == nil && len(open) > 0; mib = largerHeap(mib) {
		open, err = env.tryHeap(ctx, mib, open)
	}
	return err
}

// largerHeap goes by the powers of two, and the sizes halfway between them.
func largerHeap(mib int) int {
	if mib&(mib-1) == 0 {
		return mib / 2 * 3
	}
	return mib / 3 * 4
}

// timeRoomy takes the speed to keep from the throughput experiment, or else runs that.
func (env *Env) timeRoomy(ctx context.Context, queries []string) (open []fitting, err error) {
	comparisons, err := env.compared()
	if err != nil {
		return nil, err
	}
	missing := slices.DeleteFunc(slices.Clone(queries), func(query string) bool { return comparisons[query].Events > 0 })
	if err := env.throughput(ctx, missing); err != nil {
		return nil, err
	}
	comparisons, err = env.compared()
	for _, query := range queries {
		job, r := env.job(query), comparisons[query]
		job.Events = r.Events
		open = append(open, fitting{job, r.Flink, r.Ours})
	}
	return open, err
}

// tryHeap reports the queries that fit in a heap, and returns the others.
func (env *Env) tryHeap(ctx context.Context, heapMiB int, open []fitting) (left []fitting, err error) {
	f := &flink{Env: env, dialect: dataStream, heapMiB: heapMiB}
	defer f.stop()
	for _, query := range open {
		if err := f.prepare(ctx); err != nil {
			return nil, err
		}
		fit, err := f.fit(ctx, query)
		switch {
		case errors.Is(err, errTooSmall) && heapMiB < env.roomyHeapMiB():
			env.Logf("memory %-3s %v", query.job.Query, err)
			left = append(left, query)
			if !errors.Is(err, errSlow) {
				f.stop()
			}
			continue
		case err != nil:
			return nil, fmt.Errorf("%s: %w", query.job.Query, err)
		}
		env.Logf("memory %-3s Flink takes %.2f times ours: %.0f MiB against %.0f, with heaps of %d MiB",
			query.job.Query, fit.Ratio, fit.Flink.PeakRSS.Median/(1<<20), fit.Ours.PeakRSS.Median/(1<<20), heapMiB)
		if err := errors.Join(Put(env.Report, "memory", query.job.Query, fit), judgeMemory(env.Report)); err != nil {
			return nil, err
		}
	}
	return left, nil
}

var (
	errTooSmall = errors.New("the heap is too small")
	// errSlow is the one way of being too small that leaves the JVMs fit for use.
	errSlow = fmt.Errorf("%w to keep the speed", errTooSmall)
)

func (f *flink) fit(ctx context.Context, query fitting) (fit footprint, err error) {
	job, heapMiB := query.job, f.heapMiB
	// A heap that is nearly full can make a run endless.
	runLimit := 10*time.Second + 10*time.Duration(query.roomy.WallSeconds.Max*float64(time.Second))
	f.runLimit, f.overrun = runLimit, fmt.Errorf("%w: at %d MiB a run takes over %v", errTooSmall, heapMiB, runLimit.Round(time.Second))
	// The job has run on a roomy heap. A full one fails it in many ways, such as by a late heartbeat.
	cramped := func(ctx context.Context, job Job) (Run, error) {
		run, err := f.run(ctx, job)
		if err == nil || ctx.Err() != nil || errors.Is(err, errTooSmall) {
			return run, err
		}
		return run, fmt.Errorf("%w: at %d MiB the job fails: %.200s", errTooSmall, heapMiB, err.Error())
	}
	best, err := warm(ctx, cramped, job, func(float64) int64 { return job.Events })
	if err != nil {
		return fit, err
	}
	if share := best / query.roomy.PerWallSecond.Median; share < hopelessSpeed && heapMiB < f.roomyHeapMiB() {
		return fit, fmt.Errorf("%w: %d MiB give %.0f%% of it", errSlow, heapMiB, 100*share)
	}
	runs, err := Alternate(f.Runs, f.ours(ctx, job), side(ctx, cramped, job))
	if err != nil {
		return fit, err
	}
	fit = footprint{Events: job.Events, HeapMiB: heapMiB, Roomy: query.roomy, Ours: figuresOf(runs[0]), Flink: figuresOf(runs[1])}
	fit.Ratio = fit.Flink.PeakRSS.Median / fit.Ours.PeakRSS.Median
	if share := query.keptShare(fit); share < keptSpeed && heapMiB < f.roomyHeapMiB() {
		return fit, fmt.Errorf("%w: %d MiB give %.0f%% of it", errSlow, heapMiB, 100*share)
	}
	return fit, nil
}

func judgeMemory(report *Report) error {
	return judgeMean(report, "memory", "memory_vs_flink", memoryRatioTarget, 0,
		func(f footprint) (float64, Figures, Figures) { return f.Ratio, f.Ours, f.Flink })
}
