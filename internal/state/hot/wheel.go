package hot

import (
	"cmp"
	"math"
	"math/bits"
	"slices"

	"github.com/reprise-stream/reprise/internal/state"
)

// A wheel is a radix heap: a timer wheel whose buckets double in width. A timer lies, unsorted,
// in the bucket of the highest bit in which its time differs from now. When the lowest bucket
// is due, now moves to its earliest time, and its other timers fall into lower buckets. Only
// the timers of one instant are ever sorted, and only when they fire.
//
// Of equal timers the latest counts, so every move keeps their order.
type wheel struct {
	index *Index
	now   int64
	len   int

	buckets  [64][]Timer
	least    [64]int64
	occupied uint64
	spare    [][]Timer

	// due has the timers up to now, with the first to fire last. It is in order up to sorted.
	due    []Timer
	sorted int
	// seen is the place in due from which on see has given the timers.
	seen int

	// nearing, if set, borrows a few timers that are the next to fire. It has had those up to neared.
	nearing func([]Timer)
	neared  int64

	ranks, room []uint64
}

// fewTimers are sorted by insertion.
const fewTimers = 12

func (w *wheel) init(index *Index) { w.index, w.now = index, math.MinInt64 }

func (w *wheel) add(t Timer) {
	if w.len == 0 {
		w.now, w.neared = math.MinInt64, math.MinInt64 // It may have been moved ahead of the step's time.
	}
	w.len++
	w.place(t)
}

func (w *wheel) place(t Timer) {
	if t.At <= w.now {
		w.due = append(w.due, t)
		return
	}
	b := (bits.Len64(uint64(t.At^w.now)) - 1) & 63
	if w.occupied&(1<<b) == 0 {
		w.occupied, w.least[b], w.buckets[b] = w.occupied|1<<b, t.At, w.empty()
	}
	w.buckets[b], w.least[b] = append(w.buckets[b], t), min(w.least[b], t.At)
}

func (w *wheel) empty() (timers []Timer) {
	if last := len(w.spare) - 1; last >= 0 {
		timers, w.spare = w.spare[last], w.spare[:last]
	}
	return timers
}

func (w *wheel) takeBucket(b int) (timers []Timer) {
	timers, w.buckets[b], w.occupied = w.buckets[b], nil, w.occupied&^(1<<b)
	return timers
}

func (w *wheel) earliest() (at int64, found bool) {
	switch {
	case len(w.due) > 0:
		w.sortDue()
		return w.due[len(w.due)-1].At, true
	case w.occupied != 0:
		return w.least[bits.TrailingZeros64(w.occupied)&63], true
	}
	return math.MaxInt64, false
}

// first returns the first timer, if its time is at most upTo.
func (w *wheel) first(upTo int64) (t Timer, found bool) {
	if len(w.due) == 0 {
		b := bits.TrailingZeros64(w.occupied) & 63
		if w.occupied == 0 || w.least[b] > upTo {
			return t, false
		}
		w.turn(b)
	}
	if w.sorted < len(w.due) {
		w.sortDue()
	}
	t = w.due[len(w.due)-1]
	return t, t.At <= upTo
}

// removeFirst follows first, and takes the earlier timers that are equal with it.
func (w *wheel) removeFirst() {
	n := len(w.due) - 1
	for t := w.due[n]; n > 0 && w.due[n-1].Slot == t.Slot && w.due[n-1].At == t.At && w.due[n-1].Mark == t.Mark; {
		n--
	}
	w.len, w.due, w.sorted = w.len-(len(w.due)-n), w.due[:n], n
}

// unseen reports that the first timer has company, and that neither see nor nearing has given it.
func (w *wheel) unseen() bool { return len(w.due) <= w.seen && len(w.due) > 2 && w.now > w.neared }

// see lends the next few timers to fire.
func (w *wheel) see() []Timer {
	w.seen = max(0, len(w.due)-state.Lookahead)
	return w.due[w.seen:]
}

func (w *wheel) turn(b int) {
	w.now = w.least[b]
	timers := w.takeBucket(b)
	if w.nearing != nil && w.now > w.neared && len(timers) > 2 && len(timers) <= state.Lookahead {
		w.neared = slices.MaxFunc(timers, func(a, b Timer) int { return cmp.Compare(a.At, b.At) }).At
		w.nearing(timers)
	}
	for _, t := range timers {
		w.place(t)
	}
	if len(w.due) > fewTimers {
		timers = w.sortInstant(timers)
	}
	w.seen = len(w.due)
	w.spare = append(w.spare, timers[:0])
}

func (w *wheel) compare(a, b Timer) int {
	switch {
	case a.At != b.At:
		return cmp.Compare(a.At, b.At)
	case a.Slot != b.Slot:
		return w.index.compare(a.Slot, b.Slot)
	}
	return cmp.Compare(a.Mark, b.Mark)
}

func (w *wheel) sortDue() {
	if len(w.due)-w.sorted > fewTimers {
		slices.SortStableFunc(w.due, func(a, b Timer) int { return w.compare(b, a) })
		w.sorted = len(w.due)
	}
	for ; w.sorted < len(w.due); w.sorted++ {
		for i := w.sorted; i > 0 && w.compare(w.due[i-1], w.due[i]) < 0; i-- {
			w.due[i-1], w.due[i] = w.due[i], w.due[i-1]
		}
	}
}

// sortInstant sorts many due timers of one time by radix. It takes room for as many, and
// returns room again.
func (w *wheel) sortInstant(room []Timer) []Timer {
	w.ranks = w.ranks[:0]
	for i, t := range w.due {
		w.ranks = append(w.ranks, uint64(^w.index.spans[t.Slot].prefix)<<32|uint64(i))
	}
	w.ranks, w.room = state.SortAbove(w.ranks, w.room, 32)
	state.EachTie(w.ranks, 32, func(ties []uint64) {
		slices.SortStableFunc(ties, func(a, b uint64) int { return w.compare(w.due[uint32(b)], w.due[uint32(a)]) })
	})
	room = room[:len(w.due)]
	for i, rank := range w.ranks {
		room[i] = w.due[uint32(rank)]
	}
	w.due, room, w.sorted = room, w.due, len(room)
	return room
}

// all yields the timers. Equal ones come in the order in which they were added.
func (w *wheel) all(yield func(Timer) bool) {
	for b := -1; b < len(w.buckets); b++ {
		timers := w.due
		if b >= 0 {
			timers = w.buckets[b]
		}
		for _, t := range timers {
			if !yield(t) {
				return
			}
		}
	}
}

func (w *wheel) reset() {
	for w.occupied != 0 {
		w.spare = append(w.spare, w.takeBucket(bits.TrailingZeros64(w.occupied))[:0])
	}
	w.due, w.sorted, w.len = w.due[:0], 0, 0
}
