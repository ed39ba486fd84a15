package window

import (
	"fmt"
	"time"

	"github.com/reprise-stream/reprise/encoding"
	"github.com/reprise-stream/reprise/internal/graph/dag"
	"github.com/reprise-stream/reprise/internal/operator"
	"github.com/reprise-stream/reprise/internal/state/hot"
	"github.com/reprise-stream/reprise/task"
)

// A layout keeps the open windows of one task.
type layout interface {
	// add folds the current input into a key's open windows, or reports that it is late.
	add(slot hot.Slot, at int64) (onTime bool)
	// revise emits the open windows of a slot that the marks, in rising order, stand for.
	revise(slot hot.Slot, marks []int64)
	// closeDue closes what the horizon has reached, and nextClosing returns when more may be due.
	closeDue()
	nextClosing() int64
}

// A core is what a layout has of its aggregator, without the users' other types.
type core[A any] struct {
	c       *operator.Context
	spec    Spec
	horizon int64

	closings *hot.Timers
	// revisions has a timer for each change that awaits its interval's end, which is nextRevision.
	revisions    *hot.Timers
	nextRevision int64
	layout       layout
	marks        []int64

	// fold adds the current input, a record or a partial aggregate, to an
	// accumulator. It returns false if that has stayed as it was.
	fold  func(*A) (changed bool)
	merge func(into, from A) A
	// increment, unless nil, lends the current input as an accumulator that merge adds as fold does.
	increment func() *A
	// spread is how long before its own time the current input begins.
	spread int64
	// emit makes a window's result. A retraction has no accumulator.
	emit func(slot hot.Slot, at int64, window Span, acc *A, phase Phase)
}

// An aggregator is one task's half of a step behind the shuffle.
type aggregator[K, A, R any] struct {
	core[A]
	keys      *hot.Keys[K]
	result    func(A) R
	ownResult *copier[R]
	output    func(at int64, key *K, window Span, value *R, phase Phase)
	key       K
	value     R
}

// bundledInterval bounds the repeats among bundled revisions, since a key that leaves the hot set is noted anew.
const bundledInterval = 5 * time.Second

func (d *definition[K, T, A, R]) open(c *operator.Context, output func(int64, *K, Span, *R, Phase)) *aggregator[K, A, R] {
	a := &aggregator[K, A, R]{
		keys: hot.NewKeys(c.Hot.Index, d.keyCodec), result: d.fn.Result, ownResult: newCopier(d.copying.results, c.Slab), output: output,
	}
	closing := hot.NoSuffix
	if d.fixed() {
		closing = hot.Marked
	}
	soon := d.spec.Interval <= bundledInterval
	a.core = core[A]{
		c: c, spec: d.spec, horizon: task.MinTime, nextRevision: task.MinTime,
		closings: d.closings.Hot(c, closing, d.fixed() || d.spec.Kind.shape == Hopping), revisions: d.revisions.Hot(c, hot.Marked, soon),
		merge: asStored(c, d.copying.accumulators, byValue(d.fn.Merge, d.fn.MergeTo)), emit: a.emitResult,
	}
	a.revisions.Soon = soon
	// The horizon is kept, not worked out from the watermark, so that neither a longer
	// grace period nor a slower clock opens a window again after a restore.
	for _, former := range d.horizon.Open(c, func() int64 { return a.horizon }) {
		a.horizon = max(a.horizon, former)
	}
	a.layout = d.openLayout(&a.core)
	return a
}

// column opens the table in which a layout looks up the keys of its timers.
func column[A, V any](a *core[A], table dag.Table[V]) *hot.Column[V] {
	values := dag.Column(a.c, table)
	a.closings.PrefetchOnPop(values.Table())
	a.revisions.PrefetchOnPop(values.Table())
	return values
}

func (a *core[A]) hooks() operator.Hooks {
	hooks := operator.Hooks{Watermark: a.watermark, Hold: a.hold, Loaded: func() { a.reviseDue(task.MaxTime) }}
	if a.spec.ByClock || a.spec.Policy == AtIntervals {
		hooks.Tick, hooks.NextTimer = a.tick, a.nextTimer
	}
	return hooks
}

// take adds the current input, unless that is late.
func (a *core[A]) take(slot hot.Slot, at int64) (onTime bool) {
	if a.spec.ByClock && a.horizon != task.MaxTime {
		// The clock of the task that dated the input may be behind this one's.
		at = max(at, a.horizon)
		a.spread = at - max(at-a.spread, a.horizon)
	}
	return a.layout.add(slot, at)
}

func (a *core[A]) watermark(w int64) {
	a.advance(a.spec.horizonAt(w))
	if w == task.MaxTime || a.spec.Policy != AtIntervals { // as it may have been before an upgrade
		a.reviseDue(task.MaxTime)
	}
	if u, ok := a.layout.(*untimed[A]); ok && w == task.MaxTime {
		u.finish() // No timer closes its windows.
	}
}

