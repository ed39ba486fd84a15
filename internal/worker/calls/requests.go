package calls

import (
	"errors"
	"fmt"
	"slices"

	"github.com/reprise-stream/reprise/internal/cluster/peers"
	"github.com/reprise-stream/reprise/internal/cluster/protocol"
)

// maxRequests is how many requests a process may have waiting for the coordinator.
const maxRequests = 1024

var errNoReply = errors.New("the connection to the coordinator broke, so the outcome is unknown")

// Requests is the asking side of what only the coordinator can do. It has one owner. A request
// is sent once, since a savepoint or a rescale is not safe to repeat. The zero value is ready.
type Requests struct {
	tickets uint64
	waiting []*request
	closed  bool
}

type request struct {
	protocol.Request
	// sent is nil while there is no coordinator to send it to.
	sent *peers.Link
	done func(protocol.Reply)
}

// Reply returns the reply that gives an outcome.
func Reply(err error) protocol.Reply {
	if err == nil {
		return protocol.Reply{}
	}
	return protocol.Reply{Fault: protocol.NewFault(protocol.EndJob, err)}
}

// Add queues a request for Send. done is called at most once.
func (rs *Requests) Add(r protocol.Request, done func(protocol.Reply)) (ticket uint64) {
	rs.tickets++
	r.Ticket = rs.tickets
	switch {
	case rs.closed:
		done(Reply(ErrJobEnded))
	case len(rs.waiting) >= maxRequests:
		done(Reply(fmt.Errorf("%d requests are waiting for the coordinator already", maxRequests)))
	default:
		rs.waiting = append(rs.waiting, &request{Request: r, done: done})
	}
	return r.Ticket
}

// Withdraw forgets a request.
func (rs *Requests) Withdraw(ticket uint64) {
	rs.waiting = slices.DeleteFunc(rs.waiting, func(r *request) bool { return r.Ticket == ticket })
}

// Send sends the coordinator what has not been sent.
func (rs *Requests) Send(to *peers.Link) {
	for _, r := range slices.Clone(rs.waiting) {
		if r.sent == nil {
			r.sent = to
			to.Send(protocol.Message{Request: &r.Request})
		}
	}
}

// OnReply takes a reply.
func (rs *Requests) OnReply(from *peers.Link, reply *protocol.Reply) {
	rs.answer(*reply, func(r *request) bool { return r.Ticket == reply.Ticket && r.sent == from })
}

// Lost fails the requests that were sent along a link.
func (rs *Requests) Lost(l *peers.Link) {
	rs.answer(Reply(errNoReply), func(r *request) bool { return r.sent == l })
}

// Close fails every request that waits, and every later one.
func (rs *Requests) Close() {
	rs.closed = true
	rs.answer(Reply(ErrJobEnded), func(*request) bool { return true })
}

func (rs *Requests) answer(reply protocol.Reply, matches func(*request) bool) {
	rs.waiting = slices.DeleteFunc(rs.waiting, func(r *request) bool {
		if !matches(r) {
			return false
		}
		r.done(reply)
		return true
	})
}
