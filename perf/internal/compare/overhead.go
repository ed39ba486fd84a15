package compare

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/reprise-stream/reprise/perf/nexmark"
)

// A protection is a way of running that is measured against failover=full.
type protection struct {
	name     string
	settings []string
	// The targets are for the share of throughput that is lost, in the mean and by any one query. Zero is none.
	meanTarget, worstTarget float64
	// fewestWorkers is how many it takes for this to differ from the protections before it.
	fewestWorkers int
}

var protections = []protection{
	{"logs", []string{"standbys=0", "causal.depth=1"}, 0.03, 0, 2},
	{"depth1", []string{"causal.depth=1"}, 0.07, 0.2, 2},
	{"depth2", []string{"causal.depth=2"}, 0, 0.2, 3},
	{"full", []string{"causal.depth=full"}, 0, 0.2, 3},
}

// An overhead is one query with rollback alone, and with each protection.
type overhead struct {
	Events          int64           `json:"events"`
	CheckpointEvery string          `json:"checkpoint_interval"`
	Rollback        Figures         `json:"failover_full"`
	Losses          map[string]loss `json:"protections"`
}

// A loss is the share of events per CPU second that a protection costs.
type loss struct {
	Share float64 `json:"lost"`
	pairing
}

// Overhead measures what logs and standbys cost against our own failover=full.
func Overhead(ctx context.Context, env *Env) error {
	measured := slices.DeleteFunc(slices.Clone(protections), func(p protection) bool { return env.Workers < p.fewestWorkers })
	return measureEach(env, "overhead", env.Chosen(nexmark.Queries()...), func(query string) (overhead, error) {
		return env.overhead(ctx, query, measured)
	}, judgeOverhead)
}

func (j Job) with(settings ...string) Job {
	j.Settings = slices.Concat(j.Settings, settings)
	return j
}

func (env *Env) overhead(ctx context.Context, query string, measured []protection) (o overhead, err error) {
	// The shorter two adjacent runs are, the more alike is the machine that they find.
	const runsPerDuration, checkpointsPerRun = 5, 3
	length, job := env.Duration/runsPerDuration, env.job(query)
	job.CheckpointEvery = min(job.CheckpointEvery, length/checkpointsPerRun)
	if job, err = env.sized(ctx, job, length); err != nil {
		return o, err
	}
	var sides []func() (Run, error)
	for _, p := range measured {
		sides = append(sides, env.ours(ctx, job.with("failover=standby").with(p.settings...)))
	}
	rollback, pairings, err := runPairs(2*env.Runs, env.ours(ctx, job.with("failover=full")), sides...)
	if err != nil {
		return o, err
	}
	o = overhead{job.Events, job.CheckpointEvery.String(), figuresOf(rollback), map[string]loss{}}
	var each []string
	for i, p := range measured {
		lost := loss{1 - pairings[i].Ratio.Median, pairings[i]}
		o.Losses[p.name], each = lost, append(each, fmt.Sprintf("%s %5.2f ± %.2f", p.name, lost.Share, lost.Uncertainty))
	}
	env.Logf("overhead %-3s %s, of %s", query, strings.Join(each, ", "), o.Rollback.summary())
	return o, nil
}

func judgeOverhead(report *Report) error {
	overheads, err := Items[overhead](report, "overhead")
	if err != nil {
		return err
	}
	for _, p := range protections {
		if verdict, measured := p.judge(overheads); measured {
			if err := report.Judge("overhead_"+p.name, verdict); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p protection) judge(overheads map[string]overhead) (v Verdict, measured bool) {
	var shares []float64
	var errorOfSum float64
	var faults shortfalls
	for query, o := range inOrder(overheads) {
		if lost, found := o.Losses[p.name]; found {
			shares, errorOfSum = append(shares, lost.Share), math.Hypot(errorOfSum, lost.Uncertainty)
			faults.note(p.worstTarget > 0 && lost.Share > p.worstTarget, fmt.Sprint("over ", p.worstTarget), query)
			faults.noteRuns(query, o.Rollback, lost.Figures)
		}
	}
	if len(shares) == 0 {
		return v, false
	}
	faults.noteCoverage(len(shares), queryCount)
	v.Value, v.Uncertainty = Mean(shares), errorOfSum/float64(len(shares))
	var targets []string
	if p.meanTarget > 0 {
		targets = append(targets, fmt.Sprint(p.meanTarget, " or less"))
		faults.note(v.Uncertainty >= p.meanTarget, "too noisy", "the uncertainty is not below the target")
	}
	if p.worstTarget > 0 {
		targets = append(targets, fmt.Sprint("no query over ", p.worstTarget))
	}
	v.Target, v.Note = strings.Join(targets, "; "), faults.String()
	v.Met = faults.none() && (p.meanTarget == 0 || v.Value <= p.meanTarget)
	return v, true
}
