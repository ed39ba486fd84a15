package compare

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
)

const (
	queryCount = 24
	// FairRuns is how many runs a figure needs before it can meet a target.
	FairRuns = 5

	meanRatioTarget, leastRatioTarget = 3, 1.5
)

// revisingLeeway is the factor by which the rows of a revising query may differ. A slower run revises more often.
const revisingLeeway = 50

// revising holds the queries whose number of rows depends on timing.
var revising = []string{"q4", "q6", "q9", "q12", "q15", "q16", "q17", "q18", "q19"}

func allQueries() (names []string) {
	for n := range queryCount {
		names = append(names, "q"+strconv.Itoa(n))
	}
	return names
}

// A race is one query on both sides.
type race struct {
	Events          int64   `json:"events"`
	Workers         int     `json:"workers"`
	Touched         float64 `json:"bytes_touched_per_event"`
	CheckpointEvery string  `json:"checkpoint_interval"`
	CheckedRows     int     `json:"rows_checked"`
	Ours            Figures `json:"reprise"`
	Flink           Figures `json:"flink"`
	// The ratios are of the medians, ours over Flink's.
	CPURatio  float64 `json:"ratio_per_cpu_second"`
	WallRatio float64 `json:"ratio_per_wall_second"`
}

// Throughput times each query on our side and on Flink.
func Throughput(ctx context.Context, l *Lab) error {
	var f *flink
	defer func() { f.stop() }()
	for i, query := range l.Chosen(allQueries()...) {
		var err error
		if f == nil || !l.SharedJVMs {
			f.stop()
			if f, err = l.startFlink(ctx, dataStream, heap{l.roomyHeapMiB(), true}); err != nil {
				return err
			}
		}
		if i == 0 {
			if err := l.timeGenerators(ctx, f); err != nil {
				return err
			}
		}
		r, err := l.race(ctx, f, query)
		if err != nil {
			return fmt.Errorf("%s: %w", query, err)
		}
		l.Logf("throughput %-3s %5.2f times Flink's: %s against %s, %d events",
			query, r.CPURatio, r.Ours.brief(), r.Flink.brief(), r.Events)
		if err := errors.Join(Put(l.Report, "throughput", query, r), judgeThroughput(l.Report)); err != nil {
			return err
		}
	}
	return nil
}

func (f Figures) brief() string {
	return fmt.Sprintf("%5.2f M/CPU s (spread %2.0f%%, %.1f s, %.0f checkpoints)",
		f.PerCPUSecond.Median/1e6, 100*f.PerCPUSecond.Spread, f.WallSeconds.Median, f.Checkpoints.Median)
}

func (l *Lab) race(ctx context.Context, f *flink, query string) (r race, err error) {
	if r.CheckedRows, err = l.checkOutput(ctx, f, query); err != nil {
		return r, err
	}
	job, err := l.sized(ctx, l.job(query), l.Duration)
	if err != nil {
		return r, err
	}
	// Both sides get the same events: enough for the two runs to take twice the
	// duration, and for the faster to pass a few checkpoints.
	ourRate := float64(job.Events) / l.Duration.Seconds()
	resize := func(theirRate float64) int64 {
		return max(eventsIn(2*l.Duration, 1/(1/ourRate+1/theirRate)), eventsIn(l.Duration*6/10, max(ourRate, theirRate)))
	}
	touch := job.Touch
	job.Events, job.Touch = max(fewestEvents, job.Events/2), 0
	theirRate, err := f.warm(ctx, job, resize)
	if err != nil {
		return r, err
	}
	job.Events, job.Touch = resize(theirRate), touch
	if err := l.AwaitQuiet(ctx); err != nil {
		return r, err
	}
	runs, err := Alternate(l.Runs, l.ours(ctx, job), f.side(ctx, job))
	if err != nil {
		return r, err
	}
	for _, run := range slices.Concat(runs...) {
		want, leeway := runs[0][0].Rows, int64(1)
		if slices.Contains(revising, query) {
			leeway = revisingLeeway
		}
		if run.Rows == 0 || run.Rows > leeway*want || want > leeway*run.Rows {
			return r, fmt.Errorf("one timed run gave %d rows, and another %d", want, run.Rows)
		}
	}
	r.Events, r.Workers, r.CheckpointEvery = job.Events, job.Workers, job.CheckpointEvery.String()
	r.Touched, r.Ours, r.Flink = job.Touch, figuresOf(runs[0]), figuresOf(runs[1])
	r.CPURatio = r.Ours.PerCPUSecond.Median / r.Flink.PerCPUSecond.Median
	r.WallRatio = r.Ours.PerWallSecond.Median / r.Flink.PerWallSecond.Median
	return r, nil
}

func judgeThroughput(report *Report) error {
	races, err := Items[race](report, "throughput")
	if err != nil {
		return err
	}
	inSQL, err := Items[race](report, "sql")
	if err != nil {
		return err
	}
	for query, r := range inSQL {
		if stream, raced := races[query]; raced && r.CPURatio < stream.CPURatio {
			races[query] = r // Flink gets whichever wins.
		}
	}
	var byCPU, byWall []float64
	var faults shortfalls
	for query, r := range inOrder(races) {
		byCPU, byWall = append(byCPU, r.CPURatio), append(byWall, r.WallRatio)
		faults.note(r.CPURatio < leastRatioTarget, "under 1.5", query)
		faults.noteRuns(query, r.Ours, r.Flink)
	}
	faults.noteCoverage(len(byCPU))
	mean := GeometricMean(byCPU)
	if err := os.WriteFile(report.Beside("throughput.svg"), plotThroughput(races), 0o666); err != nil {
		return err
	}
	return report.Judge("throughput_vs_flink", Verdict{
		Value: mean, Target: "3 or more; no query under 1.5", Met: mean >= meanRatioTarget && faults.none(),
		Note: strings.TrimSpace(fmt.Sprintf("Per wall second it is %.2f. %s", GeometricMean(byWall), faults.String())),
	})
}
