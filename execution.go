package reprise

import (
	"context"
	"errors"
	"fmt"

	"github.com/reprise-stream/reprise/internal/checkpoint"
	"github.com/reprise-stream/reprise/internal/coordinator"
	"github.com/reprise-stream/reprise/internal/dag"
	"github.com/reprise-stream/reprise/internal/disk"
	"github.com/reprise-stream/reprise/internal/worker"
)

// ErrClosed is what [Execution.Wait] returns if Close came before the end of the job.
var ErrClosed = worker.ErrClosed

// An Execution is this process's part in a running job. It is safe for concurrent use.
type Execution struct {
	engine *Engine
	job    *dag.Job
	cfg    Config
	process
	// ended is closed when everything has been given back.
	ended             chan struct{}
	outcome, closeErr error
}

func (x *Execution) supervise(ctx context.Context) {
	select {
	case <-ctx.Done():
		x.node.Stop(context.Cause(ctx))
	case <-x.node.Done():
	}
	x.outcome, x.closeErr = x.node.Outcome(), x.lasting.undo()
	if x.engine.single {
		x.closeErr = errors.Join(x.closeErr, x.engine.closePort())
	}
	close(x.ended)
}

func (x *Execution) hasEnded() bool {
	select {
	case <-x.ended:
		return true
	default:
		return false
	}
}

// Engine returns the engine that runs the job.
func (x *Execution) Engine() *Engine { return x.engine }

// Name returns the job's name.
func (x *Execution) Name() string { return x.job.Name() }

// Wait returns when the job has ended and has given everything back. It returns nil
// if the input ended or the job was stopped, and all output is committed.
func (x *Execution) Wait() error {
	<-x.ended
	if x.closeErr != nil {
		return errors.Join(x.outcome, x.closeErr)
	}
	return x.outcome
}

// Close ends this process's part in the job at once, and gives everything back.
// Nothing is lost: other workers take over its tasks, or the next start on the same
// state folder goes on from the last checkpoint. It waits for the job's functions,
// sources and sinks to return, having cancelled their contexts.
func (x *Execution) Close() error {
	x.node.Stop(ErrClosed)
	<-x.ended
	return x.closeErr
}

// Savepoint takes a checkpoint and copies it to dir, which must not hold one yet,
// while the job goes on. Config.Restore starts a job from it. The folder is on the
// coordinator's machine. If ctx ends first, the request still stands.
func (x *Execution) Savepoint(ctx context.Context, dir string) error { return x.save(ctx, dir, false) }

// Stop takes a savepoint, commits the output up to it and none after it, and ends
// the job in all its processes. If the savepoint cannot be written, the job goes on.
func (x *Execution) Stop(ctx context.Context, dir string) error {
	if err := x.save(ctx, dir, true); err != nil {
		return err
	}
	return x.Wait()
}

// Rescale changes how many tasks run each step, in all the job's processes, and returns
// when they run.
func (x *Execution) Rescale(context.Context, int) error { return errors.ErrUnsupported }

func (x *Execution) beginDrain()                      {}
func (x *Execution) awaitDrain(context.Context) error { return errors.ErrUnsupported }

func (x *Execution) save(ctx context.Context, dir string, stop bool) error {
	if dir == "" {
		return errors.New("savepoint: the folder's name is empty")
	}
	err := checkpoint.CheckVacant(checkpoint.Folder(disk.OS, dir))
	if err == nil {
		done := make(chan error, 1)
		x.node.Save(&coordinator.Savepoint{Dir: dir, Stop: stop, Done: func(err error) { done <- err }})
		select {
		case err = <-done:
		case <-ctx.Done():
			err = context.Cause(ctx)
		}
	}
	if err != nil {
		return fmt.Errorf("savepoint: %w", err)
	}
	return nil
}
