// Package logs owns a worker's replicas of the causal logs, for one generation. It sends each
// peer the part that it lacks, takes in what peers send until they are fenced, and spills.
package logs

import (
	"log/slog"
	"sync/atomic"

	"github.com/reprise-stream/reprise/causallog"
	"github.com/reprise-stream/reprise/internal/cluster/peers"
	"github.com/reprise-stream/reprise/internal/cluster/protocol"
	"github.com/reprise-stream/reprise/internal/sched"
)

// Config describes the replicas. Its functions are called on any goroutine, with no lock held.
type Config struct {
	causallog.Config
	Generation uint64
	Runtime    sched.Runtime
	Logger     *slog.Logger
	// Spilled hears of the end of each spill.
	Spilled func(bytes int)
	// Lost hears that spilled determinants could not be read back for a peer, which then
	// gets nothing more.
	Lost func(to *peers.Link, err error)
}

// Replicas is safe for concurrent use, but only one owner calls SetLinks and Close.
type Replicas struct {
	*causallog.Store
	cfg                   Config
	peers                 atomic.Pointer[map[protocol.ID]*Peer]
	spilling, spillFailed atomic.Bool
}

// New returns empty replicas, without peers.
func New(cfg Config) *Replicas {
	r := &Replicas{Store: causallog.NewStore(cfg.Config), cfg: cfg}
	r.peers.Store(new(map[protocol.ID]*Peer))
	return r
}

// Generation returns that of the logs.
func (r *Replicas) Generation() uint64 { return r.cfg.Generation }

// SetLinks says which members are in reach. All others are fenced when it returns: nothing
// more of theirs gets into a log.
func (r *Replicas) SetLinks(links []*peers.Link) {
	former, next := *r.peers.Load(), map[protocol.ID]*Peer{}
	for _, l := range links {
		p := former[l.Peer.ID]
		if p == nil || p.link != l {
			p = &Peer{replicas: r, link: l, cursor: r.NewCursor()}
		}
		next[l.Peer.ID] = p
	}
	r.peers.Store(&next)
	for id, p := range former {
		if next[id] != p {
			p.fence()
		}
	}
}

// Peer returns a member that is in reach, or nil.
func (r *Replicas) Peer(id protocol.ID) *Peer { return (*r.peers.Load())[id] }

// From returns the peer whose messages come by a link, or nil if those do not count.
func (r *Replicas) From(l *peers.Link) *Peer {
	if p := r.Peer(l.Peer.ID); p != nil && p.link == l {
		return p
	}
	return nil
}

// Spill moves to disk, in the background, the determinants that the pool has no room for.
// After a failure it waits for RetrySpill.
func (r *Replicas) Spill() {
	if r.WantsSpill() && !r.SpillFailed() {
		r.RetrySpill()
	}
}

// RetrySpill is Spill, also after a failure.
func (r *Replicas) RetrySpill() {
	if !r.WantsSpill() || r.spilling.Swap(true) {
		return
	}
	r.cfg.Runtime.Go(func() {
		written, err := r.Store.Spill()
		r.spillFailed.Store(err != nil)
		r.spilling.Store(false)
		r.cfg.Spilled(written)
		r.Spill()
	})
}

// SpillFailed reports that the last spill has left determinants on the heap.
func (r *Replicas) SpillFailed() bool { return r.spillFailed.Load() }

// Close fences every peer, and gives back the memory and the files in the background.
func (r *Replicas) Close() {
	r.SetLinks(nil)
	r.cfg.Runtime.Go(func() {
		if err := r.Store.Close(); err != nil {
			r.cfg.Logger.Warn("closing the causal logs", "error", err)
		}
	})
}
