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
	// maxWindow is the most credits that a channel gets.
	maxWindow = 16
	// leastOverdraft is how much heap even the smallest pool may borrow.
	leastOverdraft = 64 << 20
	// mostChannelOverdraft is how much heap the channels' open buffers may need.
	mostChannelOverdraft = 4 << 30
	// idlePoolBytes serves a coordinator that runs no tasks.
	idlePoolBytes = 1 << 20
)

// pressure is how full the pool is, and what the worker asks for because of it.
type pressure struct {
	hurry, throttle bool
	// ranLow is set by the pool, on any goroutine.
	ranLow          atomic.Bool
	reservedBuffers int
	spillingLogs    bool
	causalSpillErr  error
}

// A reservation is a task's part of the pool, in buffers.
type reservation struct {
	// window is the credits of each input, and share what the in-flight log keeps.
	window, share     int
	receive, prefetch int
}

func (n *Node) poolConfig() bufpool.Config {
	s := n.cfg.Settings
	cfg := bufpool.Config{
		Bytes: int(s.Memory), BufferBytes: int(s.BufferSize), LowFraction: s.SpillTrigger,
		CausalFraction: s.CausalSteal, CausalBufferBytes: int(s.CausalBufferSize), CausalBuffers: s.CausalBuffers,
		OnLow: func() { n.ranLow.Store(true) },
	}
	if n.cfg.CoordinatorConfig != nil && n.cfg.CoordinatorConfig.Only {
		cfg.Bytes, cfg.CausalBuffers = min(cfg.Bytes, max(idlePoolBytes, int(s.BufferSize))), 0
	}
	return cfg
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

// reserve sets buffers aside for a task's credits and prefetch, and finds its
// in-flight log's share. Where the pool is too small for all, each is scaled down.
func (r *runner) reserve() {
	n, s := r.node, r.node.cfg.Settings
	capacity := n.pool.Usage(bufpool.Send).Capacity
	inputs, shares := 0, 0
	for _, other := range n.hosted {
		inputs += len(other.info.Inputs)
		shares += other.wantedShare()
	}
	own := reservation{window: min(max(capacity/4/max(inputs, 1), 1), maxWindow), share: r.wantedShare()}
	if room := int(float64(capacity) * (1 - s.SpillTrigger) / 2); shares > room {
		own.share = own.share * room / shares
	}
	room := capacity/2 - n.reservedBuffers
	own.receive = min(own.window*len(r.info.Inputs), room)
	if len(r.info.Outputs) > 0 && s.InflightType != settings.InMemory {
		own.prefetch = min(s.Prefetch, room-own.receive)
	}
	r.reserved = own
	n.reserve(own, 1)
}

func (r *runner) wantedShare() int {
	s, outputs := r.node.cfg.Settings, r.info.Outputs
	if len(outputs) == 0 {
		return 0
	}
	return len(outputs)*s.BuffersPerChannel + (outputs[len(outputs)-1].Edge+1)*s.BuffersPerGate
}

func (r *runner) unreserve() {
	r.node.reserve(r.reserved, -1)
	r.reserved = reservation{}
}

func (n *Node) reserve(r reservation, sign int) {
	n.pool.Reserve(bufpool.Receive, sign*r.receive)
	n.pool.Reserve(bufpool.Prefetch, sign*r.prefetch)
	n.reservedBuffers += sign * (r.receive + r.prefetch)
}

// gauge looks at the pool after each step. Nothing here blocks a task, since the
// barrier that frees memory is queued behind data. A log that cannot spill asks for
// an early checkpoint, then for the sources to pause, and past a limit ends the job.
func (n *Node) gauge() {
	if n.logs == nil {
		return
	}
	if n.ranLow.Swap(false) {
		for _, r := range n.hosted {
			r.wake()
		}
	}
	stuck, awaited := n.cfg.Settings.InflightType == settings.InMemory, false
	for _, r := range n.hosted {
		stuck, awaited = stuck || r.cannotSpill, awaited || len(r.held) > 0 || r.hurry
	}
	s := n.cfg.Settings
	causalBytes := min(s.CausalBuffers*int(s.CausalBufferSize), int(s.CausalSteal*float64(s.Memory)))
	throttle := stuck && n.pool.Exhausted() || n.causalSpillErr != nil
	hurry := throttle || awaited || stuck && n.pool.Low() || 2*n.logs.HeldBytes() > causalBytes
	if hurry != n.hurry || throttle != n.throttle {
		n.hurry, n.throttle = hurry, throttle
		n.touch()
	}
	if throttle {
		n.checkOverdraft()
	}
	if n.logs.WantsSpill() && !n.spillingLogs && n.causalSpillErr == nil {
		n.wake()
	}
}

func (n *Node) checkOverdraft() {
	s := n.cfg.Settings
	over := n.pool.Usage(bufpool.Send).Overdrawn*int(s.BufferSize) + n.pool.Usage(bufpool.Causal).Overdrawn*int(s.CausalBufferSize)
	switch {
	case over <= max(int(s.Memory), leastOverdraft):
	case s.InflightType == settings.InMemory && n.causalSpillErr == nil:
		n.fail(fmt.Errorf("worker %s: with inflight.type=inmemory the in-flight log has outgrown memory=%d by %d bytes; "+
			"raise memory, or set inflight.type=spillable", n.self.Name, s.Memory, over))
	default:
		n.fail(fmt.Errorf("worker %s: nothing can be written to spill.dir, and the logs have outgrown memory=%d by %d bytes; "+
			"make room on that disk, or raise memory", n.self.Name, s.Memory, over))
	}
}

// relieve spills, in the background, the determinants that the pool has no room for.
func (n *Node) relieve() {
	logs := n.logs
	if logs == nil || n.spillingLogs {
		return
	}
	if !logs.WantsSpill() {
		n.causalSpillErr = nil
		return
	}
	n.spillingLogs = true
	n.cfg.Runtime.Go(func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		var err error
		for err == nil && logs == n.logs && logs.WantsSpill() {
			var written int
			written, err = logs.Spill(&n.mu)
			n.spilledBytes += int64(written)
		}
		n.spillingLogs = false
		if logs == n.logs {
			n.causalSpillErr = err
			n.gauge()
		}
	})
}
