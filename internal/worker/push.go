package worker

import (
	"errors"
	"fmt"
	"slices"

	"github.com/reprise-stream/reprise/internal/cluster/protocol"
	"github.com/reprise-stream/reprise/internal/graph/plan"
	"github.com/reprise-stream/reprise/task"
)

// An outbox holds this process's pushes to one task until they are acknowledged. Its
// users bound how many there are.
type outbox struct {
	step string
	task int
	// parcels has the numbers that follow acknowledged, in order.
	parcels      []parcel
	acknowledged uint64
	sent         route
}

type parcel struct {
	data    []byte
	receipt plan.Receipt
}

// Push implements plan.Sender.
func (n *Node) Push(step string, push []byte, receipt plan.Receipt) {
	n.mu.Lock()
	defer n.mu.Unlock()
	o, err := n.outboxFor(step)
	if err != nil {
		receipt.Answer(err)
		return
	}
	o.parcels = append(o.parcels, parcel{push, receipt})
	n.dispatch(o, len(o.parcels)-1)
}

func (n *Node) outboxFor(step string) (*outbox, error) {
	if n.over {
		return nil, n.endedError()
	}
	for _, o := range n.outboxes {
		if o.step == step {
			return o, nil
		}
	}
	id, err := n.pushedTask(step)
	if err != nil {
		return nil, err
	}
	o := &outbox{step: step, task: id}
	n.outboxes = append(n.outboxes, o)
	return o, nil
}

func (s *shape) pushedTask(step string) (int, error) {
	found, vertex := s.topology.Step(step)
	if found == nil || found.Boundary != plan.Pushed {
		return 0, fmt.Errorf("the job has no step %q that takes pushes", step)
	}
	return s.topology.Task(vertex, 0), nil
}

func (n *Node) outboxOf(id int) *outbox {
	for _, o := range n.outboxes {
		if o.task == id {
			return o
		}
	}
	return nil
}

// dispatch sends the parcels from one on, or all if the way to the task is new.
func (n *Node) dispatch(o *outbox, from int) {
	now := n.routeToTask(o.task)
	if now != o.sent {
		o.sent, from = now, 0
	}
	for i := from; i < len(o.parcels) && now.link != nil; i++ {
		numbered := protocol.Pushed{Task: o.task, Incarnation: now.fence, Number: o.acknowledged + 1 + uint64(i)}
		if now.link == n.loopback {
			n.onPush(now.link, numbered, o.parcels[i].data)
		} else {
			n.tell(now.link, protocol.Message{Push: &protocol.Push{Pushed: numbered, Data: o.parcels[i].data}})
		}
	}
}

func (n *Node) onPushed(from *link, m *protocol.Pushed) {
	o := n.outboxOf(m.Task)
	if o == nil || o.sent != (route{m.Incarnation, from}) || m.Number <= o.acknowledged {
		return
	}
	count := int(min(m.Number-o.acknowledged, uint64(len(o.parcels))))
	var outcome error
	if m.Late {
		outcome = lateError{}
	} else if m.Refusal != "" {
		outcome = errors.New(m.Refusal)
	}
	for _, p := range o.parcels[:count] {
		p.receipt.Answer(outcome)
	}
	o.parcels, o.acknowledged = withoutFirst(o.parcels, count), o.acknowledged+uint64(count)
}

// withoutFirst shortens a queue. It keeps the queue's room, unless moving the rest there
// would take too long.
func withoutFirst[T any](queue []T, count int) []T {
	if len(queue)-count <= 4*count {
		return slices.Delete(queue, 0, count)
	}
	clear(queue[:count])
	return queue[count:]
}

// A lateError answers a push to an input that has ended, while the job goes on.
type lateError struct{}

func (lateError) Error() string { return "it has ended, and takes no more records" }
func (lateError) Unwrap() error { return plan.ErrFinished }

func (n *Node) endedError() error {
	if n.outcome == nil {
		return plan.ErrFinished
	}
	return fmt.Errorf("%w: %w", plan.ErrEnded, n.outcome)
}

