package worker

import (
	"maps"
	"time"

	"github.com/reprise-stream/reprise/bufpool"
	"github.com/reprise-stream/reprise/internal/cluster/protocol"
	"github.com/reprise-stream/reprise/internal/graph/plan"
	"github.com/reprise-stream/reprise/task"
)

// reporting is what the coordinator hears of the worker as a whole.
type reporting struct {
	// changed says that a report is due.
	changed                        bool
	fault                          protocol.Fault
	spilledBytes, determinantBytes int64
}

// touch has a report sent.
func (n *Node) touch() {
	n.changed = true
	n.wake()
}

// fail asks the coordinator to end the job.
func (n *Node) fail(err error) {
	if n.fault.Action == protocol.NoAction {
		n.fault = protocol.NewFault(protocol.EndJob, err)
		n.touch()
	}
}

func (r *runner) count(counters map[string]int64) {
	if counters != nil && !maps.Equal(counters, r.report.Counters) {
		r.report.Counters = counters
		r.node.touch()
	}
}

// update notes how a task stands after a step, and reports whether it just went live.
func (r *runner) update(s task.Status) (wentLive bool) {
	spilled := r.task.SpilledBytes()
	r.node.spilledBytes += spilled - r.spilledBytes
	if s.SpillErr != nil && !r.cannotSpill {
		r.node.cfg.Logger.Warn("cannot write to spill.dir; the sources pause when memory runs out", "task", r.info.Name, "error", s.SpillErr)
	}
	r.spilledBytes, r.cannotSpill, r.hurry = spilled, s.SpillErr != nil, s.WantsCheckpoint
	wentLive = s.Live && r.report.Phase != protocol.Live
	if wentLive {
		r.report.Phase = protocol.Live
	}
	if s.Committed > r.committed {
		r.commit(s.Committed)
	}
	if wentLive || s.Ended != r.report.Ended {
		r.report.Ended = s.Ended
		r.node.touch()
	}
	return wentLive
}

func (r *runner) commit(epoch task.Epoch) {
	r.committed = epoch
	r.warning.Store(nil)
	r.node.onceHeard(func() {
		r.report.Committed = epoch
		r.node.touch()
	})
}

// measure adds a step to the task's gauges. They go with the next report, and call for none.
func (r *runner) measure(s task.Status, began, ended time.Duration) {
	r.passTime(began)
	g := &r.report.Gauges
	g.At, g.Busy, g.In, g.Out, g.Watermark, r.congested = max(g.At, ended), g.Busy+ended-began, s.Received, s.Sent, s.Watermark, s.Congested
}

func (r *runner) passTime(now time.Duration) {
	g := &r.report.Gauges
	if now > g.At && r.congested {
		g.Congested += now - g.At
	}
	g.At = max(g.At, now)
}

func (n *Node) poolUse() protocol.Pool {
	s := n.cfg.Settings
	held := func(purpose bufpool.Purpose, size int) int64 { return int64(n.pool.Usage(purpose).Held * size) }
	return protocol.Pool{
		Size: s.Memory, Inflight: held(bufpool.Send, int(s.BufferSize)), Receive: held(bufpool.Receive, int(s.BufferSize)),
		Prefetch: held(bufpool.Prefetch, int(s.BufferSize)), Causal: held(bufpool.Causal, int(s.CausalBufferSize)),
	}
}

// report tells the coordinator how everything here stands, if anything has changed.
func (n *Node) report(now time.Duration) {
	if !n.changed || n.leader == nil && n.coordinator == nil || n.leader != nil && n.cfg.CoordinatorConfig.Only {
		return
	}
	n.changed = false
	report := &protocol.Report{
		Joining: !n.member && !n.released, View: n.view.Number, WantsCheckpoint: n.hurry && n.member, Throttle: n.throttle && n.member,
		Fault: n.fault, SpilledBytes: n.spilledBytes, DeterminantBytes: n.determinantBytes, Draining: n.leaving, Pool: n.poolUse(),
	}
	if n.scribe != nil && n.scribe.begun {
		report.Journal = n.scribe.id
	}
	for _, r := range n.hosted {
		r.passTime(now)
		own := r.report
		if warning := r.warning.Load(); warning != nil {
			own.Warning = *warning
		}
		if r.info.Source() {
			own.Gauges.In = own.Counters[plan.RecordsRead]
		}
		report.Tasks = append(report.Tasks, own)
	}
	for id, standby := range n.standbys {
		if standby != nil && standby.loaded {
			report.Warm = append(report.Warm, id)
		}
	}
	for _, m := range n.view.Members {
		if n.cutOff[m.ID] > protocol.SilentTicks && n.linkTo(m.ID) == nil {
			report.Unreachable = append(report.Unreachable, m.ID)
		}
	}
	if n.leader != nil {
		n.leader.Report(now, n.self, report)
	} else {
		n.tell(n.coordinator, protocol.Message{Report: report})
	}
}
