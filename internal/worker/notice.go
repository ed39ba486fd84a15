package worker

import (
	"slices"

	"github.com/reprise-stream/reprise/internal/cluster/protocol"
	"github.com/reprise-stream/reprise/internal/graph/plan"
)

// Notices are kept to be said again on a new connection: so many at most, and for as
// long as a member can be out of reach.
const (
	keptNotices = 65536
	noticeTicks = 2 * protocol.SilentTicks
)

// noticing is what this process has to tell the callers in others.
type noticing struct {
	notices []notice
	// noticed counts the notices so far, and heard those that all members have had.
	noticed, heard uint64
	sequels        []sequel
}

// A sequel is what follows once so many notices are heard.
type sequel struct {
	notices uint64
	run     func()
}

type notice struct {
	protocol.Notice
	ticks int
}

// Notify implements plan.Sender.
func (n *Node) Notify(step string, content plan.Notice) {
	n.mu.Lock()
	defer n.mu.Unlock()
	news := protocol.Notice{Step: step, Notice: content}
	n.onNotice(&news)
	for _, l := range n.links {
		n.tell(l, protocol.Message{Notice: &news})
	}
	if n.network != nil && !n.over {
		n.noticed++
		n.notices = append(n.notices[max(0, len(n.notices)+1-keptNotices):], notice{Notice: news})
	}
}

func (n *Node) repeatNotices(l *link) {
	for i := range n.notices {
		n.tell(l, protocol.Message{Notice: &n.notices[i].Notice})
	}
}

func (n *Node) forgetNotices() {
	for i := range n.notices {
		n.notices[i].ticks++
	}
	n.notices = slices.DeleteFunc(n.notices, func(old notice) bool { return old.ticks > noticeTicks })
}

// onceHeard runs then when every member has had the notices so far. A task's progress waits
// for that, since after a checkpoint no successor would repeat them. A coordinator that is
// no member gets them ahead of the report.
func (n *Node) onceHeard(then func()) {
	n.sequels = append(n.sequels, sequel{n.noticed, then})
	n.checkHeard()
}

func (n *Node) checkHeard() {
	if len(n.sequels) == 0 {
		return
	}
	wanted := n.sequels[len(n.sequels)-1].notices
	least := wanted
	for _, m := range n.view.Members {
		switch l := n.linkTo(m.ID); {
		case l == nil:
			least = 0
		case l != n.loopback:
			least = min(least, l.echoed)
			if wanted > max(l.echoSent, n.heard) {
				l.echoSent = wanted
				n.tell(l, protocol.Message{Echo: &protocol.Echo{Notices: wanted}})
			}
		}
	}
	n.heard = max(n.heard, least)
	for len(n.sequels) > 0 && n.sequels[0].notices <= n.heard {
		next := n.sequels[0]
		n.sequels = slices.Delete(n.sequels, 0, 1)
		next.run()
	}
}

func (n *Node) onEcho(l *link, m protocol.Echo) {
	if !m.Back {
		n.tell(l, protocol.Message{Echo: &protocol.Echo{Notices: m.Notices, Back: true}})
		return
	}
	l.echoed = m.Notices
	n.checkHeard()
}

func (n *Node) onNotice(m *protocol.Notice) {
	if step, _ := n.topology.Step(m.Step); step != nil && step.OnNotice != nil {
		step.OnNotice(m.Notice)
	}
}
