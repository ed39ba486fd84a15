package compare

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
)

// Solo times our side alone, for tuning, and writes the profiles of its last run.
// Where the report has a query's comparison, it repeats that with the same events.
func Solo(ctx context.Context, env *Env) error {
	comparisons, err := Items[comparison](env.Report, "throughput")
	if err != nil {
		return err
	}
	for _, query := range env.Chosen(allQueries()...) {
		if err := env.solo(ctx, query, comparisons[query]); err != nil {
			return fmt.Errorf("%s: %w", query, err)
		}
	}
	return nil
}

func (env *Env) solo(ctx context.Context, query string, earlier comparison) (err error) {
	job := env.job(query)
	raced := earlier.Workers == job.Workers && earlier.CheckpointEvery == job.CheckpointEvery.String()
	job.Events, job.Touch = earlier.Events, earlier.Touched
	if !raced {
		if job, err = env.sized(ctx, job, env.Duration); err != nil {
			return err
		}
	}
	if env.Profile != "" {
		if job.Profile, err = env.profilePath(query); err != nil {
			return err
		}
	}
	runs, err := Alternate(env.Runs, env.ours(ctx, job))
	if err != nil {
		return err
	}
	figures, against := figuresOf(runs[0]), ""
	if raced {
		against = fmt.Sprintf(", %.2f times what Flink did", figures.PerCPUSecond.Median/earlier.Flink.PerCPUSecond.Median)
	}
	env.Logf("solo %-3s %s, %.0f MiB, %.0f rows%s", query, figures.summary(), figures.PeakRSS.Median/(1<<20), figures.Rows.Median, against)
	return Put(env.Report, "solo", query, figures)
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
