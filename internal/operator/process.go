package operator

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/reprise-stream/reprise/internal/state"
	"github.com/reprise-stream/reprise/task"
)

// A Process is one task of the step that runs users' callbacks on keyed state.
//
// It has two timelines, the watermark and the clock. As either moves, what falls due
// happens in the order of its times, however far the move: so a timer sees state
// that expires after it, and not state that expired before.
type Process[K any] struct {
	Scope
	// Current is the key of the callback under way.
	Current *Key[K]

	own          *Key[K] // for callbacks that no record causes
	states       []State
	event, clock timeline
	onTimer      func(at int64, clock bool) error

	ticked     int64
	overdue    bool  // a callback has set a timer that is already due
	firing     int64 // the time of the timer being fired, or task.MinTime
	spins      int   // how many more timers may be set without time moving on
	extended   bool  // spins has been raised by the number of timers
	inPeriodic bool
}

type timeline struct {
	isClock   bool
	timers    state.Timers // nil if the step has no timer callback
	expiries  []*Expiry
	periodics []*periodic
}

// NewProcess returns a Process to equip and then Start.
func NewProcess[K any](c *Context, key *Key[K]) *Process[K] {
	p := &Process[K]{Scope: Scope{C: c}, Current: key, own: key, ticked: task.MinTime, firing: task.MinTime}
	p.clock.isClock = true
	c.inspect = p.inspect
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
	if s, ok := instance.(State); ok {
		p.states = append(p.states, s)
		if e := s.Expiry(); e != nil {
			line := p.timeline(!e.ttl.EventTime)
			line.expiries = append(line.expiries, e)
		}
	}
}

// OnTimer sets the timer queues and their callback.
func (p *Process[K]) OnTimer(event, clock state.Timers, fire func(at int64, clock bool) error) {
	p.event.timers, p.clock.timers, p.onTimer = event, clock, fire
}

// Heads returns the tables in which a callback is likely to look up its key.
func (p *Process[K]) Heads() (tables []state.Table) {
	for _, s := range p.states {
		tables = append(tables, s.Head())
	}
	return tables
}

// Start restores the periodic callbacks, and returns the step's hooks.
func (p *Process[K]) Start(kept Kept[[]Schedule]) Hooks {
	for _, table := range p.Heads() {
		if p.onTimer != nil {
			p.event.timers.Warms(table, 0)
			p.clock.timers.Warms(table, 0)
		}
	}
	p.resume(kept.Open(p.C, p.schedules))
	return Hooks{Watermark: p.watermark, Tick: p.tick, NextTimer: p.nextTick}
}

// Enter prepares for a record's callback.
func (p *Process[K]) Enter(at int64, key *Key[K]) {
	// An earlier step's timer can emit before this step has had its Tick.
	if now := p.C.Env.Now(); now > p.ticked {
		p.tick(now)
	}
	for _, each := range p.event.periodics {
		each.see(at, p.C.Watermark())
	}
	p.Current, p.key, p.At = key, key.Bytes, at
}

// Leave follows a callback, also one that panicked. It fires what is overdue.
func (p *Process[K]) Leave() {
	if !p.overdue {
		return
	}
	p.spins, p.extended = maxSpins, false
	for p.overdue && !p.C.Failed() {
		p.overdue = false
		p.fire(&p.event, p.C.Watermark())
		p.fire(&p.clock, p.C.Env.Now())
	}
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
		line.sweep(Later(at, -1))
		p.runPeriodic(line, each, at, to)
	}
	p.fire(line, to)
	line.sweep(to)
	p.Leave()
}

func (l *timeline) sweep(upTo int64) {
	for _, e := range l.expiries {
		e.Sweep(upTo)
	}
}

