package worker

import (
	"github.com/reprise-stream/reprise/internal/control"
	"github.com/reprise-stream/reprise/task"
)

// draining is this worker's wish to leave.
type draining struct {
	leaving, released bool
	drained           chan struct{}
}

// Drain asks to be freed of all tasks. The channel is closed when the process can end
// without a restart, but not if the job ends first.
func (n *Node) Drain() <-chan struct{} {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.leaving = true
	n.checkDrained()
	n.touch()
	return n.drained
}

func (n *Node) checkDrained() {
	if m := n.view.Member(n.self.ID); n.leaving && !n.released && (m == nil || m.Drained) {
		n.released = true
		close(n.drained)
	}
}

// resting is whether a task waits after its barrier for its successor.
type resting struct {
	rests       bool
	restedTicks int
}

// rest tells a task whether it has a successor. It is not kept waiting for longer than
// a failure would take to be noticed: if the checkpoint is that slow, a replay is better.
func (r *runner) rest() {
	if len(r.state.snapshots) == 0 {
		r.restedTicks = 0
	}
	if rests := r.node.view.Tasks[r.id].Successor != control.Nobody && r.restedTicks <= control.SilentTicks; rests != r.rests {
		r.rests = rests
		r.post(task.Mail{Kind: task.Leaving, On: rests})
	}
}

func (r *runner) tickRest() {
	r.restedTicks++
	r.rest()
}
