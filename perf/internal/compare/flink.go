package compare

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"
)

// roomyHeapMiB returns the heap of each task manager when only speed counts. The
// joins keep every event, so longer runs need more.
func (env *Env) roomyHeapMiB() int {
	if env.Duration > 2*time.Second {
		return 4096
	}
	return 2048
}

// A heap is that of each task manager. One that is touched beforehand is faster, and all resident.
type heap struct {
	mib     int
	touched bool
}

// A flink is a session cluster that runs one job after another, and so stays warm.
type flink struct {
	cluster
	env *Env
}

// A dialect is a module of perf/peers with Flink's programs, and the class of its job manager.
type dialect struct{ module, jobManager string }

var (
	dataStream = dialect{"flink", "reprise.peers.flink.JobManager"}
	flinkSQL   = dialect{"flink-sql", "reprise.peers.sql.Main"}
)

// startFlink starts a job manager, and a task manager with one slot for each worker.
func (env *Env) startFlink(ctx context.Context, d dialect, h heap) (_ *flink, err error) {
	module, err := env.Build(ctx, d.module)
	if err != nil {
		return nil, err
	}
	dir, err := env.Dir("flink")
	if err != nil {
		return nil, err
	}
	f := &flink{env: env}
	defer func() {
		if err != nil {
			f.stop()
		}
	}()
	common := []string{
		"-XX:+UseSerialGC", "-XX:+ExitOnOutOfMemoryError", "-XX:-UseDynamicNumberOfCompilerThreads", "-XX:-UsePerfData",
		"-Djava.io.tmpdir=" + dir, "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
		"--add-opens=java.base/java.lang=ALL-UNNAMED", "--add-opens=java.base/java.util=ALL-UNNAMED",
	}
	// The job manager is off the data path: the optimizing compiler would only take a core from the tasks.
	small := slices.Concat(common, []string{"-Xms32m", "-Xmx256m", "-XX:TieredStopAtLevel=1"})
	if f.coordinator, err = env.Start("jobmanager", module.Java(small, d.jobManager)); err != nil {
		return nil, err
	}
	port, err := f.coordinator.Expect(ctx, "listening")
	if err != nil {
		return nil, err
	}
	options := slices.Concat(common, []string{fmt.Sprintf("-Xms%dm", h.mib), fmt.Sprintf("-Xmx%dm", h.mib), "-XX:MaxDirectMemorySize=1g"})
	if h.touched {
		options = append(options, "-XX:+UseTransparentHugePages", "-XX:+AlwaysPreTouch")
	}
	network := fmt.Sprintf("%dm", 8*env.Workers)
	for i := range env.Workers {
		worker, err := env.Start(fmt.Sprint("taskmanager", i), module.Java(options, "reprise.peers.flink.TaskManager",
			"jobmanager.rpc.port="+port, "taskmanager.numberOfTaskSlots=1",
			"taskmanager.memory.network.min="+network, "taskmanager.memory.network.max="+network))
		if err != nil {
			return nil, err
		}
		f.workers = append(f.workers, worker)
	}
	return f, nil
}

// flinkForNextQuery replaces the JVMs of the query before, if there was one, unless they are to be shared.
func (env *Env) flinkForNextQuery(ctx context.Context, f *flink) (*flink, error) {
	if f != nil && env.SharedJVMs {
		return f, nil
	}
	f.stop()
	return env.startFlink(ctx, dataStream, heap{env.roomyHeapMiB(), true})
}

// stop does nothing to a nil flink.
func (f *flink) stop() {
	if f != nil {
		f.all().Kill()
	}
}

func (f *flink) run(ctx context.Context, job Job) (Run, error) {
	return f.env.withState(job, func(job Job) (run Run, err error) {
		if err := f.broadcast(ctx, "prepare", "prepared"); err != nil {
			return run, err
		}
		if _, err := f.coordinator.Ask(ctx, job.line(), "submitted"); err != nil {
			return run, err
		}
		for _, p := range f.all() {
			if err := p.ResetPeakRSS(); err != nil {
				return run, err
			}
		}
		if run, err = f.time(ctx, job); err != nil {
			return run, err
		}
		if job.Input != "" {
			run.Checkpoints-- // As on our side, the last one ends the job.
		}
		_, err = f.coordinator.Ask(ctx, "finish", "finished")
		return run, err
	})
}

// awaitIdle waits until the JVMs have stopped compiling, or for ten durations. They go on for
// seconds after a run, which the next run, of whichever side, would pay for.
func (f *flink) awaitIdle(ctx context.Context) error {
	const look, mostBusy = 200 * time.Millisecond, 40 * time.Millisecond
	for deadline := time.Now().Add(10 * f.env.Duration); time.Now().Before(deadline); {
		before, err := f.all().CPU()
		if err = cmp.Or(err, context.Cause(ctx)); err != nil {
			return err
		}
		time.Sleep(look)
		after, err := f.all().CPU()
		if err != nil || after-before <= mostBusy {
			return err
		}
	}
	return nil
}

// side returns one side for Alternate.
func (f *flink) side(ctx context.Context, job Job) func() (Run, error) {
	return func() (Run, error) { return f.run(ctx, job) }
}

// warm repeats a job until the compilers have little left to do and it gets no
// faster, and returns its best rate by the clock. Each run is given as many events
// as resize makes of the best rate so far.
func warm(ctx context.Context, runOnFlink runner, job Job, resize func(perSecond float64) int64) (best float64, err error) {
	const fewestRuns, mostRuns, gain, compilersShare = 2, 8, 1.1, 0.2
	for runs := 1; ; runs++ {
		run, err := runOnFlink(ctx, job)
		if err != nil {
			return 0, err
		}
		steady := run.perWallSecond() < gain*best && run.Compiling < time.Duration(compilersShare*float64(run.CPU))
		best = max(best, run.perWallSecond())
		if runs >= fewestRuns && steady || runs == mostRuns {
			return best, nil
		}
		job.Events = resize(best)
	}
}
