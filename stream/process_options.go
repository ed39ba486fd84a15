package stream

import (
	"fmt"
	"time"

	"github.com/reprise-stream/reprise/internal/graph/dag"
	"github.com/reprise-stream/reprise/internal/operator"
	"github.com/reprise-stream/reprise/internal/operator/process"
	"github.com/reprise-stream/reprise/internal/state/hot"
)

// A ProcessOption is a state, side output, call or callback of a [Process].
type ProcessOption interface{ processOption() }

// A resource is an option that callbacks reach through its handle.
type resource interface {
	// declare adds it to a step, and returns what makes a task's instance.
	declare(step *dag.Step) func(*process.Scope) any
}

// processParts collects what the options of a Process do when a task opens.
type processParts[K comparable, Out any] struct {
	step      *dag.Step
	opens     []func(*Context[K, Out])
	hasTimers bool
}

func (parts *processParts[K, Out]) add(option ProcessOption) {
	switch option := option.(type) {
	case resource:
		open := option.declare(parts.step)
		parts.opens = append(parts.opens, func(c *Context[K, Out]) { c.p.Bind(option, open(&c.p.Scope)) })
	case onTimer[K, Out]:
		parts.addTimers(option)
	case every[K, Out]:
		parts.addPeriodic(option)
	case nil:
		parts.step.Errorf("one of its options is nil")
	default:
		parts.step.Errorf("all its callbacks must take a %T", (*Context[K, Out])(nil))
	}
}

// A Timer is one that has come due.
type Timer struct {
	// At is the time that it was set for.
	At time.Time
	// Clock says that [Context.SetClockTimer] set it.
	Clock bool
}

// OnTimer sets the callback for the timers of a [Process]. They fire in the order
// of their times.
func OnTimer[K comparable, Out any](fn func(c *Context[K, Out], timer Timer) error) ProcessOption {
	return onTimer[K, Out](fn)
}

type onTimer[K comparable, Out any] func(*Context[K, Out], Timer) error

func (onTimer[K, Out]) processOption() {}

func (parts *processParts[K, Out]) addTimers(fn onTimer[K, Out]) {
	if parts.hasTimers {
		parts.step.Errorf("it has more than one OnTimer")
		return
	}
	if fn == nil {
		parts.step.Errorf("the function of OnTimer is nil")
	}
	parts.hasTimers = true
	event, clock := dag.NewTimers[K](parts.step, "/event-timers"), dag.NewTimers[K](parts.step, "/clock-timers")
	parts.opens = append(parts.opens, func(c *Context[K, Out]) {
		c.p.OnTimer(event.Hot(c.p.C, hot.NoSuffix), clock.Hot(c.p.C, hot.NoSuffix), func(at int64, clock bool) error {
			return fn(c, Timer{At: operator.Time(at), Clock: clock})
		})
	})
}

// Every calls fn in each task of a [Process] when the watermark reaches a multiple
// of the interval, and once more at the end of input. If it passes several at once,
// fn runs only for the last. The callback has no key; see [Context.Keys].
func Every[K comparable, Out any](interval time.Duration, fn func(c *Context[K, Out], at time.Time) error) ProcessOption {
	return every[K, Out]{interval: interval, fn: fn}
}

// EveryClock is like [Every] for [Context.Now], but does not run at the end of input.
func EveryClock[K comparable, Out any](interval time.Duration, fn func(c *Context[K, Out], at time.Time) error) ProcessOption {
	return every[K, Out]{interval: interval, clock: true, fn: fn}
}

type every[K comparable, Out any] struct {
	interval time.Duration
	clock    bool
	fn       func(*Context[K, Out], time.Time) error
}

func (every[K, Out]) processOption() {}

func (parts *processParts[K, Out]) addPeriodic(e every[K, Out]) {
	if e.fn == nil {
		parts.step.Errorf("a periodic callback is nil")
	}
	if e.interval <= 0 {
		parts.step.Errorf("a periodic callback needs a positive interval, not %v", e.interval)
	}
	if !e.clock && !parts.step.Timed {
		parts.step.Errorf("Every needs event time; call EventTime first, or use EveryClock")
	}
	parts.opens = append(parts.opens, func(c *Context[K, Out]) {
		c.p.Every(e.interval, e.clock, func(at int64) error { return e.fn(c, operator.Time(at)) })
	})
}

// A SideOutput is a further stream that one [Process] makes, of any type.
type SideOutput[T any] struct {
	stream   Stream[T]
	declared bool
}

// NewSideOutput returns a side output to give to [Process].
func NewSideOutput[T any]() *SideOutput[T] { return new(SideOutput[T]) }

// Emit sends a record to the side output, dated [Context.Time].
func (o *SideOutput[T]) Emit(c Scope, record T) {
	s := process.ScopeOf(c).Writing()
	process.Bound[*process.Emitter[T]](s, o).Emit(s.At, record)
}

// Stream returns the records. Call it after [Process].
func (o *SideOutput[T]) Stream() Stream[T] { return o.stream }

// String describes the side output in errors.
func (o *SideOutput[T]) String() string { return fmt.Sprintf("a side output of %T", *new(T)) }

func (*SideOutput[T]) processOption() {}

func (o *SideOutput[T]) declare(step *dag.Step) func(*process.Scope) any {
	if o.declared {
		step.Errorf("%s belongs to another step already", o)
	}
	out := dag.Produce[T](step)
	o.stream, o.declared = Stream[T](out.Stream()), true
	return func(s *process.Scope) any { return process.NewEmitter(s.C, s, out.Collect(s.C, false)) }
}
