package process

import (
	"math"
	"time"

	"github.com/reprise-stream/reprise/internal/graph/dag"
	"github.com/reprise-stream/reprise/internal/operator"
	"github.com/reprise-stream/reprise/task"
)

// slicesPerSpan balances the slices that a read merges against the items that it adds one by one.
const slicesPerSpan = 16

// A Sliding holds dated items for each key, and sums up those of a span of time. Time is cut
// into slices, each with the accumulator of its items. Only a slice that an end of the span cuts
// through has its items read.
type Sliding[T, A any] struct {
	c           *operator.Context
	span, width int64
	eventTime   bool
	add         func(A, T) A
	merge       func(A, A) A

	slices *Map[int64, slice[A]]
	items  *Map[itemID, dated[T]]
}

type slice[A any] struct {
	// First and Last are the times of its earliest and its latest item.
	First, Last int64
	Items       int64
	Sum         A
}

type itemID struct{ Slice, Number int64 }

type dated[T any] struct {
	At   int64
	Item T
}

// NewSliding is like NewValue. The span is a part of the tables' names, as the slices depend on it.
func NewSliding[T, A any](step *dag.Step, name string, span time.Duration, add func(A, T) A, merge func(A, A) A) func(*operator.Context) *Sliding[T, A] {
	name, ttl := name+"/"+span.String(), TTL{For: span, EventTime: step.Timed}
	if step.Timed {
		ttl.For += min(span, math.MaxInt64-span) // for records that are late by up to a span
	}
	slices, items := NewMap[int64, slice[A]](step, name, ttl), NewMap[itemID, dated[T]](step, name+"/items", ttl)
	return func(c *operator.Context) *Sliding[T, A] {
		return &Sliding[T, A]{
			c: c, span: int64(span), width: (int64(span)-1)/slicesPerSpan + 1, eventTime: ttl.EventTime,
			add: add, merge: merge, slices: slices(c), items: items(c),
		}
	}
}

// Parts implements Compound.
func (s *Sliding[T, A]) Parts() []State { return []State{s.slices, s.items} }

func (s *Sliding[T, A]) now(scope *Scope) int64 {
	switch {
	case !s.eventTime:
		return s.c.Env.Now()
	case scope.inspecting:
		return s.c.Watermark()
	case scope.firing != task.MinTime: // Timers and expiry go in the order of their times.
		return scope.At
	}
	// Any earlier span has lost items, and a part of a sum would pass for the whole.
	return max(scope.At, operator.Later(s.c.Watermark(), -s.span))
}

func (s *Sliding[T, A]) sliceOf(at int64) int64 {
	if at < 0 {
		return (at+1)/s.width - 1
	}
	return at / s.width
}

// Add dates an item now.
func (s *Sliding[T, A]) Add(scope *Scope, item T) {
	slot, now := scope.Slot(), s.now(scope)
	number := s.sliceOf(now)
	into, found := s.slices.Get(slot, number)
	if !found {
		into.First, into.Last = now, now
	}
	s.slices.Put(slot, now, number, slice[A]{min(into.First, now), max(into.Last, now), into.Items + 1, s.add(into.Sum, item)})
	s.items.Put(slot, now, itemID{number, into.Items}, dated[T]{now, item})
}

// Get returns the accumulator of the span that ends now.
func (s *Sliding[T, A]) Get(scope *Scope) (sum A) {
	slot, now := scope.Slot(), s.now(scope)
	before := operator.Later(now, -s.span)
	for i := range s.sliceOf(now) - s.sliceOf(before) + 1 {
		number := s.sliceOf(before) + i
		switch part, found := s.slices.Get(slot, number); {
		case !found || part.Last <= before || part.First > now:
		case part.First > before && part.Last <= now:
			sum = s.merge(sum, part.Sum)
		default:
			for n := range part.Items {
				if d, found := s.items.Get(slot, itemID{number, n}); found && d.At > before && d.At <= now {
					sum = s.add(sum, d.Item)
				}
			}
		}
	}
	return sum
}
