package operator

import (
	"time"

	"github.com/reprise-stream/reprise/task"
)

// EventTime says how to date records and derive watermarks. The options of
// stream.Stream.EventTime document the fields.
type EventTime[T any] struct {
	TimeOf func(T) time.Time
	Delay  time.Duration

	MaxSkew time.Duration
	// Strays opens the output for records dated beyond MaxSkew.
	Strays func(*Context, Reason) Emit[T]
	// Tombstone, if set, reports whether a record is a delete, and returns it without its value.
	Tombstone func(*T) (T, bool)

	// Only a source can honour these.
	SourceOnly  bool
	IdleAfter   time.Duration
	IdleAdvance bool
	MaxDrift    time.Duration
}

// plain reports that dating a record takes no more than TimeOf.
func (e *EventTime[T]) plain() bool { return e.MaxSkew <= 0 && e.Tombstone == nil }

// stamper returns an Emit that dates records and shows their times to a clock.
//
//go:noinline
func (e *EventTime[T]) stamper(c *Context, clock *eventClock, emit Emit[T]) Emit[T] {
	timeOf, maxSkew := e.TimeOf, int64(e.MaxSkew)
	var stray Emit[T]
	if maxSkew > 0 {
		stray = e.Strays(c, Reason{Counter: "future-records", Text: "it is dated more than " + e.MaxSkew.String() + " ahead of the clock"})
	}
	return func(_ int64, record *T) {
		if e.Tombstone != nil && e.undated(record) {
			emit(task.MinTime, record)
			return
		}
		t := timeOf(*record)
		switch at := Nanos(t); {
		case stray != nil && at > Later(c.Env.Now(), maxSkew):
			stray(at, record)
		case holdable(at):
			clock.see(at)
			emit(at, record)
		default:
			c.Reject(Describe(record), badTime(t))
		}
	}
}

// undated reports that a record is a delete without a time of its own. What TimeOf makes
// of a value that is not there is no time: it may be 1970, say, or a panic.
func (e *EventTime[T]) undated(record *T) bool {
	bare, isDelete := e.Tombstone(record)
	if !isDelete {
		return false
	}
	at := e.timeOrNone(record)
	return !holdable(at) || at == e.timeOrNone(&bare)
}

func (e *EventTime[T]) timeOrNone(record *T) (at int64) {
	defer func() {
		if recover() != nil {
			at = task.MinTime
		}
	}()
	return Nanos(e.TimeOf(*record))
}

// watermarkEvery is how many records may pass between two watermarks in
// mid-stream. One for each record would cost more than the records do.
const watermarkEvery = 256

// Redating is what a step that assigns event time in mid-stream keeps.
type Redating struct {
	Clock eventClock
	Seen  int
}

// Redate returns the handler and hooks of such a step. It ignores the watermarks
// of its input, which belong to other times.
func (e *EventTime[T]) Redate(c *Context, kept Kept[Redating], emit Emit[T]) (Emit[T], Hooks) {
	now := Redating{Clock: eventClock{Latest: task.MinTime, Suspect: task.MinTime}}
	for _, former := range kept.Open(c, func() Redating { return now }) {
		now = former
	}
	stamp := e.stamper(c, &now.Clock, emit)
	handle := func(at int64, record *T) {
		stamp(at, record)
		if now.Seen++; now.Seen >= watermarkEvery {
			now.Seen = 0
			c.Moved()
		}
	}
	return handle, Hooks{Hold: func() int64 { return Later(now.Clock.Latest, -int64(e.Delay)) }}
}
