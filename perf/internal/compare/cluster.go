package compare

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/reprise-stream/reprise/internal/nexgen"
)

// Both sides run a job on a coordinator and some workers, and their workers speak
// the same lines, so that one piece of code times them:
//
//	source N, sink N   one of the N tasks of that step has opened
//	go                 (to the worker) let the sources start
//	checkpoint         one has completed
//	done ROWS          a task of the sink has had its last row
//
// A run lasts from "go" to the last "done". So it leaves out starting the job.

// startupDelay lets the tasks between sources and sinks finish starting.
const startupDelay = 50 * time.Millisecond

// A Job is a query over the generator's events.
type Job struct {
	Query string
	// Rate is the number of events in a second of event time.
	Events, FirstID, Rate int64
	Workers, Parallelism  int
	CheckpointEvery       time.Duration
	StateDir              string
	// Input, if set, is a folder that holds the events as JSON Lines, in one file for each task.
	Input string
	// Output is the folder for the rows. Without it they are only counted.
	Output string
	// Touch is how many bytes of memory to touch for each event, just before a timed run. With any,
	// our heaps get huge pages, as Flink's roomy ones have.
	Touch float64

	// The rest is for our side alone. Profiles go to ProfileDir, if that is set, and their names begin with Profile.
	Settings            []string
	ProfileDir, Profile string
	Coordinator         string
	Form                Form
}

// A Form is a way in which our queries are written.
type Form string

const tunedForm, plainForm, sqlForm Form = "", "plain", "sql"

// job returns the job that the experiments start from, still without events.
func (env *Env) job(query string) Job {
	const eventRate, checkpointsPerRun = 10_000, 4
	return Job{
		Query: query, Rate: eventRate, Workers: env.Workers, Parallelism: env.Workers, Settings: env.Settings,
		CheckpointEvery: min(time.Second, env.Duration/checkpointsPerRun),
	}
}

// Generator returns the generator of the job's events.
func (j Job) Generator() (*nexgen.Generator, error) {
	sequence := nexgen.DefaultSequence(j.Events)
	sequence.FirstID, sequence.Rate = j.FirstID, j.Rate
	return nexgen.NewGenerator(sequence)
}

// Timed reports whether our sources wait for "go". Only a check of the output does without.
func (j Job) Timed() bool { return j.Output == "" || j.Input != "" }

func (j Job) asJSON() string {
	text, _ := json.Marshal(j) // It holds only numbers and text.
	return string(text)
}

// A runner runs a job on one side.
type runner func(context.Context, Job) (Run, error)

// side returns one side for Alternate.
func side(ctx context.Context, run runner, job Job) func() (Run, error) {
	return func() (Run, error) { return run(ctx, job) }
}

// A Run is what one job cost, in all the processes of its side.
type Run struct {
	Events, Rows, Checkpoints int64
	Wall, CPU                 time.Duration
	// Compiling is the time of the JVMs' compilers, which is left out of CPU.
	Compiling time.Duration
	PeakRSS   int64
	// Growth is how much of PeakRSS came during the run.
	Growth int64
	// OutputBytes is the size of the committed files, in a run from files to files.
	OutputBytes int64
}

func (r Run) perCPUSecond() float64  { return float64(r.Events) / r.CPU.Seconds() }
func (r Run) perWallSecond() float64 { return float64(r.Events) / r.Wall.Seconds() }

// Figures sums up the runs of one side.
type Figures struct {
	PerCPUSecond  Sample `json:"events_per_cpu_second"`
	PerWallSecond Sample `json:"events_per_wall_second"`
	WallSeconds   Sample `json:"wall_seconds"`
	CPUSeconds    Sample `json:"cpu_seconds"`
	Compiling     Sample `json:"compiler_seconds_left_out,omitzero"`
	Checkpoints   Sample `json:"checkpoints"`
	Rows          Sample `json:"rows"`
	PeakRSS       Sample `json:"peak_resident_bytes"`
}

func figuresOf(runs []Run) Figures {
	f := Figures{
		PerCPUSecond:  SampleOf(runs, Run.perCPUSecond),
		PerWallSecond: SampleOf(runs, Run.perWallSecond),
		WallSeconds:   SampleOf(runs, func(r Run) float64 { return r.Wall.Seconds() }),
		CPUSeconds:    SampleOf(runs, func(r Run) float64 { return r.CPU.Seconds() }),
		Checkpoints:   SampleOf(runs, func(r Run) float64 { return float64(r.Checkpoints) }),
		Rows:          SampleOf(runs, func(r Run) float64 { return float64(r.Rows) }),
		PeakRSS:       SampleOf(runs, func(r Run) float64 { return float64(r.PeakRSS) }),
	}
	if compiling := SampleOf(runs, func(r Run) float64 { return r.Compiling.Seconds() }); compiling.Max > 0 {
		f.Compiling = compiling
	}
	return f
}

