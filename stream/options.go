package stream

import (
	"fmt"

	"github.com/reprise-stream/reprise/internal/graph/dag"
)

// mistakes collects what is wrong with options, until there is a step to blame.
type mistakes []string

func (m *mistakes) require(ok bool, format string, args ...any) {
	if !ok {
		*m = append(*m, fmt.Sprintf(format, args...))
	}
}

func (m *mistakes) report(step *dag.Step) {
	for _, mistake := range *m {
		step.Errorf("%s", mistake)
	}
}

func applyOptions[C any, O ~func(*C)](config *C, found *mistakes, options []O) {
	for _, option := range options {
		found.require(option != nil, "one of its options is nil")
		if option != nil {
			option(config)
		}
	}
}
