package compare

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

// worstLossTarget is the most throughput that any one query may lose.
const worstLossTarget = 0.10

// depths are the values of causal.depth that are measured. One has no target for its mean.
var depths = []struct {
	setting, key string
	target       float64
}{{"1", "overhead_depth1", 0.03}, {"2", "overhead_depth2", 0}, {"full", "overhead_full", 0.05}}

// An overhead is one query with rollback alone, and with causal logs at each depth.
type overhead struct {
	Events   int64              `json:"events"`
	Rollback Figures            `json:"failover_full"`
	ByDepth  map[string]Figures `json:"by_depth"`
	// Lost is the share of events per CPU second that each depth loses.
	Lost map[string]float64 `json:"lost"`
}

// Overhead measures what standbys and logs cost against our own failover=full.
func Overhead(ctx context.Context, l *Lab) error {
	for _, query := range l.Chosen(allQueries()...) {
		o, err := l.overhead(ctx, query)
		if err != nil {
			return fmt.Errorf("%s: %w", query, err)
		}
		l.Logf("overhead %-3s %5.2f at depth 1, %5.2f at 2, %5.2f at full, of %s", query, o.Lost["1"], o.Lost["2"], o.Lost["full"], o.Rollback.brief())
		if err := errors.Join(Put(l.Report, "overhead", query, o), judgeOverhead(l.Report)); err != nil {
			return err
		}
	}
	return nil
}

func (j Job) with(settings ...string) Job {
	j.Settings = slices.Concat(j.Settings, settings)
	return j
}

func (l *Lab) overhead(ctx context.Context, query string) (o overhead, err error) {
	// There are four sides, so each run is shorter than in a race of two.
	job, err := l.sized(ctx, l.job(query), l.Duration*2/3)
	if err != nil {
		return o, err
	}
	sides := []func() (Run, error){l.ours(ctx, job.with("failover=full"))}
	for _, depth := range depths {
		sides = append(sides, l.ours(ctx, job.with("failover=standby", "causal.depth="+depth.setting)))
	}
	runs, err := Alternate(l.Runs, sides...)
	if err != nil {
		return o, err
	}
	o = overhead{job.Events, figuresOf(runs[0]), map[string]Figures{}, map[string]float64{}}
	for i, depth := range depths {
		figures := figuresOf(runs[i+1])
		o.ByDepth[depth.setting] = figures
		o.Lost[depth.setting] = 1 - figures.PerCPUSecond.Median/o.Rollback.PerCPUSecond.Median
	}
	return o, nil
}

func judgeOverhead(report *Report) error {
	overheads, err := Items[overhead](report, "overhead")
	if err != nil {
		return err
	}
	for _, depth := range depths {
		var losses []float64
		var faults shortfalls
		for query, o := range inOrder(overheads) {
			losses = append(losses, o.Lost[depth.setting])
			faults.note(o.Lost[depth.setting] > worstLossTarget, "over 0.10", query)
			faults.noteRuns(query, o.Rollback, o.ByDepth[depth.setting])
		}
		faults.noteCoverage(len(losses))
		verdict := Verdict{Value: Mean(losses), Target: "no query over 0.10", Met: faults.none(), Note: faults.String()}
		if depth.target > 0 {
			verdict.Target = fmt.Sprintf("%.2f or less; %s", depth.target, verdict.Target)
			verdict.Met = verdict.Met && verdict.Value <= depth.target
		}
		if err := report.Judge(depth.key, verdict); err != nil {
			return err
		}
	}
	return nil
}
