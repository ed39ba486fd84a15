package worker

import (
	"errors"
	"fmt"

	"github.com/reprise-stream/reprise/internal/cluster/protocol"
	"github.com/reprise-stream/reprise/internal/graph/plan"
	"github.com/reprise-stream/reprise/internal/graph/topology"
	"github.com/reprise-stream/reprise/internal/storage/checkpoint"
)

// A shape is the job at one parallelism. It never changes: a rescale brings a new one,
// in which the same numbers mean other tasks.
type shape struct {
	// rescaled is as in the view.
	rescaled   int
	topology   *topology.Topology
	repository *checkpoint.Repository
	edges      *edges
}

func newShape(cfg Config, rescaled int) (*shape, error) {
	if rescaled == 0 {
		return shapeWith(cfg, 0, cfg.Topology, cfg.Repository)
	}
	graph, err := cfg.Compile(rescaled)
	if err != nil {
		return nil, err
	}
	return rescaledShape(cfg, rescaled, graph)
}

func rescaledShape(cfg Config, parallelism int, graph *plan.Graph) (*shape, error) {
	return shapeWith(cfg, parallelism, topology.New(graph), cfg.Repository.For(graph))
}

func shapeWith(cfg Config, rescaled int, t *topology.Topology, repository *checkpoint.Repository) (*shape, error) {
	edges, err := edgesOf(t, cfg.Settings)
	return &shape{rescaled: rescaled, topology: t, repository: repository, edges: edges}, err
}

// shapeOf returns the shape by whose numbers a view goes.
func (n *Node) shapeOf(v *protocol.View) (s *shape, err error) {
	s = n.shape
	if v.Rescaled != s.rescaled {
		if s, err = newShape(n.cfg, v.Rescaled); err != nil {
			return nil, fmt.Errorf("the job was rescaled to %d: %w", v.Rescaled, err)
		}
	}
	if !v.Fits(len(s.topology.Tasks)) {
		return nil, errors.New("the coordinator's record does not fit the job that it names")
	}
	return s, nil
}

// reshape gives up all that goes by the numbers of the former shape. Links stay, and so
// do the pushes that wait for an acknowledgement.
func (n *Node) reshape(s *shape) {
	if s == n.shape {
		return
	}
	n.dropTasks()
	n.failQueries(errRescaled)
	n.shape = s
	n.hosting.init(len(s.topology.Tasks))
	for _, o := range n.outboxes {
		o.task, _ = s.pushedTask(o.step)
	}
	n.connectHost()
}

// connectHost lets the host program query and push, by the present shape.
func (n *Node) connectHost() {
	former := n.disconnectHost
	if connect := n.topology.Graph.Connect; connect != nil {
		n.disconnectHost = connect(querier{n, n.shape})
	}
	former(nil)
}
