package window

import (
	"bytes"
	"fmt"
	"time"

	"github.com/reprise-stream/reprise/internal/keyed"
	"github.com/reprise-stream/reprise/internal/operator"
	"github.com/reprise-stream/reprise/internal/state"
	"github.com/reprise-stream/reprise/task"
)

// A layout keeps the open windows of one task in the store.
type layout interface {
	// add folds the current input into a key's open windows, or reports that it is late.
	add(key []byte, at int64) (onTime bool)
	// revise emits the open windows of a key that the marks, in rising order, stand for.
	revise(key []byte, marks []int64)
	// close handles a timer of core.closings that the horizon has reached.
	close(due int64, timer []byte)
	// finish runs at the end of input, after the last timer.
	finish()
	writeBack()
	// tables returns those in which add looks up what cellOf lends, and close its timer.
	tables() []state.Table
	cellOf(key []byte, at int64) []byte
}

// A core is what a layout has of its aggregator, without the users' other types.
type core[A any] struct {
	c        *operator.Context
	spec     Spec
	horizon  int64
	closings state.Timers

	// fold adds the current input, a record or a partial aggregate, to an
	// accumulator. It returns false if that has stayed as it was.
	fold  func(*A) (changed bool)
	merge func(into, from A) A
	// spread is how long before its own time the current input begins.
	spread int64
	// changed notes that a revision is due. The mark is the layout's way to say of
	// which windows. The layout must have stored them, and may be asked for them at once.
	changed func(key []byte, mark int64)
	// emit makes a window's result. A retraction has no accumulator.
	emit func(key []byte, at int64, window Span, acc *A, phase Phase)
}

// An aggregator is one task's half of a step behind the shuffle.
type aggregator[K, T, A, R any] struct {
	core[A]
	layout layout

	result    func(A) R
	ownResult *copier[R]
	output    func(at int64, key *K, window Span, value *R, phase Phase)
	key       *operator.Key[K]
	value     R

	// revisions holds a key and a mark for each change that awaits its interval's end.
	revisions state.Timers
	revision  timedKey
	marked    []byte
	marks     []int64
}

func (d *design[K, T, A, R]) open(c *operator.Context, output func(int64, *K, Span, *R, Phase)) *aggregator[K, T, A, R] {
	a := &aggregator[K, T, A, R]{
		result: d.fn.Result, ownResult: newCopier(d.resultCodec, c.Slab), output: output,
		key: operator.NewKey(d.keyCodec), revisions: d.revisions.Open(c),
	}
	a.core = core[A]{
		c: c, spec: d.spec, horizon: task.MinTime, closings: d.closings.Open(c),
		merge: d.fn.Merge, changed: a.noteChange, emit: a.emitResult,
	}
	// The horizon is kept, not worked out from the watermark, so that neither a longer
	// grace period nor a slower clock opens a window again after a restore.
	for _, former := range d.horizon.Open(c, func() int64 { return a.horizon }) {
		a.horizon = max(a.horizon, former)
	}
	a.layout = d.openLayout(&a.core)
	for _, table := range a.layout.tables() {
		a.closings.Warms(table, 0)
		if _, marksCells := a.layout.(*fixed[A]); marksCells {
			a.revisions.Warms(table, 0)
		} else {
			a.revisions.Warms(table, keyed.NumberBytes)
		}
	}
	return a
}

func (a *aggregator[K, T, A, R]) hooks() operator.Hooks {
	hooks := operator.Hooks{
		Watermark: a.watermark,
		Hold:      a.hold,
		Loaded:    func() { a.reviseDue(task.MaxTime) },
		Prepare: func(task.Epoch) func() error {
			a.layout.writeBack()
			return nil
		},
	}
	if a.spec.ByClock || a.spec.Policy == AtIntervals {
		hooks.Tick, hooks.NextTimer = a.tick, a.nextTimer
	}
	return hooks
}

// take adds the current input, unless that is late.
func (a *aggregator[K, T, A, R]) take(key *operator.Key[K], at int64) (onTime bool) {
	if a.spec.ByClock && a.horizon != task.MaxTime {
		// The clock of the task that dated the input may be behind this one's.
		at = max(at, a.horizon)
		a.spread = at - max(at-a.spread, a.horizon)
	}
	return a.layout.add(key.Bytes, at)
}

