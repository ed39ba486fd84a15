//go:build integration

package s3_test

import (
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise"
	"github.com/reprise-stream/reprise/internal/testutil/statetest"
	"github.com/reprise-stream/reprise/store/s3"
)

var tally = statetest.Tally{Keys: 1000, Ballast: 16}

func configOn(t *testing.T, options s3.Options, parallelism int) reprise.Config {
	cfg := reprise.DefaultConfig()
	cfg.Parallelism, cfg.CheckpointInterval = parallelism, 100*time.Millisecond
	var err error
	cfg.Checkpoints, err = s3.New(options)
	require.NoError(t, err)
	return cfg
}

// outage returns options whose server cannot be reached while down is set.
func outage(t *testing.T, down *atomic.Bool) s3.Options {
	return through(t, onServer(t), func(*http.Request) fault {
		if down.Load() {
			return dropped
		}
		return none
	})
}

func TestAJobResumesFromItsBucketAndMovesThroughASavepoint(t *testing.T) {
	options, out, savepoint := onServer(t), t.TempDir(), t.TempDir()
	feed := statetest.NewFeed(3000, 9000)
	engine := statetest.Start(t, tally.Job(feed, out), configOn(t, options, 2))
	statetest.Await(t, engine, feed.Drained)
	statetest.AwaitCheckpoints(t, engine, 2)
	require.NoError(t, engine.Close())

	feed = statetest.NewFeed(6000, 9000)
	engine = statetest.Start(t, tally.Job(feed, out), configOn(t, options, 3))
	statetest.Await(t, engine, feed.Drained)
	require.NoError(t, engine.Stop(t.Context(), savepoint))

	cfg := configOn(t, onServer(t), 1)
	cfg.Restore = savepoint
	statetest.Finish(t, tally.Job(statetest.NewFeed(9000, 9000), out), cfg)
	tally.Require(t, out, 0, 9000)
}

func TestAJobOutlivesAStoreThatIsDownForAMinute(t *testing.T) {
	// With little patience the store gives up, and the engine's retries take over.
	for name, patience := range map[string]time.Duration{"default patience": 0, "little patience": 3 * time.Second} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const total, perSecond = 70_000, 1000
			var down atomic.Bool
			options, out, feed := outage(t, &down), t.TempDir(), statetest.NewFeed(total-1, total).Paced(0, perSecond)
			options.Patience = patience
			engine := statetest.Start(t, tally.Job(feed, out), configOn(t, options, 2))
			statetest.AwaitCheckpoints(t, engine, 3)

			down.Store(true)
			before := engine.Status()
			time.Sleep(time.Minute)
			during := engine.Status()
			down.Store(false)
			assert.LessOrEqual(t, during.Checkpoints, before.Checkpoints+1)
			assert.Greater(t, during.Records, before.Records+30*perSecond, "the job goes on meanwhile")

			statetest.AwaitCheckpoints(t, engine, 3)
			assert.Empty(t, engine.Status().Recoveries)
			require.NoError(t, engine.Close())
			statetest.Finish(t, tally.Job(statetest.NewFeed(total, total), out), configOn(t, options, 2))
			tally.Require(t, out, 0, total)
		})
	}
}

func TestAStoreThatStaysDownEndsTheJobAndLosesNothing(t *testing.T) {
	var down atomic.Bool
	options, out := outage(t, &down), t.TempDir()
	impatient := options
	impatient.Patience = 100 * time.Millisecond
	cfg := configOn(t, impatient, 2)
	cfg.CheckpointPatience = time.Second
	engine := statetest.Start(t, tally.Job(statetest.NewFeed(3000, 6000).Paced(0, 1000), out), cfg)
	statetest.AwaitCheckpoints(t, engine, 2)
	down.Store(true)
	assert.Regexp(t, "checkpoint.patience.*s3://"+bucket, engine.Wait())

	down.Store(false)
	statetest.Finish(t, tally.Job(statetest.NewFeed(6000, 6000), out), configOn(t, options, 2))
	tally.Require(t, out, 0, 6000)
}

func TestASecondEngineOnAPrefixTakesOver(t *testing.T) {
	options, out := onServer(t), t.TempDir()
	// The first takes no checkpoint meanwhile, so the two do not race for the record.
	idle, feed := configOn(t, options, 2), statetest.NewFeed(3000, 6000)
	idle.CheckpointInterval = time.Hour
	first := statetest.Start(t, tally.Job(feed, out), idle)
	statetest.Await(t, first, feed.Drained)
	require.NoError(t, first.Savepoint(t.Context(), t.TempDir()))

	statetest.Finish(t, tally.Job(statetest.NewFeed(6000, 6000), out), configOn(t, options, 2))
	assert.Error(t, first.Savepoint(t.Context(), t.TempDir()))
	assert.ErrorContains(t, first.Wait(), "another coordinator has taken over")
	tally.Require(t, out, 0, 6000)
}
