package engine_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/connector/file"
	"github.com/reprise-stream/reprise/internal/testutil/statetest"
	"github.com/reprise-stream/reprise/store/pebble"
	"github.com/reprise-stream/reprise/stream"
)

func TestASavepointStandsAloneWhileItsJobGoesOn(t *testing.T) {
	f, feed := jobFoldersIn(t.TempDir()), statetest.NewFeed(500, 1000)
	engine := statetest.Start(t, smallTally.Job(feed, f.out), f.config(2))
	statetest.Await(t, engine, feed.Drained)
	require.NoError(t, engine.Savepoint(t.Context(), f.savepoint))
	feed.Release(1000)
	require.NoError(t, engine.Wait())
	smallTally.Require(t, f.out, 0, 1000)

	require.NoError(t, os.RemoveAll(f.state))
	moved, again := jobFoldersIn(t.TempDir()), t.TempDir()
	require.NoError(t, os.Rename(f.savepoint, moved.savepoint))
	before := moved.contents(t)
	statetest.Finish(t, smallTally.Job(wholeFeed(1000), again), moved.restoring(t, 2))
	smallTally.Require(t, again, 500, 1000)
	assert.Equal(t, before, moved.contents(t))
}

func TestAStopInFullFlowAndARestoreAtAnotherParallelism(t *testing.T) {
	for _, tasks := range [][2]int{{2, 5}, {5, 2}, {3, 3}} {
		t.Run(fmt.Sprint(tasks), func(t *testing.T) {
			const total = 20_000
			f, feed := jobFoldersIn(t.TempDir()), statetest.NewFeed(total-1, total).Paced(0, 20_000)
			engine := statetest.Start(t, smallTally.Job(feed, f.out), f.config(tasks[0]))
			statetest.Await(t, engine, func() bool { return feed.Reached(1000) })
			require.NoError(t, engine.Stop(t.Context(), f.savepoint))
			assert.GreaterOrEqual(t, len(statetest.Output[statetest.Row](t, f.out)), 1000)

			statetest.Finish(t, smallTally.Job(wholeFeed(total), f.out), f.restoring(t, tasks[1]))
			smallTally.Require(t, f.out, 0, total)
		})
	}
}

func TestTheSameRestoreRunAgainResumes(t *testing.T) {
	f := jobFoldersIn(t.TempDir())
	f.stopAt(t, 300, f.config(2), smallTally.Job)
	cfg, later := f.restoring(t, 3), f
	later.savepoint = t.TempDir()
	later.stopAt(t, 600, cfg, smallTally.Job)
	statetest.Finish(t, smallTally.Job(wholeFeed(1000), f.out), cfg)
	smallTally.Require(t, f.out, 0, 1000)
}

func TestASavepointThatCannotBeWrittenLeavesTheJobRunning(t *testing.T) {
	f, feed := jobFoldersIn(t.TempDir()), statetest.NewFeed(500, 1000)
	engine := statetest.Start(t, smallTally.Job(feed, f.out), f.config(2))
	statetest.Await(t, engine, feed.Drained)
	require.NoError(t, engine.Savepoint(t.Context(), f.savepoint))
	assert.ErrorIs(t, engine.Stop(t.Context(), f.savepoint), fs.ErrExist)
	assert.ErrorIs(t, engine.Stop(t.Context(), f.state), fs.ErrExist)

	// This one looks vacant, and fails only when the checkpoint is copied.
	dangling := filepath.Join(t.TempDir(), "link")
	require.NoError(t, os.Symlink(filepath.Join(t.TempDir(), "gone", "too"), dangling))
	assert.ErrorContains(t, engine.Stop(t.Context(), dangling), dangling)

	feed.Release(1000)
	require.NoError(t, engine.Wait())
	smallTally.Require(t, f.out, 0, 1000)
}

func TestAFolderWithoutASavepointIsRefused(t *testing.T) {
	f := jobFoldersIn(t.TempDir())
	refusal := f.refusal(t, smallTally.Job(wholeFeed(1000), f.out), f.restoring(t, 1))
	assert.Contains(t, refusal, "restore.from: there is no finished savepoint: "+f.savepoint)
}

// alarmJob sets a timer for each number, and writes the number when that fires.
func alarmJob(set func(*stream.Context[int64, int64])) func(*statetest.Feed, string) *stream.Job {
	return func(feed *statetest.Feed, out string) *stream.Job {
		job := stream.NewJob("alarms")
		numbers := stream.From(job, "numbers", feed).EventTime(func(n int64) time.Time { return time.Unix(n, 0) }, 0)
		stream.Process(stream.KeyBy(numbers, func(n int64) int64 { return n }), "alarm",
			func(c *stream.Context[int64, int64], _ int64) error {
				set(c)
				return nil
			},
			stream.OnTimer(func(c *stream.Context[int64, int64], _ stream.Timer) error {
				c.Emit(c.Key())
				return nil
			}),
		).To("fired", file.Sink[int64](out))
		return job
	}
}

func TestTimersFireOnceAfterARestoreAtAnotherParallelism(t *testing.T) {
	var keys []int64
	for key := range int64(100) {
		keys = append(keys, key)
	}
	t.Run("event time", func(t *testing.T) {
		f, build := jobFoldersIn(t.TempDir()), alarmJob(func(c *stream.Context[int64, int64]) { c.SetTimer(c.Time().Add(time.Hour)) })
		f.stopAt(t, 100, f.config(2), build)
		require.Empty(t, statetest.Output[int64](t, f.out))
		cfg := f.restoring(t, 5)
		cfg.StateStore = pebble.New(pebble.Options{Dir: t.TempDir()})
		statetest.Finish(t, build(wholeFeed(100), f.out), cfg)
		assert.ElementsMatch(t, keys, statetest.Output[int64](t, f.out))
	})
	t.Run("the clock", func(t *testing.T) {
		f := jobFoldersIn(t.TempDir())
		build := alarmJob(func(c *stream.Context[int64, int64]) { c.SetClockTimer(c.Now().Add(500 * time.Millisecond)) })
		f.stopAt(t, 100, f.config(3), build)
		cfg, silent := f.restoring(t, 2), statetest.NewFeed(100, 101)
		cfg.CheckpointInterval = 20 * time.Millisecond
		engine := statetest.Start(t, build(silent, f.out), cfg)
		statetest.Await(t, engine, func() bool { return len(statetest.Output[int64](t, f.out)) >= 100 })
		require.NoError(t, engine.Stop(t.Context(), t.TempDir()))
		assert.ElementsMatch(t, keys, statetest.Output[int64](t, f.out))
	})
}
