package worker

import (
	"fmt"
	"slices"

	"github.com/reprise-stream/reprise/internal/cluster/protocol"
	"github.com/reprise-stream/reprise/task"
)

// A question is a query at the worker that answers it. If that worker's task stops,
// its questions are dropped, and their askers ask its successor.
type question struct {
	protocol.Query
	asker  *link
	answer protocol.Answer
	// after is the last snapshot before the answer. Once a later checkpoint has
	// completed, no failure can undo what the answer saw.
	after task.Epoch
}

func (n *Node) onQuery(from *link, query *protocol.Query) {
	q := &question{Query: *query, asker: from, answer: protocol.Answer{Ticket: query.Ticket}}
	r, standby := n.runners[q.Task], n.standbys[q.Task]
	switch {
	case q.Rescaled != n.rescaled: // The asker gives up when it sees the newer view.
	case r != nil && len(r.asked)+len(r.held) >= maxQueries:
		q.answer.Fault = protocol.NewFault(protocol.EndJob, fmt.Errorf("task %s has %d queries waiting already", r.info.Name, maxQueries))
		n.reply(q)
	case r != nil:
		r.asked = append(r.asked, q)
		r.wake()
	case standby != nil && q.AllowStale && len(standby.queue) < maxQueries:
		standby.do(func() {
			q.answer.Stale = true
			if standby.loaded {
				_ = unlocked(&n.mu, func() error { standby.look(q); return nil })
				n.reply(q)
			}
		})
	}
}

// look runs a question on a store that the caller's goroutine owns.
func (s *replica) look(q *question) {
	var err error
	store := s.stored.Store()
	defer func() {
		if recovered := recover(); recovered != nil {
			err = fmt.Errorf("step %q: panic in a query: %v", q.Step, recovered)
		}
		if err != nil {
			q.answer.Fault = protocol.NewFault(protocol.EndJob, err)
		}
	}()
	step, _ := s.shape.topology.Step(q.Step)
	if step == nil || step.Answer == nil {
		err = fmt.Errorf("step %q answers no queries", q.Step)
		return
	}
	if q.answer.Data, err = step.Answer(store, q.Request); err == nil {
		err = store.Err()
	}
}

func (n *Node) reply(q *question) { n.tell(q.asker, protocol.Message{Answer: &q.answer}) }

// answerable takes the questions that the task can answer now. Until it is live,
// its state is behind what earlier answers may have shown.
func (r *runner) answerable() (questions []*question) {
	live := r.report.Phase == protocol.Live
	r.asked = slices.DeleteFunc(r.asked, func(q *question) bool {
		if live || q.AllowStale {
			q.answer.Stale, questions = q.AllowStale, append(questions, q)
		}
		return live || q.AllowStale
	})
	return questions
}

// answer runs between two steps of the task.
func (r *runner) answer(questions []*question) {
	if len(questions) == 0 {
		return
	}
	n := r.node
	if r.task != nil {
		r.task.WriteBack(false)
	}
	for _, q := range questions {
		r.state.look(q)
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, q := range questions {
		q.after = r.lastSnapshot
		if q.answer.Stale || q.answer.Fault.Action != protocol.NoAction {
			n.reply(q)
		} else {
			r.held = append(r.held, q)
		}
	}
	n.gauge()
}

func (r *runner) releaseAnswers() {
	r.held = slices.DeleteFunc(r.held, func(q *question) bool {
		firm := r.node.view.Completed > q.after
		if firm {
			r.node.reply(q)
		}
		return firm
	})
}
