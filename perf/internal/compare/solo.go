package compare

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/reprise-stream/reprise/perf/internal/profile"
	"github.com/reprise-stream/reprise/perf/nexmark"
)

// Solo times our side alone, for tuning.
// Where the report has a query's comparison, it repeats that with the same events.
func Solo(ctx context.Context, env *Env) error {
	comparisons, err := env.compared()
	if err != nil {
		return err
	}
	return measureEach(ctx, env, "solo", env.Chosen(nexmark.Queries()...), func(ctx context.Context, query string) (Figures, error) {
		return env.solo(ctx, env.job(query), comparisons)
	})
}

// SoloSQL is Solo for the SQL texts.
func SoloSQL(ctx context.Context, env *Env) error {
	comparisons, err := Items[comparison](env.Report, "sql")
	if err != nil {
		return err
	}
	return measureEach(ctx, env, "solo-sql", env.Chosen(nexmark.Queries()...), func(ctx context.Context, query string) (Figures, error) {
		job := env.job(query)
		job.Form = sqlForm
		return env.solo(ctx, job, comparisons)
	})
}

func (env *Env) solo(ctx context.Context, job Job, comparisons map[string]comparison) (_ Figures, err error) {
	query := job.Query
	earlier, compared := comparisons[query]
	job.Events, job.Touch = earlier.Events, earlier.Touched
	if !compared {
		if job, err = env.sized(ctx, job, env.Duration); err != nil {
			return Figures{}, err
		}
	}
	runs, err := Alternate(env.Runs, env.ours(ctx, job))
	if err != nil {
		return Figures{}, err
	}
	figures, against := figuresOf(runs[0]), ""
	if compared {
		against = fmt.Sprintf(", %.2f times what Flink did", figures.PerCPUSecond.Median/earlier.Flink.PerCPUSecond.Median)
	}
	env.Logf("solo %-3s %s, %.0f MiB, %.0f rows%s", query, figures.summary(), figures.PeakRSS.Median/(1<<20), figures.Rows.Median, against)
	return figures, env.profileAlone(ctx, query, job, env.runOurs)
}

// profileAlone profiles a job, if that was asked for, and reports its nanoseconds for an event by cause.
// Profiling takes time too, so it gets a run of its own.
func (env *Env) profileAlone(ctx context.Context, name string, job Job, run runner) error {
	if env.Profile == "" {
		return nil
	}
	job.ProfileDir, job.Profile = env.Profile, name
	profiled, err := run(ctx, job)
	if err != nil {
		return err
	}
	paths := make([]string, job.Workers)
	for i := range paths {
		paths[i] = filepath.Join(env.Profile, fmt.Sprintf("%s-worker%d.pprof", name, i))
	}
	nanos := 1e9 / profiled.perCPUSecond()
	causes, err := profile.ReadCauses(nanos, paths...)
	if err != nil {
		return err
	}
	env.Logf("%s takes %.0f ns an event: %v", name, nanos, causes)
	return Put(env.Report, "causes", name, causes)
}
