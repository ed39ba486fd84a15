package hot

import (
	"math"

	"github.com/reprise-stream/reprise/internal/state"
)

// A queue is stored timers, with a look at the first. The zero queue is empty.
type queue struct {
	stored state.Timers
	// next is when the first is due, if there is any.
	next int64
	any  bool
	// first is its key, if holds says that it has been taken out to see that.
	first []byte
	holds bool
}

// noGroup is beyond all key groups.
const noGroup = math.MaxInt32

func openQueue(stored state.Timers) queue {
	q := queue{stored: stored}
	q.look()
	return q
}

// look follows any change of the stored timers.
func (q *queue) look() {
	if q.stored != nil {
		q.next, q.any = q.stored.Next()
	}
}

// group returns that of the first timer, if it is due at a time.
func (q *queue) group(at int64) int {
	if !q.any || q.next != at {
		return noGroup
	}
	if !q.holds {
		_, q.first, q.holds = q.stored.Pop(at)
	}
	q.any = q.holds
	if !q.holds {
		return noGroup // The store has failed.
	}
	return int(state.PrefixOf(q.first) >> 16)
}

// take follows group, and lends the first timer's key until the next.
func (q *queue) take() []byte {
	q.holds = false
	q.look()
	return q.first
}

func (q *queue) putBack() {
	if q.holds {
		q.stored.Add(q.next, q.first)
		q.holds = false
	}
}

// maxBundleBytes keeps a bundle a modest key for any store.
const maxBundleBytes = 2 << 10

// Bundled gives the timers a second queue, for bundles; see state.BundledName. New ones go
// there only with bundling set. They can then not be removed, and a repeat takes room until it fires.
func (q *Timers) Bundled(name string, bundling bool) *Timers {
	q.bundles, q.bundling = openQueue(q.set.Store.Timers(name)), bundling
	return q
}

func (q *Timers) storeBundles(w *wheel) {
	var bundle []byte
	var last Timer
	for w.len > 0 {
		t, _ := w.first(math.MaxInt64)
		w.removeFirst()
		if len(bundle) > 0 && (t.At != last.At || q.set.Group(t.Slot) != q.set.Group(last.Slot) || len(bundle) >= maxBundleBytes) {
			q.bundles.stored.Add(last.At, bundle)
			bundle = bundle[:0]
		}
		bundle, last = state.AppendToBundle(bundle, q.storedKey(t)), t
	}
	if len(bundle) > 0 {
		q.bundles.stored.Add(last.At, bundle)
	}
}
