package table

import (
	"github.com/reprise-stream/reprise/internal/graph/dag"
	"github.com/reprise-stream/reprise/internal/operator"
	"github.com/reprise-stream/reprise/internal/operator/window"
	"github.com/reprise-stream/reprise/stream"
	"github.com/reprise-stream/reprise/task"
)

var (
	outdated = operator.Reason{Counter: "outdated-records", Text: "it is older than its key's row or delete"}
	misdated = operator.Reason{Counter: "misdated-records", Text: "it is dated more than a day ahead of the clock, and its key has a new record that is not"}
)

// From returns the table of each key's latest record by event time. An older record
// changes nothing, and adds to the counter "outdated-records". Among records of one
// time, or without event time, the last to arrive wins. A row that is dated more than a
// day ahead of both the clock and the watermark yields to a record that is not.
func From[K comparable, V any](records stream.Keyed[K, V], name string, opts ...Option) Table[K, V] {
	return latest(dag.Keyed[K, V](records), name, upsert[V], opts)
}

// FromChanges is [From] with deletes, which an older record does not undo. A delete
// is remembered until the watermark has passed it by the [Grace]. After that, a
// record that could be older than a forgotten delete of its key is [Late].
//
// A tombstone, which has no value to take a time from, deletes its row whatever that is
// dated. So does any delete that the watermark has passed by the Grace.
func FromChanges[K comparable, V any](changes stream.Stream[Change[K, V]], name string, opts ...Option) Table[K, V] {
	return latest(keyChanges(changes), name, valueOfChange[K, V], opts)
}

func upsert[V any](record *V) stream.Maybe[V] { return some(*record) }

func keyChanges[K comparable, V any](changes stream.Stream[Change[K, V]]) dag.Keyed[K, Change[K, V]] {
	return dag.KeyBy(dag.Stream[Change[K, V]](changes), func(change Change[K, V]) K { return change.Key })
}

func valueOfChange[K comparable, V any](change *Change[K, V]) stream.Maybe[V] {
	if change.Deleted {
		return stream.Maybe[V]{}
	}
	return some(change.Value)
}

func latest[K comparable, T, V any](records dag.Keyed[K, T], name string, valueOf func(*T) stream.Maybe[V], opts []Option) Table[K, V] {
	step := dag.NewStep(records.Job(), name, "table")
	o := accept(step, opts, "Grace", "Late")
	grace := o["Grace"].duration
	in, stored, lateOut := dag.ConsumeKeyed(step, records), storeRows[K, V](step), lateOutput[T](step, o)
	return stored.keptBy(func(c *operator.Context, rows *rows[K, V]) {
		late := lateOut.Divert(c, window.Late("it may be older than a delete that has been forgotten"))
		horizon := func() int64 { return operator.Later(c.Watermark(), -int64(grace)) }
		older, wrong := operator.NewDiscarder(c, outdated), operator.NewDiscarder(c, misdated)
		in.Handle(c, func(at int64, key *operator.Key[K], record *T) {
			value := valueOf(record)
			switch since, exact := rows.find(at, key); {
			case at >= since:
				rows.replace(at, key, value)
			case c.Misdated(since, at):
				wrong.Note(since)
				rows.replace(at, key, value)
			case !value.OK && (at == task.MinTime || at < horizon()):
				// The time of this delete says nothing of its order, so it takes that of the row,
				// or the watermark if the row's is wrong.
				if rows.update.Old.OK {
					if c.Misdated(since, c.Watermark()) {
						wrong.Note(since)
						since = c.Watermark()
					}
					rows.replace(since, key, value)
				}
			case exact:
				older.Note(at)
			default:
				late(at, record)
			}
		})
		rows.onWatermark = func(int64) { rows.forgetDeletes(horizon()) }
	})
}
