package worker

import (
	"slices"

	"github.com/reprise-stream/reprise/task"
)

// hosting is what the view has placed on this worker. Its slices are by task.
type hosting struct {
	runners  []*runner
	standbys []*replica
	// hosted lists the runners that there are.
	hosted []*runner
	// closing holds the runners that are stopped, until they have closed.
	closing [][]*runner
	// retiring counts those of former shapes.
	retiring int
	// announced is how far each source has said it has come.
	announced []int64
}

func (h *hosting) init(tasks int) {
	for _, runners := range h.closing {
		h.retiring += len(runners)
	}
	h.runners, h.standbys = make([]*runner, tasks), make([]*replica, tasks)
	h.closing, h.announced = make([][]*runner, tasks), make([]int64, tasks)
}

// host starts and stops tasks and standbys to match the view, and tells them of
// its checkpoints.
func (n *Node) host() {
	n.hosted = nil
	for id := range n.runners {
		var incarnation uint64
		standsBy := false
		if n.member && len(n.view.Tasks) > 0 {
			a := n.view.Tasks[id]
			standsBy = slices.Contains(a.Standbys, n.self.ID)
			if a.Worker == n.self.ID {
				incarnation = a.Incarnation
			}
		}
		n.hostTask(id, incarnation)
		n.hostStandby(id, standsBy)
	}
}

// hostTask runs an incarnation of a task, or for 0 none.
func (n *Node) hostTask(id int, incarnation uint64) {
	if r := n.runners[id]; r != nil && r.incarnation != incarnation {
		r.stop()
		n.runners[id], n.closing[id] = nil, append(n.closing[id], r)
	}
	if incarnation == 0 {
		return
	}
	if n.runners[id] == nil {
		state := n.standbys[id]
		n.standbys[id] = nil
		if state == nil {
			state = n.newReplica(id)
		}
		n.runners[id] = n.newRunner(id, state)
	}
	r := n.runners[id]
	r.post(task.Mail{Kind: task.Decided, Epoch: n.view.Completed, Aborted: n.view.Decided})
	r.state.settle(n.view.Completed, n.view.Decided)
	r.rest()
	r.releaseAnswers()
	r.acknowledge()
	n.hosted = append(n.hosted, r)
}

func (n *Node) hostStandby(id int, standsBy bool) {
	switch s := n.standbys[id]; {
	case standsBy && s == nil:
		n.standbys[id] = n.newReplica(id)
		fallthrough
	case standsBy:
		n.standbys[id].follow(n.view.Completed)
	case s != nil:
		s.close(func() {})
		n.standbys[id] = nil
	}
}

// closed lets a task's next incarnation on this worker start.
func (n *Node) closed(r *runner) {
	if r.shape != n.shape {
		n.retiring--
		for _, next := range n.hosted {
			next.wake()
		}
		return
	}
	n.closing[r.id] = slices.DeleteFunc(n.closing[r.id], func(other *runner) bool { return other == r })
	if next := n.runners[r.id]; next != nil {
		next.wake()
	}
}
