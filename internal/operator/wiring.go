package operator

import (
	"fmt"
	"strings"

	"github.com/reprise-stream/reprise/internal/state/hot"
)

// A Layout is a chain as the compiler describes it. Every task shares it.
type Layout struct {
	Job string
	// SharesRecords is the job's guarantee that no step changes a record that it is given.
	SharesRecords bool
	// Steps are in topological order. Only the first has inputs from other tasks.
	Steps []Step
	// Inputs are the vertex's input edges.
	Inputs []Input
	// DeadLetters is the output edge for failed records, or nil.
	DeadLetters *Send
	// Services has, by the label of any step of the job, the services whose replies depend on it.
	Services map[string][]string
	// Failures are the output edges for the failed requests of those that remember their answers.
	Failures []FailureSend
}

// A FailureSend has a FailureWire.
type FailureSend struct {
	Send
	Service string
}

// A Step is one operator of a Layout.
type Step struct {
	// Name is empty if nothing of the step has to outlive the job's shape.
	Name string
	Kind string
	// Label is what errors call the step.
	Label string
	// Keyed says that the step's input is partitioned by key.
	Keyed bool
	// Loads says that a later step waits for this one's output to load.
	Loads bool
	// HasEventTime says that the step is a source with event time.
	HasEventTime bool
	// Aligns says that it is a source whose drift in event time would cost later steps state.
	Aligns bool
	// Logs says that it can write to the causal log while it handles a record.
	Logs bool
	// KeyForm is set if it has hot state.
	KeyForm         *hot.Form
	Inputs, Outputs int
	TaskStateCodec  TaskStateCodec
	Open            func(*Context) (Hooks, error)
	// CarriesRequests says that its records belong to requests, and BeginsRequests that it gives them those.
	CarriesRequests, BeginsRequests bool

	// Feeds lists the steps of the same chain that read this one's outputs.
	Feeds []Feed
	// Sends lists the edges that do.
	Sends []Send
}

// Wiring describes all that the chain's own bytes in a checkpoint depend on. It leaves
// out labels, which change whenever a line is added to the job's source file.
func (l *Layout) Wiring() string {
	var text strings.Builder
	for _, input := range l.Inputs {
		fmt.Fprintf(&text, "input to %d\n", input.Port)
	}
	for _, step := range l.Steps {
		if step.Name != "" {
			fmt.Fprintf(&text, "%q", step.Name)
		} else {
			// Nothing migrates what a step without a name keeps.
			fmt.Fprintf(&text, "%s keeping %s", step.Kind, step.TaskStateCodec.Schema())
		}
		if step.HasEventTime {
			text.WriteString(" with event time")
		}
		for _, feed := range step.Feeds {
			fmt.Fprintf(&text, ", %d to step %d.%d", feed.Port, feed.Step, feed.StepPort)
		}
		for _, send := range step.Sends {
			fmt.Fprintf(&text, ", %d to edge %d", send.Port, send.Edge)
		}
		text.WriteByte('\n')
	}
	return text.String()
}

// A Feed joins an output port to an input port of a later step in the chain.
type Feed struct{ Port, Step, StepPort int }

// An Input joins an edge to an input port of the chain's first step.
type Input struct {
	Port int
	Wire Wire
}

// A Send joins an output port to an edge.
type Send struct {
	Port, Edge int
	Wire       Wire
}
