package table

import (
	"github.com/reprise-stream/reprise/internal/graph/dag"
	"github.com/reprise-stream/reprise/internal/operator"
	"github.com/reprise-stream/reprise/stream"
)

// A Table is a set of rows, at most one for each key, that changes over time. Any
// number of steps may read it.
type Table[K comparable, V any] struct {
	updates dag.Stream[update[K, V]]
	// stored is nil unless a step holds the rows as they are.
	stored    *storedRows[K, V]
	broadcast bool
}

// An update carries the row that it replaces, so that a step can take that row out
// of its result without having stored it. Old and New are not both absent. The
// updates of a key come in order, from the task that owns the key.
type update[K, V any] struct {
	Key      K
	Old, New stream.Maybe[V]
}

func some[V any](value V) stream.Maybe[V] { return stream.Maybe[V]{Value: value, OK: true} }

func (t Table[K, V]) byKey() dag.Keyed[K, update[K, V]] {
	return dag.KeyBy(t.updates, func(u update[K, V]) K { return u.Key }).InPlace()
}

// A Change sets or deletes the row of one key.
type Change[K comparable, V any] struct {
	Key K `json:"key"`
	// Value is the new row. In a delete that a table emits it is the row that went.
	Value   V    `json:"value"`
	Deleted bool `json:"deleted,omitempty"`
}

// Tombstone reports whether the change is a delete, and returns that without its value.
// By it [stream.Stream.EventTime] knows a delete whose time is only that of a zero value.
func (c Change[K, V]) Tombstone() (bare Change[K, V], isDelete bool) {
	return Change[K, V]{Key: c.Key, Deleted: true}, c.Deleted
}

// Changes returns every change of the table, in order for each key. A delete comes
// only for a key that had a row.
func (t Table[K, V]) Changes() stream.Stream[Change[K, V]] {
	step := dag.NewUnnamedStep(t.updates.Job(), "changes")
	in, out := dag.Consume(step, t.updates), dag.Produce[Change[K, V]](step)
	step.Open = func(c *operator.Context) (operator.Hooks, error) {
		emit, change := out.Open(c), new(Change[K, V])
		in.Handle(c, func(at int64, u *update[K, V]) {
			change.Key, change.Value, change.Deleted = u.Key, u.New.Value, !u.New.OK
			if change.Deleted {
				change.Value = u.Old.Value
			}
			emit(at, change)
		})
		return operator.Hooks{}, nil
	}
	return stream.Stream[Change[K, V]](out.Stream())
}

// Filter returns the rows for which keep returns true. A row that stops passing is
// deleted from the result. It stores nothing.
func (t Table[K, V]) Filter(keep func(K, V) bool) Table[K, V] {
	return derive(t, "table filter", func(key K, value V) (V, bool) { return value, keep(key, value) })
}

// Map turns each row into another with the same key. It stores nothing.
func Map[K comparable, V, W any](t Table[K, V], fn func(K, V) W) Table[K, W] {
	return derive(t, "table map", func(key K, value V) (W, bool) { return fn(key, value), true })
}

func derive[K comparable, V, W any](t Table[K, V], kind string, fn func(K, V) (W, bool)) Table[K, W] {
	step := dag.NewUnnamedStep(t.updates.Job(), kind)
	in, out := dag.Consume(step, t.updates), dag.Produce[update[K, W]](step)
	step.Open = func(c *operator.Context) (operator.Hooks, error) {
		emit, result := out.Open(c), new(update[K, W])
		in.Handle(c, func(at int64, u *update[K, V]) {
			project(c, u, fn, result)
			if result.Old.OK || result.New.OK {
				emit(at, result)
			}
		})
		return operator.Hooks{}, nil
	}
	return Table[K, W]{updates: out.Stream(), broadcast: t.broadcast}
}

// project applies fn to both rows of an update. Skipping an update on which fn
// panics would strand the old row in every later step, so the row at fault counts as
// absent instead: when it comes, and again, without a report, when it goes.
func project[K, V, W any](c *operator.Context, u *update[K, V], fn func(K, V) (W, bool), result *update[K, W]) {
	result.Key = u.Key
	_ = apply(fn, &u.Key, &u.Old, &result.Old)
	if err := apply(fn, &u.Key, &u.New, &result.New); err != nil {
		c.Reject(operator.Describe(&u.New.Value), err)
	}
}

func apply[K, V, W any](fn func(K, V) (W, bool), key *K, from *stream.Maybe[V], to *stream.Maybe[W]) (err error) {
	defer operator.Catch(&err)
	*to = (stream.Maybe[W]{})
	if from.OK {
		if value, ok := fn(*key, from.Value); ok {
			*to = some(value)
		}
	}
	return nil
}

// Store returns the same table with its rows stored under a name, so that the result
// of Filter or Map can have a [View]. Every other table is stored already.
func (t Table[K, V]) Store(name string) Table[K, V] {
	step := dag.NewStep(t.updates.Job(), name, "stored table")
	in, stored := dag.ConsumeKeyed(step, t.byKey()), storeRows[K, V](step)
	return stored.keptBy(func(c *operator.Context, rows *rows[K, V]) {
		in.Handle(c, func(at int64, key *operator.Key[K], u *update[K, V]) { rows.set(at, key, u.New) })
	})
}

// Broadcast returns the same table, marked so that [Lookup] and [LeftLookup] copy it
// whole to each of their tasks, and leave the stream's records where they are. That
// suits a small table and a large stream, or a stream with a few hot keys.
func (t Table[K, V]) Broadcast() Table[K, V] {
	t.broadcast = true
	return t
}
