package worker

import (
	"time"

	"github.com/reprise-stream/reprise/internal/sched"
)

// drain is this worker's wish to leave.
type drain struct {
	asked, done bool
	drained     chan struct{}
	// closeCause, if set, ends the node once it is drained, or else at closeBy.
	closeCause error
	closeBy    time.Duration
}

// Drain asks to be freed of all tasks. The channel is closed when the process can end
// without a restart, but not if the job ends first.
func (n *Node) Drain() <-chan struct{} {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.leave()
	return n.drain.drained
}

func (n *Node) leave() {
	n.drain.asked = true
	n.checkDrained()
	n.housekeeping.changed()
}

func (n *Node) checkDrained() {
	// One that is no member yet joins first, since a crash may have left it something to commit.
	m := n.view.Member(n.self.ID)
	cannotJoin := n.lacksCoordinator() || n.cfg.coordinatesOnly()
	if d := &n.drain; d.asked && !d.done && (m == nil && cannotJoin || m != nil && m.Drained) {
		d.done = true
		close(d.drained)
	}
}

func (n *Node) lacksCoordinator() bool { return n.cfg.Leader == nil && n.leadership.link == nil }

// Close drains the node and stops it, with a cause. After close.timeout it stops all the
// same, and the others, or the next start, recover as from a failure.
func (n *Node) Close(cause error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.cfg.Settings.CloseTimeout == 0 {
		n.finish(cause)
	} else if n.drain.closeCause == nil {
		n.drain.closeCause, n.drain.closeBy = cause, n.cfg.Runtime.Elapsed()+n.cfg.Settings.CloseTimeout
		n.leave()
	}
}

func (n *Node) closeWhenDue(now time.Duration) (wait time.Duration) {
	switch d := &n.drain; {
	case d.closeCause == nil || n.over:
		return sched.Forever
	case d.done:
	case n.lacksCoordinator(): // Nobody could complete a checkpoint.
	case now < d.closeBy:
		return d.closeBy - now
	default:
		n.log.Warn("closing without a last checkpoint, as close.timeout has passed; nothing is lost, and the rest will be replayed")
	}
	n.finish(n.drain.closeCause)
	return 0
}
