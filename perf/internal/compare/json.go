package compare

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sync/errgroup"
)

const jsonRatioTarget = 2

// jsonQueries are one without state, one with windows, and one with a growing join.
var jsonQueries = []string{"q1", "q5", "q20"}

// JSON times queries from JSON Lines files to files, on our side and on Flink.
func JSON(ctx context.Context, env *Env) error {
	f := env.roomyFlink(dataStream, !env.SharedJVMs)
	defer f.stop()
	return measureEach(ctx, env, "json", env.Chosen(jsonQueries...), f.compareOnFiles, judgeJSON)
}

func (f *flink) compareOnFiles(ctx context.Context, query string) (r comparison, err error) {
	input, err := f.Dir("input")
	if err != nil {
		return r, err
	}
	defer func() { _ = os.RemoveAll(input) }()
	checked, job := f.checkedJob(query), f.job(query)
	checked.Input, job.Input = input, input
	if err := writeInput(ctx, checked); err != nil {
		return r, err
	}
	if r.CheckedRows, err = f.prepareAndCheck(ctx, checked); err != nil {
		return r, err
	}

	// Each size of input has to be written, so one short run decides it, and Flink warms up on it.
	job.Events = fewestEvents
	if err := errors.Join(writeInput(ctx, job), f.awaitIdle(ctx)); err != nil {
		return r, err
	}
	ours, theirs := f.toFiles(f.runOurs), f.toFiles(f.run)
	trial, err := ours(ctx, job)
	if err != nil {
		return r, err
	}
	job.Events = eventsIn(f.Duration*8/10, trial.perWallSecond())
	if err := writeInput(ctx, job); err != nil {
		return r, err
	}
	if _, err := warm(ctx, theirs, job, func(float64) int64 { return job.Events }); err != nil {
		return r, err
	}

	job.Touch = touchFor(trial) + float64(trial.OutputBytes)/float64(trial.Events)
	if err := f.timeBoth(ctx, job, ours, theirs, &r); err != nil {
		return r, err
	}
	f.Logf("json %-3s %5.2f times Flink's: %s, %d events", query, r.CPURatio, r.summary(), r.Events)
	return r, f.profileAlone(ctx, "json-"+query, job, ours)
}

// writeInput puts a job's events into its input folder, in place of any that are there.
func writeInput(ctx context.Context, job Job) error {
	generator, err := job.Generator()
	if err != nil {
		return err
	}
	var writers errgroup.Group
	for task := range int64(job.Parallelism) {
		writers.Go(func() error {
			file, err := os.Create(filepath.Join(job.Input, fmt.Sprintf("events-%d.jsonl", task)))
			if err != nil {
				return err
			}
			// Without the sync, the kernel would write the file out during a timed run.
			return errors.Join(generator.WriteLines(ctx, file, task, int64(job.Parallelism)), file.Sync(), file.Close())
		})
	}
	return writers.Wait()
}

// toFiles gives each run an output folder, and notes the size of what it commits there.
func (env *Env) toFiles(run runner) runner {
	return func(ctx context.Context, job Job) (r Run, err error) {
		if job.Output, err = env.Dir("output"); err != nil {
			return r, err
		}
		defer func() { _ = os.RemoveAll(job.Output) }()
		if r, err = run(ctx, job); err != nil {
			return r, err
		}
		entries, err := os.ReadDir(job.Output)
		for _, entry := range entries {
			info, err := entry.Info()
			if err != nil {
				return r, err
			}
			if filepath.Ext(entry.Name()) == ".jsonl" {
				r.OutputBytes += info.Size()
			}
		}
		return r, err
	}
}

func judgeJSON(report *Report) error {
	return judgeMean(report, "json", "json_vs_flink", jsonRatioTarget, len(jsonQueries),
		func(r comparison) (float64, Figures, Figures) { return r.CPURatio, r.Ours, r.Flink })
}
