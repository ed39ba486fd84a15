package operator

import (
	"fmt"
	"slices"

	"github.com/reprise-stream/reprise/internal/graph/plan"
)

// AppendMarks implements task.Chain.
func (c *chain) AppendMarks(dst []byte) []byte {
	if service := c.failures.unmarked; service != "" {
		dst, c.failures.unmarked = plan.Mark{Step: service}.Append(dst), ""
	}
	for _, step := range c.steps {
		if step.hooks.Mark == nil {
			continue
		}
		if mark, fresh := step.hooks.Mark(); fresh {
			dst = mark.Append(dst)
		}
	}
	return dst
}

// CheckMarks implements task.Chain.
func (c *chain) CheckMarks(logged []byte) {
	marks, err := plan.ParseMarks(logged)
	if err != nil {
		c.fail(err)
	}
	for _, mark := range marks {
		if mark.OfFailure() {
			continue // The log's Skips have shown that the requests failed again.
		}
		at := slices.IndexFunc(c.steps, func(step *Context) bool { return step.Name() == mark.Step && step.hooks.CheckMark != nil })
		if at < 0 {
			c.fail(fmt.Errorf("the causal log has a mark of %q, which is no immediate sink of this task", mark.Step))
			return
		}
		c.steps[at].hooks.CheckMark(mark)
	}
}

// Behind implements task.Chain.
func (c *chain) Behind() bool {
	return slices.ContainsFunc(c.steps, func(step *Context) bool { return step.hooks.Behind != nil && step.hooks.Behind() })
}

// Releasing implements task.Chain.
func (c *chain) Releasing() bool {
	return slices.ContainsFunc(c.steps, func(step *Context) bool { return step.hooks.Releasing != nil && step.hooks.Releasing() })
}
