//go:build unix

package table_test

import (
	"context"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise"
	"github.com/reprise-stream/reprise/stream"
	"github.com/reprise-stream/reprise/table"
)

func TestAnUpgradeMayChangeTheGraceAndPolicyOfWindowsButNotTheirSize(t *testing.T) {
	type windowed = stream.Windowed[struct{}, int]
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	times, dir := []int{1, 11, 12, 5, 13}, t.TempDir()
	savepoint := filepath.Join(dir, "savepoint")
	start := func(restore string, size time.Duration, adjust func(windowed) windowed) (*reprise.Execution, *table.WindowView[struct{}, int64], error) {
		job, cfg := stream.NewJob("upgraded"), reprise.DefaultConfig()
		cfg.Restore, cfg.Memory, cfg.Parallelism = restore, 16<<20, 2
		cfg.TemporaryState = true
		numbers := stream.From(job, "numbers", counter{dir: dir}).EventTime(func(n int) time.Time { return at(times[n]) }, 0)
		view := table.ViewWindows(stream.Count(adjust(numbers.Window(stream.Tumbling(size))), "counts"), "windows")
		engine, err := reprise.Start(ctx, job, cfg)
		if err == nil {
			t.Cleanup(func() { require.NoError(t, engine.Close()) })
		}
		return engine, view, err
	}
	await := func(view *table.WindowView[struct{}, int64], windows int) []stream.Result[struct{}, int64] {
		for {
			page, err := view.Between(ctx, struct{}{}, at(0), at(20))
			require.NoError(t, err)
			if len(page.Results) == windows {
				return page.Results
			}
		}
	}

	release(t, dir, 3)
	engine, view, err := start("", 10*time.Second, windowed.EmitFinal)
	require.NoError(t, err)
	await(view, 1)
	require.NoError(t, engine.Stop(ctx, savepoint))

	_, _, err = start(savepoint, time.Minute, windowed.EmitFinal)
	require.ErrorContains(t, err, `"counts"`)

	release(t, dir, 5)
	_, view, err = start(savepoint, 10*time.Second, func(w windowed) windowed { return w.Grace(time.Hour).EmitRevisions() })
	require.NoError(t, err)
	assert.Equal(t, []stream.Result[struct{}, int64]{
		{Window: stream.Window{Start: at(0), End: at(10)}, Value: 1, Final: true}, // the record at 5 was late
		{Window: stream.Window{Start: at(10), End: at(20)}, Value: 3},
	}, await(view, 2))
}
