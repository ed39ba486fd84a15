package source

import (
	"time"

	"github.com/reprise-stream/reprise/internal/operator"
	"github.com/reprise-stream/reprise/task"
)

// EventTime says how to date records and derive watermarks. The options of
// stream.Stream.EventTime document the fields.
type EventTime[T any] struct {
	// One of TimeOf and NanosOf is set.
	TimeOf  func(T) time.Time
	NanosOf func(*T) int64
	Delay   time.Duration

	MaxSkew time.Duration
	// FutureOutput opens the output for records dated beyond MaxSkew.
	FutureOutput func(*operator.Context, operator.Reason) operator.Emit[T]
	// Tombstone, if set, reports whether a record is a delete, and returns it without its value.
	Tombstone func(*T) (T, bool)

	// Only a source can honour these.
	SourceOnly  bool
	IdleAfter   time.Duration
	IdleAdvance bool
	MaxDrift    time.Duration
}

func (e *EventTime[T]) isSet() bool { return e.TimeOf != nil || e.NanosOf != nil }

func (e *EventTime[T]) timeOf(record *T) time.Time {
	if e.NanosOf != nil {
		return time.Unix(0, e.NanosOf(record))
	}
	return e.TimeOf(*record)
}

// timestampAssigner returns the Handler that dates records, shows their times to a clock, and passes
// them to the step's main output.
//
//go:noinline
func (e *EventTime[T]) timestampAssigner(c *operator.Context, clock *eventClock) operator.Handler[T] {
	if e.MaxSkew > 0 || e.Tombstone != nil {
		return operator.Each(c, e.assignChecked(c, clock, operator.Emitter[T](c, 0)))
	}
	var dated []operator.Selected
	deliver, nanosOf := operator.Readers[T](c, 0), e.NanosOf
	if timeOf := e.TimeOf; timeOf != nil {
		nanosOf = func(record *T) int64 { return operator.Nanos(timeOf(*record)) }
	}
	return operator.Guard(c, c.Name(), func(b operator.Batch[T]) error {
		dated = append(dated[:0], b.Selection...)
		if k := assignTimestamps(c.Cursor(), b.Records, dated, nanosOf); k < len(dated) {
			return operator.BadTime(e.timeOf(&b.Records[dated[k].Index]))
		}
		return nil
	}, func(b operator.Batch[T]) {
		clock.observeAll(dated[:len(b.Selection)])
		deliver(operator.Batch[T]{Records: b.Records, Selection: dated[:len(b.Selection)]})
	})
}

// assignTimestamps returns how many records have times that can be held, up to the first that has not.
func assignTimestamps[T any](cursor *operator.Cursor, records []T, dated []operator.Selected, nanosOf func(*T) int64) int {
	for k := range dated {
		to := &dated[k]
		to.At = nanosOf(&records[cursor.Move(to.Index)])
		if !operator.InTimeRange(to.At) {
			return k
		}
	}
	return len(dated)
}

// assignChecked also looks for deletes without a time, and for records dated beyond MaxSkew.
func (e *EventTime[T]) assignChecked(c *operator.Context, clock *eventClock, emit operator.Emit[T]) operator.Emit[T] {
	var future operator.Emit[T]
	if e.MaxSkew > 0 {
		future = e.FutureOutput(c, operator.Reason{Counter: "future-records", Text: "it is dated more than " + e.MaxSkew.String() + " ahead of the clock"})
	}
	return func(_ int64, record *T) {
		if e.Tombstone != nil && e.undated(record) {
			emit(task.MinTime, record)
			return
		}
		t := e.timeOf(record)
		switch at := operator.Nanos(t); {
		case future != nil && at > operator.Later(c.Env.Now(), int64(e.MaxSkew)):
			future(at, record)
		case operator.InTimeRange(at):
			clock.observe(at)
			emit(at, record)
		default:
			c.Reject(operator.Describe(record), operator.BadTime(t))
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
	return !operator.InTimeRange(at) || at == e.timeOrNone(&bare)
}

func (e *EventTime[T]) timeOrNone(record *T) (at int64) {
	defer func() {
		if recover() != nil {
			at = task.MinTime
		}
	}()
	return operator.Nanos(e.timeOf(record))
}

// watermarkEvery is how many records may pass between two watermarks in
// mid-stream. One for each record would cost more than the records do.
const watermarkEvery = 256

// AssignerState is what a step that assigns event time in mid-stream keeps.
type AssignerState struct {
	Clock eventClock
	Seen  int
}

// OpenAssigner returns the Handler and hooks of such a step. It ignores the watermarks
// of its input, which belong to other times.
func (e *EventTime[T]) OpenAssigner(c *operator.Context, taskState operator.TaskState[AssignerState]) (operator.Handler[T], operator.Hooks) {
	now := AssignerState{Clock: eventClock{Latest: task.MinTime, Suspect: task.MinTime}}
	for _, former := range taskState.Open(c, func() AssignerState { return now }) {
		now = former
	}
	assignTimestamps := e.timestampAssigner(c, &now.Clock)
	handle := func(b operator.Batch[T]) {
		for rest := b.Selection; len(rest) > 0; {
			n := min(len(rest), watermarkEvery-min(max(now.Seen, 0), watermarkEvery-1))
			assignTimestamps(operator.Batch[T]{Records: b.Records, Selection: rest[:n]})
			rest, now.Seen = rest[n:], now.Seen+n
			if now.Seen >= watermarkEvery {
				now.Seen = 0
				c.SendWatermark()
			}
		}
	}
	return handle, operator.Hooks{Hold: func() int64 { return operator.Later(now.Clock.Latest, -int64(e.Delay)) }}
}
