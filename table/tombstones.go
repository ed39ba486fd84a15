package table

import (
	"github.com/reprise-stream/reprise/internal/graph/dag"
	"github.com/reprise-stream/reprise/internal/operator"
	"github.com/reprise-stream/reprise/internal/state"
)

// tombstones are the times at which keys without a row were deleted.
type tombstones struct {
	times  *operator.Table[int64]
	expiry state.Timers
	// forgotten is the time of the latest delete that has no tombstone any more.
	forgotten groupCounters
}

// newTombstones declares the state, and returns the function that opens a task's.
func newTombstones[K any](step *dag.Step) func(*operator.Context) tombstones {
	times, expiry, forgotten := dag.NewTable[K, int64](step, "deletes"), dag.NewTimers[K](step, "expiry"), newCounters(step, "forgotten")
	return func(c *operator.Context) tombstones {
		return tombstones{times: dag.Entries(c, times), expiry: expiry.Open(c), forgotten: forgotten.open(c)}
	}
}

func (t *tombstones) find(key []byte) (at int64, found bool) {
	found = t.times.Raw.Len() > 0 && t.times.Get(key, &at)
	return at, found
}

func (t *tombstones) add(key []byte, at int64) {
	t.times.Put(key, &at)
	t.expiry.Add(at, key)
}

func (t *tombstones) remove(key []byte, at int64) {
	t.times.Delete(key)
	t.expiry.Remove(at, key)
}

func (t *tombstones) forget(upTo int64) {
	for at, key, found := t.expiry.Pop(upTo); found; at, key, found = t.expiry.Pop(upTo) {
		t.times.Delete(key)
		t.forgotten.raise(key, at)
	}
}
