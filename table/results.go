package table

import (
	"github.com/reprise-stream/reprise/internal/graph/dag"
	"github.com/reprise-stream/reprise/internal/operator"
	"github.com/reprise-stream/reprise/internal/state"
	"github.com/reprise-stream/reprise/internal/state/hot"
	"github.com/reprise-stream/reprise/stream"
	"github.com/reprise-stream/reprise/task"
)

// FromResults returns the table of the result that came last for each key. It suits
// a running aggregate; of windows it keeps the one that was last revised or closed.
func FromResults[K comparable, V any](results stream.Stream[stream.Result[K, V]], name string) Table[K, V] {
	byKey := dag.KeyBy(dag.Stream[stream.Result[K, V]](results), func(r stream.Result[K, V]) K { return r.Key })
	step := dag.NewStep(byKey.Job(), name, "table of results")
	in, stored := dag.ConsumeKeyed(step, byKey), storeRows[K, V](step)
	return stored.keptBy(func(c *operator.Context, rows *rows[K, V]) {
		in.Handle(c, func(at int64, key *operator.Key[K], r *stream.Result[K, V]) {
			// The session that replaces a retracted one follows it.
			if !r.Retracted {
				rows.set(at, key, some(r.Value))
			}
		})
	})
}

// A WindowKey is the key of one window's row.
type WindowKey[K comparable] struct {
	Key K `json:"key"`
	stream.Window
}

// FromWindows returns the table of the latest result for each key and window. A
// retraction deletes its row, and so does [Retain].
func FromWindows[K comparable, V any](results stream.Stream[stream.Result[K, V]], name string, opts ...Option) Table[WindowKey[K], V] {
	byWindow := dag.KeyBy(dag.Stream[stream.Result[K, V]](results), func(r stream.Result[K, V]) WindowKey[K] {
		return WindowKey[K]{Key: r.Key, Window: r.Window}
	})
	step := dag.NewStep(byWindow.Job(), name, "table of windows")
	in, stored := dag.ConsumeKeyed(step, byWindow), storeRows[WindowKey[K], V](step)
	openRetention := newRetention[WindowKey[K]](step, opts)
	return stored.keptBy(func(c *operator.Context, rows *rows[WindowKey[K], V]) {
		retention, expired := openRetention(c), operator.NewKey(in.Codec)
		keys := hot.NewKeys(c.Hot.Index, in.Codec)
		in.Handle(c, func(at int64, key *operator.Key[WindowKey[K]], r *stream.Result[K, V]) {
			retention.track(key.Bytes, r.Window, !r.Retracted)
			if r.Retracted {
				rows.set(at, key, stream.Maybe[V]{})
			} else {
				rows.set(at, key, some(r.Value))
			}
		})
		drop := func(end int64, key []byte) {
			slot, ok := c.SlotOf(key)
			if !ok {
				return
			}
			expired.Slot, expired.Bytes = slot, c.Hot.Stored(slot)
			if err := keys.Decode(slot, &expired.Value, c.Slab); err != nil {
				c.Fail(err)
				return
			}
			rows.set(max(operator.Later(end, retention.period), c.Sent()), expired, stream.Maybe[V]{})
		}
		rows.onWatermark = func(w int64) {
			retention.expire(w, drop)
			rows.forgetDeletes(w)
		}
	})
}

// A retention carries out the Retain option.
type retention struct {
	on     bool
	period int64
	ends   state.Timers
}

func newRetention[K any](step *dag.Step, opts []Option) func(*operator.Context) retention {
	option, on := accept(step, opts, "Retain")["Retain"]
	if on && !step.Timed {
		step.Errorf("Retain needs results with event time")
	}
	ends := dag.NewTimers[K](step, "ends")
	return func(c *operator.Context) retention {
		return retention{on: on, period: int64(option.duration), ends: ends.Open(c)}
	}
}

// track notes whether a window is stored. It does so without Retain too, which an
// upgrade may add.
func (r retention) track(key []byte, w stream.Window, stored bool) {
	switch {
	case w.End.IsZero():
	case stored:
		r.ends.Add(operator.Nanos(w.End), key)
	default:
		r.ends.Remove(operator.Nanos(w.End), key)
	}
}

// expire drops the windows that a watermark has left behind.
func (r retention) expire(w int64, drop func(end int64, key []byte)) {
	// The end of the input is no reason for the last windows to go.
	if !r.on || w == task.MaxTime {
		return
	}
	upTo := operator.Later(w, -r.period)
	for end, key, due := r.ends.Pop(upTo); due; end, key, due = r.ends.Pop(upTo) {
		drop(end, key)
	}
}
