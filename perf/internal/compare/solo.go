package compare

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
)

// Solo times our side alone, for tuning, and writes the profiles of its last run.
// Where the report has a query's race, it repeats that with the same events.
func Solo(ctx context.Context, l *Lab) error {
	races, err := Items[race](l.Report, "throughput")
	if err != nil {
		return err
	}
	for _, query := range l.Chosen(allQueries()...) {
		if err := l.solo(ctx, query, races[query]); err != nil {
			return fmt.Errorf("%s: %w", query, err)
		}
	}
	return nil
}

func (l *Lab) solo(ctx context.Context, query string, earlier race) (err error) {
	job := l.job(query)
	raced := earlier.Workers == job.Workers && earlier.CheckpointEvery == job.CheckpointEvery.String()
	job.Events, job.Touch = earlier.Events, earlier.Touched
	if !raced {
		if job, err = l.sized(ctx, job, l.Duration); err != nil {
			return err
		}
	}
	if l.Profile != "" {
		if job.Profile, err = l.profilePath(query); err != nil {
			return err
		}
	}
	runs, err := Alternate(l.Runs, l.ours(ctx, job))
	if err != nil {
		return err
	}
	figures, against := figuresOf(runs[0]), ""
	if raced {
		against = fmt.Sprintf(", %.2f times what Flink did", figures.PerCPUSecond.Median/earlier.Flink.PerCPUSecond.Median)
	}
	l.Logf("solo %-3s %s, %.0f MiB, %.0f rows%s", query, figures.brief(), figures.PeakRSS.Median/(1<<20), figures.Rows.Median, against)
	return Put(l.Report, "solo", query, figures)
}

// profileAlone profiles a job, if that was asked for. Profiling takes time too, so it gets a run of its own.
func (l *Lab) profileAlone(ctx context.Context, name string, job Job, run runner) (err error) {
	if l.Profile == "" {
		return nil
	}
	if job.Profile, err = l.profilePath(name); err != nil {
		return err
	}
	_, err = run(ctx, job)
	return err
}

// profilePath creates the folder for profiles, and returns how the paths of a job's begin.
func (l *Lab) profilePath(name string) (string, error) {
	if err := os.MkdirAll(l.Profile, 0o777); err != nil {
		return "", fmt.Errorf("--profile: %w", err)
	}
	return filepath.Join(l.Profile, name), nil
}
