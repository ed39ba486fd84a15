package table

import (
	"fmt"
	"math"
	"time"

	"github.com/reprise-stream/reprise/internal/graph/dag"
	"github.com/reprise-stream/reprise/internal/operator"
	"github.com/reprise-stream/reprise/internal/operator/window"
	"github.com/reprise-stream/reprise/internal/state"
	"github.com/reprise-stream/reprise/internal/state/keyed"
	"github.com/reprise-stream/reprise/stream"
	"github.com/reprise-stream/reprise/task"
)

// A Versioned is a table that knows what its rows were at earlier times. A version
// holds from its own time until that of the key's next one, in whatever order they
// arrive. Of two with one time, the last to arrive wins.
type Versioned[K comparable, V any] struct {
	accepted dag.Stream[version[K, V]]
	stored   storedHistory[V]
	step     *dag.Step
}

type version[K, V any] struct {
	Key   K
	Value stream.Maybe[V]
}

// Versions returns the table in which each record is a version of its key's row.
// Versions are kept for look-ups up to history behind the watermark, and a key's
// current one for ever. An older record is [Late] if it can't be shown to matter.
func Versions[K comparable, V any](records stream.Keyed[K, V], name string, history time.Duration, opts ...Option) Versioned[K, V] {
	return versions(dag.Keyed[K, V](records), name, history, upsert[V], opts)
}

// VersionsFromChanges is [Versions] with deletes. A tombstone, which has no time, holds
// from the watermark on, or from just after its key's last version if that is later.
func VersionsFromChanges[K comparable, V any](changes stream.Stream[Change[K, V]], name string, history time.Duration, opts ...Option) Versioned[K, V] {
	return versions(keyChanges(changes), name, history, valueOfChange[K, V], opts)
}

func versions[K comparable, T, V any](records dag.Keyed[K, T], name string, length time.Duration,
	valueOf func(*T) stream.Maybe[V], opts []Option,
) Versioned[K, V] {
	step := dag.NewStep(records.Job(), name, fmt.Sprintf("versions for %v", length))
	in, out := dag.ConsumeKeyed(step, records), dag.Produce[version[K, V]](step)
	stored, lateOut := storeHistory[K, V](step, length), lateOutput[T](step, accept(step, opts, "Late"))
	if length < 0 {
		step.Errorf("its history of %v is negative", length)
	}
	if !step.Timed {
		step.Errorf("its input needs EventTime")
	}
	step.UsesClock = true
	step.Open = func(c *operator.Context) (operator.Hooks, error) {
		h, emit, late, v := stored.open(c), out.Open(c), lateOut.Divert(c, beyondHistory()), new(version[K, V])
		in.Handle(c, func(at int64, key *operator.Key[K], record *T) {
			v.Key, v.Value = key.Value, valueOf(record)
			if at == task.MinTime && !v.Value.OK {
				at = h.afterAll(key.Bytes)
			}
			if stored := h.put(at, key.Bytes, &v.Value); stored {
				emit(at, v)
			} else {
				late(at, record)
			}
		})
		return operator.Hooks{Watermark: func(int64) { h.prune() }}, nil
	}
	return Versioned[K, V]{accepted: out.Stream(), stored: stored, step: step}
}

func beyondHistory() operator.Reason { return window.Late("it is older than the table's history") }

type storedHistory[V any] struct {
	length    time.Duration
	times     dag.Table[keyed.TimesValue]
	values    dag.Table[stream.Maybe[V]]
	expiry    dag.Timers
	forgotten storedCounters
}

func storeHistory[K, V any](step *dag.Step, length time.Duration) storedHistory[V] {
	return storedHistory[V]{
		length: length, times: dag.NewTable[K, keyed.TimesValue](step, "times"), values: dag.NewTable[K, stream.Maybe[V]](step, "versions"),
		expiry: dag.NewTimers[K](step, "expiry"), forgotten: newCounters(step, "forgotten"),
	}
}

// timesIn opens a table of times for a task or for a query, which has only the store.
func timesIn(store state.Store, table dag.Table[keyed.TimesValue]) *keyed.Times {
	return keyed.NewTimes(store.Table(table.Name), math.MaxUint64)
}

// A history is one task's versions. For each key it holds the one in force at the
// horizon, unless that is a delete, and all later ones.
type history[V any] struct {
	c      *operator.Context
	length time.Duration
	times  *keyed.Times
	values *operator.Table[stream.Maybe[V]] // by key and time
	expiry state.Timers
	// forgotten is the time before which a key's versions may have been dropped.
	forgotten groupCounters
	key       []byte
	value     stream.Maybe[V]
}

func (s storedHistory[V]) open(c *operator.Context) *history[V] {
	return &history[V]{
		c: c, length: s.length, times: timesIn(c.Store, s.times), values: dag.Entries(c, s.values),
		expiry: s.expiry.Open(c), forgotten: s.forgotten.open(c),
	}
}

// horizon returns the earliest time that can be looked up.
func (h *history[V]) horizon() int64 { return operator.Later(h.c.Watermark(), -int64(h.length)) }

// afterAll dates a tombstone: after its key's rightly dated versions, and not behind the watermark.
func (h *history[V]) afterAll(key []byte) int64 {
	at := min(h.c.Watermark(), task.MaxTime-1)
	latest, found := h.times.Floor(key, task.MaxTime)
	if found && h.c.Misdated(latest, at) {
		latest, found = h.times.Floor(key, h.c.LastPlausible())
	}
	if found {
		at = max(at, operator.Later(latest, 1))
	}
	return at
}

// put stores a version, unless it is late.
func (h *history[V]) put(at int64, key []byte, value *stream.Maybe[V]) bool {
	if horizon := h.horizon(); at < horizon {
		since, found := h.times.Floor(key, horizon)
		if !found {
			since = h.forgotten.get(key)
		}
		if at < since {
			return false
		}
	}
	h.values.Put(h.keyAt(key, at), value)
	h.times.Add(key, at)
	h.expiry.Add(at, key)
	return true
}

func (h *history[V]) asOf(at int64, key []byte, into *stream.Maybe[V]) {
	if since, found := h.times.Floor(key, at); found {
		h.values.Get(h.keyAt(key, since), into)
	} else {
		*into = stream.Maybe[V]{}
	}
}

// prune drops what the versions that the horizon has reached replace.
func (h *history[V]) prune() {
	horizon := h.horizon()
	for at, key, due := h.expiry.Pop(horizon); due; at, key, due = h.expiry.Pop(horizon) {
		upTo := at
		h.values.Get(h.keyAt(key, at), &h.value)
		if h.value.OK {
			upTo--
		}
		for old, found := h.times.Floor(key, upTo); found && h.c.Store.Err() == nil; old, found = h.times.Floor(key, upTo) {
			h.times.Remove(key, old)
			h.values.Delete(h.keyAt(key, old))
			h.forgotten.raise(key, at)
		}
	}
}

func (h *history[V]) keyAt(key []byte, at int64) []byte {
	h.key = keyed.With(h.key, key, at)
	return h.key
}
