package checkpoint

import (
	"errors"
	"fmt"

	"github.com/reprise-stream/reprise/internal/cluster/registry"
)

var (
	// ErrConflict says that another coordinator has changed the record.
	ErrConflict = registry.ErrConflict
	// ErrDiscarded says that a snapshot was given up before it was written.
	ErrDiscarded = errors.New("the snapshot was discarded")
)

// A DamagedError says that a file is missing or does not hold what was written.
// A failure to reach the file is another error, since trying again may cure that.
type DamagedError struct {
	File   string
	Reason string
}

func (e *DamagedError) Error() string {
	return fmt.Sprintf("checkpoint file %s is damaged: %s", e.File, e.Reason)
}

// An IncompatibleError says that a step's stored state does not fit the job.
type IncompatibleError struct {
	Step   string
	Reason string
	// Drop is what restore.drop-steps must name to go on without that state.
	Drop string
}

func (e *IncompatibleError) Error() string {
	return fmt.Sprintf("cannot restore step %q: %s; to go on without that state, add %q to restore.drop-steps", e.Step, e.Reason, e.Drop)
}
