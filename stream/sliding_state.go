package stream

import (
	"time"

	"github.com/reprise-stream/reprise/internal/graph/dag"
	"github.com/reprise-stream/reprise/internal/operator"
	"github.com/reprise-stream/reprise/internal/operator/process"
	"github.com/reprise-stream/reprise/stream/agg"
)

// A SlidingState sums up, for each key, what was added within a span of time before now: "spent in
// the last ten minutes". Now is the time of the record or timer in a step with event time, and
// otherwise [Context.Now]. A record that is more than the span behind the watermark counts as just
// that far behind, since older items have gone.
type SlidingState[T, A, R any] struct {
	stateSpec
	span       time.Duration
	aggregator agg.Aggregator[T, A, R]
}

// NewSlidingState returns a state to give to [Process]. The aggregator must be able to merge. The
// name and the span identify the state within that step.
func NewSlidingState[T, A, R any](name string, span time.Duration, aggregator agg.Aggregator[T, A, R]) *SlidingState[T, A, R] {
	s := &SlidingState[T, A, R]{newStateSpec(name, nil), span, aggregator}
	s.mistakes.require(span > 0, "%s needs a positive span, not %v", s, span)
	s.mistakes.require(aggregator.Err == nil, "the aggregator of %s: %v", s, aggregator.Err)
	s.mistakes.require(aggregator.Err != nil || aggregator.Add != nil && aggregator.Merge != nil && aggregator.Result != nil,
		"%s needs an aggregator with Add, Merge and Result", s)
	return s
}

func (s *SlidingState[T, A, R]) declare(step *dag.Step) func(*process.Scope) any {
	return declareState(&s.stateSpec, step, func(step *dag.Step, name string, _ process.TTL) func(*operator.Context) *process.Sliding[T, A] {
		return process.NewSliding(step, name, s.span, s.aggregator.Add, s.aggregator.Merge)
	})
}

// Add takes in an item, dated now.
func (s *SlidingState[T, A, R]) Add(c Scope, item T) {
	scope := process.ScopeOf(c).Writing()
	process.Bound[*process.Sliding[T, A]](scope, s).Add(scope, item)
}

// Get returns the result for the key's items that are less than the span older than now, and not
// newer. It reads at most 17 partial results, and the items of an eighth of the span.
func (s *SlidingState[T, A, R]) Get(c Scope) R {
	scope := process.ScopeOf(c)
	return s.aggregator.Result(process.Bound[*process.Sliding[T, A]](scope, s).Get(scope))
}