func (a *core[A]) tick(now int64) {
	if a.spec.ByClock {
		a.advance(now)
	}
	a.reviseDue(now)
}

func (a *core[A]) advance(horizon int64) {
	a.horizon = max(a.horizon, horizon)
	a.layout.closeDue()
}

// popClosings is closeDue for a layout with a timer for each key.
func (a *core[A]) popClosings(handle func(due int64, slot hot.Slot)) {
	for !a.c.Stopped() {
		a.c.Hot.MakeRoom()
		timer, found := a.closings.Pop(a.horizon)
		if !found {
			return
		}
		handle(timer.At, timer.Slot)
	}
}

func (a *core[A]) nextClosing() int64 {
	next, _ := a.closings.Next()
	return next
}

// amendable lets a table hold large accumulators in increments. Without Merge it can only refuse those.
func amendable[A, V any](a *core[A], table interface {
	Amendable(func(value, increment *V))
}, apply func(value, increment *V)) {
	if a.merge == nil {
		apply = nil
	}
	if encoding.TraitsOf[A]().References {
		table.Amendable(apply)
	}
}

// hold keeps the output's watermark at or before the last instant of every open
// window, which is the time of its results. A session outlasts its end by an instant.
func (a *core[A]) hold() int64 {
	if a.spec.Kind.shape == Session {
		return operator.Later(a.horizon, -1)
	}
	return a.horizon
}

// maxHeartbeat is the longest that windows of processing time let their watermark
// stand still. Later windows wait for it, even if this task has no keys.
const maxHeartbeat = int64(time.Minute)

func (a *core[A]) nextTimer() int64 {
	next, _ := a.revisions.Next()
	if !a.spec.ByClock {
		return next
	}
	beat := a.spec.Kind.slide
	if beat == 0 {
		beat = min(a.spec.Kind.size, maxHeartbeat)
	}
	offset := a.spec.Kind.offset % beat
	return min(next, a.layout.nextClosing(), nextMultiple(a.c.Env.Now()-offset, beat)+offset)
}

func nextMultiple(t, unit int64) int64 { return operator.Later(floor(t, unit), unit) }

// changed notes that a revision is due. The mark is the layout's way to say of which of the
// slot's windows. The layout must have stored them, and may be asked for them at once.
func (a *core[A]) changed(slot hot.Slot, mark int64) {
	switch a.spec.Policy {
	case EveryRevision:
		a.marks = append(a.marks[:0], mark)
		a.layout.revise(slot, a.marks)
	case AtIntervals:
		if now := a.c.Env.Now(); now >= a.nextRevision {
			a.nextRevision = nextMultiple(now, int64(a.spec.Interval))
		}
		a.revisions.Add(hot.Timer{At: a.nextRevision, Slot: slot, Mark: mark})
	case FinalOnly:
	}
}

// reviseDue hands the layout all marks of a slot at once, so that it emits a window
// only once however many of them it lies under.
func (a *core[A]) reviseDue(now int64) {
	timer, found := a.revisions.Pop(now)
	for found && !a.c.Failed() {
		slot := timer.Slot
		a.marks = a.marks[:0]
		for found && timer.Slot == slot && (len(a.marks) == 0 || timer.Mark > a.marks[len(a.marks)-1]) {
			a.marks = append(a.marks, timer.Mark)
			timer, found = a.revisions.Pop(now)
		}
		a.layout.revise(slot, a.marks)
		if found {
			a.c.Hot.MakeRoomBeside(timer.Slot)
		}
	}
}

func (a *aggregator[K, A, R]) emitResult(slot hot.Slot, at int64, window Span, acc *A, phase Phase) {
	if a.c.Stopped() {
		return
	}
	if err := a.keys.Decode(slot, &a.key, a.c.Slab); err != nil {
		a.c.Fail(err)
		return
	}
	if phase == Retracted {
		var zero R
		a.value = zero
	} else if err := a.evaluate(acc, phase); err != nil {
		a.c.Reject(a.describe(window), err)
		return
	}
	a.output(max(at, a.c.Sent()), &a.key, window, &a.value, phase)
}

func (a *aggregator[K, A, R]) evaluate(acc *A, phase Phase) (err error) {
	returned := false
	defer func() {
		if !returned {
			if value := recover(); value != nil {
				err = operator.Recovered(value)
			}
		}
	}()
	a.value = a.result(*acc)
	if a.ownResult != nil && phase == Revised {
		a.value = *a.ownResult.of(&a.value) // later records must not change what readers keep
	}
	returned = true
	return nil
}

func (a *aggregator[K, A, R]) describe(window Span) string {
	subject := "the result for key " + operator.Describe(&a.key)
	if window == noSpan {
		return subject
	}
	return fmt.Sprintf("%s from %s to %s", subject,
		operator.Time(window.Start).Format(time.RFC3339Nano), operator.Time(window.End).Format(time.RFC3339Nano))
}
