package window

import (
	"cmp"
	"time"

	"github.com/reprise-stream/reprise/encoding"
	"github.com/reprise-stream/reprise/internal/graph/dag"
	"github.com/reprise-stream/reprise/internal/operator"
	"github.com/reprise-stream/reprise/internal/state/hot"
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
	// StepKind, if set, says what the state depends on, where that is more than its windows.
	StepKind string
}

// Functions are those of an agg.Aggregator, which documents them.
type Functions[T, A, R any] struct {
	Add     func(A, T) A
	Merge   func(A, A) A
	Result  func(A) R
	Ignores func(A, T) bool
	// AddTo and MergeTo are those of an agg.InPlace, and stand for Add and Merge.
	AddTo   func(*A, *T)
	MergeTo func(into, from *A)
	Err     error
	Exact   bool
	// OfCount, if set, makes the accumulator of so many records, whatever they are.
	OfCount func(records int64) A
	// Shares says that Result returns the accumulator itself.
	Shares bool
	// Collects says that a partial aggregate is no smaller than its records.
	Collects bool
}

func (f *Functions[T, A, R]) adds() bool   { return f.Add != nil || f.AddTo != nil }
func (f *Functions[T, A, R]) merges() bool { return f.Merge != nil || f.MergeTo != nil }

// A Phase says what a result does to the earlier ones of its window.
type Phase uint8

// The phases.
const (
	Revised Phase = iota
	Final
	Retracted
)

// A Fill writes all of a result in the form that the step's readers get.
type Fill[K, R, Out any] func(out *Out, key *K, window *Bounds, value *R, phase Phase)

// Bounds is a Span as users get it.
type Bounds struct{ Start, End time.Time }

// NeedsMerge reports whether windows of this kind are made by merging others.
func (k Kind) NeedsMerge() bool { return k.shape == Sliding || k.shape == Session }

// Aggregate adds a step that aggregates windows, and its combiner if it can have one.
// The second stream is the late records, if the Spec keeps them.
func Aggregate[K, T, A, R, Out any](
	in dag.Keyed[K, T], name string, spec Spec, fn Functions[T, A, R], fill Fill[K, R, Out],
) (results dag.Stream[Out], late dag.Stream[T]) {
	d := &definition[K, T, A, R]{spec: spec, fn: fn}
	var partials dag.Keyed[K, partial[K, A]]
	if d.combines() {
		partials = d.addCombiner(in, name) // a step must follow those that it reads
	}
	step := dag.NewStep(in.Job(), name, cmp.Or(spec.StepKind, d.stepKind()))
	out := dag.Produce[Out](step)
	var listen func(*core[A])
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
		results, span, bounds := out.Collect(c, false), noSpan, new(Bounds)
		a := d.open(c, func(at int64, key *K, window Span, value *R, phase Phase) {
			if window != span {
				span, *bounds = window, Bounds{operator.Time(window.Start), operator.Time(window.End)}
			}
			fill(results.Next(), key, bounds, value, phase)
			results.Emit(at)
		})
		listen(&a.core)
		return a.hooks(), nil
	}
	return out.Stream(), late
}

// A definition is what all tasks of a step share. It does not change once the job is built.
type definition[K, T, A, R any] struct {
	spec Spec
	fn   Functions[T, A, R]

	keyCodec  *encoding.Codec[K]
	copying   copying[T, A, R]
	originals *encoding.Codec[T] // as appendOriginal takes it

	closings, revisions dag.Bundles
	horizon             operator.TaskState[int64]
	openLayout          func(*core[A]) layout
}

// combines reports whether records can be folded ahead of the shuffle without a
// change to the output. That needs the records themselves for a revision after each,
// for the late output, and for windows that count them.
func (d *definition[K, T, A, R]) combines() bool {
	s := d.spec
	return d.fn.merges() && !d.fn.Collects && s.Policy != EveryRevision && !s.KeepLate && s.Kind.shape != Counting
}

func (d *definition[K, T, A, R]) sliced() bool {
	shape := d.spec.Kind.shape
	return shape == Sliding || shape == Hopping && d.fn.merges()
}

func (d *definition[K, T, A, R]) fixed() bool {
	return d.spec.Kind.timed() && d.spec.Kind.shape != Session && !d.sliced()
}

// stepKind leaves out the grace period and the policy, which an upgrade may change.
func (d *definition[K, T, A, R]) stepKind() string {
	kind := "window " + d.spec.Kind.String()
	if d.sliced() {
		kind += " in slices"
	}
	if d.spec.ByClock {
		kind += " of processing time"
	}
	return kind
}

func (d *definition[K, T, A, R]) check(step *dag.Step) {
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
		{!d.fn.adds() || d.fn.Result == nil, "its aggregator needs both Add and Result"},
		{d.fn.adds() && !d.fn.merges() && s.Kind.NeedsMerge(), "sliding and session windows need an aggregator with Merge"},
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

func (d *definition[K, T, A, R]) declare(step *dag.Step) {
	d.closings, d.revisions = dag.NewBundles[K](step, "closings"), dag.NewBundles[K](step, "revisions")
	d.horizon = dag.NewTaskState[int64](step)
	d.planCopies(step)
	step.Accumulators = Accumulators[A]{kind: d.spec.Kind, fixed: d.fixed(), merge: d.fn.Merge, mergeTo: d.fn.MergeTo}
	switch {
	case !d.spec.Kind.timed():
		d.openLayout = declareUntimed[K, A](step)
	case d.spec.Kind.shape == Session:
		d.openLayout = declareSessions[K, A](step)
	case d.spec.Kind.shape == Sliding:
		open := declareSliced[K, A](step)
		d.openLayout = func(core *core[A]) layout { return open(core) }
	case d.sliced() && d.spec.Kind.slices() > hot.MostSlices:
		open := declarePanes[K, A](step)
		d.openLayout = func(core *core[A]) layout { return open(core) }
	default:
		d.openLayout = declareTables[K, A](step, d.sliced())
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
