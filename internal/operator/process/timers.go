package process

import (
	"errors"
	"fmt"
	"time"

	"github.com/reprise-stream/reprise/internal/graph/plan"
	"github.com/reprise-stream/reprise/internal/operator"
	"github.com/reprise-stream/reprise/internal/state/hot"
	"github.com/reprise-stream/reprise/task"
)

// timing is what a Process needs for users' timers, besides their queues.
type timing struct {
	onTimer  func(at int64, clock bool) error
	waiting  waitingTimers
	overdue  bool // a callback has set a timer that is already due
	spins    int  // how many more timers may be set without time moving on
	extended bool // spins has been raised by the number of timers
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
)

// OnTimer sets the timer queues and their callback.
func (p *Process[K]) OnTimer(event, clock *hot.Timers, fire func(at int64, clock bool) error) {
	p.event.timers, p.clock.timers, p.onTimer = event, clock, fire
}

// SetTimer adds a timer for the current key.
func (p *Process[K]) SetTimer(at int64, clock bool) {
	p.change(at, clock, true)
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

// CancelTimer removes a timer of the current key.
func (p *Process[K]) CancelTimer(at int64, clock bool) { p.change(at, clock, false) }

func (p *Process[K]) change(at int64, clock, add bool) {
	if p.onTimer == nil {
		p.panicWith(errNoOnTimer)
	}
	change := timerChange{p.timeline(clock).timers, hot.Timer{At: at, Slot: p.Slot()}, add}
	if p.attempt.Recording() {
		p.waiting.changes = append(p.waiting.changes, change)
		p.attempt.Wait(&p.waiting)
	} else {
		change.do()
	}
}

type timerChange struct {
	timers *hot.Timers
	timer  hot.Timer
	add    bool
}

func (c timerChange) do() {
	if c.add {
		c.timers.Add(c.timer)
	} else {
		c.timers.Remove(c.timer)
	}
}

// waitingTimers is an operator.Waiting.
type waitingTimers struct {
	changes []timerChange
	next    int
}

func (w *waitingTimers) DoNext() {
	w.changes[w.next].do()
	w.next++
}

func (w *waitingTimers) Reset() { w.changes, w.next = w.changes[:0], 0 }

func (p *Process[K]) spin() {
	p.spins--
	// The timers are counted only now, as that is slow.
	if p.spins < 0 && !p.extended {
		p.spins, p.extended = spinsPerTimer*(p.event.timers.Len()+p.clock.timers.Len()), true
	}
	if p.spins < 0 {
		p.C.Fail(errSpinning)
	}
}

func (p *Process[K]) fireOverdue() {
	p.spins, p.extended = maxSpins, false
	for p.overdue && !p.C.Failed() {
		p.overdue = false
		p.fire(&p.event, p.C.Watermark())
		p.fire(&p.clock, p.C.Env.Now())
	}
}

func (p *Process[K]) fire(line *timeline, upTo int64) {
	defer p.C.LeaveRequest(p.C.EnterRequest(plan.CallID{}))
	for line.timers != nil && !p.C.Failed() {
		at, found := line.timers.Next()
		if !found || at > upTo {
			break
		}
		// Both can free slots, so they come before a timer is in hand.
		line.sweep(operator.Later(at, -1))
		p.C.Hot.MakeRoom()
		if t, due := line.timers.Pop(at); due && p.enter(t.Slot) {
			p.firing, p.At = at, p.emitTime(line, at)
			p.C.Try(
				func() string { return fmt.Sprintf("timer %s of key %s", formatTime(at), operator.Describe(&p.key)) },
				func() error { return p.ended(p.onTimer(at, line.isClock)) })
		}
	}
	p.firing = task.MinTime
}

func formatTime(at int64) string { return operator.Time(at).Format(time.RFC3339Nano) }
