package worker

import (
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/reprise-stream/reprise/internal/cluster/protocol"
	"github.com/reprise-stream/reprise/internal/sched"
	"github.com/reprise-stream/reprise/netio"
)

// Workers dial the coordinator, and of two workers the one with the lower ID dials.
// The coordinator dials only to probe a member whose connection has broken: if
// nobody listens there, or somebody else, the member is dead. Workers learn the same of
// an elected coordinator.

const firstRedial = time.Millisecond

// A dial is the attempts to reach one address.
type dial struct {
	underWay bool
	// target is the member that the attempt under way is meant for.
	target  protocol.ID
	probe   bool
	next    time.Duration
	backoff time.Duration
}

// dial starts the attempts that are due, and returns the time until the next.
func (n *Node) dial(now time.Duration) time.Duration {
	wait := sched.Forever
	if n.leader != nil {
		for _, m := range n.leader.members() {
			switch {
			case m.ID == n.self.ID || n.byID[m.ID] != nil:
			case n.network == nil || m.Addr == "":
				n.leader.Dead(now, m.ID)
			default:
				wait = min(wait, n.attempt(now, m))
			}
		}
		return wait
	}
	if n.coordinator == nil && n.seat.Addr != "" && n.seat.Addr != n.self.Addr {
		wait = n.attempt(now, protocol.Member{ID: n.seat.ID, Addr: n.seat.Addr})
	}
	for _, m := range n.view.Members {
		if n.member && m.ID > n.self.ID && m.ID != n.view.Coordinator.ID && n.byID[m.ID] == nil {
			wait = min(wait, n.attempt(now, m))
		}
	}
	return wait
}

func (n *Node) attempt(now time.Duration, to protocol.Member) time.Duration {
	d := n.dials[to.Addr]
	if d == nil {
		d = &dial{}
		n.dials[to.Addr] = d
	}
	switch {
	case d.underWay:
	case now < d.next:
		return d.next - now
	default:
		d.underWay, d.target, d.probe = true, to.ID, n.leader != nil
		n.network.Dial(to.Addr, n.greeting(d.probe))
	}
	return sched.Forever
}

// attempted ends an attempt, and returns whom it was meant for.
func (n *Node) attempted(addr string) protocol.ID {
	d := n.dials[addr]
	d.backoff = min(max(2*d.backoff, firstRedial), n.heartbeat()/4)
	d.underWay, d.next = false, n.cfg.Runtime.Elapsed()+d.backoff
	n.wake()
	return d.target
}

// forgetDials lets the back-off start small again after a quiet spell.
func (n *Node) forgetDials(now time.Duration) {
	maps.DeleteFunc(n.dials, func(_ string, d *dial) bool { return !d.underWay && now > d.next+n.heartbeat() })
}

// DialFailed implements netio.Handler.
func (n *Node) DialFailed(addr string, refused bool, err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.cfg.Logger.Debug("could not connect", "address", addr, "error", err)
	// A newcomer may itself be the one that is set up wrongly.
	doubtful := n.leader == nil && !n.member && errors.Is(err, netio.ErrOtherJob)
	n.notFound(n.attempted(addr), refused && !doubtful)
}

// notFound takes a dial that has not reached its target, which may show that it is dead.
func (n *Node) notFound(target protocol.ID, dead bool) {
	if n.leader == nil {
		n.missed(target, dead)
	} else if dead && !n.over {
		n.leader.Dead(n.cfg.Runtime.Elapsed(), target)
	}
}

// answered takes the answer to a dial, and reports whether the connection is wanted.
func (n *Node) answered(addr string, peer *protocol.Greeting, misfit error) bool {
	target := n.attempted(addr)
	switch {
	case n.over:
	case target == protocol.Nobody:
		if misfit == nil && !peer.Coordinator {
			misfit = errors.New("it is a worker, not the coordinator")
		}
		if misfit != nil {
			n.finish(fmt.Errorf("cluster.coordinator: cannot join the process at %s: %w", addr, misfit))
		}
		return misfit == nil
	case peer == nil || peer.ID != target:
		n.notFound(target, true)
	case misfit == nil:
		return !n.dials[addr].probe
	case n.leader != nil:
		n.notFound(target, true)
	case target == n.seat.ID:
		n.finish(fmt.Errorf("cannot join the coordinator at %s: %w", addr, misfit))
	}
	return false
}