// A cluster is one side's processes.
type cluster struct {
	coordinator *Process
	workers     Group
	// If overrun is set, a run fails with it after runLimit. Starting the job does not count.
	runLimit time.Duration
	overrun  error
}

func (c *cluster) all() Group {
	if c.coordinator == nil {
		return nil
	}
	return append(Group{c.coordinator}, c.workers...)
}

// broadcast sends each worker a line, and passes over others until its answer, unless that is empty.
func (c *cluster) broadcast(ctx context.Context, line, answer string) error {
	for _, worker := range c.workers {
		if err := worker.Send(line); err != nil {
			return err
		}
	}
	for i := 0; answer != "" && i < len(c.workers); i++ {
		if _, err := c.workers[i].next(ctx, answer, true); err != nil {
			return err
		}
	}
	return nil
}

// time runs a job that has been submitted.
func (c *cluster) time(ctx context.Context, job Job) (Run, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, answerTime, fmt.Errorf("%s has not ended after %v", job.Query, answerTime))
	var listeners sync.WaitGroup
	defer listeners.Wait()
	defer cancel()
	listening, p := ctx, progress{lines: make(chan outputLine)}
	for _, process := range c.all() {
		listeners.Go(func() { forward(listening, process, p.lines) })
	}
	if err := p.until(ctx, func() bool { return p.sources.complete() && p.sinks.complete() }); err != nil {
		return Run{}, err
	}
	time.Sleep(startupDelay)
	memory, err := newReserve(int64(job.Touch * float64(job.Events)))
	if err != nil {
		return Run{}, err
	}
	listeners.Go(func() { memory.supply(listening) })
	before, err := c.usage()
	if err != nil {
		return Run{}, err
	}
	if c.overrun != nil {
		var release context.CancelFunc
		ctx, release = context.WithTimeoutCause(ctx, c.runLimit, c.overrun)
		defer release()
	}
	began := time.Now()
	if err := c.broadcast(ctx, "go", ""); err != nil {
		return Run{}, err
	}
	if err := p.until(ctx, func() bool { return p.done == p.sinks.of }); err != nil {
		return Run{}, err
	}
	wall := time.Since(began)
	after, err := c.usage()
	compiling := after.Compiling - before.Compiling
	return Run{
		Events: job.Events, Rows: p.rows, Checkpoints: p.checkpoints,
		Wall: wall, CPU: after.CPU - before.CPU - compiling, Compiling: compiling, PeakRSS: after.PeakRSS, Growth: after.PeakRSS - before.PeakRSS,
	}, err
}

// usage returns what the processes have used since their start.
func (c *cluster) usage() (Run, error) {
	cpu, cpuErr := Total(c.all(), (*Process).CPU)
	compiling, compilingErr := Total(c.all(), (*Process).compiling)
	peak, peakErr := Total(c.all(), (*Process).PeakRSS)
	return Run{CPU: cpu, Compiling: compiling, PeakRSS: peak}, errors.Join(cpuErr, compilingErr, peakErr)
}

// outputLine is a process's line, or its end.
type outputLine struct {
	from  *Process
	line  string
	alive bool
}

func forward(ctx context.Context, from *Process, to chan<- outputLine) {
	for h := (outputLine{from: from, alive: true}); h.alive; {
		select {
		case h.line, h.alive = <-from.lines:
		case <-ctx.Done():
			return
		}
		select {
		case to <- h:
		case <-ctx.Done():
			return
		}
	}
}

// progress follows what the workers say about one job.
type progress struct {
	lines                   chan outputLine
	sources, sinks          openCount
	done, rows, checkpoints int64
}

type openCount struct{ seen, of int64 }

func (t openCount) complete() bool { return t.of > 0 && t.seen == t.of }

func (p *progress) until(ctx context.Context, reached func() bool) error {
	for !reached() {
		select {
		case h := <-p.lines:
			if !h.alive {
				return h.from.failure(fmt.Sprintf("it ended with %v", h.from.Wait()))
			}
			if !p.note(h.line) {
				return h.from.failure(fmt.Sprintf("it said %q out of turn", h.line))
			}
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

// note refuses a task that opens again: a run with a recovery measures something else.
func (p *progress) note(line string) (expected bool) {
	word, rest, _ := strings.Cut(line, " ")
	n, err := strconv.ParseInt(rest, 10, 64)
	switch {
	case line == "checkpoint":
		p.checkpoints++
	case err != nil:
		return false
	case word == "source" && !p.sources.complete():
		p.sources = openCount{p.sources.seen + 1, n}
	case word == "sink" && !p.sinks.complete():
		p.sinks = openCount{p.sinks.seen + 1, n}
	case word == "done":
		p.done, p.rows = p.done+1, p.rows+n
	default:
		return false
	}
	return true
}
