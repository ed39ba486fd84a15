package stream

import (
	"time"

	"github.com/reprise-stream/reprise/internal/graph/dag"
	"github.com/reprise-stream/reprise/internal/operator"
	"github.com/reprise-stream/reprise/internal/operator/source"
)

// EventTime dates each record, and derives watermarks that run delay behind the
// latest time seen. A watermark promises that no earlier record will follow; it
// closes windows and fires timers. Results inherit the time of what caused them.
//
// One record cannot move the watermark by more than a day, and a first one cannot start
// it, until the next record agrees. A record whose time is zero, or outside the years 1678
// to 2261, fails. Only a table.Change that deletes may be without a time.
//
// Called straight on the result of [From], it becomes part of the source, for all the
// steps that read it. Each split then has its own watermark and the slowest counts, so
// splits may be read at different speeds without making records late. Anywhere else
// there is one watermark for each task, which stands still while it gets no records.
func (s Stream[T]) EventTime(timeOf func(T) time.Time, delay time.Duration, options ...TimeOption) Stream[T] {
	return s.withEventTime(timeOf, nil, delay, options)
}

// EventTimeNanos is [Stream.EventTime] for a hot path. unixNanos reads the record, which it
// must not change, and returns its time in nanoseconds since 1970.
func (s Stream[T]) EventTimeNanos(unixNanos func(*T) int64, delay time.Duration, options ...TimeOption) Stream[T] {
	return s.withEventTime(nil, unixNanos, delay, options)
}

func (s Stream[T]) withEventTime(timeOf func(T) time.Time, nanosOf func(*T) int64, delay time.Duration, options []TimeOption) Stream[T] {
	var config timeConfig
	applyOptions(&config, &config.mistakes, options)
	config.require(timeOf != nil || nanosOf != nil, "the function of EventTime is nil")
	config.require(delay >= 0, "the watermark's delay of %v is negative", delay)
	config.require(!config.idleAdvance || config.idleAfter != 0, "IdleAdvance needs IdleAfter")
	eventTime := &source.EventTime[T]{
		TimeOf: timeOf, NanosOf: nanosOf, Delay: delay, MaxSkew: config.maxSkew, SourceOnly: config.sourceOnly,
		IdleAfter: config.idleAfter, IdleAdvance: config.idleAdvance, MaxDrift: config.maxDrift,
	}
	if _, deletes := any((*T)(nil)).(deleter[T]); deletes {
		eventTime.Tombstone = func(record *T) (T, bool) { return any(record).(deleter[T]).Tombstone() }
	}
	step, direct := s.node().Direct()
	if direct && step.EventTime != nil {
		*step.EventTime.(**source.EventTime[T]), step.EventTime = eventTime, nil
	} else {
		step, s = addAssigner(s, eventTime)
	}
	step.Timed, step.UsesClock = true, step.UsesClock || config.idleAdvance
	config.report(step)
	if config.maxSkew > 0 {
		strays := dag.Produce[T](step)
		eventTime.FutureOutput, step.UsesClock = strays.Divert, true
		dag.SetSide(step, "MaxSkew", config.future, Stream[T](strays.Stream()))
	}
	return s
}

// A deleter is a table.Change.
type deleter[T any] interface{ Tombstone() (T, bool) }

func addAssigner[T any](s Stream[T], eventTime *source.EventTime[T]) (*dag.Step, Stream[T]) {
	step := dag.NewUnnamedStep(s.node().Job(), "event time")
	if eventTime.IdleAfter != 0 || eventTime.MaxDrift != 0 || eventTime.SourceOnly {
		step.Errorf("IdleAfter, MaxDrift and SourceWatermarks apply to splits, so they need EventTime straight after From")
	}
	in, out, taskState := dag.Consume(step, s.node()), dag.Produce[T](step), dag.NewTaskState[source.AssignerState](step)
	step.Positioned = positioned(s)
	step.KeepRequests()
	step.Open = func(c *operator.Context) (operator.Hooks, error) {
		handle, hooks := eventTime.OpenAssigner(c, taskState)
		in.Listen(c, handle)
		return hooks, nil
	}
	return step, Stream[T](out.Stream())
}

// A TimeOption adjusts [Stream.EventTime].
type TimeOption func(*timeConfig)

type timeConfig struct {
	idleAfter, maxSkew, maxDrift time.Duration
	idleAdvance, sourceOnly      bool
	future                       any // a *Stream of the records' type
	mistakes
}

func (c *timeConfig) positive(option string, d time.Duration) time.Duration {
	c.require(d > 0, "%s needs a positive duration, not %v", option, d)
	return d
}

// SourceWatermarks derives no watermarks from the records, so the delay has no effect.
// Only those count that the source gives with [Batch.Watermark].
func SourceWatermarks() TimeOption { return func(c *timeConfig) { c.sourceOnly = true } }

// IdleAfter stops a split from holding the watermark back once it has had nothing
// to read for that long. Time spent under backpressure does not make a split idle.
// Records that come after all may be late. By default a split is never idle.
func IdleAfter(silence time.Duration) TimeOption {
	return func(c *timeConfig) { c.idleAfter = c.positive("IdleAfter", silence) }
}

// IdleAdvance lets event time move on with the clock while all splits are idle, so
// that the last windows close without another record. It needs [IdleAfter].
func IdleAdvance() TimeOption { return func(c *timeConfig) { c.idleAdvance = true } }

// MaxSkew takes out records that are dated more than limit ahead of the clock, even if
// many agree. It sets *strays to a stream of them. If that is nil they go to dead letters,
// or else the first are logged. The counter "future-records" says how many there were.
func MaxSkew[T any](limit time.Duration, strays *Stream[T]) TimeOption {
	return func(c *timeConfig) { c.maxSkew, c.future = c.positive("MaxSkew", limit), strays }
}

// MaxDrift pauses a split whose watermark is more than limit ahead of the slowest
// split of the source, in any task, that has records to read. That bounds the state
// that waits for the slow one. A split can overshoot by one read, of 256 records.
func MaxDrift(limit time.Duration) TimeOption {
	return func(c *timeConfig) { c.maxDrift = c.positive("MaxDrift", limit) }
}
