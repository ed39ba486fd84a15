package worker

import (
	"github.com/reprise-stream/reprise/internal/cluster/protocol"
	"github.com/reprise-stream/reprise/internal/graph/plan"
)

// A Membership is what a process knows of itself.
type Membership struct {
	Name                          string
	Joined, Coordinates, Draining bool
	// Graph is the job at the parallelism Rescaled, which is as in the view.
	Graph    *plan.Graph
	Rescaled int
	// Follows says that there is a coordinator in another process to ask.
	Follows bool
}

// Membership returns how this process stands.
func (n *Node) Membership() Membership {
	n.mu.Lock()
	defer n.mu.Unlock()
	coordinates := n.presides() && !n.over
	return Membership{
		Name: n.self.Name, Joined: n.member || coordinates && n.cfg.CoordinatorConfig.Only, Coordinates: coordinates, Draining: n.leaving,
		Graph: n.topology.Graph, Rescaled: n.rescaled, Follows: n.coordinator != nil,
	}
}

// Status returns what the coordinator knows, if it is in this process or has said so
// at the job's end. Otherwise it has only the view, and this worker's own bytes.
func (n *Node) Status() *protocol.Status {
	n.mu.Lock()
	defer n.mu.Unlock()
	switch {
	case n.presides():
		return n.leader.status()
	case n.finalStatus != nil:
		return n.finalStatus
	}
	return &protocol.Status{Running: n.logs != nil, View: n.view, SpilledBytes: n.spilledBytes, DeterminantBytes: n.determinantBytes}
}
