package worker

import (
	"time"

	"github.com/reprise-stream/reprise/internal/cluster/protocol"
	"github.com/reprise-stream/reprise/internal/sched"
	"github.com/reprise-stream/reprise/task"
)

// draining is this worker's wish to leave.
type draining struct {
	leaving, released bool
	drained           chan struct{}
	// closeCause, if set, ends the node once it is drained, or else at closeBy.
	closeCause error
	closeBy    time.Duration
}

// Close drains the node and stops it, with a cause. After close.timeout it stops all the
// same, and the others, or the next start, recover as from a failure.
func (n *Node) Close(cause error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.cfg.Settings.CloseTimeout == 0 {
		n.finish(cause)
	} else if n.closeCause == nil {
		n.closeCause, n.closeBy = cause, n.cfg.Runtime.Elapsed()+n.cfg.Settings.CloseTimeout
		n.leave()
	}
}

func (n *Node) closeWhenDue(now time.Duration) (wait time.Duration) {
	switch {
	case n.closeCause == nil || n.over:
		return sched.Forever
	case n.released:
	case n.cfg.CoordinatorConfig == nil && n.coordinator == nil: // Nobody could complete a checkpoint.
	case now < n.closeBy:
		return n.closeBy - now
	default:
		n.cfg.Logger.Warn("closing without a last checkpoint, as close.timeout has passed; nothing is lost, and the rest will be replayed")
	}
	n.finish(n.closeCause)
	return 0
}

// Drain asks to be freed of all tasks. The channel is closed when the process can end
// without a restart, but not if the job ends first.
func (n *Node) Drain() <-chan struct{} {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.leave()
	return n.drained
}

func (n *Node) leave() {
	n.leaving = true
	n.checkDrained()
	n.touch()
}

func (n *Node) checkDrained() {
	// One that is no member yet joins first, since a crash may have left it something to commit.
	m := n.view.Member(n.self.ID)
	cannotJoin := n.cfg.CoordinatorConfig == nil && n.coordinator == nil || n.cfg.CoordinatorConfig != nil && n.cfg.CoordinatorConfig.Only
	if n.leaving && !n.released && (m == nil && cannotJoin || m != nil && m.Drained) {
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
	if rests := r.node.view.Tasks[r.id].Successor != protocol.Nobody && r.restedTicks <= protocol.SilentTicks; rests != r.rests {
		r.rests = rests
		r.post(task.Mail{Kind: task.Leaving, On: rests})
	}
}

func (r *runner) tickRest() {
	r.restedTicks++
	r.rest()
}
