package hosted

import (
	"errors"

	"github.com/reprise-stream/reprise/internal/cluster/protocol"
	"github.com/reprise-stream/reprise/internal/state"
	"github.com/reprise-stream/reprise/internal/storage/checkpoint"
	"github.com/reprise-stream/reprise/replay"
	"github.com/reprise-stream/reprise/task"
)

// fail reports a fault. The task then waits to be stopped.
func (r *runner) fail(fault protocol.Fault) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.report.Fault.Action == protocol.NoAction && !r.stopped {
		r.report.Fault = fault
		r.cfg.Changed()
	}
}

// Classify finds the action that an error calls for, or else gives it the usual one.
func Classify(err error, usual protocol.Action) protocol.Fault {
	switch {
	case Permanent(err):
		usual = protocol.EndJob
	case is[*replay.OrphanError](err), is[*replay.DivergedError](err), is[*task.LostFramesError](err):
		usual = protocol.RollBack
	case is[*task.DoubtError](err):
		usual = protocol.Abandon
	case is[*task.ConnectorError](err):
		usual = protocol.Restart
	}
	return protocol.NewFault(usual, err)
}

// Permanent reports an error of the state store that trying again cannot cure.
func Permanent(err error) bool {
	return is[*checkpoint.DamagedError](err) || is[*state.BudgetError](err)
}

func is[E error](err error) bool {
	_, found := errors.AsType[E](err)
	return found
}
