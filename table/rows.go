package table

import (
	"bytes"

	"github.com/reprise-stream/reprise/encoding"
	"github.com/reprise-stream/reprise/internal/graph/dag"
	"github.com/reprise-stream/reprise/internal/operator"
	"github.com/reprise-stream/reprise/internal/state"
	"github.com/reprise-stream/reprise/internal/state/hot"
	"github.com/reprise-stream/reprise/stream"
	"github.com/reprise-stream/reprise/task"
)

// timestamped is a stored value with the time of the record that set it.
type timestamped[V any] struct {
	At    int64
	Value V
}

// load reads a value that may be absent, and returns its time or task.MinTime. It
// decodes into scratch, as a local variable would be allocated.
func load[V any](t *hot.Values[timestamped[V]], key hot.Slot, scratch *timestamped[V], into *stream.Maybe[V]) int64 {
	into.OK = t.Get(key, scratch)
	into.Value = scratch.Value
	if !into.OK {
		return task.MinTime
	}
	return scratch.At
}

// save is the reverse of load.
func save[V any](t *hot.Values[timestamped[V]], key hot.Slot, scratch *timestamped[V], at int64, value *stream.Maybe[V]) {
	if value.OK {
		scratch.At, scratch.Value = at, value.Value
		t.Set(key, scratch)
	} else {
		t.Delete(key)
	}
}

// storedRows is the result of a step that makes a table, as the step declares it.
type storedRows[K comparable, V any] struct {
	step      *dag.Step
	rows      dag.Table[timestamped[V]]
	out       dag.Output[update[K, V]]
	deletes   dag.Table[int64]
	expiry    dag.Timers
	forgotten storedCounters
	// ordered says that the table has its one OrderedView.
	ordered bool
}

func storeRows[K comparable, V any](step *dag.Step) *storedRows[K, V] {
	step.UsesClock = step.UsesClock || step.Timed
	return &storedRows[K, V]{
		step: step, rows: dag.NewTable[K, timestamped[V]](step, "rows"), out: dag.Produce[update[K, V]](step),
		deletes: dag.NewTable[K, int64](step, "deletes"), expiry: dag.NewTimers[K](step, "expiry"), forgotten: newCounters(step, "forgotten"),
	}
}

// keptBy completes the step. Each of its tasks calls listen, to handle the inputs that change the rows.
func (s *storedRows[K, V]) keptBy(listen func(c *operator.Context, rows *rows[K, V])) Table[K, V] {
	s.step.Open = func(c *operator.Context) (operator.Hooks, error) {
		r := &rows[K, V]{
			c: c, table: dag.Values(c, s.rows), timed: s.step.Timed, emit: s.out.Open(c),
			deletes: dag.Entries(c, s.deletes), expiry: s.expiry.Open(c), forgotten: s.forgotten.open(c),
		}
		r.onWatermark = r.forgetDeletes
		listen(c, r)
		return operator.Hooks{Watermark: r.onWatermark}, nil
	}
	return Table[K, V]{updates: s.out.Stream(), stored: s}
}

// rows is one task's share of a stored table. The times of a key's updates never
// fall, across deletes too, but after a wrong date. So a table made from its changes
// takes them all.
type rows[K comparable, V any] struct {
	c     *operator.Context
	table *hot.Values[timestamped[V]]
	timed bool
	emit  operator.Emit[update[K, V]]
	// onWatermark is forgetDeletes, unless the step has more to do.
	onWatermark func(w int64)

	// deletes has the tombstones: the times at which keys without a row were deleted.
	deletes *operator.Table[int64]
	expiry  state.Timers
	// forgotten is the time of the latest delete that has no tombstone any more.
	forgotten groupCounters

	// What find has found: the row, or else the time of the key's tombstone.
	update    update[K, V]
	tombstone stream.Maybe[int64]
	scratch   timestamped[V]
}

// set stores or deletes a row and emits the update, at a later time if it must.
func (r *rows[K, V]) set(at int64, key *operator.Key[K], value stream.Maybe[V]) {
	if since, _ := r.find(at, key); r.update.Old.OK || value.OK {
		r.replace(r.c.Latest(since, at), key, value)
	}
}

// find readies a key for a replace at some time, and returns when it last changed. If
// that is not exact, it is the latest that a forgotten delete can have been.
func (r *rows[K, V]) find(at int64, key *operator.Key[K]) (since int64, exact bool) {
	r.tombstone.OK = false
	since = load(r.table, key.Slot, &r.scratch, &r.update.Old)
	if r.update.Old.OK {
		return since, true
	}
	r.tombstone.OK = r.deletes.Len() > 0 && r.deletes.Get(key.Bytes, &r.tombstone.Value)
	if r.tombstone.OK {
		return r.tombstone.Value, true
	}
	if at >= r.c.Watermark() {
		return task.MinTime, false // all that is forgotten lies behind the watermark
	}
	return r.forgotten.get(key.Bytes), false
}

// replace must follow a find of the same key.
func (r *rows[K, V]) replace(at int64, key *operator.Key[K], value stream.Maybe[V]) {
	// Later steps' functions must see one key for a row, whatever the zone of a time in it.
	r.update.Key, r.update.New = key.Canonical(), value
	save(r.table, key.Slot, &r.scratch, at, &r.update.New) // first, as a user's encoder may panic
	if r.tombstone.OK {
		r.deletes.Delete(key.Bytes)
		r.expiry.Remove(r.tombstone.Value, key.Bytes)
	}
	if !value.OK && r.timed {
		r.deletes.Put(key.Bytes, &at)
		r.expiry.Add(at, key.Bytes)
	}
	if r.update.Old.OK || value.OK {
		r.emit(at, &r.update)
	}
}

func (r *rows[K, V]) forgetDeletes(upTo int64) {
	for at, key, found := r.expiry.Pop(upTo); found; at, key, found = r.expiry.Pop(upTo) {
		r.deletes.Delete(key)
		r.forgotten.raise(key, at)
	}
}

// sameKey returns one task's test of whether two keys are one in the store. That is
// not ==, which tells apart the zones of times, and a NaN from itself.
func sameKey[K any](codec *encoding.Codec[K]) func(a, b *K) bool {
	var both []byte
	return func(a, b *K) bool {
		both = codec.Append(both[:0], a)
		middle := len(both)
		both = codec.Append(both, b)
		return bytes.Equal(both[:middle], both[middle:])
	}
}
