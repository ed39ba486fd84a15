package hosted

import (
	"slices"
	"sync/atomic"

	"github.com/reprise-stream/reprise/internal/cluster/protocol"
	"github.com/reprise-stream/reprise/task"
)

// progress lets the tasks of a source tell each other how far they have come in event time, so
// that none runs far ahead. That only steers when they read, so it is not logged.
type progress struct {
	hasAnnounced bool
	// othersMoved is set without the lock, since two tasks may announce at once.
	othersMoved atomic.Bool
}

// vertexTasks returns the range of the tasks that run the same chain.
func (r *runner) vertexTasks() (first, end int) {
	first = r.id.Task - r.info.Subtask
	return first, first + r.generation.Job.Topology.Graph.Vertices[r.info.Vertex].Parallelism
}

func (r *runner) announce(watermark int64) {
	r.hasAnnounced = true
	r.set.OnProgress(r.generation, r.id.Task, watermark)
	r.repeatProgress()
}

// repeatProgress tells each other worker that has a task of the source.
func (r *runner) repeatProgress() {
	if !r.hasAnnounced {
		return
	}
	m := protocol.Progress{Task: r.id.Task, Incarnation: r.id.Number, Watermark: r.generation.announced[r.id.Task].Load()}
	first, end := r.vertexTasks()
	for _, member := range r.view.Members {
		peer := r.generation.Logs.Peer(member.ID)
		if peer != nil && slices.ContainsFunc(r.view.Tasks[first:end], func(a protocol.Assignment) bool { return a.Worker == member.ID }) {
			peer.Link().Send(protocol.Message{Progress: &m})
		}
	}
}

// OnProgress takes what the present incarnation of a source has announced. Any goroutine may call it.
func (s *Set) OnProgress(g *Generation, id int, watermark int64) {
	g.announced[id].Store(watermark)
	for _, r := range s.placement.Load().running {
		if r.id.Task != id && r.info.Vertex == g.Job.Topology.Tasks[id].Vertex {
			r.othersMoved.Store(true)
			r.wake()
		}
	}
}

func (r *runner) collectProgress() {
	if !r.othersMoved.Load() {
		return
	}
	r.othersMoved.Store(false)
	slowest := task.MaxTime
	for id, end := r.vertexTasks(); id < end; id++ {
		if id != r.id.Task {
			slowest = min(slowest, r.generation.announced[id].Load())
		}
	}
	r.mail = append(r.mail, task.Mail{Kind: task.Progress, Watermark: slowest})
}
