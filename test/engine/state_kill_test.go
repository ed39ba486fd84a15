package engine_test

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise"
	"github.com/reprise-stream/reprise/internal/testutil/statetest"
	"github.com/reprise-stream/reprise/store/pebble"
)

func TestAKillBeforeTheFirstCheckpoint(t *testing.T) {
	const total = 30_000
	if root, child := statetest.Argument(); child {
		f, feed := jobFoldersIn(root), statetest.NewFeed(total-1, total)
		statetest.Await(t, statetest.Start(t, smallTally.Job(feed, f.out), f.config(1)), func() bool {
			pending, _ := filepath.Glob(filepath.Join(f.out, "*.pending"))
			return feed.Drained() && len(pending) > 0
		})
		statetest.Linger(t)
		return
	}
	f := jobFoldersIn(t.TempDir())
	child := statetest.StartChild(t, f.root)
	_, err := reprise.Start(t.Context(), smallTally.Job(wholeFeed(total), f.out), f.config(1))
	require.ErrorContains(t, err, "another engine is using")
	child.Kill()
	require.Empty(t, statetest.Output[statetest.Row](t, f.out))

	statetest.Finish(t, smallTally.Job(wholeFeed(total), f.out), f.config(1))
	smallTally.Require(t, f.out, 0, total)
	pending, _ := filepath.Glob(filepath.Join(f.out, "*.pending"))
	assert.Empty(t, pending)
}

func TestKillsAtAnyMoment(t *testing.T) {
	const total = 20_000
	if root, child := statetest.Argument(); child {
		f := jobFoldersIn(root)
		cfg := f.config(1 + os.Getpid()%3)
		cfg.CheckpointInterval = 10 * time.Millisecond
		statetest.Start(t, smallTally.Job(statetest.NewFeed(total-1, total).Paced(0, 10_000), f.out), cfg)
		statetest.Linger(t)
		return
	}
	f, random := jobFoldersIn(t.TempDir()), rand.New(rand.NewPCG(1, 1))
	for kills := 0; kills < 10 || len(statetest.Output[statetest.Row](t, f.out)) == 0; kills++ {
		require.Less(t, kills, 200, "the job commits nothing")
		child := statetest.StartChild(t, f.root)
		time.Sleep(time.Duration(random.Int64N(int64(150 * time.Millisecond))))
		child.Kill()
	}
	statetest.Finish(t, smallTally.Job(wholeFeed(total), f.out), f.config(2))
	smallTally.Require(t, f.out, 0, total)
}

func TestStateFourTimesTheBudgetFinishesOnPebbleWithAKill(t *testing.T) {
	const (
		budget, ballast = 2 << 20, 8 << 10
		keys            = 4 * budget / ballast
	)
	tally := statetest.Tally{Keys: keys, Ballast: ballast}
	config := func(f jobFolders) reprise.Config {
		cfg := f.config(2)
		cfg.StateMemory, cfg.CheckpointInterval = budget, 100*time.Millisecond
		cfg.StateStore = pebble.New(pebble.Options{Dir: filepath.Join(f.root, "work")})
		return cfg
	}
	if root, child := statetest.Argument(); child {
		f, feed := jobFoldersIn(root), statetest.NewFeed(keys, 2*keys)
		engine := statetest.Start(t, tally.Job(feed, f.out), config(f))
		statetest.Await(t, engine, feed.Drained)
		statetest.AwaitCheckpoints(t, engine, 2)
		feed.Release(2*keys - 1)
		statetest.Await(t, engine, func() bool { return feed.Reached(keys + keys/4) })
		statetest.Linger(t)
		return
	}
	f := jobFoldersIn(t.TempDir())
	statetest.StartChild(t, f.root).Kill()
	statetest.Finish(t, tally.Job(wholeFeed(2*keys), f.out), config(f))
	tally.Require(t, f.out, 0, 2*keys)
	left, err := os.ReadDir(filepath.Join(f.root, "work"))
	require.NoError(t, err)
	assert.Empty(t, left, "the working copies of both processes are gone")
}
