package worker

import (
	"fmt"
	"log/slog"
	"time"

	"github.com/reprise-stream/reprise/inflight"
	"github.com/reprise-stream/reprise/internal/cluster/protocol"
	"github.com/reprise-stream/reprise/internal/graph/plan"
	"github.com/reprise-stream/reprise/internal/sched"
	"github.com/reprise-stream/reprise/internal/settings"
	"github.com/reprise-stream/reprise/netio"
	"github.com/reprise-stream/reprise/task"
)

// backlogBuffers is how many full buffers may wait for a channel's credit before
// its task stops taking input.
const backlogBuffers = 4

// heldShare divides the setting memory into what a worker's sinks may hold of their output. A
// checkpoint copies that several times over.
const heldShare = 16

// heldBytes is the part of that for one task of a sink.
func (n *Node) heldBytes() int {
	sinks := 0
	for _, r := range n.hosted {
		for _, step := range n.topology.Graph.Vertices[r.info.Vertex].Steps {
			if step.Boundary != 0 && step.Boundary != plan.Pushed {
				sinks++
			}
		}
	}
	return max(int(n.cfg.Settings.Memory)/heldShare/max(sinks, 1), 1)
}

// recoveryOf turns the guarantee and the failover into what a task must do.
func (n *Node) recoveryOf(id int, incarnation uint64) task.Recovery {
	s, t, secured := n.cfg.Settings, &n.topology.Tasks[id], n.edges.secured.ContainsInt(id)
	switch {
	case s.Failover == settings.FullFailover:
		return task.Recovery{Logs: secured}
	case s.Guarantee == settings.AtLeastOnce:
		return task.Recovery{Logs: secured, Retains: true}
	case s.Guarantee == settings.AtMostOnce:
		// A source's log tells its successor which records not to emit again.
		return task.Recovery{Logs: t.Source(), SkipLogged: incarnation != n.view.Generation}
	}
	return task.Recovery{Logs: true, Shared: s.CausalDepth != 0, Exact: true, Retains: true}
}

// begin makes the task, once its state is loaded, its log gathered, its back-off
// over, the lost journals read and its predecessor on this worker closed.
func (r *runner) begin() time.Duration {
	n := r.node
	if r.round != nil || len(n.closing[r.id]) > 0 || n.retiring > 0 {
		return sched.Forever
	}
	if early := r.notBefore - n.cfg.Runtime.Elapsed(); early > 0 {
		return early
	}
	if n.needsJournals(r.id) && !n.journalsRead() {
		return sched.Forever
	}
	r.reserve()
	cfg := r.taskConfig()
	var err error
	if cfg.Log, err = n.logs.Since(nil, r.id, cfg.LogOffset); err != nil {
		r.failed(protocol.NewFault(protocol.RollBack, err))
		return sched.Forever
	}
	n.logs.Own(r.id)
	// Checking a long log takes a while, and nothing else touches what it reads.
	err = unlocked(&n.mu, func() (err error) {
		r.task, err = task.New(cfg)
		return err
	})
	switch {
	case r.stopped:
		return sched.Forever // stop has woken this goroutine
	case err != nil:
		r.failed(protocol.NewFault(protocol.EndJob, err))
		return sched.Forever
	}
	r.inputs = make([]input, len(r.info.Inputs))
	for i, claim := range r.task.Claims() {
		r.inputs[i] = input{
			Inbound:  netio.Inbound{Window: r.reserved.window, Received: claim.Received, Lossy: n.lossy()},
			consumed: claim.Consumed,
		}
	}
	r.connect()
	r.report.Phase = protocol.Replaying
	n.touch()
	return sched.Again
}

// lossy reports that a restarted task does not take up its channels where they were.
func (n *Node) lossy() bool {
	return n.cfg.Settings.Guarantee != settings.ExactlyOnce && n.cfg.Settings.Failover != settings.FullFailover
}

func (r *runner) taskConfig() task.Config {
	n, s, stored := r.node, r.node.cfg.Settings, r.state.stored
	tasks, vertex := n.topology.Tasks, &n.topology.Graph.Vertices[r.info.Vertex]
	restored := stored.Restored()
	restored.Alone = r.incarnation != n.view.Generation
	restored.DropInFlight = r.recovery.SkipLogged && !r.recovery.Logs
	restored.Committed = restored.Epoch != 0 && restored.Epoch == n.view.OutputCommit.Committed
	migration, heldBytes, generation := n.migration, n.heldBytes(), n.view.Generation
	lineage := fmt.Sprintf("%016x-%d", n.view.Run, n.view.OutputCommit.History)
	cfg := task.Config{
		Name: r.info.Name, Host: host{n.cfg.Runtime, r.wake},
		SpillPoll: s.SpillPoll, FlushDelay: s.FlushDelay, Recovery: r.recovery,
		Epoch: r.state.epoch, Aborted: n.view.Decided, LogOffset: n.view.Offsets[r.id],
		Engine: stored.Engine(), FormerEngines: stored.Engines(),
		Open: func(env task.Env) (task.Chain, error) {
			return vertex.Open(plan.Context{
				Env: env, Lifetime: r.lifetime, Stopping: &r.stopping, Subtask: r.info.Subtask, Parallelism: vertex.Parallelism,
				Incarnation: r.incarnation, Generation: generation, Store: stored.Store(), Restored: restored, Sizes: n.cfg.Sizes,
				Lineage: lineage, Immediate: s.SinkCommit == settings.CommitImmediately, AcceptDoubt: s.InDoubt == settings.ContinueInDoubt, Inbox: &r.inbox,
				Notify: n.Notify,
				Output: r.shape.repository, HeldBytes: heldBytes, Migration: migration, FormerJob: n.cfg.FormerJob,
				Logger: slog.New(lastWarning{n.cfg.Logger.Handler(), &r.warning}).With("task", r.info.Name),
			})
		},
	}
	if vertex.UsesClock {
		cfg.Granularity = s.TimeGranularity
	}
	for _, end := range r.info.Inputs {
		cfg.Inputs = append(cfg.Inputs, task.Input{Edge: end.Edge, Sender: tasks[end.Task].Name})
	}
	for _, end := range r.info.Outputs {
		if end.Edge == len(cfg.Outputs) {
			cfg.Outputs = append(cfg.Outputs, nil)
		}
		cfg.Outputs[end.Edge] = append(cfg.Outputs[end.Edge], tasks[end.Task].Name)
	}
	cfg.InFlight = inflight.Config{
		Pool: n.pool, Scratch: n.cfg.Scratch, Compression: s.SpillCompression.Codec(),
		Share: r.reserved.share, Backlog: backlogBuffers, Prefetch: s.Prefetch,
	}
	if s.InflightType == settings.InMemory {
		cfg.InFlight.Policy = inflight.Never
	} else if s.SpillPolicy == settings.SpillEagerly && r.recovery.Retains {
		cfg.InFlight.Policy = inflight.Eager
	}
	return cfg
}

// host is the task.Host of one runner.
type host struct {
	sched.Runtime
	wake func()
}

func (h host) Wake() { h.wake() }
