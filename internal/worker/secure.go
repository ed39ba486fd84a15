package worker

import (
	"slices"

	"github.com/reprise-stream/reprise/internal/cluster/protocol"
	"github.com/reprise-stream/reprise/task"
)

// securing is how far a task's requests to make its determinants stable have come.
// If they cannot be met, the next checkpoint serves instead.
type securing struct {
	wanted, secured uint64
	// marked is the last ticket that output waits for.
	marked uint64
	// holders has the last ticket that each other worker has acknowledged.
	holders map[protocol.ID]uint64
}

func (r *runner) secure(ticket uint64, marked bool) {
	r.wanted = ticket
	if marked {
		r.marked = ticket
	}
	r.inbox.stamp(ticket)
	if r.node.journals(r.id) {
		r.node.writeJournal()
	} else {
		r.replicate()
	}
}

func (r *runner) onSecured(ticket uint64) {
	if ticket > r.secured && !r.stopped {
		awaited := r.marked > r.secured
		r.secured = ticket
		r.acknowledge()
		if awaited {
			r.post(task.Mail{Kind: task.Stable, Ticket: ticket})
		}
	}
}

// replicate sends the task's past to the next causal.depth members that are in reach and stay.
// It goes as with a frame, so each gets only what it lacks.
func (r *runner) replicate() {
	n := r.node
	if r.wanted == r.secured || n.journals(r.id) || n.view.OutputCommit.Stopping {
		return
	}
	members := n.view.Members
	own := slices.IndexFunc(members, func(m protocol.Member) bool { return m.ID == n.self.ID })
	for i, sent := 1, 0; i < len(members) && sent < n.cfg.Settings.CausalDepth; i++ {
		holder := members[(own+i)%len(members)]
		l := n.linkTo(holder.ID)
		if l == nil || holder.Draining {
			continue
		}
		deltas, err := n.logs.AppendDeltas(nil, n.cursor(l), r.id)
		if err != nil {
			n.logsLost(l, err)
			return
		}
		request := protocol.Replicated{Task: r.id, Incarnation: r.incarnation, Ticket: r.wanted}
		n.tell(l, protocol.Message{Replicate: &protocol.Replicate{Replicated: request, Deltas: deltas}})
		sent++
	}
}

func (n *Node) onReplicate(l *link, m *protocol.Replicate) {
	if n.logs == nil || m.Incarnation < n.view.Generation {
		return
	}
	if err := n.logs.Merge(n.cursor(l), m.Deltas); err != nil {
		n.fail(err)
		return
	}
	n.gauge()
	n.tell(l, protocol.Message{Replicated: &m.Replicated})
}

func (n *Node) onReplicated(l *link, m *protocol.Replicated) {
	r := n.runners[m.Task]
	if r == nil || r.incarnation != m.Incarnation {
		return
	}
	if r.holders == nil {
		r.holders = map[protocol.ID]uint64{}
	}
	r.holders[l.peer.ID] = m.Ticket
	holders := 0
	for id, ticket := range r.holders {
		if holder := n.view.Member(id); holder == nil || holder.Draining {
			delete(r.holders, id)
		} else if ticket >= m.Ticket {
			holders++
		}
	}
	if holders >= n.cfg.Settings.CausalDepth {
		r.onSecured(m.Ticket)
	}
}
