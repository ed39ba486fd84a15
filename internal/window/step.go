package window

import (
	"cmp"
	"time"

	"github.com/reprise-stream/reprise/encoding"
	"github.com/reprise-stream/reprise/internal/dag"
	"github.com/reprise-stream/reprise/internal/operator"
	"github.com/reprise-stream/reprise/task"
)

// A Policy says which results are emitted before a window's final one.
type Policy uint8

// The policies.
const (
	FinalOnly Policy = iota
	EveryRevision
	AtIntervals
)

// A Spec describes a step's windows and when it emits them.
type Spec struct {
	Kind     Kind
	Grace    time.Duration
	ByClock  bool
	Policy   Policy
	Interval time.Duration
	// KeepLate asks for an output of the late records.
	KeepLate bool
}

// Functions are those of an agg.Aggregator, which documents them.
type Functions[T, A, R any] struct {
	Add     func(A, T) A
	Merge   func(A, A) A
	Result  func(A) R
	Ignores func(A, T) bool
	Err     error
	// Shares says that Result returns the accumulator itself.
	Shares bool
	// Collects says that a partial aggregate is no smaller than its records.
	Collects bool
}

// A Phase says what a result does to the earlier ones of its window.
type Phase uint8

// The phases.
const (
	Revised Phase = iota
	Final
	Retracted
)

// A Fill writes a result in the form that the step's readers get.
type Fill[K, R, Out any] func(out *Out, key *K, window Span, value *R, phase Phase)

// NeedsMerge reports whether windows of this kind are made by merging others.
func (k Kind) NeedsMerge() bool { return k.shape == Sliding || k.shape == Session }

// Aggregate adds a step that aggregates windows, and its combiner if it can have one.
// The second stream is the late records, if the Spec keeps them.
func Aggregate[K, T, A, R, Out any](
	in dag.Keyed[K, T], name string, spec Spec, fn Functions[T, A, R], fill Fill[K, R, Out],
) (results dag.Stream[Out], late dag.Stream[T]) {
	d := &design[K, T, A, R]{spec: spec, fn: fn}
	var partials dag.Keyed[K, partial[K, A]]
	if d.combines() {
		partials = d.addCombiner(in, name) // a step must follow those that it reads
	}
	step := dag.NewStep(in.Job(), name, d.stepKind())
	out := dag.Produce[Out](step)
	var listen func(*aggregator[K, T, A, R])
	if d.combines() {
		listen = d.readPartials(step, partials)
	} else {
		listen, late = d.readRecords(step, in)
	}
	d.check(step)
	d.declare(step)
	step.Timed = step.Timed || spec.ByClock
	step.UsesClock = spec.ByClock || spec.Policy == AtIntervals || step.Timed && !spec.Kind.timed()
	step.Open = func(c *operator.Context) (operator.Hooks, error) {
		emit, result := out.Open(c), new(Out)
		a := d.open(c, func(at int64, key *K, window Span, value *R, phase Phase) {
			fill(result, key, window, value, phase)
			emit(at, result)
		})
		listen(a)
		return a.hooks(), nil
	}
	return out.Stream(), late
}

// A design is what all tasks of a step share. It does not change once the job is built.
type design[K, T, A, R any] struct {
	spec Spec
	fn   Functions[T, A, R]

	keyCodec *encoding.Codec[K]
	// These are nil unless values of their type have to be copied.
	recordCodec  *encoding.Codec[T]
	partialCodec *encoding.Codec[A]
	resultCodec  *encoding.Codec[R]
	originals    originals[T]

	closings, revisions dag.Timers
	horizon             operator.Kept[int64]
	openLayout          func(*core[A]) layout
}

// combines reports whether records can be folded ahead of the shuffle without a
// change to the output. That needs the records themselves for a revision after each,
// for the late output, and for windows that count them.
func (d *design[K, T, A, R]) combines() bool {
	s := d.spec
	return d.fn.Merge != nil && !d.fn.Collects && s.Policy != EveryRevision && !s.KeepLate && s.Kind.shape != Counting
}

func (d *design[K, T, A, R]) sliced() bool {
	shape := d.spec.Kind.shape
	return shape == Sliding || shape == Hopping && d.fn.Merge != nil
}

func (d *design[K, T, A, R]) paned() bool { return d.sliced() && d.spec.Kind.shape == Hopping }

// stepKind leaves out the grace period and the policy, which an upgrade may change.
func (d *design[K, T, A, R]) stepKind() string {
	kind := "window " + d.spec.Kind.String()
	if d.sliced() {
		kind += " in slices"
	}
	if d.spec.ByClock {
		kind += " of processing time"
	}
	return kind
}

