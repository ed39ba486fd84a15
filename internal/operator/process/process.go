// Package process is the step that runs users' callbacks on keyed state, and that state.
package process

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/reprise-stream/reprise/encoding"
	"github.com/reprise-stream/reprise/internal/operator"
	"github.com/reprise-stream/reprise/internal/state/hot"
	"github.com/reprise-stream/reprise/task"
)

// A Process is one task of the step.
//
// It has two timelines, the watermark and the clock. As either moves, what falls due
// happens in the order of its times, however far the move: so a timer sees state
// that expires after it, and not state that expired before.
type Process[K any] struct {
	Scope
	// key is that of the callback under way.
	key K

	keys         *hot.Keys[K]
	attempt      *operator.Attempt
	states       []State
	event, clock timeline
	inPeriodic   bool
	ticked       int64
	timing
}

type timeline struct {
	isClock   bool
	timers    *hot.Timers // nil if the step has no timer callback
	expiries  []*Expiry
	periodics []*periodic
}

// New returns a Process to equip and then Start. Call it before any state is opened.
func New[K any](c *operator.Context, codec *encoding.Codec[K], records encoding.Traits) *Process[K] {
	p := &Process[K]{Scope: Scope{C: c, records: records}, keys: hot.NewKeys(c.Hot.Index, codec), attempt: c.Attempts(), ticked: task.MinTime}
	p.clock.isClock, p.firing, c.Inspect = true, task.MinTime, inspector(p.inspect)
	return p
}

func (p *Process[K]) timeline(clock bool) *timeline {
	if clock {
		return &p.clock
	}
	return &p.event
}

// Bind makes an instance available to callbacks through Bound.
func (p *Process[K]) Bind(handle, instance any) {
	p.bound = append(p.bound, binding{handle, instance})
	switch instance := instance.(type) {
	case State:
		p.addState(instance)
	case Compound:
		for _, part := range instance.Parts() {
			p.addState(part)
		}
	}
}

// A Compound is state that is made of others.
type Compound interface{ Parts() []State }

func (p *Process[K]) addState(s State) {
	p.states = append(p.states, s)
	if e := s.Expiry(); e != nil {
		line := p.timeline(!e.ttl.EventTime)
		line.expiries = append(line.expiries, e)
	}
}

// Start restores the periodic callbacks, and returns the step's hooks.
func (p *Process[K]) Start(taskState operator.TaskState[[]Schedule]) operator.Hooks {
	for _, s := range p.states {
		if p.onTimer != nil {
			p.event.timers.PrefetchOnPop(s.Head())
			p.clock.timers.PrefetchOnPop(s.Head())
		}
	}
	p.resume(taskState.Open(p.C, p.schedules))
	return operator.Hooks{Watermark: p.watermark, Tick: p.tick, NextTimer: p.nextTick}
}

// Run returns the record path: the loop that gives each record to a user's function.
//
//go:noinline
func Run[K, T, C any](p *Process[K], ctx C, fn func(C, *T) error) func(operator.KeyedBatch[K, T]) error {
	c, cursor := p.C, p.C.Cursor()
	return func(b operator.KeyedBatch[K, T]) error {
		for k, s := range b.Selection {
			cursor.Set(s)
			for _, each := range p.event.periodics {
				each.observe(s.At, c.Watermark())
			}
			p.key, p.slot, p.hasKey, p.At = b.Keys[k], b.Slots[k], true, s.At
			var err error
			if p.attempt == nil {
				err = p.ended(fn(ctx, &b.Records[s.Index]))
			} else {
				err = p.attempt.Run(func() error { return p.ended(fn(ctx, &b.Records[s.Index])) })
			}
			if err != nil || c.Failed() {
				return err
			}
			if p.overdue {
				p.fireOverdue()
			}
		}
		return nil
	}
}

// ended follows each callback, with its result.
func (s *Scope) ended(err error) error {
	if len(s.toOwn) > 0 {
		s.own()
	}
	return err
}

// CatchUp precedes each batch, since an earlier step's timer can emit before this step has had its Tick.
func (p *Process[K]) CatchUp() {
	if now := p.C.Env.Now(); now > p.ticked {
		p.tick(now)
	}
}

// Key returns the key of the callback under way.
func (p *Process[K]) Key() K {
	p.Slot()
	return p.key
}

func (p *Process[K]) watermark(w int64) { p.advance(&p.event, w) }

func (p *Process[K]) tick(now int64) {
	p.ticked = now
	// Until its first Tick a fresh task's clock stands at 0, which is no time of day.
	if now != 0 {
		p.advance(&p.clock, now)
	}
}

func (p *Process[K]) advance(line *timeline, to int64) {
	p.spins, p.extended = maxSpins, false
	for each, at := line.duePeriodic(to); each != nil && !p.C.Failed(); each, at = line.duePeriodic(to) {
		p.fire(line, at)
		line.sweep(operator.Later(at, -1))
		p.runPeriodic(line, each, at, to)
	}
	p.fire(line, to)
	line.sweep(to)
	if p.overdue {
		p.fireOverdue()
	}
}

func (l *timeline) sweep(upTo int64) {
	for _, e := range l.expiries {
		e.sweep(upTo)
	}
}

// enter makes a slot's key the current one.
func (p *Process[K]) enter(slot hot.Slot) (ok bool) {
	if err := p.keys.Decode(slot, &p.key, p.C.Slab); err != nil {
		p.C.Fail(err)
		return false
	}
	p.slot, p.hasKey = slot, true
	return true
}

// emitTime returns the event time of what is emitted for a moment on a timeline.
func (p *Process[K]) emitTime(line *timeline, at int64) int64 {
	if line.isClock {
		return p.C.Sent()
	}
	return max(at, p.C.Sent())
}

func (p *Process[K]) nextTick() int64 {
	next := task.MaxTime
	if p.clock.timers != nil {
		next, _ = p.clock.timers.Next()
	}
	for _, e := range p.clock.expiries {
		next = min(next, e.Next())
	}
	for _, each := range p.clock.periodics {
		next = min(next, each.Next)
	}
	return next
}

var errNotPeriodic = errors.New("only a periodic callback can loop over Keys")

// Keys makes each key that has state the current one in turn.
func (p *Process[K]) Keys() iter.Seq[K] {
	return func(yield func(K) bool) {
		if !p.inPeriodic || p.hasKey {
			p.panicWith(errNotPeriodic)
		}
		pinned := p.C.Hot.Pinned
		defer func() { p.hasKey, p.C.Hot.Pinned = false, pinned }()
		var keys [][]byte
		for _, s := range p.states {
			keys = append(keys, s.Keys()...)
		}
		slices.SortFunc(keys, bytes.Compare)
		for _, key := range slices.CompactFunc(keys, bytes.Equal) {
			p.C.Hot.Pinned = pinned || p.attempt.Holds()
			slot, ok := p.C.SlotOf(key)
			more := ok && p.enter(slot) && yield(p.key)
			p.own()
			if !more {
				return
			}
		}
	}
}

func (p *Process[K]) inspect(value any) (Ref, bool, error) {
	key, ok := value.(K)
	if !ok {
		return Ref{}, false, fmt.Errorf("the keys of step %q have type %T, not %T", p.C.Name(), key, value)
	}
	scope := &Scope{C: p.C, slot: p.keys.Find(&key, hot.NoNumber), hasKey: true, bound: p.bound, inspecting: true}
	return scope.Ref(), p.keys.Group(scope.slot).Owner(p.C.Parallelism) == p.C.Subtask, nil
}
