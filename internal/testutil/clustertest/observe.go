package clustertest

import (
	"maps"
	"slices"
	"time"

	"github.com/reprise-stream/reprise"
)

// Status returns that of the running coordinator with the highest term, if there is one.
func (c *Cluster) Status() (status reprise.Status) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range c.running() {
		if s := p.report.Status; s.Term > status.Term {
			status = s
		}
	}
	return status
}

// Tasks lists the tasks of all chains.
func Tasks(s reprise.Status) (tasks []reprise.TaskStatus) {
	for _, chain := range s.Chains {
		tasks = append(tasks, chain.Tasks...)
	}
	return tasks
}

// AwaitStable waits until just these workers are members, each with a task, and every task has
// a standby and has stayed in its place for three checkpoints. Those cover all earlier failures.
func (c *Cluster) AwaitStable(members ...*Worker) reprise.Status {
	c.t.Helper()
	var since, now reprise.Status
	samePlace := func(a, b reprise.TaskStatus) bool { return a.Incarnation == b.Incarnation }
	c.Await("the job to be stable", func() bool {
		now = c.Status()
		if !isSpread(now, members) || now.Term != since.Term || !slices.EqualFunc(Tasks(now), Tasks(since), samePlace) {
			since = now
		}
		return now.Checkpoints >= since.Checkpoints+3
	})
	return now
}

func isSpread(s reprise.Status, members []*Worker) bool {
	busy := map[string]bool{}
	for _, task := range Tasks(s) {
		busy[task.Worker] = true
		if !task.Live || len(task.Standbys) == 0 {
			return false
		}
	}
	return len(s.Workers) == len(members) && !slices.ContainsFunc(members, func(w *Worker) bool { return !busy[w.Name] })
}

// Recoveries lists those that any coordinator has reported.
func (c *Cluster) Recoveries() (all []reprise.Recovery) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, term := range slices.Sorted(maps.Keys(c.terms)) {
		all = append(all, c.terms[term].Recoveries...)
	}
	return all
}

// TakeSilence returns the longest that any of the sink's tasks has gone without a commit,
// since the last call.
func (c *Cluster) TakeSilence() time.Duration { return c.target.takeSilence() }
