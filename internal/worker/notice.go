package worker

import (
	"slices"

	"github.com/reprise-stream/reprise/internal/control"
	"github.com/reprise-stream/reprise/internal/plan"
)

// Notices are kept to be said again on a new connection: so many at most, and for as
// long as a member can be out of reach.
const (
	keptNotices = 65536
	noticeTicks = 2 * control.SilentTicks
)

type notice struct {
	control.Notice
	ticks int
}

// Notify implements plan.Courier.
func (n *Node) Notify(step string, content plan.Notice) {
	n.mu.Lock()
	defer n.mu.Unlock()
	news := control.Notice{Step: step, Notice: content}
	n.onNotice(&news)
	for _, l := range n.links {
		n.tell(l, control.Message{Notice: &news})
	}
	if n.network != nil && !n.over {
		n.notices = append(n.notices[max(0, len(n.notices)+1-keptNotices):], notice{Notice: news})
	}
}

func (n *Node) repeatNotices(l *link) {
	for i := range n.notices {
		n.tell(l, control.Message{Notice: &n.notices[i].Notice})
	}
}

func (n *Node) forgetNotices() {
	for i := range n.notices {
		n.notices[i].ticks++
	}
	n.notices = slices.DeleteFunc(n.notices, func(old notice) bool { return old.ticks > noticeTicks })
}

func (n *Node) onNotice(m *control.Notice) {
	if step, _ := n.topology.Step(m.Step); step != nil && step.Hear != nil {
		step.Hear(m.Notice)
	}
}
