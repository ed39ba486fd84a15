package hot

import (
	"math"

	"github.com/reprise-stream/reprise/internal/keyed"
	"github.com/reprise-stream/reprise/internal/state"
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
// New ones stay in a wheel, by slot. They move to the store's queue at a barrier, or when they
// are many. A timer may be in both, and then fires once.
type Timers struct {
	set    *Set
	suffix Suffix
	wheel  wheel
	// latest is each slot's last timer, while that is in the wheel. Most repeats are of it.
	latest []armed

	queue state.Timers
	// queuedAt is when the first timer of the queue is due, if it has any.
	queuedAt  int64
	anyQueued bool
	// ahead has been taken from the queue, to be compared with the first of the wheel.
	ahead    Timer
	hasAhead bool
	key      []byte
}

type armed struct {
	at, mark int64
	set      bool
}

// timerBytes is what a slot's armed and about one timer take.
const timerBytes = 48

// NewTimers adds a timer queue of the set's store to it, after all of the set's columns.
func NewTimers(set *Set, name string, suffix Suffix) *Timers {
	q := &Timers{set: set, suffix: suffix, queue: set.Store.Timers(name)}
	q.wheel.init(set.Index)
	q.queuedAt, q.anyQueued = q.queue.Next()
	set.members, set.slotBytes = append(set.members, q), set.slotBytes+timerBytes
	return q
}

// Warms says that the keys of stored timers will be looked up in a table when they fire.
func (q *Timers) Warms(table state.Table) {
	if q.suffix == Marked {
		q.queue.Warms(table, keyed.NumberBytes)
	} else {
		q.queue.Warms(table, 0)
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
	if q.wheel.len >= q.set.Keys {
		q.writeBack()
	}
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
	if q.hasAhead {
		at, found = min(at, q.ahead.At), true
	}
	if q.anyQueued {
		at, found = min(at, q.queuedAt), true
	}
	return at, found
}

// Pop removes the first timer if its time is at most upTo.
func (q *Timers) Pop(upTo int64) (t Timer, found bool) {
	for {
		first, inWheel := q.wheel.first(upTo)
		if q.anyQueued && !q.hasAhead && q.queuedAt <= upTo && (!inWheel || q.queuedAt <= first.At) {
			q.lookAhead()
		}
		if q.hasAhead && q.ahead.At <= upTo {
			order := 1
			if inWheel {
				order = q.wheel.compare(first, q.ahead)
			}
			q.hasAhead = order < 0
			if order > 0 {
				return q.ahead, true
			}
		}
		if !inWheel {
			return Timer{}, false
		}
		q.wheel.removeFirst()
		q.latest[first.Slot].set = false
		if !first.cancels {
			return first, true
		}
	}
}

func (q *Timers) lookAhead() {
	at, key, found := q.queue.Pop(math.MaxInt64)
	number := NoNumber
	q.ahead = Timer{At: at}
	switch q.suffix {
	case Numbered:
		key, number = keyed.Cut(key)
	case Marked:
		key, q.ahead.Mark = keyed.Cut(key)
	}
	var err error
	q.ahead.Slot, err = q.set.Load(key, number)
	q.hasAhead = found && err == nil
	q.queuedAt, q.anyQueued = q.queue.Next()
	if found && err != nil {
		q.set.Fail(err)
	}
}

// Len is slow.
func (q *Timers) Len() int {
	q.writeBack()
	return q.queue.Len()
}

func (q *Timers) writeBack() {
	if q.hasAhead {
		q.queue.Add(q.ahead.At, q.storedKey(q.ahead))
		q.hasAhead = false
	}
	for t := range q.wheel.all {
		if t.cancels {
			q.queue.Remove(t.At, q.storedKey(t))
		} else {
			q.queue.Add(t.At, q.storedKey(t))
		}
		q.latest[t.Slot].set = false
	}
	q.wheel.reset()
	q.queuedAt, q.anyQueued = q.queue.Next()
}

func (q *Timers) storedKey(t Timer) []byte {
	if q.suffix != Marked {
		return q.set.Stored(t.Slot)
	}
	q.key = keyed.With(q.key, q.set.Stored(t.Slot), t.Mark)
	return q.key
}

func (q *Timers) markUsed(used []bool) {
	if q.hasAhead {
		used[q.ahead.Slot] = true
	}
	for t := range q.wheel.all {
		used[t.Slot] = true
	}
}
