package coordinator

import (
	"github.com/reprise-stream/reprise/internal/graph/topology"
)

// A Rescale is the job at another parallelism.
type Rescale struct {
	Parallelism int
	Topology    *topology.Topology
}

// rescale follows a last checkpoint whose output is all committed. The old tasks end
// and the new ones start in one view, so a crash leaves the job in one shape or the other.
func (c *Coordinator) rescale() {
	to, v := c.savepoint.Rescale, c.wanted
	c.cfg.Logger.Info("rescaling", "parallelism", to.Parallelism, "checkpoint", c.final)
	c.newView()
	c.savepoint, c.rescaling, c.final = nil, c.savepoint, 0
	v.Rescaled, v.Tasks, v.Offsets, v.OutputCommit.Lost = to.Parallelism, nil, nil, nil
	v.OutputCommit.History, v.OutputCommit.Committed = 0, v.Completed
	c.useTopology(to.Topology)
	c.start()
	c.urgent = true
}

// followRescale answers the request once the new tasks run.
func (c *Coordinator) followRescale() {
	if s := c.rescaling; s != nil && c.allLive() {
		c.rescaling = nil
		s.Done(nil)
	}
}
