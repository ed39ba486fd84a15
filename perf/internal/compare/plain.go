package compare

import (
	"context"
	"slices"

	"github.com/reprise-stream/reprise/perf/nexmark"
)

const plainShareTarget = 0.6

// forms is one query in its tuned form and in its plain one.
type forms struct {
	Events int64   `json:"events"`
	Tuned  Figures `json:"tuned"`
	Plain  pairing `json:"plain"`
}

// Plain measures how much of a tuned query's throughput a newcomer's form of it gets.
func Plain(ctx context.Context, env *Env) error {
	return measureEach(ctx, env, "plain", env.Chosen(nexmark.PlainQueries()...), env.timeForms, judgePlain)
}

func (env *Env) timeForms(ctx context.Context, query string) (forms, error) {
	// The tuned form is the faster, and must still pass a checkpoint or two.
	tuned, err := env.sized(ctx, env.job(query), env.Duration*6/10)
	if err != nil {
		return forms{}, err
	}
	plain := tuned
	plain.Plain = true
	tunedRuns, pairings, err := runPairs(env.Runs, env.ours(ctx, tuned), env.ours(ctx, plain))
	if err != nil {
		return forms{}, err
	}
	f := forms{tuned.Events, figuresOf(tunedRuns), pairings[0]}
	if err := checkRows(query, slices.Concat(f.Plain.runs, tunedRuns)); err != nil {
		return f, err
	}
	env.Logf("plain %-3s %5.2f ± %.2f of the tuned form: %s against %s",
		query, f.Plain.Ratio.Median, f.Plain.Uncertainty, f.Plain.Figures.summary(), f.Tuned.summary())
	return f, env.profileAlone(ctx, "plain-"+query, plain, env.runOurs)
}

func judgePlain(report *Report) error {
	return judgeMean(report, "plain", "plain_of_tuned", plainShareTarget, len(nexmark.PlainQueries()),
		func(f forms) (float64, Figures, Figures) { return f.Plain.Ratio.Median, f.Tuned, f.Plain.Figures })
}
