package worker

import (
	"fmt"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/reprise-stream/reprise/internal/graph/plan"
	"github.com/reprise-stream/reprise/internal/graph/topology"
	"github.com/reprise-stream/reprise/internal/settings"
)

// edges says which tasks let things out of the job between checkpoints: output, or the
// acknowledgements of pushes.
type edges struct {
	immediate roaring.Bitmap
	// secured is those and all upstream of them. Their logs must outlive a rollback.
	secured roaring.Bitmap
	// journalled is those that are secured by the journal, not by other workers. A push has no
	// other copy, and a callback no other mark to show that too many replicas were lost.
	journalled roaring.Bitmap
	// callbacks is the tasks that have one, in either commit mode.
	callbacks roaring.Bitmap
}

func edgesOf(t *topology.Topology, s settings.Settings) (*edges, error) {
	e := &edges{}
	for id, info := range t.Tasks {
		if t.Graph.Vertices[info.Vertex].Serves {
			e.journalled.AddInt(id) // That a request has failed is a reply too.
		}
		for _, step := range t.Graph.Vertices[info.Vertex].Steps {
			if step.Callback {
				e.callbacks.AddInt(id)
			}
			switch {
			case step.Boundary == plan.Pushed:
			case !step.Boundary.Immediate(s.SinkCommit == settings.CommitImmediately):
				continue
			case s.Guarantee != settings.ExactlyOnce:
				return nil, fmt.Errorf("guarantee: sink %q commits immediately, which needs exactly-once", step.Name)
			default:
				e.immediate.AddInt(id)
			}
			e.secured.Or(info.Past)
			if step.Boundary == plan.Pushed || step.Callback || s.SinkStability != settings.Replicated {
				e.journalled.AddInt(id)
			}
		}
	}
	return e, nil
}

// replicated reports that some output is secured by other workers alone.
func (e *edges) replicated() bool { return !roaring.AndNot(&e.immediate, &e.journalled).IsEmpty() }

func (n *Node) journals(task int) bool { return n.edges.journalled.ContainsInt(task) }
