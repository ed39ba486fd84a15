package hot

import (
	"github.com/reprise-stream/reprise/internal/state"
	"github.com/reprise-stream/reprise/internal/state/keyed"
)

// A Timer is due for a key at a time. The Mark is the step's own, and 0 in a queue without marks.
type Timer struct {
	At, Mark int64
	Slot     Slot
	// cancels says that this takes back an earlier one.
	cancels bool
}

// A Suffix says what follows the key in the stored timers of a queue.
type Suffix uint8

// The suffixes.
const (
	NoSuffix Suffix = iota
	// Numbered timers belong to slots that have numbers.
	Numbered
	// Marked timers have marks.
	Marked
)

// Timers is a set of timers, which fire in the order of their times, stored keys and marks.
//
// New ones stay in a wheel, by slot. They move to the store at a barrier, or when they are
// many. A timer may be in both, and then fires once.
type Timers struct {
	set    *Set
	suffix Suffix
	wheel  wheel
	// latest is each slot's last timer, while that is in the wheel. Most repeats are of it.
	latest []armed

	singles, bundles queue
	bundling         bool
	// Soon says that the timers are due within moments, and will then need their keys' values.
	Soon bool
	// ahead has the stored timers of one instant and one key group, taken from both queues.
	ahead wheel
	key   []byte
}

type armed struct {
	at, mark int64
	set      bool
}

// timerBytes is what a slot's armed and about one timer take.
const timerBytes = 48

// NewTimers adds a timer queue of the set's store to it.
func NewTimers(set *Set, name string, suffix Suffix) *Timers {
	q := &Timers{set: set, suffix: suffix, singles: openQueue(set.Store.Timers(name))}
	q.wheel.init(set.Index)
	q.ahead.init(set.Index)
	q.wheel.nearing = q.prefetch
	set.members, set.slotBytes = append(set.members, q), set.slotBytes+timerBytes
	return q
}

// PrefetchOnPop says that the keys of stored timers will be looked up in a table when they fire.
func (q *Timers) PrefetchOnPop(table state.Table) {
	if q.suffix == Marked {
		q.singles.stored.PrefetchOnPop(table, keyed.NumberBytes)
	} else {
		q.singles.stored.PrefetchOnPop(table, 0)
	}
}

// Add does nothing if the timer is there.
func (q *Timers) Add(t Timer) {
	for int(t.Slot) >= len(q.latest) {
		q.latest = append(q.latest, armed{})
	}
	latest := &q.latest[t.Slot]
	if !t.cancels && latest.set && latest.at == t.At && latest.mark == t.Mark {
		return
	}
	*latest = armed{t.At, t.Mark, !t.cancels}
	q.wheel.add(t)
	if q.wheel.len >= q.set.Keys && !q.keepsHot() {
		q.writeBack()
	}
}

// keepsHot reports that the wheel is to stay, with the values of its slots.
func (q *Timers) keepsHot() bool {
	const setsOfKeys = 8
	return q.Soon && q.wheel.len < setsOfKeys*q.set.Keys && q.set.bytes() < q.set.Bytes
}

// Remove does nothing if the timer is not there.
func (q *Timers) Remove(t Timer) {
	t.cancels = true
	q.Add(t)
}

// Next returns a time no later than the first timer's, or math.MaxInt64. It may be that of
// one which has been removed.
func (q *Timers) Next() (at int64, found bool) {
	at, found = q.wheel.earliest()
	if ahead, some := q.ahead.earliest(); some {
		return min(at, ahead), true
	}
	if first := q.firstQueue(); first != nil {
		return min(at, first.next), true
	}
	return at, found
}

func (q *Timers) firstQueue() *queue {
	switch {
	case q.bundles.any && (!q.singles.any || q.bundles.next < q.singles.next):
		return &q.bundles
	case q.singles.any:
		return &q.singles
	}
	return nil
}

// Pop removes the first timer if its time is at most upTo.
func (q *Timers) Pop(upTo int64) (t Timer, found bool) {
	for {
		first, inWheel := q.wheel.first(upTo)
		if stored := q.firstQueue(); stored != nil && q.ahead.len == 0 && stored.next <= upTo && (!inWheel || stored.next <= first.At) {
			q.lookAhead(stored.next)
		}
		if q.ahead.len > 0 {
			if stored, due := q.ahead.first(upTo); due {
				order := 1
				if inWheel {
					order = q.wheel.compare(first, stored)
				}
				if order >= 0 {
					q.removeFirst(&q.ahead)
				}
				if order > 0 {
					return stored, true
				}
			}
		}
		if !inWheel {
			return Timer{}, false
		}
		q.removeFirst(&q.wheel)
		q.latest[first.Slot].set = false
		if !first.cancels {
			return first, true
		}
	}
}

func (q *Timers) removeFirst(w *wheel) {
	if w.unseen() {
		q.prefetch(w.see())
	}
	w.removeFirst()
}

func (q *Timers) prefetch(upcoming []Timer) {
	slots := q.set.upcoming[:len(upcoming)]
	for i := range upcoming {
		slots[i] = upcoming[i].Slot
	}
	q.set.touchKeys(slots)
	q.set.Touch(slots)
	q.set.prefetchStored(slots)
}

// lookAhead takes the first key group that has stored timers at the earliest time.
func (q *Timers) lookAhead(at int64) {
	group := min(q.singles.group(at), q.bundles.group(at))
	for q.singles.group(at) == group && group != noGroup {
		q.load(at, q.singles.take())
	}
	for q.bundles.group(at) == group && group != noGroup {
		for key := range state.Unbundle(q.bundles.take(), &q.key) {
			q.load(at, key)
		}
	}
}

func (q *Timers) load(at int64, key []byte) {
	t, number := Timer{At: at}, NoNumber
	switch q.suffix {
	case Numbered:
		key, number = keyed.Cut(key)
	case Marked:
		key, t.Mark = keyed.Cut(key)
	}
	var err error
	if t.Slot, err = q.set.Load(key, number); err != nil {
		q.set.Fail(err)
		return
	}
	q.ahead.add(t)
}

// Len is slow, and for timers without bundles.
func (q *Timers) Len() int {
	q.writeBack()
	return q.singles.stored.Len()
}

func (q *Timers) writeBack() {
	q.singles.putBack()
	q.bundles.putBack()
	for t := range q.wheel.all {
		q.latest[t.Slot].set = false
	}
	for _, w := range [...]*wheel{&q.ahead, &q.wheel} {
		if q.bundling {
			q.storeBundles(w)
		} else {
			q.storeSingles(w)
		}
	}
	q.singles.look()
	q.bundles.look()
}

func (q *Timers) storeSingles(w *wheel) {
	for t := range w.all {
		if t.cancels {
			q.singles.stored.Remove(t.At, q.storedKey(t))
		} else {
			q.singles.stored.Add(t.At, q.storedKey(t))
		}
	}
	w.reset()
}

func (q *Timers) storedKey(t Timer) []byte {
	if q.suffix != Marked {
		return q.set.Stored(t.Slot)
	}
	q.key = keyed.With(q.key, q.set.Stored(t.Slot), t.Mark)
	return q.key
}

func (q *Timers) markUsed(used []bool) {
	for _, w := range [...]*wheel{&q.ahead, &q.wheel} {
		for t := range w.all {
			used[t.Slot] = true
		}
	}
}