func (p *Process[K]) fire(line *timeline, upTo int64) {
	for line.timers != nil && !p.C.Failed() {
		at, key, found := line.timers.Pop(upTo)
		if !found || !p.load(key) {
			break
		}
		line.sweep(Later(at, -1))
		p.firing, p.At = at, p.dated(line, at)
		p.C.Try(
			func() string { return fmt.Sprintf("timer %s of key %s", formatTime(at), Describe(&p.own.Value)) },
			func() error { return p.onTimer(at, line.isClock) })
	}
	p.firing = task.MinTime
}

func formatTime(at int64) string { return Time(at).Format(time.RFC3339Nano) }

func (p *Process[K]) load(key []byte) bool {
	_, ok := p.own.Load(p.C, key)
	p.Current, p.key = p.own, p.own.Bytes
	return ok
}

// dated returns the event time of what is emitted for a moment on a timeline.
func (p *Process[K]) dated(line *timeline, at int64) int64 {
	if line.isClock {
		return p.C.Sent()
	}
	return max(at, p.C.Sent())
}

func (p *Process[K]) nextTick() int64 {
	next := task.MaxTime
	if p.clock.timers != nil {
		next = earliest(p.clock.timers)
	}
	for _, e := range p.clock.expiries {
		next = min(next, e.Next())
	}
	for _, each := range p.clock.periodics {
		next = min(next, each.Next)
	}
	return next
}

// The limit on timers that timers set while time cannot move on.
const (
	maxSpins      = 1 << 20
	spinsPerTimer = 64
)

var (
	errNoOnTimer = errors.New("it uses a timer, but Process was given no OnTimer")
	errSpinning  = errors.New("its timers keep setting timers that are already due; " +
		"a timer that renews itself must move forward, and must stop when Context.Ending is true")
	errNotPeriodic = errors.New("only a periodic callback can loop over Keys")
)

func (p *Process[K]) timers(clock bool) state.Timers {
	if p.onTimer == nil {
		panic(p.misuse(errNoOnTimer))
	}
	return p.timeline(clock).timers
}

// SetTimer adds a timer for the current key.
func (p *Process[K]) SetTimer(at int64, clock bool) {
	p.timers(clock).Add(at, p.Key())
	now := p.C.Watermark()
	if clock {
		now = p.C.Env.Now()
	}
	if at > now {
		return
	}
	p.overdue = true
	if p.firing != task.MinTime && (at <= p.firing || now == task.MaxTime) {
		p.spin()
	}
}

func (p *Process[K]) spin() {
	// The timers are counted only now, as that is slow.
	if p.spins--; p.spins < 0 && !p.extended {
		p.spins, p.extended = spinsPerTimer*(p.event.timers.Len()+p.clock.timers.Len()), true
	}
	if p.spins < 0 {
		p.C.Fail(errSpinning)
	}
}

// CancelTimer removes a timer of the current key.
func (p *Process[K]) CancelTimer(at int64, clock bool) { p.timers(clock).Remove(at, p.Key()) }

// Keys makes each key that has state the current one in turn.
func (p *Process[K]) Keys() iter.Seq[K] {
	return func(yield func(K) bool) {
		if !p.inPeriodic || p.key != nil {
			panic(p.misuse(errNotPeriodic))
		}
		defer func() { p.key = nil }()
		var keys [][]byte
		for _, s := range p.states {
			keys = append(keys, s.Keys()...)
		}
		slices.SortFunc(keys, bytes.Compare)
		for _, key := range slices.CompactFunc(keys, bytes.Equal) {
			if !p.load(key) || !yield(p.own.Value) {
				return
			}
		}
	}
}

func (p *Process[K]) inspect(value any) (Ref, bool, error) {
	typed, ok := value.(K)
	if !ok {
		return Ref{}, false, fmt.Errorf("the keys of step %q have type %T, not %T", p.C.Name(), typed, value)
	}
	key := NewKey(p.own.codec)
	key.Set(typed)
	scope := &Scope{C: p.C, key: key.Bytes, bound: p.bound, inspecting: true}
	return scope.Ref(), key.Group().Owner(p.C.Parallelism) == p.C.Subtask, nil
}