func (n *Node) failPushes() {
	for _, o := range n.outboxes {
		for _, p := range o.parcels {
			p.receipt.Answer(n.endedError())
		}
	}
	n.outboxes = nil
}

// An inbox holds the pushes at the task's worker. If the task stops they are dropped,
// and their senders send them to its successor.
type inbox struct {
	// The node's lock guards arrived and owed.
	arrived []delivery
	// owed is those that the task has taken, and that are not stable yet.
	owed []delivery
	// offered belongs to the task's goroutine, which has taken so many of them.
	offered []delivery
	taken   int
}

type delivery struct {
	from   *link
	number uint64
	data   []byte
	// It is stable with ticket, once that is set, or with a checkpoint after epoch.
	ticket uint64
	epoch  task.Epoch
	// late says that it came after the input's end, and waits only until that is stable.
	late bool
	// refusal, unless empty, says why the task would not have it.
	refusal string
}

func (n *Node) onPush(from *link, m protocol.Pushed, data []byte) {
	if r := n.runners[m.Task]; r != nil && r.incarnation == m.Incarnation {
		r.inbox.arrived = append(r.inbox.arrived, delivery{from: from, number: m.Number, data: data})
		if len(r.inbox.arrived) == 1 {
			r.wake()
		}
	}
}

// offer comes before a step, and settle after it.
func (in *inbox) offer() {
	in.offered = append(in.offered, in.arrived...)
	clear(in.arrived)
	in.arrived = in.arrived[:0]
}

// Take implements plan.Inbox.
func (in *inbox) Take() ([]byte, bool) {
	if in.taken == len(in.offered) {
		return nil, false
	}
	in.taken++
	return in.offered[in.taken-1].data, true
}

// Refuse implements plan.Inbox.
func (in *inbox) Refuse(why string) { in.offered[in.taken-1].refusal = why }

func (in *inbox) settle(lastSnapshot task.Epoch) {
	for _, d := range in.offered[:in.taken] {
		in.owed = append(in.owed, delivery{from: d.from, number: d.number, epoch: lastSnapshot, refusal: d.refusal})
	}
	in.offered, in.taken = withoutFirst(in.offered, in.taken), 0
}

func (in *inbox) stamp(ticket uint64) {
	for i := len(in.owed) - 1; i >= 0 && in.owed[i].ticket == 0; i-- {
		in.owed[i].ticket = ticket
	}
}

// refuseLate answers the pushes that a task which has ended will never take.
func (r *runner) refuseLate() {
	in := &r.inbox
	for _, d := range in.offered {
		in.owed = append(in.owed, delivery{from: d.from, number: d.number, epoch: r.lastSnapshot, late: true})
	}
	in.offered = nil
}

func (r *runner) isStable(d delivery) bool {
	return d.refusal != "" || d.ticket != 0 && d.ticket <= r.secured || d.late && r.secured == r.wanted || d.epoch < r.node.view.Completed
}

// acknowledge answers the pushes that are stable.
func (r *runner) acknowledge() {
	owed, stable := r.inbox.owed, 0
	for first := 0; stable < len(owed) && r.isStable(owed[stable]); first = stable {
		for stable < len(owed) && r.isStable(owed[stable]) && owed[stable].late == owed[first].late && owed[stable].refusal == owed[first].refusal {
			stable++
		}
		r.tellSenders(owed[first:stable])
	}
	if stable > 0 {
		r.inbox.owed = withoutFirst(owed, stable)
	}
}

// tellSenders tells each sender the last of its pushes among some that have one answer.
func (r *runner) tellSenders(answered []delivery) {
	var told []*link
	for _, d := range slices.Backward(answered) {
		if !slices.Contains(told, d.from) {
			told = append(told, d.from)
			r.node.tell(d.from, protocol.Message{Pushed: &protocol.Pushed{Task: r.id, Incarnation: r.incarnation, Number: d.number, Late: d.late, Refusal: d.refusal}})
		}
	}
}
