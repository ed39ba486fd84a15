package operator

import (
	"fmt"
	"slices"

	"github.com/reprise-stream/reprise/encoding"
	"github.com/reprise-stream/reprise/internal/graph/plan"
	"github.com/reprise-stream/reprise/task"
)

// failedRequests holds the answers to requests that have gone to dead letters. A caller acts
// on one as on a reply, so it too leaves only when it is stable, and has a mark.
type failedRequests struct {
	answers []failedRequest
	// unmarked names a service whose answers have a ticket, but no mark yet.
	unmarked     string
	lastSnapshot task.Epoch
}

type failedRequest struct {
	service string
	notice  plan.Notice
	// It is stable with ticket, once that is set, or with a checkpoint after epoch.
	ticket uint64
	epoch  task.Epoch
}

// failRequests looks for them in a letter's text, since a record with an ID of its own may have
// any type by then, and may have crossed a shuffle as its mere description.
func (c *chain) failRequests(letter *DeadLetter) {
	for _, service := range c.services[letter.Step] {
		cause := fmt.Sprintf("step %q: %s", letter.Step, Clip(letter.Cause, maxErrorText))
		for id := range requestsIn(letter.Place + " " + letter.Record) {
			notice := plan.Notice{ID: id, Failure: cause}
			if send := c.failureSenders[service]; send != nil {
				send(task.MinTime, &notice)
			} else {
				c.failures.answers = append(c.failures.answers, failedRequest{service: service, notice: notice, epoch: c.failures.lastSnapshot})
			}
		}
	}
}

// A FailureWire leads to the step that remembers a service's answers. Its sender takes notices.
type FailureWire[T any] struct {
	TypedWire[T]
	Record func(plan.Notice) T
}

func (w FailureWire[T]) sender(c *Context, e *edge) any {
	send := singly(w.TypedWire.sender(c, e).(Handler[T]))
	return Emit[plan.Notice](func(at int64, notice *plan.Notice) { send(at, new(w.Record(*notice))) })
}

func (c *chain) stabilizeFailures() {
	f := &c.failures
	for i := len(f.answers) - 1; i >= 0 && f.answers[i].ticket == 0 && c.env.Live(); i-- {
		f.answers[i].ticket, f.unmarked = c.env.Stabilize(), f.answers[i].service
	}
}

func (c *chain) answerFailures() {
	if len(c.failures.answers) == 0 {
		return
	}
	c.failures.answers = slices.DeleteFunc(c.failures.answers, func(r failedRequest) bool {
		stable := r.ticket != 0 && r.ticket <= c.env.Stable() || r.epoch < c.completed
		if stable && c.steps[0].Notify != nil {
			c.steps[0].Notify(r.service, r.notice)
		}
		return stable
	})
}

// failuresKey is the name, in task.ChainSnapshot.Steps, of the answers that were still
// waiting. A task that starts from there does not meet their requests again.
const failuresKey = "\x00failures"

type storedFailure struct {
	Service string
	ID      plan.CallID
	Cause   string
}

var failuresCodec = encoding.LazyCodec[[]storedFailure]()

func (f *failedRequests) save(epoch task.Epoch, steps map[string][]byte) {
	f.lastSnapshot = epoch
	if len(f.answers) == 0 {
		return
	}
	stored := make([]storedFailure, len(f.answers))
	for i, r := range f.answers {
		stored[i] = storedFailure{r.service, r.notice.ID, r.notice.Failure}
	}
	steps[failuresKey] = failuresCodec().Append(nil, &stored)
}

func (f *failedRequests) restore(epoch task.Epoch, steps map[string][][]byte) error {
	f.lastSnapshot = epoch
	for _, data := range steps[failuresKey] {
		var stored []storedFailure
		if err := encoding.Whole(failuresCodec().DecodeCopy(data, &stored, nil)); err != nil {
			return fmt.Errorf("restoring the answers to failed requests: %w", err)
		}
		for _, s := range stored {
			// With the epoch 0 it is stable at once.
			f.answers = append(f.answers, failedRequest{service: s.Service, notice: plan.Notice{ID: s.ID, Failure: s.Cause}})
		}
	}
	return nil
}
