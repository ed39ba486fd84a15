package sim

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/reprise-stream/reprise/internal/graph/dag"
	"github.com/reprise-stream/reprise/internal/graph/plan"
	"github.com/reprise-stream/reprise/internal/settings"
	"github.com/reprise-stream/reprise/stream"
)

// A Stage is a kind of step, or a few steps, in a simulated job.
type Stage string

// The stages. Those from Window on are checked only for exactly-once.
const (
	// Stamp reads the clock, draws a number, calls a service and sets timers.
	Stamp Stage = "stamp"
	// Call makes concurrent calls.
	Call Stage = "call"
	// Relay maps and filters.
	Relay Stage = "relay"
	// Shuffle only sends each record to any task of the next step.
	Shuffle Stage = "shuffle"
	// Reject sends some records to dead letters.
	Reject      Stage = "reject"
	Window      Stage = "window"
	ClockWindow Stage = "clock-window"
	Deduplicate Stage = "deduplicate"
	Join        Stage = "join"
	Lookup      Stage = "lookup"
	Tables      Stage = "tables"
	// Remember keeps values, lists and maps, with TTLs.
	Remember Stage = "remember"
	// Stragglers has an idle split, a grace period and late records.
	Stragglers Stage = "stragglers"
)

// A job is a random graph, written with the public API, and the checks of its output.
//
// Every step that is not deterministic also writes its output to a sink in its own
// task. That sink's rows say what the step chose. Given those, each stream has exactly
// one right content, which a plain computation gives. If all sinks agree with that,
// a run without failures could have committed the same.
type job struct {
	*stream.Job
	w       *world
	random  *rand.Rand
	padding string
	sinks   int
	flows   []*flow
	checks  []func() error
	// rejected gives, for each Reject, the records that belong in dead letters.
	rejected []func() []item
	// records is how many the sources have. pushes are those of the step pushed, if there is one.
	records int
	pushed  *dag.Step
	pushes  []item
}

// A flow is a stream, and what it must have carried.
type flow struct {
	stream.Stream[item]
	want func() []item
	read bool
}

const jobName = "simulated"

// buildJob makes the same choices each time.
func buildJob(w *world, name string) *job {
	j := &job{Job: stream.NewJob(name), w: w, random: rand.New(rand.NewPCG(w.Seed, 2)), padding: strings.Repeat("pad ", 150)}
	for n := range w.Sources {
		j.addSource(n)
	}
	j.addAdditions(j.flows[0].Stream)
	if w.Replies {
		j.addReplies(j.pushed, j.flows[0])
	}
	add := map[Stage]func(name string){
		Stamp: j.addStamp, Call: j.addCall, Relay: j.addRelay, Shuffle: j.addShuffle, Reject: j.addReject, Window: j.addWindow,
		ClockWindow: j.addClockWindow, Deduplicate: j.addDeduplicate, Join: j.addJoin, Lookup: j.addLookup, Tables: j.addTables,
		Remember: j.addRemember, Stragglers: j.addStragglers,
	}
	for n, stage := range w.Stages {
		add[stage](fmt.Sprint(stage, n))
	}
	for n, f := range j.flows {
		if !f.read {
			j.expect(fmt.Sprint("out", n), j.route(*f))
		}
	}
	j.addDeadLetters()
	return j
}

func (j *job) addSource(number int) {
	s := j.newSource(number)
	j.records += j.w.Records / j.w.Sources
	if j.w.Pushed && number == 0 {
		j.addPushed(slices.Concat(s.splits...))
		return
	}
	var options []stream.TimeOption
	if j.random.IntN(4) == 0 {
		options = append(options, stream.MaxDrift(disorder))
	}
	records := stream.From(j.Job, fmt.Sprint("source", number), s)
	if !j.regular() {
		records = records.EventTime(item.time, disorder, options...)
	}
	j.offer(j.spread(records), func() []item { return slices.Concat(s.splits...) })
}

func (j *job) offer(s stream.Stream[item], want func() []item) {
	j.flows = append(j.flows, &flow{Stream: s, want: want})
}

// regular says that the graph is to be a plain row of shuffles, without event time.
func (j *job) regular() bool { return slices.Contains(j.w.Stages, Shuffle) }

// spread sometimes gives a step a parallelism of its own.
func (j *job) spread(s stream.Stream[item]) stream.Stream[item] {
	if !j.regular() && j.random.IntN(3) == 0 {
		return s.Parallelism(1 + j.random.IntN(3))
	}
	return s
}

// input picks a stage's input: mostly the latest stream, and sometimes a union.
func (j *job) input() flow {
	first, second := j.flows[len(j.flows)-1], pick(j.random, j.flows...)
	switch j.random.IntN(5) {
	case 0:
		first = second
	case 1:
		first.read, second.read = true, true
		return flow{Stream: stream.Union(first.Stream, second.Stream), want: func() []item { return slices.Concat(first.want(), second.want()) }}
	}
	first.read = true
	return *first
}

// route sends a stream to other tasks, or leaves it where it is.
func (j *job) route(f flow) flow {
	if j.regular() {
		return f
	}
	switch j.random.IntN(6) {
	case 0:
		return f
	case 1:
		const copies = 2
		everywhere := stream.Map(f.Broadcast(), func(i item) item { return i }).Parallelism(copies)
		return flow{Stream: everywhere, want: func() []item { return slices.Repeat(f.want(), copies) }}
	}
	return flow{Stream: f.Rebalance(), want: f.want}
}

// keys is how many keys a stage has.
func (j *job) keys() uint64 { return uint64(cmp.Or(j.w.Keys, 5)) }

func (j *job) countKeys(keys int) {
	if keys >= 2000 {
		j.w.count(LargeStates, 1)
	}
}

// keyer returns a way to key items that differs from stage to stage.
func (j *job) keyer() func(item) uint64 {
	salt, keys := j.random.Uint64(), j.keys()
	return func(i item) uint64 { return mix(salt, i.ID) % keys }
}

// tap writes a stream to a sink, and returns a way to read what that has committed.
func (j *job) tap(name string, s stream.Stream[item]) func() []item {
	if step := s.To(name, newSink(j, itself)); j.random.IntN(4) == 0 && j.sinks > 0 {
		step.CommitAtCheckpoints()
	}
	j.sinks++
	return j.trustedRows(name, s)
}

// expect writes a flow to a sink, and checks that this gets what it should.
func (j *job) expect(name string, f flow) {
	got := j.tap(name, f.Stream)
	j.verify(name, func() error { return j.compare(got(), f.want()) })
}

func (j *job) verify(name string, check func() error) {
	j.checks = append(j.checks, func() error {
		if err := check(); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		return nil
	})
}

func (j *job) exact() bool { return j.w.Settings.Guarantee == settings.ExactlyOnce }

func (j *job) check() error {
	var errs []error
	for _, check := range j.checks {
		errs = append(errs, check())
	}
	w := j.w
	if read, want := w.externalSystems.read[plan.RecordsRead], j.records; j.exact() && !w.rescaled && read != int64(want) {
		errs = append(errs, fmt.Errorf("the job counted %d records of %d", read, want))
	}
	return errors.Join(errs...)
}

func itself(i *item) item { return *i }

// each applies a function to a list, as a step does to a stream.
func each(items []item, fn func(item) item) []item {
	mapped := make([]item, len(items))
	for n, i := range items {
		mapped[n] = fn(i)
	}
	return mapped
}

func only(items []item, keep func(item) bool) []item {
	return slices.DeleteFunc(slices.Clone(items), func(i item) bool { return !keep(i) })
}
