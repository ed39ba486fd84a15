package engine_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise"
	"github.com/reprise-stream/reprise/internal/testutil/statetest"
	"github.com/reprise-stream/reprise/stream"
)

var smallTally = statetest.Tally{Keys: 100}

// jobFolders is where one job keeps its state, its output and a savepoint.
type jobFolders struct{ root, state, out, savepoint string }

func jobFoldersIn(root string) jobFolders {
	return jobFolders{root, filepath.Join(root, "state"), filepath.Join(root, "out"), filepath.Join(root, "savepoint")}
}

// config takes checkpoints only for savepoints and at the end, so a test knows
// what each one holds.
func (f jobFolders) config(parallelism int) reprise.Config {
	cfg := reprise.DefaultConfig()
	cfg.StateDir, cfg.Parallelism, cfg.Memory, cfg.CheckpointInterval = f.state, parallelism, 32<<20, time.Hour
	return cfg
}

// restoring starts from the savepoint, in a new state folder.
func (f jobFolders) restoring(t *testing.T, parallelism int) reprise.Config {
	cfg := f.config(parallelism)
	cfg.StateDir, cfg.Restore = t.TempDir(), f.savepoint
	return cfg
}

// stopAt runs a job on the numbers below a limit, and stops it with the savepoint.
func (f jobFolders) stopAt(t *testing.T, limit int64, cfg reprise.Config, build func(*statetest.Feed, string) *stream.Job) {
	t.Helper()
	feed := statetest.NewFeed(limit, limit+1)
	engine := statetest.Start(t, build(feed, f.out), cfg)
	statetest.Await(t, engine, feed.Drained)
	require.NoError(t, engine.Stop(t.Context(), f.savepoint))
}

// contents returns every file under the folders.
func (f jobFolders) contents(t *testing.T) map[string]string {
	paths, err := filepath.Glob(filepath.Join(f.root, "*", "*"))
	require.NoError(t, err)
	files := map[string]string{}
	for _, path := range paths {
		data, err := os.ReadFile(path)
		require.NoError(t, err)
		files[path] = string(data)
	}
	return files
}

// refusal returns why a job cannot start, and requires that trying changed no byte.
func (f jobFolders) refusal(t *testing.T, job *stream.Job, cfg reprise.Config) string {
	t.Helper()
	before := f.contents(t)
	engine, err := reprise.Start(t.Context(), job, cfg)
	if err == nil {
		require.Fail(t, "the job started", "closing it gave %v", engine.Close())
	}
	require.Equal(t, before, f.contents(t))
	return err.Error()
}

func wholeFeed(total int64) *statetest.Feed { return statetest.NewFeed(total, total) }

func TestARestartOnTheSameFolderResumes(t *testing.T) {
	f := jobFoldersIn(t.TempDir())
	for run, parallelism := range []int{2, 2, 3, 1} {
		cfg := f.config(parallelism)
		cfg.CheckpointInterval = 10 * time.Millisecond
		feed := statetest.NewFeed(int64(run)*1000+500, 5000)
		engine := statetest.Start(t, smallTally.Job(feed, f.out), cfg)
		statetest.Await(t, engine, feed.Drained)
		statetest.AwaitCheckpoints(t, engine, 2)
		feed.Release(int64(run)*1000 + 1000)
		statetest.Await(t, engine, feed.Drained)
		require.NoError(t, engine.Close())
	}
	// The second time, the job has ended already and adds nothing.
	for range 2 {
		statetest.Finish(t, smallTally.Job(wholeFeed(5000), f.out), f.config(2))
		smallTally.Require(t, f.out, 0, 5000)
	}
}

