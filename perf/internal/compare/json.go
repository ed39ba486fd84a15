package compare

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/reprise-stream/reprise/perf/nexmark"
)

const jsonRatioTarget = 2

// jsonQueries are one without state, one with windows, and one with a growing join.
var jsonQueries = []string{"q1", "q5", "q20"}

// JSON times queries from JSON Lines files to files, on our side and on Flink.
func JSON(ctx context.Context, env *Env) error {
	var f *flink
	defer func() { f.stop() }()
	return measureEach(env, "json", env.Chosen(jsonQueries...), func(query string) (r comparison, err error) {
		if f, err = env.flinkForNextQuery(ctx, f); err != nil {
			return r, err
		}
		if r, err = env.compareOnFiles(ctx, f, query); err == nil {
			env.Logf("json %-3s %5.2f times Flink's: %s against %s, %d events", query, r.CPURatio, r.Ours.summary(), r.Flink.summary(), r.Events)
		}
		return r, err
	}, judgeJSON)
}

func (env *Env) compareOnFiles(ctx context.Context, f *flink, query string) (r comparison, err error) {
	input, err := env.Dir("input")
	if err != nil {
		return r, err
	}
	defer func() { _ = os.RemoveAll(input) }()
	checked, job := env.checkedJob(query), env.job(query)
	checked.Input, job.Input = input, input
	if err := writeInput(ctx, checked); err != nil {
		return r, err
	}
	if r.CheckedRows, err = env.checkOutput(ctx, f, checked); err != nil {
		return r, err
	}

	// Each size of input has to be written, so one short run decides it, and Flink warms up on it.
	job.Events = fewestEvents
	if err := errors.Join(writeInput(ctx, job), f.awaitIdle(ctx)); err != nil {
		return r, err
	}
	ours, theirs := env.toFiles(env.runOurs), env.toFiles(f.run)
	trial, err := ours(ctx, job)
	if err != nil {
		return r, err
	}
	job.Events = eventsIn(env.Duration*8/10, trial.perWallSecond())
	if err := writeInput(ctx, job); err != nil {
		return r, err
	}
	if _, err := warm(ctx, theirs, job, func(float64) int64 { return job.Events }); err != nil {
		return r, err
	}
	if err := f.awaitIdle(ctx); err != nil {
		return r, err
	}

	job.Touch = touchFor(trial) + float64(trial.OutputBytes)/float64(trial.Events)
	runs, err := Alternate(env.Runs, func() (Run, error) { return ours(ctx, job) }, func() (Run, error) { return theirs(ctx, job) })
	if err != nil {
		return r, err
	}
	if err := env.profileAlone(ctx, "json-"+query, job, ours); err != nil {
		return r, err
	}
	r.record(job, runs[0], runs[1])
	return r, checkRows(query, slices.Concat(runs...))
}

// writeInput puts a job's events into its input folder, in place of any that are there. The
// files take blocks of events in turn, as the tasks of a generating source do.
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
			lines := bufio.NewWriterSize(file, 1<<20)
			// Without the sync, the kernel would write the file out during a timed run.
			return errors.Join(writeBlocks(ctx, lines, generator, job, task), lines.Flush(), file.Sync(), file.Close())
		})
	}
	return writers.Wait()
}

func writeBlocks(ctx context.Context, lines *bufio.Writer, generator *nexmark.Generator, job Job, task int64) error {
	const blockEvents = 100
	var memory nexmark.Arena
	for first := task * blockEvents; first < job.Events && ctx.Err() == nil; first += int64(job.Parallelism) * blockEvents {
		memory.Reset()
		for position := first; position < min(first+blockEvents, job.Events); position++ {
			line, err := generator.Event(position, &memory).MarshalJSON()
			if err != nil {
				return err
			}
			if _, err := lines.Write(append(line, '\n')); err != nil {
				return err
			}
		}
	}
	return context.Cause(ctx)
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
