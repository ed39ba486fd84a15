package compare

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/reprise-stream/reprise/perf/internal/chart"
	"github.com/reprise-stream/reprise/perf/nexmark"
)

const (
	queryCount = 24
	// FairRuns is how many runs a figure needs before it can meet a target.
	FairRuns = 5

	meanRatioTarget, leastRatioTarget, statefulRatioTarget = 2.2, 1.3, 3
	engineRatioTarget                                      = 1.8
)

// stateful holds the queries that statefulRatioTarget applies to.
var stateful = []string{"q4", "q5", "q6"}

// revisingLeeway is the factor by which the rows of a revising query may differ. A slower run revises more often.
const revisingLeeway = 50

// revising holds the queries whose number of rows depends on timing.
var revising = []string{"q4", "q6", "q9", "q12", "q15", "q16", "q17", "q18", "q19"}

// A comparison is one query on both sides.
type comparison struct {
	Events          int64   `json:"events"`
	Workers         int     `json:"workers"`
	Touched         float64 `json:"bytes_touched_per_event"`
	CheckpointEvery string  `json:"checkpoint_interval"`
	CheckedRows     int     `json:"rows_checked"`
	Ours            Figures `json:"reprise"`
	Flink           Figures `json:"flink"`
	// Generators is absent where the events come from files.
	Generators generatorCosts `json:"generator_cpu_nanoseconds_per_event,omitzero"`
	// The ratios are of the medians, ours over Flink's.
	CPURatio  float64 `json:"ratio_per_cpu_second"`
	WallRatio float64 `json:"ratio_per_wall_second"`
}

// Throughput times each query on our side and on Flink.
func Throughput(ctx context.Context, env *Env) error {
	var f *flink
	defer func() { f.stop() }()
	return measureEach(env, "throughput", env.Chosen(nexmark.Queries()...), func(query string) (r comparison, err error) {
		first := f == nil
		f, err = env.flinkForNextQuery(ctx, f)
		if err == nil && first {
			err = env.checkGenerators(ctx, f)
		}
		if err != nil {
			return r, err
		}
		if r, err = env.compareQuery(ctx, f, query); err == nil {
			env.Logf("throughput %-3s %5.2f times Flink's: %s against %s, %d events", query, r.CPURatio, r.Ours.summary(), r.Flink.summary(), r.Events)
		}
		return r, err
	}, judgeThroughput, func(r *Report) error { return plotThroughput(ctx, r) })
}

func (f Figures) summary() string {
	return fmt.Sprintf("%5.2f M/CPU s (spread %2.0f%%, %.1f s, %.0f checkpoints)",
		f.PerCPUSecond.Median/1e6, 100*f.PerCPUSecond.Spread, f.WallSeconds.Median, f.Checkpoints.Median)
}

func (env *Env) compareQuery(ctx context.Context, f *flink, query string) (r comparison, err error) {
	if r.CheckedRows, err = env.checkOutput(ctx, f, env.checkedJob(query)); err != nil {
		return r, err
	}
	job, err := env.sized(ctx, env.job(query), env.Duration)
	if err != nil {
		return r, err
	}
	// Both sides get the same events: enough for the two runs to take twice the
	// duration, and for the faster to pass a few checkpoints.
	ourRate := float64(job.Events) / env.Duration.Seconds()
	resize := func(theirRate float64) int64 {
		return max(eventsIn(2*env.Duration, 1/(1/ourRate+1/theirRate)), eventsIn(env.Duration*6/10, max(ourRate, theirRate)))
	}
	// The first run is short, since a cold JVM is many times slower than we are.
	touch := job.Touch
	job.Events, job.Touch = max(fewestEvents, job.Events/8), 0
	theirRate, err := warm(ctx, f.run, job, resize)
	if err != nil {
		return r, err
	}
	job.Events, job.Touch = resize(theirRate), touch
	if err := f.awaitIdle(ctx); err != nil {
		return r, err
	}
	runs, err := Alternate(env.Runs, env.ours(ctx, job), f.side(ctx, job))
	if err != nil {
		return r, err
	}
	if err := checkRows(query, slices.Concat(runs...)); err != nil {
		return r, err
	}
	r.record(job, runs[0], runs[1])
	r.Generators, err = env.timeGenerators(ctx, f)
	return r, err
}

// checkRows makes sure that timed runs have done the same work.
func checkRows(query string, runs []Run) error {
	want, leeway := runs[0].Rows, int64(1)
	if slices.Contains(revising, query) {
		leeway = revisingLeeway
	}
	for _, run := range runs {
		if run.Rows == 0 || run.Rows > leeway*want || want > leeway*run.Rows {
			return fmt.Errorf("one timed run gave %d rows, and another %d", want, run.Rows)
		}
		if run.OutputBytes != runs[0].OutputBytes {
			return fmt.Errorf("one timed run committed %d bytes, and another %d", runs[0].OutputBytes, run.OutputBytes)
		}
	}
	return nil
}

