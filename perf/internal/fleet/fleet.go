// Package fleet keeps a number of worker processes alive, and kills them on demand.
package fleet

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"sync"
	"syscall"
	"time"
)

const (
	// A worker that gives up this often in a row, each time soon after its start,
	// will never run. Deaths by a signal and clean exits, as after a drain, do not count.
	maxFalseStarts = 5
	falseStartTime = 5 * time.Second
	// closeGrace is how long a worker gets to end by itself.
	closeGrace = 5 * time.Second
)

// A Fleet is a set of workers, numbered from 0. Each is started again whenever
// it dies. Goroutines may share a Fleet.
type Fleet struct {
	command func(worker int) *exec.Cmd
	log     io.Writer
	// Every worker reads lifeline as its standard input. Nothing is ever written,
	// so it ends just when this process closes the other end, or dies.
	lifeline, otherEnd *os.File
	failed             chan error
	supervisors        sync.WaitGroup

	mu        sync.Mutex // guards the rest, and log
	processes []*os.Process
	cpu       time.Duration
	closed    bool
}

// Start starts the workers, and writes "worker <i> pid <pid>" to log for every
// process. The command must leave Stdin unset, and its program should end with
// [Dismissed]. A wrapper such as "ip netns exec" must exec the worker, not fork it.
func Start(workers int, command func(worker int) *exec.Cmd, log io.Writer) (*Fleet, error) {
	f := &Fleet{command: command, log: log, failed: make(chan error, workers), processes: make([]*os.Process, workers)}
	var err error
	if f.lifeline, f.otherEnd, err = os.Pipe(); err != nil {
		return nil, err
	}
	for worker := range workers {
		started := make(chan struct{})
		f.supervisors.Go(func() { f.supervise(worker, sync.OnceFunc(func() { close(started) })) })
		<-started
	}
	select {
	case err := <-f.failed:
		f.Close()
		return nil, err
	default:
		return f, nil
	}
}

func (f *Fleet) supervise(worker int, started func()) {
	// The signal for a parent's death is tied to the thread that forked.
	runtime.LockOSThread()
	defer started()
	for falseStarts := 0; ; {
		cmd, err := f.spawn(worker)
		if err != nil {
			f.failed <- fmt.Errorf("worker %d: %w", worker, err)
		}
		if cmd == nil {
			return
		}
		started()
		began := time.Now()
		state := f.reap(worker, cmd)
		falseStarts++
		if state.ExitCode() <= 0 || time.Since(began) > falseStartTime {
			falseStarts = 0
		}
		if falseStarts == maxFalseStarts {
			f.failed <- fmt.Errorf("worker %d gave up %d times in a row, the last with %v", worker, falseStarts, state)
			return
		}
	}
}

// spawn returns no command once the fleet is closed.
func (f *Fleet) spawn(worker int) (*exec.Cmd, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed {
		return nil, nil
	}
	cmd := f.command(worker)
	cmd.Stdin = f.lifeline
	dieWithParent(cmd)
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	f.processes[worker] = cmd.Process
	_, _ = fmt.Fprintf(f.log, "worker %d pid %d\n", worker, cmd.Process.Pid)
	return cmd, nil
}

func (f *Fleet) reap(worker int, cmd *exec.Cmd) *os.ProcessState {
	_ = cmd.Wait() // The state says how it ended.
	f.mu.Lock()
	defer f.mu.Unlock()
	f.processes[worker] = nil
	f.cpu += cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	return cmd.ProcessState
}

// Failed delivers an error for each worker that cannot be kept alive.
func (f *Fleet) Failed() <-chan error { return f.failed }

// PID returns a worker's process id, or 0 between two of its processes.
func (f *Fleet) PID(worker int) int {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.processes[worker] == nil {
		return 0
	}
	return f.processes[worker].Pid
}

// Signal sends a signal to some workers at once. It skips any that is already dead.
func (f *Fleet) Signal(signal syscall.Signal, workers ...int) (err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for worker, process := range f.processes {
		if process == nil || !slices.Contains(workers, worker) {
			continue
		}
		if failure := process.Signal(signal); !errors.Is(failure, os.ErrProcessDone) {
			err = errors.Join(err, failure)
		}
	}
	return err
}

// Close dismisses the workers, kills any that lingers, and waits for them all.
func (f *Fleet) Close() {
	f.mu.Lock()
	f.closed = true
	everyone := make([]int, len(f.processes))
	f.mu.Unlock()
	for worker := range everyone {
		everyone[worker] = worker
	}
	_ = f.otherEnd.Close()
	_ = f.Signal(syscall.SIGCONT, everyone...)
	impatience := time.AfterFunc(closeGrace, func() { _ = f.Signal(syscall.SIGKILL, everyone...) })
	f.supervisors.Wait()
	impatience.Stop()
	_ = f.lifeline.Close()
}

// CPU returns the processor time of the processes that have ended: after Close,
// of them all.
func (f *Fleet) CPU() time.Duration {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.cpu
}

// Dismissed is for a worker's own process. The channel is closed when the fleet
// is, or when the fleet's process has died.
func Dismissed() <-chan struct{} {
	dismissed := make(chan struct{})
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		close(dismissed)
	}()
	return dismissed
}
