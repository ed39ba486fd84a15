package operator

import (
	"errors"

	"github.com/reprise-stream/reprise/task"
)

// A PermanentError is a connector's error that a restart would not cure.
type PermanentError struct{ Err error }

func (e PermanentError) Error() string { return e.Err.Error() }

func (e PermanentError) Unwrap() error { return e.Err }

// A RejectedError is a sink's refusal of one record.
type RejectedError struct{ Err error }

func (e RejectedError) Error() string { return e.Err.Error() }

func (e RejectedError) Unwrap() error { return e.Err }

// ConnectorError decides whether a connector's error restarts the task or ends
// the job.
func (c *Context) ConnectorError(err error) error {
	var panicked *PanicError
	if errors.As(err, new(PermanentError)) || errors.As(err, &panicked) {
		return &StepError{Step: c.Name(), Err: err}
	}
	return &task.ConnectorError{Step: c.Name(), Err: err}
}

// FailConnector ends the task with the ConnectorError.
func (c *Context) FailConnector(err error) { c.chain.fail(c.ConnectorError(err)) }

// Owns reports whether this task answers for a slot or a former subtask.
func (c *Context) Owns(n int) bool { return int(uint(n)%uint(c.Parallelism)) == c.Subtask }

// Mix adds a value to a running hash that depends on the order of its values. Logs and marks store it.
func Mix(sum, value uint64) uint64 { return (sum<<5 | sum>>59 + value + 1) * 0x9E3779B97F4A7C15 }
