package compare

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
)

const (
	memoryRatioTarget = 3
	smallestHeapMiB   = 64
	// keptSpeed is the share of its speed on a roomy heap that Flink must keep on a small one.
	keptSpeed = 0.9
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
}

// Memory finds the smallest heap at which Flink keeps its speed, and compares the
// peaks of resident memory there. Every heap takes new JVMs, so unless asked it
// runs only a query without state, one with windows, and one with a growing join.
func Memory(ctx context.Context, l *Lab) error {
	queries := []string{"q1", "q5", "q20"}
	if len(l.Queries) > 0 {
		queries = l.Chosen(allQueries()...)
	}
	open, err := l.timeRoomy(ctx, queries)
	for heap := smallestHeapMiB; err == nil && len(open) > 0; heap *= 2 {
		open, err = l.tryHeap(ctx, heap, open)
	}
	return err
}

// timeRoomy takes the speed to keep from the throughput experiment, or else runs that.
func (l *Lab) timeRoomy(ctx context.Context, queries []string) (open []fitting, err error) {
	races, err := Items[race](l.Report, "throughput")
	if err != nil {
		return nil, err
	}
	missing := *l
	missing.Queries = nil
	for _, query := range queries {
		r := races[query]
		if r.Workers != l.Workers || r.CheckpointEvery != l.job(query).CheckpointEvery.String() {
			missing.Queries = append(missing.Queries, query)
		}
		job := l.job(query)
		job.Events, job.Touch = r.Events, r.Touched
		open = append(open, fitting{job, r.Flink})
	}
	if missing.Queries == nil {
		return open, nil
	}
	if err := Throughput(ctx, &missing); err != nil {
		return nil, err
	}
	return l.timeRoomy(ctx, queries)
}

// tryHeap reports the queries that fit in a heap, and returns the others.
func (l *Lab) tryHeap(ctx context.Context, heapMiB int, open []fitting) (left []fitting, err error) {
	var f *flink
	defer func() { f.stop() }()
	for _, query := range open {
		if f == nil {
			if f, err = l.startFlink(ctx, dataStream, heapMiB); err != nil {
				return nil, err
			}
		}
		fit, err := l.fit(ctx, f, query, heapMiB)
		switch {
		case errors.Is(err, errTooSmall) && heapMiB < l.roomyHeapMiB():
			l.Logf("memory %-3s %v", query.job.Query, err)
			left = append(left, query)
			if !errors.Is(err, errSlow) {
				f.stop()
				f = nil
			}
			continue
		case err != nil:
			return nil, fmt.Errorf("%s: %w", query.job.Query, err)
		}
		l.Logf("memory %-3s Flink takes %.2f times ours: %.0f MiB against %.0f, with heaps of %d MiB",
			query.job.Query, fit.Ratio, fit.Flink.PeakRSS.Median/(1<<20), fit.Ours.PeakRSS.Median/(1<<20), heapMiB)
		if err := errors.Join(Put(l.Report, "memory", query.job.Query, fit), judgeMemory(l.Report)); err != nil {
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

func (l *Lab) fit(ctx context.Context, f *flink, query fitting, heapMiB int) (fit footprint, err error) {
	job, needed := query.job, keptSpeed*query.roomy.PerCPUSecond.Median
	// A heap that is nearly full can make a run endless.
	patience := 30*time.Second + 10*time.Duration(query.roomy.WallSeconds.Max*float64(time.Second))
	f.runLimit, f.overrun = patience, fmt.Errorf("%w: at %d MiB a run takes over %v", errTooSmall, heapMiB, patience.Round(time.Second))
	defer func() {
		if err != nil && strings.Contains(err.Error(), "OutOfMemoryError") {
			err = fmt.Errorf("%w: %d MiB run out", errTooSmall, heapMiB)
		}
	}()
	if _, err := f.warm(ctx, job, func(float64) int64 { return job.Events }); err != nil {
		return fit, err
	}
	runs, err := Alternate(l.Runs, l.ours(ctx, job), f.side(ctx, job))
	if err != nil {
		return fit, err
	}
	fit = footprint{Events: job.Events, HeapMiB: heapMiB, Roomy: query.roomy, Ours: figuresOf(runs[0]), Flink: figuresOf(runs[1])}
	fit.Ratio = fit.Flink.PeakRSS.Median / fit.Ours.PeakRSS.Median
	// The best run counts, so that noise does not give Flink a larger heap than it needs.
	if best := fit.Flink.PerCPUSecond.Max; best < needed && heapMiB < l.roomyHeapMiB() {
		return fit, fmt.Errorf("%w: %d MiB give %.0f%% of it", errSlow, heapMiB, 100*best/query.roomy.PerCPUSecond.Median)
	}
	return fit, nil
}

func judgeMemory(report *Report) error {
	fits, err := Items[footprint](report, "memory")
	if err != nil {
		return err
	}
	var ratios []float64
	var each []string
	var faults shortfalls
	for query, fit := range inOrder(fits) {
		ratios, each = append(ratios, fit.Ratio), append(each, fmt.Sprintf("%s (%.2f)", query, fit.Ratio))
		faults.noteRuns(query, fit.Ours, fit.Flink)
	}
	mean := GeometricMean(ratios)
	return report.Judge("memory_vs_flink", Verdict{
		Value: mean, Target: "3 or more", Met: mean >= memoryRatioTarget && faults.none(),
		Note: strings.TrimSpace(fmt.Sprintf("The geometric mean of %s. %s", strings.Join(each, ", "), faults.String())),
	})
}
