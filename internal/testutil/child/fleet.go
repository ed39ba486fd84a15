package child

import (
	"errors"
	"fmt"
	"io"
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
	command     func(worker int) Command
	log         io.Writer
	failed      chan error
	supervisors sync.WaitGroup

	mu sync.Mutex // guards the rest, and log
	// processes holds each worker's latest.
	processes []*Process
	cpu       time.Duration
	closed    bool
}

// StartFleet starts the workers, and writes "worker <i> pid <pid>" to log for every process.
func StartFleet(workers int, command func(worker int) Command, log io.Writer) (*Fleet, error) {
	f := &Fleet{command: command, log: log, failed: make(chan error, workers), processes: make([]*Process, workers)}
	for worker := range workers {
		p, err := f.start(worker)
		if err != nil {
			f.Close()
			return nil, err
		}
		f.supervisors.Go(func() {
			if err := f.supervise(worker, p); err != nil {
				f.failed <- err
			}
		})
	}
	return f, nil
}

// start returns no process once the fleet is closed.
func (f *Fleet) start(worker int) (*Process, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed {
		return nil, nil
	}
	p, err := f.command(worker).Start()
	if err != nil {
		return nil, fmt.Errorf("worker %d: %w", worker, err)
	}
	f.processes[worker] = p
	_, _ = fmt.Fprintf(f.log, "worker %d pid %d\n", worker, p.PID())
	return p, nil
}

func (f *Fleet) supervise(worker int, p *Process) (err error) {
	for falseStarts := 0; p != nil; p, err = f.start(worker) {
		began := time.Now()
		state := p.Wait()
		f.mu.Lock()
		f.cpu += state.UserTime() + state.SystemTime()
		f.mu.Unlock()
		falseStarts++
		if state.ExitCode() <= 0 || time.Since(began) > falseStartTime {
			falseStarts = 0
		}
		if falseStarts == maxFalseStarts {
			return fmt.Errorf("worker %d gave up %d times in a row, the last with %v", worker, falseStarts, state)
		}
	}
	return err
}

// Failed delivers an error for each worker that cannot be kept alive.
func (f *Fleet) Failed() <-chan error { return f.failed }

// PID returns a worker's process id, or 0 between two of its processes.
func (f *Fleet) PID(worker int) int {
	f.mu.Lock()
	defer f.mu.Unlock()
	if p := f.processes[worker]; p != nil && !p.Ended() {
		return p.PID()
	}
	return 0
}

// Signal sends a signal to some workers at once. It skips any that is already dead.
func (f *Fleet) Signal(signal syscall.Signal, workers ...int) (err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, worker := range workers {
		err = errors.Join(err, f.processes[worker].Signal(signal))
	}
	return err
}

// Close dismisses the workers, kills any that lingers, and waits for them all.
func (f *Fleet) Close() {
	f.mu.Lock()
	f.closed = true
	started := slices.DeleteFunc(slices.Clone(f.processes), func(p *Process) bool { return p == nil })
	f.mu.Unlock()
	for _, p := range started {
		_, _ = p.Input.Close(), p.Signal(syscall.SIGCONT)
		defer time.AfterFunc(closeGrace, func() { p.Kill() }).Stop()
	}
	f.supervisors.Wait()
}

// CPU returns the processor time of the processes that have ended: after Close,
// of them all.
func (f *Fleet) CPU() time.Duration {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.cpu
}
