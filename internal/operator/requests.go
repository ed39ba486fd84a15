package operator

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/reprise-stream/reprise/encoding"
	"github.com/reprise-stream/reprise/internal/graph/plan"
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
		cause := fmt.Sprintf("step %q: %s", letter.Step, Clip(letter.Cause, maxErrorText))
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

func (c *chain) stabilizeFailures() {
	f := &c.requests
	for i := len(f.answers) - 1; i >= 0 && f.answers[i].ticket == 0 && c.env.Live(); i-- {
		f.answers[i].ticket, f.unmarked = c.env.Stabilize(), f.answers[i].service
	}
}

func (c *chain) answerFailures() {
	if len(c.requests.answers) == 0 {
		return
	}
	c.requests.answers = slices.DeleteFunc(c.requests.answers, func(r failedRequest) bool {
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