func TestASecondEngineOnAFolderIsRefused(t *testing.T) {
	f, feed := jobFoldersIn(t.TempDir()), statetest.NewFeed(500, 1000)
	first := statetest.Start(t, smallTally.Job(feed, f.out), f.config(1))
	statetest.Await(t, first, feed.Drained)
	assert.Equal(t, "state.dir: another engine is using "+f.state,
		strings.Split(f.refusal(t, smallTally.Job(wholeFeed(1000), f.out), f.config(1)), ";")[0])
	feed.Release(1000)
	require.NoError(t, first.Wait())
	smallTally.Require(t, f.out, 0, 1000)
}

// twoCheckpoints leaves one checkpoint after 500 numbers and one after 800.
func (f jobFolders) twoCheckpoints(t *testing.T) {
	feed := statetest.NewFeed(500, 1000)
	engine := statetest.Start(t, smallTally.Job(feed, f.out), f.config(2))
	statetest.Await(t, engine, feed.Drained)
	require.NoError(t, engine.Savepoint(t.Context(), t.TempDir()))
	feed.Release(800)
	statetest.Await(t, engine, feed.Drained)
	require.NoError(t, engine.Stop(t.Context(), f.savepoint))
}

// damageNewest changes a byte in the last of the state's files that match.
func (f jobFolders) damageNewest(t *testing.T, pattern string) (path string) {
	paths, err := filepath.Glob(filepath.Join(f.state, pattern))
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	path = paths[len(paths)-1]
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	data[len(data)/2] ^= 1
	require.NoError(t, os.WriteFile(path, data, 0o600))
	return path
}

func TestADamagedCheckpointIsNamedAndFallingBackNeedsTheUsersWord(t *testing.T) {
	for _, pattern := range []string{"*.part", "*.manifest"} {
		t.Run(pattern[2:], func(t *testing.T) {
			f := jobFoldersIn(t.TempDir())
			f.twoCheckpoints(t)
			damaged, cfg := f.damageNewest(t, pattern), f.config(2)
			refusal := f.refusal(t, smallTally.Job(wholeFeed(1000), f.out), cfg)
			assert.Contains(t, refusal, damaged+" is damaged")
			assert.Contains(t, refusal, "restore.fall-back=true")

			cfg.FallBack = true
			again := t.TempDir()
			statetest.Finish(t, smallTally.Job(wholeFeed(1000), again), cfg)
			smallTally.Require(t, f.out, 0, 800)
			smallTally.Require(t, again, 500, 1000)
		})
	}
}

func TestADamagedRecordIsNeverTakenForAFreshStart(t *testing.T) {
	f := jobFoldersIn(t.TempDir())
	f.twoCheckpoints(t)
	damaged, cfg := f.damageNewest(t, "record-*"), f.config(2)
	cfg.FallBack = true
	assert.Contains(t, f.refusal(t, smallTally.Job(wholeFeed(1000), f.out), cfg), damaged+" is damaged")

	require.NoError(t, os.Remove(damaged))
	assert.Contains(t, f.refusal(t, smallTally.Job(wholeFeed(1000), f.out), cfg), "record is missing")

	statetest.Finish(t, smallTally.Job(wholeFeed(1000), f.out), f.restoring(t, 2))
	smallTally.Require(t, f.out, 0, 1000)
}

func TestPastTheBudgetTheJobStopsAndItsLastCheckpointIsWhole(t *testing.T) {
	f, tally := jobFoldersIn(t.TempDir()), statetest.Tally{Keys: 4000, Ballast: 1000}
	cfg, feed := f.config(2), statetest.NewFeed(400, 8000)
	cfg.StateMemory = 2 << 20
	engine := statetest.Start(t, tally.Job(feed, f.out), cfg)
	statetest.Await(t, engine, feed.Drained)
	require.NoError(t, engine.Savepoint(t.Context(), f.savepoint))
	feed.Release(8000)
	err := engine.Wait()
	require.ErrorContains(t, err, "state.memory")
	require.ErrorContains(t, err, "store/pebble")

	cfg.StateMemory = 32 << 20
	statetest.Finish(t, tally.Job(wholeFeed(8000), f.out), cfg)
	tally.Require(t, f.out, 0, 8000)
}