func (r *comparison) record(job Job, ours, theirs []Run) {
	r.Events, r.Workers, r.CheckpointEvery = job.Events, job.Workers, job.CheckpointEvery.String()
	r.Touched, r.Ours, r.Flink = job.Touch, figuresOf(ours), figuresOf(theirs)
	r.CPURatio = r.Ours.PerCPUSecond.Median / r.Flink.PerCPUSecond.Median
	r.WallRatio = r.Ours.PerWallSecond.Median / r.Flink.PerWallSecond.Median
}

// againstFlinksBest returns each query's comparison with the faster of Flink's two dialects.
func againstFlinksBest(report *Report) (map[string]comparison, error) {
	comparisons, err := Items[comparison](report, "throughput")
	if err != nil {
		return nil, err
	}
	inSQL, err := Items[comparison](report, "sql")
	for query, r := range inSQL {
		if stream, found := comparisons[query]; found && r.CPURatio < stream.CPURatio {
			comparisons[query] = r // Flink gets whichever wins.
		}
	}
	return comparisons, err
}

// plotThroughput draws the report's comparisons beside it.
func plotThroughput(ctx context.Context, report *Report) error {
	comparisons, err := againstFlinksBest(report)
	if err != nil || len(comparisons) == 0 {
		return err
	}
	c := chart.Chart{Title: "Nexmark throughput by query, with the ratio Reprise / Flink"}
	for query, r := range inOrder(comparisons) {
		row := chart.Row{Label: fmt.Sprintf("%s (%.2f)", query, r.CPURatio)}
		for side, s := range []Sample{r.Ours.PerCPUSecond, r.Flink.PerCPUSecond} {
			row.Sides[side] = chart.Range{Min: s.Min, Median: s.Median, Max: s.Max}
		}
		c.Rows = append(c.Rows, row)
	}
	return c.Write(ctx, report.Beside("throughput.svg"))
}

func judgeThroughput(report *Report) error {
	comparisons, err := againstFlinksBest(report)
	if err != nil {
		return err
	}
	var byCPU, byWall []float64
	var faults shortfalls
	for query, r := range inOrder(comparisons) {
		byCPU, byWall = append(byCPU, r.CPURatio), append(byWall, r.WallRatio)
		faults.note(r.CPURatio < leastRatioTarget, "under 1.3", query)
		faults.note(r.CPURatio < statefulRatioTarget && slices.Contains(stateful, query), "under 3", query)
		faults.noteRuns(query, r.Ours, r.Flink)
	}
	faults.noteCoverage(len(byCPU), queryCount)
	mean := GeometricMean(byCPU)
	return errors.Join(judgeEngines(report, comparisons), report.Judge("throughput_vs_flink", Verdict{
		Value: mean, Target: "2.2 or more; q4, q5 and q6 at 3 or more; no query under 1.3", Met: mean >= meanRatioTarget && faults.none(),
		Note: strings.TrimSpace(fmt.Sprintf("Per wall second it is %.2f. %s", GeometricMean(byWall), faults.String())),
	}))
}

// judgeEngines compares what is left of each side's cost without its generator.
func judgeEngines(report *Report, comparisons map[string]comparison) error {
	var ratios []float64
	var faults, remarks shortfalls
	for query, r := range inOrder(comparisons) {
		if r.Generators.Ours.Median <= 0 || r.Generators.Flink.Median <= 0 {
			continue
		}
		ours, oursRaised := engineNanoseconds(r.Ours, r.Generators.Ours)
		theirs, theirsRaised := engineNanoseconds(r.Flink, r.Generators.Flink)
		ratios = append(ratios, theirs/ours)
		remarks.note(oursRaised, "our remainder counts as a tenth of the generator", query)
		remarks.note(theirsRaised, "Flink's remainder counts as a tenth of the generator", query)
		faults.noteRuns(query, r.Ours, r.Flink)
	}
	if len(ratios) == 0 {
		return nil
	}
	faults.noteCoverage(len(ratios), queryCount)
	mean := GeometricMean(ratios)
	return report.Judge("engine_vs_flink", Verdict{
		Value: mean, Target: "1.8 or more", Met: mean >= engineRatioTarget && faults.none(),
		Note: strings.TrimSpace(remarks.String() + " " + faults.String()),
	})
}

// engineNanoseconds returns what an event costs besides being made. Less than a tenth of the
// generator's cost cannot be told from noise, and may even be negative, so it is raised to that.
func engineNanoseconds(side Figures, generator Sample) (nanoseconds float64, raised bool) {
	remainder, least := 1e9/side.PerCPUSecond.Median-generator.Median, generator.Median/10
	return max(remainder, least), remainder < least
}
