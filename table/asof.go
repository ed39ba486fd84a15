package table

import (
	"fmt"

	"github.com/reprise-stream/reprise/internal/graph/dag"
	"github.com/reprise-stream/reprise/internal/operator"
	"github.com/reprise-stream/reprise/stream"
	"github.com/reprise-stream/reprise/task"
)

// LookupAsOf combines each record with the version of its key's row that held at the
// record's time, and drops it if there was none. A record waits until the watermarks
// of both inputs have passed it, so the result does not depend on the order of
// arrival. Give a table that seldom changes [stream.IdleAfter], or it holds them up.
//
// A record behind the watermark is looked up at once. If it is behind by more than
// the table's history, it is [Late].
func LookupAsOf[K comparable, T, V, Out any](records stream.Keyed[K, T], t Versioned[K, V], name string,
	combine func(T, V) Out, opts ...Option,
) stream.Stream[Out] {
	return lookupAsOf(dag.Keyed[K, T](records), t, name, inner(combine), opts)
}

// LeftLookupAsOf is [LookupAsOf] with a result for every record that is not late.
func LeftLookupAsOf[K comparable, T, V, Out any](records stream.Keyed[K, T], t Versioned[K, V], name string,
	combine func(T, stream.Maybe[V]) Out, opts ...Option,
) stream.Stream[Out] {
	return lookupAsOf(dag.Keyed[K, T](records), t, name, leftOuter(combine), opts)
}

func lookupAsOf[K comparable, T, V, Out any](records dag.Keyed[K, T], t Versioned[K, V], name string, combine joiner[T, V, Out], opts []Option) stream.Stream[Out] {
	step := dag.NewStep(records.Job(), name, fmt.Sprintf("look-up in versions for %v", t.stored.length))
	recordIn := dag.ConsumeKeyed(step, records)
	versionIn := dag.ConsumeKeyed(step, dag.KeyBy(t.accepted, func(v version[K, V]) K { return v.Key }).InPlace())
	out, lateOut := dag.Produce[Out](step), lateOutput[T](step, accept(step, opts, "Late"))
	stored, openWaiting := storeHistory[K, V](step, t.stored.length), newWaiting[K, T](step)
	if !records.Stream().Timed() {
		step.Errorf("its stream needs EventTime")
	}
	step.Open = func(c *operator.Context) (operator.Hooks, error) {
		h, held, late := stored.open(c), openWaiting(c), lateOut.Divert(c, beyondHistory())
		enrich := enricher(c, combine, out.Open(c), h.asOf)
		lateVersion := operator.Discarding[version[K, V]](c, beyondHistory())
		versionIn.Handle(c, func(at int64, key *operator.Key[K], v *version[K, V]) {
			if kept := h.put(at, key.Bytes, &v.Value); !kept {
				lateVersion(at, v)
			}
		})
		recordIn.Handle(c, func(at int64, key *operator.Key[K], record *T) {
			switch {
			case at == task.MinTime:
				late(at, record)
			case at >= c.Watermark():
				held.add(key.Bytes, at, at, record)
			case at >= h.horizon():
				enrich(at, key.Bytes, record)
			default:
				late(at, record)
			}
		})
		return operator.Hooks{Watermark: func(w int64) {
			held.release(operator.Later(w, -1), enrich)
			h.prune()
		}}, nil
	}
	return stream.Stream[Out](out.Stream())
}
