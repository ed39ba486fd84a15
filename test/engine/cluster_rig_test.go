package engine_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise"
	"github.com/reprise-stream/reprise/internal/testutil/child/childtest"
	"github.com/reprise-stream/reprise/internal/testutil/statetest"
	"github.com/reprise-stream/reprise/stream"
)

const peersTotal = 6000

// peers is a cluster in this process, which elects its coordinator.
type peers struct {
	t *testing.T
	jobFolders
	cfg   reprise.Config
	feed  *statetest.Feed
	job   func() *stream.Job
	zones []string
	// running is nil where a worker is down.
	running []*reprise.Execution
}

// newPeers has a worker for each zone that is named. Their input ends only with finish.
func newPeers(t *testing.T, zones ...string) *peers {
	c := &peers{
		t: t, jobFolders: jobFoldersIn(t.TempDir()), zones: zones, running: make([]*reprise.Execution, len(zones)),
		feed: statetest.NewFeed(peersTotal-1, peersTotal).Paced(0, 2000),
	}
	c.job = func() *stream.Job { return smallTally.Job(c.feed, c.out) }
	c.cfg = c.config(len(zones))
	c.cfg.Memory, c.cfg.CheckpointInterval, c.cfg.FailureTimeout = 8<<20, 50*time.Millisecond, 20*time.Second
	c.cfg.CloseTimeout = 0 // Close stands in for a crash.
	for range zones {
		c.cfg.Peers = append(c.cfg.Peers, childtest.Address(t))
	}
	return c
}

func (c *peers) start(i int) {
	cfg := c.cfg
	cfg.Name, cfg.Zone, cfg.Listen = fmt.Sprint(i), c.zones[i], cfg.Peers[i]
	c.running[i] = statetest.Start(c.t, c.job(), cfg)
}

func (c *peers) startAll() *peers {
	for i := range c.running {
		c.start(i)
	}
	c.awaitStable()
	return c
}

func (c *peers) close(i int) {
	require.NoError(c.t, c.running[i].Close())
	c.running[i] = nil
}

func (c *peers) up() []*reprise.Execution {
	return slices.DeleteFunc(slices.Clone(c.running), func(x *reprise.Execution) bool { return x == nil })
}

// await returns the first status, as a worker tells it, for which a condition holds.
func (c *peers) await(holds func(reprise.Status) bool) (s reprise.Status) {
	c.t.Helper()
	x := c.up()[0]
	statetest.Await(c.t, x, func() bool {
		s = x.Status()
		return s.Coordinator != "" && holds(s)
	})
	return s
}

// awaitStable waits until the workers that are up have taken two checkpoints together.
func (c *peers) awaitStable() reprise.Status {
	c.t.Helper()
	first := c.await(func(s reprise.Status) bool { return s.Running && len(s.Workers) == len(c.up()) })
	return c.await(func(s reprise.Status) bool { return s.Checkpoints >= first.Checkpoints+2 })
}

func (c *peers) find(coordinates bool) int {
	return slices.IndexFunc(c.running, func(x *reprise.Execution) bool { return x != nil && x.Local().Coordinates == coordinates })
}

func (c *peers) coordinator() int { return c.find(true) }
func (c *peers) follower() int    { return c.find(false) }

// finish ends the input, and checks that every worker ends well and the output is right.
func (c *peers) finish() reprise.Status {
	c.t.Helper()
	c.feed.Release(peersTotal)
	for _, x := range c.up() {
		require.NoError(c.t, x.Wait())
	}
	smallTally.Require(c.t, c.out, 0, peersTotal)
	return c.up()[0].Status()
}

func tasksOf(s reprise.Status) (tasks []reprise.TaskStatus) {
	for _, chain := range s.Chains {
		tasks = append(tasks, chain.Tasks...)
	}
	return tasks
}

func tasksOn(s reprise.Status, worker int) int {
	return len(slices.DeleteFunc(tasksOf(s), func(t reprise.TaskStatus) bool { return t.Worker != fmt.Sprint(worker) }))
}
