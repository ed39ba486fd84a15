package worker

import (
	"errors"
	"slices"

	"github.com/reprise-stream/reprise/internal/cluster/coordinator"
	"github.com/reprise-stream/reprise/internal/cluster/protocol"
	"github.com/reprise-stream/reprise/task"
)

// gossip sends a peer this worker's view, unless it has been sent one with the same
// Number. So whatever arrives on a link was sent under a view that the receiver has
// already adopted, and no message is ever too new to be understood.
func (n *Node) gossip(l *link) {
	if n.view.Number > 0 && (l != n.coordinator || n.elects()) && (l.view == nil || l.view.Number != n.view.Number) {
		l.view = n.view
		n.tell(l, protocol.Message{View: n.view})
	}
}

func (n *Node) onView(from *link, v *protocol.View) error {
	switch {
	case n.leader != nil && (!n.elects() || v.Run != n.view.Run):
	case v.Run == n.view.Run:
		if v.Version > n.view.Version {
			return n.adopt(v)
		}
	case from == n.coordinator || v.Has(n.self.ID):
		return n.adopt(v)
	}
	return nil
}

// adopt makes a newer view this worker's own, all in one hold of the lock.
func (n *Node) adopt(v *protocol.View) error {
	former := n.view
	s, err := n.shapeOf(v)
	if err != nil {
		return err
	}
	if n.member && !v.Has(n.self.ID) {
		n.cfg.Logger.Warn("this worker was evicted, or the job has begun anew; dropping all it holds and joining again")
		n.rejoin()
	}
	if v.Run != former.Run && n.leader == nil {
		n.checkStore(v.Run)
	}
	n.reshape(s)
	n.view, n.member = v, v.Has(n.self.ID)
	n.seeSeat(v.Coordinator)
	n.follow(former)
	n.host()
	if v.Number != former.Number || v.Run != former.Run {
		for _, l := range slices.Clone(n.links) {
			n.review(l)
		}
		n.beginRounds()
		n.linksChanged()
	}
	n.checkDrained()
	n.gauge()
	n.touch()
	return nil
}

// checkStore ends a worker whose checkpoints would go where no other finds them.
func (n *Node) checkStore(run uint64) {
	shared := false
	n.background(func() error {
		_, stored, err := coordinator.ReadRecord(n.cfg.Records)
		shared = stored != nil && stored.Run == run
		return err
	}, func(err error) {
		// A store that is failing says nothing either way, and checkpoints report it.
		if err == nil && !shared && n.view.Run == run {
			n.finish(errors.New("state.dir: this worker does not see the coordinator's checkpoints; all processes need the same folder or store"))
		}
	})
}

// review fences a peer that is no longer a member: nothing more is taken from it.
func (n *Node) review(l *link) {
	was := l.member
	l.member = n.member && n.view.Has(l.peer.ID)
	if was && !l.member && l != n.coordinator {
		n.drop(l)
	} else {
		n.gossip(l)
	}
}

// rejoin starts over as a new worker that holds nothing.
func (n *Node) rejoin() {
	if n.leader != nil && n.elects() {
		n.stepDown()
	}
	n.dropAll()
	n.self.ID, n.orders, n.nextSurvey = n.drawID(), protocol.Orders{}, 0
	n.loopback, n.reporting = &link{peer: n.self, member: true}, reporting{}
	n.checkDrained()
	n.touch()
}

// obey passes the coordinator's orders on to the sources.
func (n *Node) obey(orders protocol.Orders) {
	switch {
	case orders == n.orders:
	case orders.Over && orders.Failure != "":
		n.finish(errors.New(orders.Failure))
	case orders.Over:
		n.finish(nil)
	default:
		n.orders = orders
		for _, r := range n.hosted {
			r.postOrders()
		}
	}
}

func (r *runner) postOrders() {
	if r.info.Source() {
		r.post(task.Mail{Kind: task.Trigger, Epoch: r.node.orders.Trigger})
		r.post(task.Mail{Kind: task.Throttled, On: r.node.orders.Throttle})
	}
}

// View returns the newest view that the node knows.
func (n *Node) View() *protocol.View {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.view
}
