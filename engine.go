package reprise

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/reprise-stream/reprise/internal/graph/dag"
	"github.com/reprise-stream/reprise/internal/runner"
	"github.com/reprise-stream/reprise/internal/sched"
	"github.com/reprise-stream/reprise/internal/settings"
	"github.com/reprise-stream/reprise/internal/storage/checkpoint"
	"github.com/reprise-stream/reprise/stream"
)

// Run runs a job in this process until its input ends and its output is committed,
// it fails, or ctx ends. It opens no port, and has given back every goroutine, file
// and mapping when it returns. A job that is cut short goes on where it was at the
// next Run in the same working directory; see Config.StateDir.
func Run(ctx context.Context, job *stream.Job) error {
	execution, err := Start(ctx, job, DefaultConfig())
	if err != nil {
		return err
	}
	return execution.Wait()
}

// Start runs one job as [Engine.Start] does, in an engine that ends with it.
func Start(ctx context.Context, job *stream.Job, cfg Config) (*Execution, error) {
	e, err := Open(cfg)
	if err != nil {
		failedToStart(job, err)
		return nil, err
	}
	e.single = true
	execution, err := e.Start(ctx, job, cfg)
	if err != nil {
		return nil, errors.Join(err, e.Close())
	}
	return execution, nil
}

// maxJobs is how many jobs an engine runs at once.
const maxJobs = 1024

// An Engine is this process as a worker: it has one name and one port, and runs any
// number of jobs. It is safe for concurrent use.
type Engine struct {
	cfg        settings.Settings
	port       *runner.Port
	processors *sched.Processors
	// single says that the engine ends with its one job.
	single bool
	// release gives back what the jobs share.
	release func() error

	// starting is held while a job starts, which can take long.
	starting sync.Mutex
	mu       sync.Mutex
	jobs     []*Execution
	// refusal says why no more jobs can start.
	refusal error
}

// Open returns an engine without jobs. Of the Config it uses what belongs to the whole
// process: CPUShare, Name, Zone, Listen, Advertise, ClusterName, the TLS files and Insecure.
func Open(cfg Config) (*Engine, error) {
	if err := cfg.Validate(); err != nil {
		return nil, err
	}
	e := &Engine{cfg: settings.Settings(cfg)}
	var err error
	if e.processors, err = sched.NewProcessors(cfg.CPUShare); err != nil {
		return nil, err
	}
	if e.port, err = runner.OpenPort(e.cfg); err != nil {
		return nil, errors.Join(err, e.processors.Close())
	}
	e.release = sync.OnceValue(func() error { return errors.Join(e.port.Close(), e.processors.Close()) })
	return e, nil
}

// Start checks the job, the Config and any stored state, and then runs the job in
// the background until it ends or is closed. The end of ctx closes it. It does not wait for other
// processes to join. If the state folder holds checkpoints, the job goes on from the
// last one. Where the coordinator is elected, the winner checks them, and Wait tells.
//
// Each job has its own name, memory, checkpoints and coordinator, and fails alone. What
// Open used of its Config must be the same in this one.
func (e *Engine) Start(ctx context.Context, job *stream.Job, cfg Config) (*Execution, error) {
	x, err := e.start(ctx, job, settings.Settings(cfg))
	if err != nil {
		failedToStart(job, err)
	}
	return x, err
}

// failedToStart gives the cause to the pushes that wait for a job.
func failedToStart(job *stream.Job, err error) {
	if job != nil {
		(*dag.Job)(job).FailedToStart(err)
	}
}

