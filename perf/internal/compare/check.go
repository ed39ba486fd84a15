package compare

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/reprise-stream/reprise/perf/internal/result"
	"github.com/reprise-stream/reprise/perf/nexmark"
)

// Check compares Flink's output with ours, as Throughput does first, and times nothing.
func Check(ctx context.Context, env *Env) error {
	f := &flink{Env: env, dialect: dataStream, heapMiB: 256}
	defer f.stop()
	return measureEach(ctx, env, "check", env.Chosen(nexmark.Queries()...), func(ctx context.Context, query string) (int, error) {
		rows, err := f.prepareAndCheck(ctx, env.checkedJob(query))
		if err == nil {
			env.Logf("check %-3s both sides give the same %d rows", query, rows)
		}
		return rows, err
	})
}

// checkedJob is over a minute of event time, from where bidders are known persons.
func (env *Env) checkedJob(query string) Job {
	job := env.job(query)
	job.Events, job.Rate, job.FirstID = 30_000, 500, 50_000
	return job
}

// prepareAndCheck is how each query's comparison begins. It returns the number of rows in the
// final table that both sides agree on.
func (f *flink) prepareAndCheck(ctx context.Context, job Job) (int, error) {
	if err := f.prepare(ctx); err != nil {
		return 0, err
	}
	var tables []result.Table
	for _, run := range []runner{f.runOurs, f.run} {
		var err error
		if job.Output, err = f.Dir("output"); err != nil {
			return 0, err
		}
		if _, err := run(ctx, job); err != nil {
			return 0, err
		}
		table, err := result.ReadOutput(job.Query, job.Output)
		if err = errors.Join(err, os.RemoveAll(job.Output)); err != nil {
			return 0, err
		}
		tables = append(tables, table)
	}
	if err := result.Compare(tables[1], tables[0]); err != nil {
		return 0, fmt.Errorf("the output of Flink is not ours: %w", err)
	}
	if tables[0].Len() == 0 {
		return 0, errors.New("neither side gave any rows to compare")
	}
	return tables[0].Len(), nil
}
