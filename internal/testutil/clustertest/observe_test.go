package clustertest

import "slices"

// Coordinator waits until there is one.
func (c *Cluster) Coordinator() *Worker {
	c.t.Helper()
	found := -1
	c.Await("a coordinator", func() bool {
		name := c.Status().Coordinator
		found = slices.IndexFunc(c.Workers, func(w *Worker) bool { return w.Name == name })
		return found >= 0
	})
	return c.Workers[found]
}

// Progress is how far the job has come.
type Progress struct {
	// Released counts the numbers that may be read.
	Released int64
	// Drawn counts the rows that were made, and Sunk those that reached the sink. Replays
	// count again. A killed process may not have told all.
	Drawn, Sunk int64
	Committed   int64
}

// Progress sums over all processes that there have been.
func (c *Cluster) Progress() Progress {
	c.mu.Lock()
	defer c.mu.Unlock()
	sum := Progress{Released: c.feedState.Limit, Committed: int64(len(c.target.committed()))}
	for _, p := range c.processes {
		sum.Drawn, sum.Sunk = sum.Drawn+p.report.Drawn, sum.Sunk+p.report.Sunk
	}
	return sum
}

// Hold keeps any recovery of a source from ending, until release.
func (c *Cluster) Hold() (release func()) {
	set := func(hold bool) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.feedState.Hold = hold
	}
	set(true)
	c.Await("the workers to hold their sources", func() bool { return c.count(func(p *process) bool { return !p.report.Held }) == 0 })
	return func() { set(false) }
}

// count counts among the running processes.
func (c *Cluster) count(matches func(*process) bool) (n int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range c.running() {
		if matches(p) {
			n++
		}
	}
	return n
}
