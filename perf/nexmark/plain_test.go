package nexmark_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/perf/internal/result"
	"github.com/reprise-stream/reprise/perf/nexmark"
	"github.com/reprise-stream/reprise/reprisetest"
	"github.com/reprise-stream/reprise/stream"
)

func TestAPlainFormGivesTheRowsOfTheTunedOne(t *testing.T) {
	g := generator(t, hardSequence)
	for _, query := range nexmark.PlainQueries() {
		t.Run(query, func(t *testing.T) {
			t.Parallel()
			rowsOf := func(newJob func(string, stream.Source[nexmark.Event], string) (*stream.Job, error)) result.Table {
				dir := t.TempDir()
				job, err := newJob(query, g.Source(nil), dir)
				require.NoError(t, err)
				d := reprisetest.New(t, reprisetest.Parallelism(2))
				d.Start(job)
				d.Finish()
				rows, err := result.ReadOutput(query, dir)
				require.NoError(t, err)
				return rows
			}
			tuned := rowsOf(nexmark.NewJob)
			require.NotEmpty(t, tuned)
			require.NoError(t, result.Compare(rowsOf(newPlainJob), tuned))
		})
	}
}

func TestAQueryWithoutAPlainFormIsRefused(t *testing.T) {
	_, err := newPlainJob("q2", generator(t, hardSequence).Source(nil), t.TempDir())
	require.ErrorContains(t, err, `"q2" has no plain form`)
}

func newPlainJob(query string, events stream.Source[nexmark.Event], dir string) (*stream.Job, error) {
	return nexmark.BuildPlain(query, events, nexmark.Output{Dir: dir})
}
