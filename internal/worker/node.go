// Package worker is one process of a job. It drives the state machines of the
// other packages: it runs tasks and standbys, carries their channels and causal
// logs to other workers, and, in one process, drives the coordinator.
//
// A Node is a monitor. One lock guards all that its goroutines share, and nobody
// blocks while holding it. A task takes it twice for each step, which is a frame's
// worth of records. That lock is also the fence: once a view has stopped a task,
// nothing more that the task does gets into a log or a channel.
package worker

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/reprise-stream/reprise/bufpool"
	"github.com/reprise-stream/reprise/causallog"
	"github.com/reprise-stream/reprise/internal/cluster/protocol"
	"github.com/reprise-stream/reprise/internal/cluster/registry"
	"github.com/reprise-stream/reprise/internal/graph/plan"
	"github.com/reprise-stream/reprise/internal/graph/topology"
	"github.com/reprise-stream/reprise/internal/sched"
	"github.com/reprise-stream/reprise/internal/settings"
	"github.com/reprise-stream/reprise/internal/storage/checkpoint"
	"github.com/reprise-stream/reprise/internal/storage/spill"
	"github.com/reprise-stream/reprise/netio"
)

// ErrClosed is the outcome of a node that was closed before its job ended.
var ErrClosed = errors.New("reprise: the engine was closed")

// Config describes a process. The clock, the network and the disk come in here.
type Config struct {
	// Topology is the job as it was started, and Compile gives it at another parallelism.
	Topology   *topology.Topology
	Compile    func(parallelism int) (*plan.Graph, error)
	Settings   settings.Settings
	Sizes      plan.Sizes
	Runtime    sched.Runtime
	Repository *checkpoint.Repository
	// Records holds the coordinator's record. Nil means the Repository.
	Records registry.Records
	// Scratch opens a file to spill to.
	Scratch func() (spill.File, error)
	Logger  *slog.Logger
	// FormerJob is the name that the job had, if it has been renamed.
	FormerJob string
	// Addr is where the others reach this process, if they can.
	Name, Zone, Addr string

	// Coordinator is the address of a fixed coordinator, unless Lead is set.
	Coordinator string
	// CoordinatorConfig makes this process the coordinator, or with an Election one that can be.
	CoordinatorConfig *CoordinatorConfig
}

// A Node is one process of a job.
type Node struct {
	cfg   Config
	terms protocol.JobSignature
	pool  *bufpool.Pool
	done  chan struct{}

	mu sync.Mutex
	// wake asks for a round of housekeeping.
	wake func()
	*shape
	disconnectHost func(why error)
	self           protocol.Member
	view           *protocol.View // never nil; empty before the first
	member         bool           // whether the view has this worker
	orders         protocol.Orders
	over           bool
	outcome        error
	// nextTick is when the next heartbeat is due.
	nextTick time.Duration

	connections
	hosting
	logs   *causallog.Store // nil outside a generation
	scribe *scribe          // nil until a task of this generation needs the journal
	journalReader
	outboxes []*outbox
	noticing
	pressure
	reporting
	queries
	requests
	draining
	election
	leader *leader // nil unless this process coordinates
}

// New maps a node's memory. It does nothing more until Start, and needs a Release.
func New(cfg Config) (*Node, error) {
	first, err := newShape(cfg, 0)
	if err != nil {
		return nil, err
	}
	if cfg.Records == nil {
		cfg.Records = cfg.Repository
	}
	n := &Node{
		cfg: cfg, terms: termsOf(cfg, first.edges), shape: first, done: make(chan struct{}), view: &protocol.View{},
		wake: func() {}, disconnectHost: func(error) {}, draining: draining{drained: make(chan struct{})},
	}
	n.self, n.seat.Addr = protocol.Member{ID: n.drawID(), Name: cmp.Or(cfg.Name, cfg.Addr, "local"), Addr: cfg.Addr, Zone: cfg.Zone}, cfg.Coordinator
	n.hosting.init(len(cfg.Topology.Tasks))
	n.connections.init(n.self)
	if cfg.CoordinatorConfig != nil && !n.elects() {
		if err := n.appoint(); err != nil {
			return nil, err
		}
	}
	if n.pool, err = bufpool.New(n.poolConfig()); err != nil {
		return nil, fmt.Errorf("memory: %w", err)
	}
	return n, nil
}