func (d *design[K, T, A, R]) check(step *dag.Step) {
	s := d.spec
	if err := cmp.Or(s.Kind.Check(), d.fn.Err); err != nil {
		step.Errorf("%w", err)
		return
	}
	eventTime := s.byEventTime()
	for _, mistake := range []struct {
		made bool
		text string
	}{
		{d.fn.Add == nil || d.fn.Result == nil, "its aggregator needs both Add and Result"},
		{d.fn.Add != nil && d.fn.Merge == nil && s.Kind.NeedsMerge(), "sliding and session windows need an aggregator with Merge"},
		{eventTime && !step.Timed, "its records have no event time; call EventTime on the stream, or ProcessingTime on the windows"},
		{s.Grace < 0, "the grace period of " + s.Grace.String() + " is negative"},
		{!eventTime && (s.Grace > 0 || s.KeepLate), "Grace and Late apply only to windows of event time"},
		{s.ByClock && !s.Kind.timed(), "ProcessingTime does not apply to counting windows or running aggregates"},
		{s.Policy == AtIntervals && s.Interval <= 0, "EmitEvery needs a positive interval, not " + s.Interval.String()},
	} {
		if mistake.made {
			step.Errorf("%s", mistake.text)
		}
	}
}

func (d *design[K, T, A, R]) declare(step *dag.Step) {
	d.closings, d.revisions = dag.NewTimers[K](step, "closings"), dag.NewTimers[K](step, "revisions")
	d.horizon = dag.Keep[int64](step)
	if borrows[T]() && holdsText[A]() && (d.combines() || grows[A]() || d.paned() || d.spec.Kind.shape == Session) {
		d.recordCodec = dag.Codec[T](step, "its input")
	}
	if d.fn.Shares && grows[R]() && d.spec.Policy != FinalOnly {
		d.resultCodec = dag.Codec[R](step, "its result")
	}
	switch {
	case !d.spec.Kind.timed():
		d.openLayout = declareUntimed[K, A](step)
	case d.spec.Kind.shape == Session:
		d.openLayout = declareSessions[K, A](step)
	case d.paned():
		d.openLayout = declarePanes[K, A](step)
	case d.sliced():
		open := declareSliced[K, A](step)
		d.openLayout = func(core *core[A]) layout { return open(core) }
	default:
		d.openLayout = declareFixed[K, A](step)
	}
}

func (d *design[K, T, A, R]) readRecords(step *dag.Step, keyed dag.Keyed[K, T]) (
	listen func(*aggregator[K, T, A, R]), late dag.Stream[T],
) {
	in := dag.ConsumeKeyed(step, keyed)
	d.keyCodec = in.Codec
	lateOutput := dag.Produce[T](step)
	return func(a *aggregator[K, T, A, R]) {
		emitLate, byEventTime := lateOutput.Divert(a.c, closed()), d.spec.byEventTime()
		var current *T
		add := d.adder(a.c)
		a.fold = func(acc *A) bool { return add(acc, current) }
		in.HandleWarm(a.c, dag.Lookups{Tables: a.layout.tables(), CellOf: a.cellOf}, func(at int64, key *operator.Key[K], record *T) {
			if current = record; d.spec.ByClock {
				at = a.c.Env.Now()
			}
			if byEventTime && !d.spec.Kind.Holds(at) {
				Refuse(a.c, at, record, emitLate)
				return
			}
			if onTime := a.take(key, at); !onTime {
				emitLate(at, record)
			}
		})
	}, lateOutput.Stream()
}

func (d *design[K, T, A, R]) readPartials(step *dag.Step, keyed dag.Keyed[K, partial[K, A]]) func(*aggregator[K, T, A, R]) {
	in := dag.ConsumeKeyed(step, keyed)
	d.keyCodec = in.Codec
	if borrows[A]() {
		d.partialCodec = dag.Codec[A](step, "its accumulator")
	}
	return func(a *aggregator[K, T, A, R]) {
		var current *A
		own, late := newCopier(d.partialCodec, a.c.Slab), operator.NewDiscarder(a.c, closed())
		a.fold = func(acc *A) bool {
			*acc = d.fn.Merge(*acc, *current)
			return true
		}
		in.HandleWarm(a.c, dag.Lookups{Tables: a.layout.tables(), CellOf: a.cellOf}, func(at int64, key *operator.Key[K], p *partial[K, A]) {
			current, a.spread = own.of(&p.Acc), p.Spread
			if onTime := a.take(key, at); !onTime {
				late.Discard(at, p.Records, func() string { return describeLate(d.originals, at, p) })
			}
		})
	}
}

// adder returns a task's function that adds a record to an accumulator, and says
// whether that may have changed it. An accumulator that stays decoded outlives the
// frame that a record borrows from, so it gets a copy of such a record.
func (d *design[K, T, A, R]) adder(c *operator.Context) func(acc *A, record *T) (changed bool) {
	add, ignores, own := d.fn.Add, d.fn.Ignores, newCopier(d.recordCodec, c.Slab)
	if ignores == nil && own == nil {
		return func(acc *A, record *T) bool {
			*acc = add(*acc, *record)
			return true
		}
	}
	return func(acc *A, record *T) bool {
		if ignores != nil && ignores(*acc, *record) {
			return false
		}
		*acc = add(*acc, *own.of(record))
		return true
	}
}

func (s Spec) byEventTime() bool { return s.Kind.timed() && !s.ByClock }

// horizonAt returns the time up to which a watermark closes windows.
func (s Spec) horizonAt(watermark int64) int64 {
	if s.ByClock && watermark != task.MaxTime {
		return task.MinTime
	}
	return operator.Later(watermark, -int64(s.Grace))
}
