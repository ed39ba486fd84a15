package stream

import (
	"github.com/reprise-stream/reprise/internal/graph/dag"
	"github.com/reprise-stream/reprise/internal/operator"
)

// A Job is a graph of steps, from sources to sinks. Building one does nothing and
// cannot fail: mistakes are reported together when the job is run. One goroutine
// builds a job, and does not change it once it runs.
type Job dag.Job

// NewJob returns an empty job.
func NewJob(name string) *Job { return (*Job)(dag.NewJob(name)) }

// Name returns the job's name.
func (j *Job) Name() string { return (*dag.Job)(j).Name() }

// ShareRecords promises that no function of the job changes the slices, maps or pointers of a
// record that it is given. That spares the copy which each reader of a stream otherwise gets,
// and that of a record which a step may emit again or keep.
func (j *Job) ShareRecords() { (*dag.Job)(j).ShareRecords() }

// A DeadLetter describes a record that a step could not handle.
type DeadLetter struct {
	// Step is the step's name, or else its kind and where the job's code adds it.
	Step string `json:"step"`
	// Cause is the text of the error or panic.
	Cause string `json:"cause"`
	// Record is the record as text, up to 1 MiB: what the source read if it could
	// not be decoded, else its fields.
	Record string `json:"record"`
	// Place is where the source read it, if the step runs in the source's task.
	Place string `json:"place,omitempty"`
}

// DeadLetters sends every record that fails to a sink, and lets the job go on.
// Without it, the first ends the job. A record fails if a source cannot decode it,
// a function of the job returns an error for it or panics, or a sink rejects it.
// The counter "dead-letters" says how many did.
func (j *Job) DeadLetters(name string, sink Sink[DeadLetter]) SinkStep {
	step := dag.NewStep((*dag.Job)(j), name, "sink")
	in := dag.DeadLetters(step)
	writeTo(step, sink, func(c *operator.Context, write operator.Handler[DeadLetter]) {
		in.Listen(c, operator.Mapping(c, write, func(_ *operator.Cursor, b operator.Batch[operator.DeadLetter], letters []DeadLetter) error {
			for k, s := range b.Selection {
				letters[k] = DeadLetter(b.Records[s.Index])
			}
			return nil
		}))
	})
	return SinkStep{step}
}
