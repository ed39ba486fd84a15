package compare

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/reprise-stream/reprise/perf/nexmark"
)

// Solo times our side alone, for tuning, and writes the profiles of its last run.
// Where the report has a query's comparison, it repeats that with the same events.
func Solo(ctx context.Context, env *Env) error {
	comparisons, err := Items[comparison](env.Report, "throughput")
	if err != nil {
		return err
	}
	return measureEach(env, "solo", env.Chosen(nexmark.Queries()...), func(query string) (Figures, error) {
		return env.solo(ctx, query, comparisons[query])
	})
}

func (env *Env) solo(ctx context.Context, query string, earlier comparison) (_ Figures, err error) {
	job := env.job(query)
	compared := earlier.Workers == job.Workers && earlier.CheckpointEvery == job.CheckpointEvery.String()
	job.Events, job.Touch = earlier.Events, earlier.Touched
	if !compared {
		if job, err = env.sized(ctx, job, env.Duration); err != nil {
			return Figures{}, err
		}
	}
	if env.Profile != "" {
		if job.Profile, err = env.profilePath(query); err != nil {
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
	return figures, nil
}

// profileAlone profiles a job, if that was asked for. Profiling takes time too, so it gets a run of its own.
func (env *Env) profileAlone(ctx context.Context, name string, job Job, run runner) (err error) {
	if env.Profile == "" {
		return nil
	}
	if job.Profile, err = env.profilePath(name); err != nil {
		return err
	}
	_, err = run(ctx, job)
	return err
}

// profilePath creates the folder for profiles, and returns how the paths of a job's begin.
func (env *Env) profilePath(name string) (string, error) {
	if err := os.MkdirAll(env.Profile, 0o777); err != nil {
		return "", fmt.Errorf("--profile: %w", err)
	}
	return filepath.Join(env.Profile, name), nil
}
