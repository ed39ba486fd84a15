//go:build unix

package table_test

import (
	"context"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise"
	"github.com/reprise-stream/reprise/table"
)

// getAll asks for every key at once.
func getAll[V any](c *cluster, view *table.View[int, V], opts ...table.QueryOption) []table.Answer[V] {
	answers, errs := make([]table.Answer[V], clusterKeys), make([]error, clusterKeys)
	var asking sync.WaitGroup
	for key := range answers {
		asking.Go(func() { answers[key], errs[key] = view.Get(c.ctx, key, opts...) })
	}
	asking.Wait()
	for _, err := range errs {
		require.NoError(c, err)
	}
	return answers
}

// feed releases numbers up to a round of the keys, and returns the first answers
// that have them all.
func (c *cluster) feed(rounds int) []table.Answer[draw] {
	release(c.T, c.dir, rounds*clusterKeys)
	for {
		answers, behind := getAll(c, c.draws), false
		for _, answer := range answers {
			behind = behind || answer.Value.Records < rounds
		}
		if !behind {
			return answers
		}
	}
}

func (c *cluster) checkpoint() { require.NoError(c, c.engine.Savepoint(c.ctx, c.TempDir())) }

func TestQueriesReachTheWorkerThatOwnsTheKey(t *testing.T) {
	c := startCluster(t, reprise.StandbyFailover)
	c.feed(5)
	c.checkpoint() // It brings the last record to every step.
	for key, answer := range getAll(c, &c.rows.View) {
		last := 4*clusterKeys + key
		assert.Equal(t, table.Answer[int]{Value: last, Found: true, At: at(last)}, answer)
	}
	missing, err := c.rows.Get(c.ctx, clusterKeys)
	require.NoError(t, err)
	assert.Zero(t, missing)

	page, err := c.rows.Range(c.ctx, 10, 20, table.Limit(8))
	require.NoError(t, err)
	assert.Equal(t, []int{10, 11, 12, 13, 14, 15, 16, 17}, keysOn(page))
	assert.Equal(t, 18, page.Next)
	assert.False(t, page.Stale)

	windows, err := c.windows.Between(c.ctx, 7, at(0), at(1000))
	require.NoError(t, err)
	assert.Equal(t, []span{{0, 100, 4, true}, {100, 200, 1, false}}, spansOn(windows))

	require.NoError(t, c.engine.Close())
	_, err = c.rows.Get(c.ctx, 0)
	assert.ErrorIs(t, err, table.ErrNotRunning)
}

// A full failover would draw new numbers for all that no checkpoint holds.
func TestNoFailureUndoesADefaultAnswer(t *testing.T) {
	for _, failover := range []reprise.Failover{reprise.FullFailover, reprise.StandbyFailover} {
		t.Run(string(failover), func(t *testing.T) {
			c := startCluster(t, failover)
			for victim := range workers - 1 {
				before := c.feed(1 + victim)
				if victim == 0 {
					require.Zero(t, c.engine.Status().Checkpoints, "no answer has waited for one")
				}
				require.NoError(t, c.workers[victim].Process.Kill())
				require.Equal(t, before, getAll(c, c.draws))
			}
			recoveries := c.engine.Status().Recoveries
			require.NotEmpty(t, recoveries)
			assert.Equal(t, failover == reprise.FullFailover, recoveries[0].Global)
		})
	}
}

func TestAStandbyAnswersForASilentWorkerAndSaysSo(t *testing.T) {
	c := startCluster(t, reprise.StandbyFailover)
	before := c.feed(1)
	c.checkpoint()
	c.checkpoint() // a second, as standbys load theirs in the background
	victim := c.workers[0].Process
	require.NoError(t, victim.Signal(syscall.SIGSTOP))
	var status syscall.WaitStatus
	_, err := syscall.Wait4(victim.Pid, &status, syscall.WUNTRACED, nil)
	require.NoError(t, err)

	// The worker owns some of the keys, and gives no answers for those.
	for key, answer := range getAll(c, c.draws, table.AllowStale()) {
		assert.True(t, answer.Stale, "key %d", key)
		assert.Equal(t, before[key].Value, answer.Value)
	}
	page, err := c.rows.All(c.ctx, table.AllowStale())
	require.NoError(t, err)
	assert.True(t, page.Stale)
	assert.Len(t, page.Rows, clusterKeys)
	windows, err := c.windows.Between(c.ctx, 7, at(0), at(1000), table.AllowStale())
	require.NoError(t, err)
	assert.True(t, windows.Stale)
	assert.Equal(t, []span{{0, 100, 1, false}}, spansOn(windows))
	require.Empty(t, c.engine.Status().Recoveries, "the answers came before the worker was given up")

	brief, cancel := context.WithTimeout(c.ctx, 50*time.Millisecond)
	defer cancel()
	_, err = c.rows.All(brief)
	require.ErrorIs(t, err, context.DeadlineExceeded, "a default answer waits")

	require.NoError(t, victim.Kill())
	assert.Equal(t, before, getAll(c, c.draws))
}