func (a *aggregator[K, T, A, R]) cellOf(key []byte, at int64) []byte {
	if a.spec.ByClock {
		at = a.c.Env.Now()
	}
	return a.layout.cellOf(key, at)
}

func (a *aggregator[K, T, A, R]) watermark(w int64) {
	a.advance(a.spec.horizonAt(w))
	if w == task.MaxTime || a.spec.Policy != AtIntervals { // as it may have been before an upgrade
		a.reviseDue(task.MaxTime)
	}
	if w == task.MaxTime {
		a.layout.finish()
	}
}

func (a *aggregator[K, T, A, R]) tick(now int64) {
	if a.spec.ByClock {
		a.advance(now)
	}
	a.reviseDue(now)
}

func (a *aggregator[K, T, A, R]) advance(horizon int64) {
	a.horizon = max(a.horizon, horizon)
	for !a.c.Failed() {
		due, timer, found := a.closings.Pop(a.horizon)
		if !found {
			return
		}
		a.layout.close(due, timer)
	}
}

// hold keeps the output's watermark at or before the last instant of every open
// window, which is the time of its results. A session outlasts its end by an instant.
func (a *aggregator[K, T, A, R]) hold() int64 {
	if a.spec.Kind.shape == Session {
		return operator.Later(a.horizon, -1)
	}
	return a.horizon
}

// maxHeartbeat is the longest that windows of processing time let their watermark
// stand still. Later windows wait for it, even if this task has no keys.
const maxHeartbeat = int64(time.Minute)

func (a *aggregator[K, T, A, R]) nextTimer() int64 {
	next := task.MaxTime
	if due, found := a.revisions.Next(); found {
		next = due
	}
	if !a.spec.ByClock {
		return next
	}
	if due, found := a.closings.Next(); found {
		next = min(next, due)
	}
	beat := a.spec.Kind.slide
	if beat == 0 {
		beat = min(a.spec.Kind.size, maxHeartbeat)
	}
	return min(next, nextMultiple(a.c.Env.Now(), beat))
}

func nextMultiple(t, step int64) int64 { return operator.Later(floor(t, step), step) }

func (a *aggregator[K, T, A, R]) noteChange(key []byte, mark int64) {
	switch a.spec.Policy {
	case EveryRevision:
		a.marks = append(a.marks[:0], mark)
		a.layout.revise(key, a.marks)
	case AtIntervals:
		a.revisions.Add(nextMultiple(a.c.Env.Now(), int64(a.spec.Interval)), a.revision.of(key, mark))
	case FinalOnly:
	}
}

// reviseDue hands the layout all marks of a key at once, so that it emits a window
// only once however many of them it lies under.
func (a *aggregator[K, T, A, R]) reviseDue(now int64) {
	a.marks = a.marks[:0]
	for !a.c.Failed() {
		_, timer, found := a.revisions.Pop(now)
		key, mark := keyed.Cut(timer)
		if n := len(a.marks); n > 0 && (!found || !bytes.Equal(key, a.marked) || mark <= a.marks[n-1]) {
			a.layout.revise(a.marked, a.marks)
			a.marks = a.marks[:0]
		}
		if !found {
			return
		}
		a.marked, a.marks = append(a.marked[:0], key...), append(a.marks, mark)
	}
}

func (a *aggregator[K, T, A, R]) emitResult(key []byte, at int64, window Span, acc *A, phase Phase) {
	if _, ok := a.key.Load(a.c, key); !ok {
		return
	}
	var zero R
	a.value = zero
	if phase != Retracted && !a.c.Try(func() string { return a.describe(window) }, func() error {
		if a.value = a.result(*acc); phase == Revised {
			a.value = *a.ownResult.of(&a.value) // later records must not change what readers keep
		}
		return nil
	}) {
		return
	}
	a.output(max(at, a.c.Sent()), &a.key.Value, window, &a.value, phase)
}

func (a *aggregator[K, T, A, R]) describe(window Span) string {
	subject := "the result for key " + operator.Describe(&a.key.Value)
	if window == noSpan {
		return subject
	}
	return fmt.Sprintf("%s from %s to %s", subject,
		operator.Time(window.Start).Format(time.RFC3339Nano), operator.Time(window.End).Format(time.RFC3339Nano))
}