func (n *Node) drawID() protocol.ID { return protocol.ID(n.cfg.Runtime.Entropy() | 1) }

func termsOf(cfg Config, edges *edges) protocol.JobSignature {
	s := cfg.Settings
	terms := protocol.JobSignature{
		Job: cfg.Topology.Graph.Name, Graph: cfg.Topology.Fingerprint(), FailureTimeout: s.FailureTimeout,
		Settings: fmt.Sprintf("parallelism=%v guarantee=%s failover=%s causal.depth=%d network.buffer-size=%d",
			cfg.Topology.Parallelism(), s.Guarantee, s.Failover, s.CausalDepth, s.BufferSize),
	}
	if !edges.immediate.IsEmpty() {
		terms.Settings += fmt.Sprintf(" sink.commit=immediate in tasks %v, replicated: %t", edges.immediate.ToArray(), s.SinkStability == settings.Replicated)
	}
	return terms
}

// Pool returns the memory into which the network must receive.
func (n *Node) Pool() *bufpool.Pool { return n.pool }

// Attach gives the node a network. It comes before Start, and before the network calls
// the node.
func (n *Node) Attach(network netio.Network) { n.network = network }

// Start sets the node to work.
func (n *Node) Start() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.changed = true
	n.wake = n.cfg.Runtime.Spawn(n.keepHouse)
	n.connectHost()
}

// keepHouse does all that is not done by a task or in answer to a message.
func (n *Node) keepHouse() time.Duration {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.over {
		return sched.Done
	}
	now := n.cfg.Runtime.Elapsed()
	if now >= n.nextTick {
		n.nextTick = now + n.heartbeat()
		n.tick(now)
	}
	n.relieve()
	wait := min(n.nextTick-now, n.dial(now), n.elect(now))
	n.report(now)
	if n.leader != nil {
		wait = min(wait, n.leader.step(now))
	}
	wait = min(wait, n.closeWhenDue(now))
	if n.over {
		return sched.Done
	}
	return wait
}

func (n *Node) heartbeat() time.Duration {
	return max(n.cfg.Settings.FailureTimeout/protocol.SilentTicks, time.Millisecond)
}

func (n *Node) tick(now time.Duration) {
	n.changed = true
	n.tickLinks(now)
	n.routeQueries()
	n.forgetNotices()
	n.checkDrained()
	for _, r := range n.hosted {
		r.tickRest()
	}
	n.gauge()
	if n.leader != nil {
		n.leader.tick(now)
	}
}

// background runs blocking work without the lock, and then what follows with it.
func (n *Node) background(work func() error, then func(error)) {
	n.cfg.Runtime.Go(func() {
		err := work()
		n.mu.Lock()
		defer n.mu.Unlock()
		if !n.over {
			then(err)
			n.wake()
		}
	})
}

// Done is closed when the job has ended, or the node was stopped.
func (n *Node) Done() <-chan struct{} { return n.done }

// Outcome returns, after Done, the job's error or the cause of the Stop.
func (n *Node) Outcome() error {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.outcome
}

// Stop ends this process's part in the job. To the others it is as if it had died.
func (n *Node) Stop(cause error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.finish(cause)
}

func (n *Node) finish(outcome error) {
	if n.over {
		return
	}
	if n.leader != nil {
		outcome = n.leader.resign(outcome)
	}
	n.over, n.outcome = true, outcome
	n.dropAll()
	n.failQueries(errJobEnded)
	n.failPushes()
	n.failRequests()
	n.disconnectHost(n.endedError())
	close(n.done)
	n.wake()
}

// dropAll gives up every task, standby, log and connection.
func (n *Node) dropAll() {
	n.dropTasks()
	for len(n.links) > 0 {
		n.drop(n.links[0])
	}
}

func (n *Node) dropTasks() {
	n.member = false
	n.host()
	n.closeLogs()
}

// Release gives the memory back. It comes last, once the runtime's work has ended
// and the network is closed. An error means that a buffer has leaked.
func (n *Node) Release() error { return n.pool.Close() }
