package process

import (
	"slices"
	"time"

	"github.com/reprise-stream/reprise/internal/graph/plan"
	"github.com/reprise-stream/reprise/internal/operator"
	"github.com/reprise-stream/reprise/task"
)

// A Schedule says when a periodic callback is next due.
type Schedule struct {
	Every time.Duration
	Clock bool
	// Next is a multiple of Every, or task.MinTime until time has begun.
	Next int64
}

type periodic struct {
	Schedule
	run func(at int64) error
}

// Every adds a periodic callback.
func (p *Process[K]) Every(interval time.Duration, clock bool, run func(at int64) error) {
	line := p.timeline(clock)
	line.periodics = append(line.periodics, &periodic{Schedule{interval, clock, task.MinTime}, run})
}

func (s *Schedule) floor(t int64) int64 {
	past := t % int64(s.Every)
	if past < 0 {
		past += int64(s.Every)
	}
	return operator.Later(t, -past)
}

func (s *Schedule) after(t int64) int64 { return operator.Later(s.floor(t), int64(s.Every)) }

func (s *Schedule) begin(now int64) {
	if s.Next == task.MinTime {
		s.Next = s.after(now)
	}
}

// observe begins with a record's time, and again if that of the first was far too late.
func (s *Schedule) observe(at, watermark int64) {
	if at > watermark && operator.Later(at, operator.MaxLeap) < operator.Later(s.Next, -int64(s.Every)) && s.Next != task.MaxTime {
		s.Next = task.MinTime
	}
	s.begin(at)
}

// duePeriodic returns the callback to run first now that time has reached now, and
// the multiple of its interval to run it for: the last one passed, or at the end of
// input the next.
func (l *timeline) duePeriodic(now int64) (first *periodic, at int64) {
	for _, each := range l.periodics {
		each.begin(now)
		if each.Next > now || each.Next == task.MaxTime || each.Next == task.MinTime {
			continue
		}
		due := each.Next
		if now != task.MaxTime {
			due = each.floor(now)
		}
		if first == nil || due < at {
			first, at = each, due
		}
	}
	return first, at
}

func (p *Process[K]) runPeriodic(line *timeline, each *periodic, at, now int64) {
	defer p.C.LeaveRequest(p.C.EnterRequest(plan.CallID{}))
	each.Next = each.after(now)
	p.hasKey, p.At, p.inPeriodic = false, p.emitTime(line, at), true
	p.C.Try(func() string { return "periodic callback at " + formatTime(at) }, func() error { return each.run(at) })
	p.inPeriodic = false
}

func (p *Process[K]) periodics() []*periodic {
	return slices.Concat(p.event.periodics, p.clock.periodics)
}

func (p *Process[K]) schedules() (schedules []Schedule) {
	for _, each := range p.periodics() {
		schedules = append(schedules, each.Schedule)
	}
	return schedules
}

// resume takes the earliest time at which any former task was due, so none is missed.
func (p *Process[K]) resume(former [][]Schedule) {
	for _, saved := range slices.Concat(former...) {
		for _, each := range p.periodics() {
			same := each.Every == saved.Every && each.Clock == saved.Clock
			if same && saved.Next != task.MinTime && (each.Next == task.MinTime || saved.Next < each.Next) {
				each.Next = saved.Next
			}
		}
	}
}
