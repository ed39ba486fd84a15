package reprise

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/reprise-stream/reprise/internal/cluster/protocol"
	"github.com/reprise-stream/reprise/internal/graph/plan"
	"github.com/reprise-stream/reprise/task"
)

// statusPatience is how long Status waits for a coordinator in another process.
const statusPatience = time.Second

// Local returns how this process stands in the job. It never waits for another.
func (x *Execution) Local() LocalStatus {
	own := x.node.Membership()
	local := LocalStatus{Name: own.Name, Joined: own.Joined, Coordinates: own.Coordinates, Draining: own.Draining, Ended: x.hasEnded()}
	if local.Ended {
		local.Err = x.Wait()
		local.Failed = local.Err != nil && !errors.Is(local.Err, ErrClosed) && !x.cancelled
	}
	return local
}

// Status returns how the job stands, or how it stood when it ended. Outside the
// coordinator's process it asks that, and waits for at most a second.
func (x *Execution) Status() Status {
	var s *protocol.Status
	if x.node.Membership().Follows {
		ctx, cancel := context.WithTimeout(context.Background(), statusPatience)
		defer cancel()
		reply, _ := x.ask(ctx, protocol.Request{Status: true}) // Without a reply there is less to say.
		s = reply.Status
	}
	if s == nil {
		s = x.node.Status()
	}
	view, origin, own := cmp.Or(s.View, &protocol.View{}), time.Unix(0, s.Origin), x.node.Membership()
	status := Status{
		Coordinator: s.Coordinator, Term: view.Coordinator.Term, Running: s.Running, Parallelism: cmp.Or(own.Rescaled, x.cfg.parallelism()),
		Workers: workersOf(view, s.Pools), Chains: chainsOf(own.Graph),
		Records: s.Counters[plan.RecordsRead], Counters: maps.Clone(s.Counters),
		Checkpoints: s.Checkpoints, FailedCheckpoints: s.FailedCheckpoints, Handovers: s.Handovers,
		SpilledBytes: s.SpilledBytes, DeterminantBytes: s.DeterminantBytes,
	}
	delete(status.Counters, plan.RecordsRead)
	if view.Rescaled == own.Rescaled {
		describeTasks(status.Chains, view, s.Tasks)
	}
	for _, c := range s.Recent {
		status.RecentCheckpoints = append(status.RecentCheckpoints, Checkpoint{
			ID: uint64(c.Epoch), Began: origin.Add(c.Began), Latency: c.Latency, Duration: c.Duration, Bytes: c.Bytes,
		})
	}
	for _, p := range s.Problems {
		status.Problems = append(status.Problems, Problem{Summary: p.Summary, Cause: p.Cause, MayQuote: p.Quotes, Since: origin.Add(p.Since)})
	}
	for _, r := range s.Recoveries {
		status.Recoveries = append(status.Recoveries, stages(r, origin))
	}
	return status
}

func workersOf(view *protocol.View, pools []protocol.Pool) []WorkerStatus {
	workers := make([]WorkerStatus, len(view.Members))
	for i, m := range view.Members {
		workers[i] = WorkerStatus{Name: m.Name, Addr: m.Addr, Zone: m.Zone, Draining: m.Draining}
		if i < len(pools) {
			workers[i].Pool = PoolStatus(pools[i])
		}
	}
	return workers
}

func chainsOf(graph *plan.Graph) []ChainStatus {
	chains := make([]ChainStatus, len(graph.Vertices))
	for i, vertex := range graph.Vertices {
		chains[i] = ChainStatus{Name: vertex.Name, Tasks: make([]TaskStatus, vertex.Parallelism)}
		for _, step := range vertex.Steps {
			chains[i].Steps = append(chains[i].Steps, step.Name)
		}
	}
	for _, edge := range graph.Edges {
		if to := &chains[edge.To]; !slices.Contains(to.Inputs, edge.From) {
			to.Inputs = append(to.Inputs, edge.From)
		}
	}
	return chains
}

func describeTasks(chains []ChainStatus, view *protocol.View, measured []protocol.TaskStatus) {
	names, id := map[protocol.ID]string{}, 0
	for _, m := range view.Members {
		names[m.ID] = m.Name
	}
	for _, chain := range chains {
		for i := 0; i < len(chain.Tasks) && id < len(view.Tasks); i, id = i+1, id+1 {
			t, a := &chain.Tasks[i], view.Tasks[id]
			if id < len(measured) {
				*t = figuresOf(measured[id])
			}
			t.Worker, t.Incarnation = names[a.Worker], a.Incarnation
			for _, standby := range a.Standbys {
				t.Standbys = append(t.Standbys, names[standby])
			}
		}
	}
}

func figuresOf(m protocol.TaskStatus) TaskStatus {
	t := TaskStatus{
		Live: m.Live, RecordsIn: m.In, RecordsOut: m.Out, InRate: m.InRate, OutRate: m.OutRate,
		Busy: m.BusyShare, Backpressure: m.CongestedShare,
	}
	if m.At != 0 && m.Watermark != task.MinTime && m.Watermark != task.MaxTime {
		t.Watermark = time.Unix(0, m.Watermark)
	}
	return t
}

func stages(r protocol.Recovery, origin time.Time) Recovery {
	between := func(from, to time.Duration) time.Duration {
		if from == 0 || to == 0 {
			return 0
		}
		return to - from
	}
	return Recovery{
		Global: r.Global, Cause: r.Cause, Summary: r.Summary, Tasks: r.Tasks, Began: origin.Add(r.Failed), Live: r.Live != 0,
		Detect: r.Detected - r.Failed, Restore: between(r.Detected, r.Restored),
		Replay: between(r.Restored, r.Live), CatchUp: between(r.Live, r.Healed),
	}
}
