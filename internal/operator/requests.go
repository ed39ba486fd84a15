package operator

import (
	"fmt"
	"regexp"
	"strconv"

	"github.com/reprise-stream/reprise/internal/plan"
)

// A record that fails may have any type by then, and may have crossed a shuffle as its mere
// description. So the description is where its request is looked for. No user's text can
// pass for one, since it would need the caller's random number.
var requestInText = regexp.MustCompile(`request#([0-9a-f]{16})-(\d+)`)

func describeRequest(id plan.CallID) string {
	return fmt.Sprintf("request#%016x-%d", id.Caller, id.Number)
}

// failRequests tells the callers of the requests in a dead letter that no reply will come.
func (c *chain) failRequests(letter *DeadLetter) {
	for _, step := range c.steps {
		if step.Name() != letter.Step || len(step.spec.Services) == 0 || step.Notify == nil {
			continue
		}
		cause := fmt.Sprintf("step %q: %s", letter.Step, clip(letter.Cause, maxErrorText))
		for _, match := range requestInText.FindAllStringSubmatch(letter.Record, -1) {
			caller, _ := strconv.ParseUint(match[1], 16, 64)
			number, _ := strconv.ParseUint(match[2], 10, 64)
			for _, service := range step.spec.Services {
				step.Notify(service, plan.Notice{ID: plan.CallID{Caller: caller, Number: number}, Failure: cause})
			}
		}
	}
}