func (e *Engine) start(ctx context.Context, job *stream.Job, cfg settings.Settings) (*Execution, error) {
	if job == nil {
		return nil, errors.New("reprise: the job is nil")
	}
	if err := errors.Join(cfg.Validate(), e.cfg.CheckSameProcess(cfg)); err != nil {
		return nil, err
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	e.starting.Lock()
	defer e.starting.Unlock()
	x := &Execution{engine: e, job: (*dag.Job)(job), cfg: cfg, ended: make(chan struct{})}
	if err := e.checkRoom(x); err != nil {
		return nil, err
	}
	var err error
	if x.runner, err = runner.Start(ctx, x.job, cfg, e.port, e.processors); err != nil {
		return nil, err
	}
	e.mu.Lock()
	// An ended job stays listed, so that its failure can be seen, until it makes room.
	e.jobs = append(slices.DeleteFunc(e.jobs, func(old *Execution) bool {
		return old.hasEnded() && (old.Name() == x.Name() || len(e.jobs) >= maxJobs)
	}), x)
	e.mu.Unlock()
	go x.supervise(ctx)
	return x, nil
}

func (e *Engine) checkRoom(x *Execution) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	running := slices.DeleteFunc(slices.Clone(e.jobs), (*Execution).hasEnded)
	switch {
	case e.refusal != nil:
		return e.refusal
	case e.single && len(e.jobs) > 0:
		return errors.New("reprise: this engine ends with its one job; for several, make it with reprise.Open")
	case len(running) >= maxJobs:
		return fmt.Errorf("reprise: an engine runs at most %d jobs", maxJobs)
	}
	for _, other := range running {
		switch {
		case other.Name() == x.Name():
			return fmt.Errorf("reprise: the engine already runs a job named %q", x.Name())
		case sharesStore(x.cfg, other.cfg):
			return fmt.Errorf("state.dir: job %q keeps its checkpoints there; each job needs a place of its own", other.Name())
		}
	}
	return nil
}

// sharesStore reports that two jobs would overwrite each other's checkpoints.
func sharesStore(a, b settings.Settings) bool {
	place := checkpoint.Place(a.Checkpoints, a.StateDir)
	return place != "" && place == checkpoint.Place(b.Checkpoints, b.StateDir)
}

// Jobs lists the jobs in the order of their start. One that has ended is listed until
// another of its name starts.
func (e *Engine) Jobs() []*Execution {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Clone(e.jobs)
}

// Addr returns the address at which the others reach this process, or "" if it does
// not listen.
func (e *Engine) Addr() string { return e.port.Addr }

// Drain hands this process's tasks to their standbys at a checkpoint, so that nothing
// is replayed, and returns when it can close without any task restarting. Call it on
// SIGTERM, and then Close. Where no other worker can take the tasks, the job takes a last
// checkpoint, commits its output and rests. If ctx ends first, the drain goes on. It cannot be undone.
//
// With failover=full or a weaker guarantee, all tasks restart from that checkpoint.
func (e *Engine) Drain(ctx context.Context) error {
	for _, x := range e.Jobs() {
		x.runner.Node.Drain() // These need not wait for a job that is starting.
	}
	var jobs []*Execution
	var drained []<-chan struct{}
	begun := make(chan struct{})
	go func() {
		defer close(begun)
		jobs = e.refuse(errors.New("reprise: the engine has been drained"))
		for _, x := range jobs {
			drained = append(drained, x.runner.Node.Drain())
		}
	}()
	select {
	case <-begun:
	case <-ctx.Done():
		return fmt.Errorf("draining the engine: %w", context.Cause(ctx))
	}
	for i, x := range jobs {
		select {
		case <-drained[i]:
		case <-x.runner.Node.Done():
		case <-ctx.Done():
			return fmt.Errorf("draining job %q: %w", x.Name(), context.Cause(ctx))
		}
	}
	return nil
}

// Close closes every job, as [Execution.Close] does, and then the port.
func (e *Engine) Close() error {
	jobs := e.refuse(ErrClosed)
	for _, x := range jobs {
		x.runner.Node.Close(ErrClosed)
	}
	finish := func() (err error) {
		for _, x := range jobs {
			err = errors.Join(err, x.awaitClosed())
		}
		return errors.Join(err, e.release())
	}
	if sched.Inside() {
		go finish() //nolint:errcheck // Wait returns each job's error, and the next Close the port's.
		return nil
	}
	return finish()
}

// refuse lets no more jobs start, and returns those that have.
func (e *Engine) refuse(why error) []*Execution {
	e.starting.Lock()
	defer e.starting.Unlock()
	e.mu.Lock()
	defer e.mu.Unlock()
	if !errors.Is(e.refusal, ErrClosed) {
		e.refusal = why
	}
	return slices.Clone(e.jobs)
}
