package compare

import (
	"context"
	"errors"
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
	return measureEach(ctx, env, "overhead", env.Chosen(nexmark.Queries()...), env.overhead, judgeOverhead)
}

func (j Job) with(settings ...string) Job {
	j.Settings = slices.Concat(j.Settings, settings)
	return j
}

func (env *Env) overhead(ctx context.Context, query string) (o overhead, err error) {
	measured := slices.DeleteFunc(slices.Clone(protections), func(p protection) bool { return env.Workers < p.fewestWorkers })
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
		err = errors.Join(err, p.judge(report, overheads))
	}
	return err
}

func (p protection) judge(report *Report, overheads map[string]overhead) error {
	h := headline{faults: notes{}}
	var errorOfSum float64
	for query, o := range inOrder(overheads) {
		if lost, found := o.Losses[p.name]; found {
			h.add(query, lost.Share, o.Rollback, lost.Figures)
			h.faults.add(p.worstTarget > 0 && lost.Share > p.worstTarget, fmt.Sprint("Over ", p.worstTarget), query)
			errorOfSum = math.Hypot(errorOfSum, lost.Uncertainty)
		}
	}
	v := Verdict{Value: Mean(h.values), Uncertainty: errorOfSum / float64(len(h.values))}
	var targets []string
	if p.meanTarget > 0 {
		targets = append(targets, fmt.Sprint(p.meanTarget, " or less"))
		h.faults.add(v.Uncertainty >= p.meanTarget, "Too noisy", "the uncertainty is not below the target")
	}
	if p.worstTarget > 0 {
		targets = append(targets, fmt.Sprint("no query over ", p.worstTarget))
	}
	v.Target, v.Met = strings.Join(targets, "; "), p.meanTarget == 0 || v.Value <= p.meanTarget
	return h.judge(report, "overhead_"+p.name, queryCount, v)
}
