package worker

import (
	"errors"
	"fmt"
	"time"

	"github.com/reprise-stream/reprise/internal/cluster/peers"
	"github.com/reprise-stream/reprise/internal/cluster/protocol"
	"github.com/reprise-stream/reprise/internal/sched"
	"github.com/reprise-stream/reprise/netio"
)

// Workers dial the coordinator, and of two workers the one with the lower ID dials.
// The coordinator dials only to probe a member whose connection has broken: if
// nobody listens there, or somebody else, the member is dead. Workers learn the same of
// an elected coordinator.

type dialer struct {
	*peers.Dialer
	network netio.Network // nil in a job of one process
	// lastRefusal keeps a process that dials again and again from filling the log.
	lastRefusal string
}

// dial starts the attempts that are due, and returns the time until the next.
func (n *Node) dial(now time.Duration) time.Duration {
	wait, leader := sched.Forever, n.leadership.leader
	attempt := func(id protocol.ID, addr string) {
		due, later := n.dialer.Begin(now, addr, peers.Attempt{Target: id, Probe: leader != nil})
		wait = min(wait, later)
		if due {
			n.dialer.network.Dial(addr, n.greeting(leader != nil))
		}
	}
	if leader != nil {
		for _, m := range leader.members() {
			switch {
			case n.links.ByID(m.ID) != nil:
			case n.dialer.network == nil || m.Addr == "":
				leader.Dead(now, m.ID)
			default:
				attempt(m.ID, m.Addr)
			}
		}
		return wait
	}
	if known := n.knownLeader(); n.leadership.link == nil && known.Addr != "" && known.Addr != n.self.Addr {
		attempt(known.ID, known.Addr)
	}
	for _, m := range n.view.Members {
		if m.ID > n.self.ID && m.ID != n.view.Coordinator.ID && n.links.ByID(m.ID) == nil && n.isMember() {
			attempt(m.ID, m.Addr)
		}
	}
	return wait
}

// DialFailed implements netio.Handler.
func (n *Node) DialFailed(addr string, refused bool, err error) {
	n.control(func() {
		n.log.Debug("could not connect", "address", addr, "error", err)
		// A newcomer may itself be the one that is set up wrongly.
		doubtful := n.leadership.leader == nil && !n.isMember() && errors.Is(err, netio.ErrOtherJob)
		n.notFound(n.dialer.End(n.cfg.Runtime.Elapsed(), addr).Target, refused && !doubtful)
	})
}

// notFound takes a dial that has not reached its target, which may show that it is dead.
func (n *Node) notFound(target protocol.ID, dead bool) {
	switch lead := &n.leadership; {
	case lead.leader != nil && dead:
		lead.leader.Dead(n.cfg.Runtime.Elapsed(), target)
	case lead.leader == nil && lead.candidate != nil:
		lead.candidate.DialFailed(target, dead, n.isMember())
	}
}

// dialAnswered takes the answer to a dial, and reports whether the connection is wanted.
func (n *Node) dialAnswered(addr string, peer *protocol.Greeting, conflict error) bool {
	attempt := n.dialer.End(n.cfg.Runtime.Elapsed(), addr)
	n.housekeeping.wake()
	switch {
	case n.over:
	case attempt.Target == protocol.Nobody:
		if conflict == nil && !peer.Coordinator {
			conflict = errors.New("it is a worker, not the coordinator")
		}
		if conflict != nil {
			n.finish(fmt.Errorf("cluster.coordinator: cannot join the process at %s: %w", addr, conflict))
		}
		return conflict == nil
	case peer == nil || peer.ID != attempt.Target:
		n.notFound(attempt.Target, true)
	case conflict == nil:
		return !attempt.Probe
	case n.leadership.leader != nil:
		n.notFound(attempt.Target, true)
	case attempt.Target == n.knownLeader().ID:
		n.finish(fmt.Errorf("cannot join the coordinator at %s: %w", addr, conflict))
	}
	return false
}
