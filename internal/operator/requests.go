package operator

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/reprise-stream/reprise/internal/plan"
	"github.com/reprise-stream/reprise/task"
)

// A record that fails may have any type by then, and may have crossed a shuffle as its mere
// description. So the description is where its request is looked for. No user's text can
// pass for one, since it would need the caller's random number.
var requestInText = regexp.MustCompile(`request#([0-9a-f]{16})-(\d+)`)

func describeRequest(id plan.CallID) string {
	return fmt.Sprintf("request#%016x-%d", id.Caller, id.Number)
}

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

func (c *chain) failRequests(letter *DeadLetter) {
	for _, step := range c.steps {
		if step.Name() != letter.Step || len(step.spec.Services) == 0 || step.Notify == nil {
			continue
		}
		cause := fmt.Sprintf("step %q: %s", letter.Step, clip(letter.Cause, maxErrorText))
		for _, match := range requestInText.FindAllStringSubmatch(letter.Record, -1) {
			caller, _ := strconv.ParseUint(match[1], 16, 64)
			number, _ := strconv.ParseUint(match[2], 10, 64)
			notice := plan.Notice{ID: plan.CallID{Caller: caller, Number: number}, Failure: cause}
			for _, service := range step.spec.Services {
				c.requests.answers = append(c.requests.answers, failedRequest{service: service, notice: notice, epoch: c.requests.lastSnapshot})
			}
		}
	}
}

func (c *chain) secureFailures() {
	f := &c.requests
	for i := len(f.answers) - 1; i >= 0 && f.answers[i].ticket == 0 && c.env.Live(); i-- {
		f.answers[i].ticket, f.unmarked = c.env.Secure(), f.answers[i].service
	}
}

func (c *chain) answerFailures() {
	if len(c.requests.answers) == 0 {
		return
	}
	c.requests.answers = slices.DeleteFunc(c.requests.answers, func(r failedRequest) bool {
		stable := r.ticket != 0 && r.ticket <= c.env.Secured() || r.epoch < c.completed
		if stable {
			c.steps[0].Notify(r.service, r.notice)
		}
		return stable
	})
}

// answerLastFailures is for a task that is handed over at the checkpoint which its answers
// were waiting for. Its successor will not meet those requests again.
func (c *chain) answerLastFailures() {
	if len(c.requests.answers) > 0 && c.steps[0].Completed() == c.requests.lastSnapshot {
		c.completed = c.requests.lastSnapshot
		c.answerFailures()
	}
}
