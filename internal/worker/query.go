package worker

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/reprise-stream/reprise/internal/cluster/protocol"
)

// maxQueries is how many queries a process may have waiting for answers.
const maxQueries = 65536

var (
	errJobEnded = errors.New("the job has ended")
	errRescaled = errors.New("the job was rescaled meanwhile; ask again")
)

// A querier is the node for a host program that knows the job in one shape.
type querier struct {
	*Node
	known *shape
}

// queries is the asking side of queries on live state.
type queries struct {
	tickets uint64
	waiting map[uint64]*query
}

type query struct {
	protocol.Query
	// sent is the way to the task on which it was last sent.
	sent     route
	answered chan *protocol.Answer
}

// Query implements plan.Querier.
func (n querier) Query(ctx context.Context, step string, subtask int, request []byte, allowStale bool) (answer []byte, stale bool, err error) {
	topology := n.known.topology
	found, vertex := topology.Step(step)
	if found == nil || found.Answer == nil || subtask < 0 || subtask >= topology.Graph.Vertices[vertex].Parallelism {
		return nil, false, fmt.Errorf("the job has no step %q with a task %d that answers queries", step, subtask)
	}
	q := &query{answered: make(chan *protocol.Answer, 1), Query: protocol.Query{
		Rescaled: n.known.rescaled, Task: topology.Task(vertex, subtask), Step: step, Request: slices.Clone(request), AllowStale: allowStale,
	}}
	if err := n.ask(q); err != nil {
		return nil, false, err
	}
	select {
	case a := <-q.answered:
		return a.Data, a.Stale, a.Fault.Err()
	case <-ctx.Done():
		n.mu.Lock()
		defer n.mu.Unlock()
		delete(n.waiting, q.Ticket)
		return nil, false, context.Cause(ctx)
	}
}

func (n *Node) ask(q *query) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	switch {
	case n.over:
		return errJobEnded
	case q.Rescaled != n.rescaled:
		return errRescaled
	case len(n.waiting) >= maxQueries:
		return fmt.Errorf("%d queries are waiting for answers already", maxQueries)
	case n.waiting == nil:
		n.waiting = map[uint64]*query{}
	}
	n.tickets++
	q.Ticket = n.tickets
	n.waiting[q.Ticket] = q
	n.route(q)
	return nil
}

func (n *Node) routeQueries() {
	for _, q := range n.waiting {
		n.route(q)
	}
}

// route sends a query to its task, again if that has restarted or its link is new.
// While the task is out of reach, its standbys may give a stale answer.
func (n *Node) route(q *query) {
	now := n.routeToTask(q.Task)
	if now != q.sent && now.link != nil {
		q.sent = now
		n.tell(now.link, protocol.Message{Query: &q.Query})
	}
	if !q.AllowStale || len(n.view.Tasks) == 0 || now.link != nil && now.link.silentTicks <= 1 {
		return
	}
	for _, standby := range n.view.Tasks[q.Task].Standbys {
		if l := n.anyLinkTo(standby); l != nil {
			n.tell(l, protocol.Message{Query: &q.Query})
		}
	}
}

// routeToTask returns the way from the host program to a task.
func (n *Node) routeToTask(id int) route {
	if len(n.view.Tasks) == 0 {
		return route{}
	}
	a := &n.view.Tasks[id]
	return route{fence: a.Incarnation, link: n.anyLinkTo(a.Worker)}
}

// anyLinkTo also serves a coordinator that is no member.
func (n *Node) anyLinkTo(id protocol.ID) *link {
	if id == n.self.ID {
		return n.loopback
	}
	return n.byID[id]
}

func (n *Node) onAnswer(a *protocol.Answer) {
	if q := n.waiting[a.Ticket]; q != nil {
		delete(n.waiting, a.Ticket)
		q.answered <- a
	}
}

func (n *Node) failQueries(why error) {
	for ticket := range n.waiting {
		n.onAnswer(&protocol.Answer{Ticket: ticket, Fault: protocol.NewFault(protocol.EndJob, why)})
	}
}
