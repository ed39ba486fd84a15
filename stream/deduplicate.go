package stream

import (
	"github.com/reprise-stream/reprise/internal/graph/dag"
	"github.com/reprise-stream/reprise/internal/operator"
	"github.com/reprise-stream/reprise/internal/operator/process"
	"github.com/reprise-stream/reprise/task"
)

// Deduplicate keeps the first record of each key and drops the others, which the
// counter "duplicates" counts. With [TTL] or [EventTTL] a key is forgotten that long
// after its first record. Without, state grows with the number of keys.
//
// EventTTL goes by the times of the records themselves, so as long as none is late the
// result does not depend on how fast the input is read.
func Deduplicate[K comparable, T any](keyed Keyed[K, T], name string, options ...StateOption) Stream[T] {
	step := dag.NewStep(dag.Keyed[K, T](keyed).Job(), name, "deduplicate")
	in, out := dag.ConsumeKeyed(step, dag.Keyed[K, T](keyed)), dag.Produce[T](step)
	step.KeepRequests()
	spec := newStateSpec("seen", options)
	spec.mistakes.report(step)
	// For each key, the event time from which a record is no longer a duplicate.
	openSeen := process.NewValue[int64](step, spec.name, spec.ttl)
	step.Open = func(c *operator.Context) (operator.Hooks, error) {
		seen, emit := openSeen(c), out.Open(c)
		in.Handle(c, func(at int64, key *operator.Key[K], record *T) {
			if until, found := seen.Get(key.Slot); found && (at < until || until == task.MaxTime) {
				c.Env.Count("duplicates", 1)
				return
			}
			until := task.MaxTime
			if spec.ttl.EventTime {
				until = operator.Later(at, int64(spec.ttl.For))
			}
			seen.Set(key.Slot, at, until)
			emit(at, record)
		})
		return seen.Expiry().Hooks(), nil
	}
	return Stream[T](out.Stream())
}
