package stream

import (
	"log/slog"
	"time"

	"github.com/reprise-stream/reprise/internal/operator"
)

// An Instance tells a source or sink which of a step's parallel tasks it serves.
type Instance struct {
	Job, Step string
	// FormerJob is the name that the job had before it was renamed, or empty.
	FormerJob string
	// Subtask counts from 0 and is less than Parallelism.
	Subtask, Parallelism int
	// Incarnation is higher after every restart of the task or of the whole job.
	Incarnation uint64
	// Restored is the epoch of the checkpoint that the task starts from, or 0.
	Restored uint64
	// Immediate tells a sink that it commits immediately, and so needs an [Appender].
	Immediate bool
	Logger    *slog.Logger
	// Wake makes the task ask a source again. Any goroutine may call it.
	Wake func()
	// Elapsed reads a clock that never falls, for pacing. Tests replace it with
	// a manual one. Only the task's goroutine may call it.
	Elapsed func() time.Duration
	// Known tells a source how far its splits have come, as restored and as read since.
	// Only Open and Splits may call it. It is nil for a sink.
	Known func() []Progress

	yield func()
}

// Yield lets the host program's goroutines run. Any goroutine may call it, and one that
// computes for long, as in compressing, should about every 200 µs.
func (i Instance) Yield() {
	if i.yield != nil {
		i.yield()
	}
}

// Owns reports whether this task is responsible for a split's Slot, or for what
// a former subtask of that number left behind.
func (i Instance) Owns(n int) bool { return int(uint(n)%uint(i.Parallelism)) == i.Subtask }

// Permanent marks an error of a source or sink that trying again cannot cure,
// such as a missing file. It ends the job. Any other error restarts the task,
// which opens the connector anew. In a [Call] it marks an error as not worth a retry.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return operator.PermanentError{Err: err}
}

// Reject marks an error of [Writer.Write] as the fault of that one record, of
// which nothing was written. The record goes to the job's dead letters, or ends
// the job if it has none.
func Reject(err error) error {
	if err == nil {
		return nil
	}
	return operator.RejectedError{Err: err}
}

func instanceOf(c *operator.Context) Instance {
	return Instance{
		Job: c.Job, FormerJob: c.FormerJob, Step: c.Name(), Subtask: c.Subtask, Parallelism: c.Parallelism,
		Incarnation: c.Incarnation, Restored: uint64(c.Restored.Epoch),
		Logger: c.Logger.With("step", c.Name()), Wake: c.Env.Wake, Elapsed: c.Env.Elapsed, yield: c.Yield,
	}
}
