package worker

import (
	"fmt"
	"sync/atomic"

	"github.com/reprise-stream/reprise/bufpool"
	"github.com/reprise-stream/reprise/internal/graph/plan"
	"github.com/reprise-stream/reprise/internal/graph/topology"
	"github.com/reprise-stream/reprise/internal/settings"
)

const (
	// leastOverdraft is how much heap even the smallest pool may borrow.
	leastOverdraft = 64 << 20
	// mostChannelOverdraft is how much heap the channels' open buffers may need.
	mostChannelOverdraft = 4 << 30
	// idlePoolBytes serves a coordinator that runs no tasks.
	idlePoolBytes = 1 << 20
)

// pressure is how short of memory a worker is. Nothing blocks a task for that, since the
// barrier that frees memory is queued behind data.
type pressure uint32

const (
	noPressure pressure = iota
	// wantsCheckpoint asks for an early one, and wantsThrottle also for the sources to pause.
	wantsCheckpoint
	wantsThrottle
	// overdrawn ends the job.
	overdrawn
)

// memoryGuard is what housekeeping has last found. Each turn compares the pool with it.
type memoryGuard struct {
	pressure                          atomic.Uint32
	cannotSpill, tasksAwaitCheckpoint atomic.Bool
}

func (cfg *Config) pool(onLow func()) bufpool.Config {
	s := cfg.Settings
	pool := bufpool.Config{
		Bytes: int(s.Memory), BufferBytes: int(s.BufferSize), LowFraction: s.SpillTrigger, OnLow: onLow,
		CausalFraction: s.CausalSteal, CausalBufferBytes: int(s.CausalBufferSize), CausalBuffers: s.CausalBuffers,
	}
	if cfg.coordinatesOnly() {
		pool.Bytes, pool.CausalBuffers = min(pool.Bytes, max(idlePoolBytes, int(s.BufferSize))), 0
	}
	return pool
}

// CheckChannels refuses a job that would run its workers out of memory. Each channel
// fills a buffer that cannot spill, and a shuffle has one for each pair of tasks. Call it
// before the graph is unfolded, which for such a job takes seconds.
func CheckChannels(g *plan.Graph, s settings.Settings, workers int) error {
	channels := topology.Channels(g) / max(workers, 1)
	if channels*int(s.BufferSize) <= int(s.Memory)+mostChannelOverdraft {
		return nil
	}
	return fmt.Errorf("parallelism: each worker would have %d channels, whose buffers take %d MiB; "+
		"lower parallelism or network.buffer-size, or raise memory or cluster.workers", channels, channels*int(s.BufferSize)>>20)
}

// pressure takes no lock.
func (n *Node) pressure(g *generation) pressure {
	s, cannotSpill := &n.cfg.Settings, n.memory.cannotSpill.Load()
	switch {
	case g == nil:
	case cannotSpill && n.pool.Exhausted() || g.Logs.SpillFailed():
		if n.overdraftBytes() > max(int(s.Memory), leastOverdraft) {
			return overdrawn
		}
		return wantsThrottle
	case cannotSpill && n.pool.Low() || n.memory.tasksAwaitCheckpoint.Load(),
		2*g.Logs.HeldBytes() > min(s.CausalBuffers*int(s.CausalBufferSize), int(s.CausalSteal*float64(s.Memory))):
		return wantsCheckpoint
	}
	return noPressure
}

func (n *Node) overdraftBytes() int {
	s := &n.cfg.Settings
	return n.pool.Usage(bufpool.Send).Overdrawn*int(s.BufferSize) + n.pool.Usage(bufpool.Causal).Overdrawn*int(s.CausalBufferSize)
}

// watchMemory follows each turn and each delta.
func (n *Node) watchMemory() {
	g := n.generation.Load()
	if g != nil {
		g.Logs.Spill()
	}
	if n.pressure(g) != pressure(n.memory.pressure.Load()) {
		n.housekeeping.wake()
	}
}

func (n *Node) judgeMemory() {
	s, g := &n.cfg.Settings, n.generation.Load()
	cannotSpill, awaited := n.tasks.Pressure()
	n.memory.cannotSpill.Store(cannotSpill || s.InflightType == settings.InMemory)
	n.memory.tasksAwaitCheckpoint.Store(awaited)
	now := n.pressure(g)
	if before := n.memory.pressure.Swap(uint32(now)); now != pressure(before) {
		n.housekeeping.reportDue.Store(true)
	}
	switch {
	case now != overdrawn:
	case s.InflightType == settings.InMemory && !g.Logs.SpillFailed():
		n.fail(fmt.Errorf("worker %s: with inflight.type=inmemory the in-flight log has outgrown memory=%d by %d bytes; "+
			"raise memory, or set inflight.type=spillable", n.self.Name, s.Memory, n.overdraftBytes()))
	default:
		n.fail(fmt.Errorf("worker %s: nothing can be written to spill.dir, and the logs have outgrown memory=%d by %d bytes; "+
			"make room on that disk, or raise memory", n.self.Name, s.Memory, n.overdraftBytes()))
	}
}
