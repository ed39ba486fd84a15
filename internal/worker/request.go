package worker

import (
	"errors"
	"fmt"
	"slices"

	"github.com/reprise-stream/reprise/internal/cluster/coordinator"
	"github.com/reprise-stream/reprise/internal/cluster/protocol"
	"github.com/reprise-stream/reprise/internal/storage/checkpoint"
)

// maxRequests is how many requests a process may have waiting for the coordinator.
const maxRequests = 1024

var errNoReply = errors.New("the connection to the coordinator broke, so the outcome is unknown")

// requests is the asking side of what only the coordinator can do.
type requests struct {
	lastRequest uint64
	unanswered  []*petition
	// finalStatus is the coordinator's when the job ended.
	finalStatus *protocol.Status
}

type petition struct {
	protocol.Request
	// sent is nil while there is no coordinator to send it to.
	sent *link
	done func(protocol.Reply)
}

func refusal(err error) protocol.Reply {
	if err == nil {
		return protocol.Reply{}
	}
	return protocol.Reply{Fault: protocol.NewFault(protocol.EndJob, err)}
}

// Request asks the coordinator, as soon as there is one. done is called at most once,
// and must not block. withdraw does not stop what the coordinator has begun.
func (n *Node) Request(r protocol.Request, done func(protocol.Reply)) (withdraw func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.lastRequest++
	r.Ticket = n.lastRequest
	switch {
	case n.over:
		done(refusal(errJobEnded))
	case len(n.unanswered) >= maxRequests:
		done(refusal(fmt.Errorf("%d requests are waiting for the coordinator already", maxRequests)))
	default:
		n.unanswered = append(n.unanswered, &petition{Request: r, done: done})
		n.sendRequests()
	}
	return func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.unanswered = slices.DeleteFunc(n.unanswered, func(p *petition) bool { return p.Ticket == r.Ticket })
	}
}

func (n *Node) sendRequests() {
	to := n.coordinator
	if n.presides() {
		to = n.loopback
	}
	for _, p := range slices.Clone(n.unanswered) {
		if p.sent == nil && to != nil {
			p.sent = to
			n.tell(to, protocol.Message{Request: &p.Request})
		}
	}
}

// answerRequests gives one reply to the requests that match.
func (n *Node) answerRequests(reply protocol.Reply, matches func(*petition) bool) {
	n.unanswered = slices.DeleteFunc(n.unanswered, func(p *petition) bool {
		if !matches(p) {
			return false
		}
		p.done(reply)
		return true
	})
}

func (n *Node) loseRequests(l *link) {
	n.answerRequests(refusal(errNoReply), func(p *petition) bool { return p.sent == l })
}

func (n *Node) failRequests() {
	n.answerRequests(refusal(errJobEnded), func(*petition) bool { return true })
}

func (n *Node) onReply(from *link, reply *protocol.Reply) {
	if reply.Ticket == 0 && from == n.coordinator {
		n.finalStatus = reply.Status
	}
	n.answerRequests(*reply, func(p *petition) bool { return p.Ticket == reply.Ticket && p.sent == from })
}

func (n *Node) onRequest(from *link, r protocol.Request) {
	reply := func(reply protocol.Reply) {
		reply.Ticket = r.Ticket
		n.tell(from, protocol.Message{Reply: &reply})
	}
	done := func(err error) { reply(refusal(err)) }
	switch l := n.leader; {
	case l == nil:
		done(errSteppedDown)
	case r.Status:
		reply(protocol.Reply{Status: l.status()})
	case r.Parallelism != 0:
		l.rescale(r.Parallelism, done)
	default:
		n.background(func() error { return checkpoint.CheckVacant(n.cfg.CoordinatorConfig.Folder(r.Savepoint)) }, func(err error) {
			if err != nil {
				done(err)
			} else {
				l.Save(&coordinator.Savepoint{Dir: r.Savepoint, Stop: r.Stop, Done: done})
			}
		})
	}
	n.wake()
}

func (l *leader) rescale(parallelism int, done func(error)) {
	n := l.node
	var s *shape
	graph, err := n.cfg.Compile(parallelism)
	if err == nil {
		err = CheckChannels(graph, n.cfg.Settings, max(len(n.view.Members), n.cfg.CoordinatorConfig.Workers))
	}
	if err == nil {
		s, err = rescaledShape(n.cfg, parallelism, graph)
	}
	if err != nil {
		done(err)
		return
	}
	l.Save(&coordinator.Savepoint{Stop: true, Rescale: &coordinator.Rescale{Parallelism: parallelism, Topology: s.topology}, Done: done})
}
