package worker

import (
	"github.com/reprise-stream/reprise/internal/cluster/protocol"
	"github.com/reprise-stream/reprise/task"
)

// announce tells a source's other tasks how far this one has come in event time, so that
// they do not run far ahead. That only steers when they read, so it is not logged.
func (r *runner) announce() {
	if !r.hasAnnounced {
		return
	}
	n := r.node
	progress := &protocol.Progress{Task: r.id, Incarnation: r.incarnation, Watermark: n.announced[r.id]}
	n.onProgress(progress)
	for _, l := range n.links {
		if l.member && r.hasFellowAt(l) {
			n.tell(l, protocol.Message{Progress: progress})
		}
	}
}

// hasFellowAt reports that a link leads to another task of the same source.
func (r *runner) hasFellowAt(l *link) bool {
	n := r.node
	for subtask := range n.topology.Graph.Vertices[r.info.Vertex].Parallelism {
		if n.view.Tasks[n.topology.Task(r.info.Vertex, subtask)].Worker == l.peer.ID {
			return true
		}
	}
	return false
}

func (n *Node) onProgress(p *protocol.Progress) {
	if n.logs == nil || n.view.Tasks[p.Task].Incarnation != p.Incarnation {
		return
	}
	n.announced[p.Task] = p.Watermark
	for _, r := range n.hosted {
		if r.id != p.Task && r.info.Vertex == n.topology.Tasks[p.Task].Vertex {
			r.postProgress()
		}
	}
}

func (r *runner) postProgress() {
	topology, slowest := r.node.topology, task.MaxTime
	for subtask := range topology.Graph.Vertices[r.info.Vertex].Parallelism {
		if subtask != r.info.Subtask {
			slowest = min(slowest, r.node.announced[topology.Task(r.info.Vertex, subtask)])
		}
	}
	// A task that is blocked must not pile these up.
	if last := len(r.mail) - 1; last >= 0 && r.mail[last].Kind == task.Progress {
		r.mail[last].Watermark = slowest
		return
	}
	r.post(task.Mail{Kind: task.Progress, Watermark: slowest})
}
