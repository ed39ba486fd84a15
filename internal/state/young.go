package state

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
)

// A queue has no more young timers than this, which bounds the pause of a Freeze.
const (
	youngBits     = 14
	maxYoung      = 1 << youngBits
	maxYoungBytes = 32 * maxYoung
)

// A timerList is a sequence of timer keys on the Go heap.
type timerList struct {
	data  []byte
	spans []span
}

type span struct {
	start, end uint32
	remove     bool
}

func (r *timerList) len() int { return len(r.spans) }

func (r *timerList) joined(i int) []byte { return r.data[r.spans[i].start:r.spans[i].end] }

func (r *timerList) add(at int64, key []byte, remove bool) {
	start := len(r.data)
	r.data = TimerKey(r.data, at, key)
	r.spans = append(r.spans, span{uint32(start), uint32(len(r.data)), remove})
}

func (r *timerList) reset() {
	r.data, r.spans = r.data[:0], r.spans[:0]
	if cap(r.data) > 2*maxYoungBytes {
		r.data = nil
	}
}

// young holds the latest timers of a queue, outside its table. Many fire before the next
// checkpoint, and then they cost only an append and their share of one sort. A timer may
// be here twice, or in the table too.
type young struct {
	// arrivals are changes in the order in which they were made. They follow sorted.
	arrivals timerList
	earliest int64
	removes  bool
	// sorted has timers in the order in which they fire, from taken on.
	sorted timerList
	taken  int

	ranks, spare []uint64
}

func (y *young) add(at int64, key []byte, remove bool) (full bool) {
	if y.arrivals.len() == 0 || at < y.earliest {
		y.earliest = at
	}
	y.arrivals.add(at, key, remove)
	y.removes = y.removes || remove
	return y.arrivals.len()+y.waiting() >= maxYoung || len(y.arrivals.data) >= maxYoungBytes
}

func (y *young) waiting() int { return y.sorted.len() - y.taken }

// worthSorting reports that sort would take a bounded time for each arrival, and keep
// within the limit.
func (y *young) worthSorting() bool {
	if y.waiting() == 0 {
		return true
	}
	waitingBytes := len(y.sorted.data) - int(y.sorted.spans[y.taken].start)
	return y.waiting() <= 4*y.arrivals.len()+Lookahead && waitingBytes < maxYoungBytes
}

// sort merges the arrivals, among which are no removes, into the sorted timers.
func (y *young) sort() {
	all := &y.arrivals
	for i := y.taken; i < y.sorted.len(); i++ {
		at, key := SplitTimerKey(y.sorted.joined(i))
		all.add(at, key, false)
	}
	y.rank()
	y.ranks, y.spare = SortAbove(y.ranks, y.spare, youngBits)
	EachTie(y.ranks, youngBits, func(ties []uint64) {
		slices.SortFunc(ties, func(a, b uint64) int { return compareTimers(all.joined(int(a%maxYoung)), all.joined(int(b%maxYoung))) })
	})
	y.sorted.reset()
	for i, rank := range y.ranks {
		joined := all.joined(int(rank % maxYoung))
		if i == 0 || rank/maxYoung != y.ranks[i-1]/maxYoung || !bytes.Equal(joined, y.sorted.joined(y.sorted.len()-1)) {
			at, key := SplitTimerKey(joined)
			y.sorted.add(at, key, false)
		}
	}
	y.taken = 0
	all.reset()
}

// rank gives each arrival a number that sorts as it does, but for ties:
//
//	as much of the time as differs | as much of the key as then fits | its index
func (y *young) rank() {
	all := &y.arrivals
	first, _ := SplitTimerKey(all.joined(0))
	least, greatest, differing := first, first, uint64(0)
	for i := range all.len() {
		at, _ := SplitTimerKey(all.joined(i))
		least, greatest, differing = min(least, at), max(greatest, at), differing|uint64(at-first)
	}
	const room = 64 - youngBits
	width := bits.Len64(uint64(greatest - least))
	dropped := max(min(bits.TrailingZeros64(differing), width), width-room)
	keyBits := min(room-(width-dropped), 32)
	y.ranks = y.ranks[:0]
	for i := range all.len() {
		at, key := SplitTimerKey(all.joined(i))
		rank := uint64(at-least)>>dropped<<keyBits | uint64(PrefixOf(key))>>(32-keyBits)
		y.ranks = append(y.ranks, rank<<youngBits|uint64(i))
	}
}

// first returns the earliest time, which is exact unless there are removes.
func (y *young) first() (at int64, found bool) {
	at = math.MaxInt64
	if y.waiting() > 0 {
		at, _ = SplitTimerKey(y.sorted.joined(y.taken))
	}
	if y.arrivals.len() > 0 {
		at = min(at, y.earliest)
	}
	return at, y.waiting()+y.arrivals.len() > 0
}

// PrefixOf returns the start of a key, as a number that sorts as that does.
func PrefixOf(key []byte) uint32 {
	if len(key) >= 4 {
		return binary.BigEndian.Uint32(key)
	}
	var padded [4]byte
	copy(padded[:], key)
	return binary.BigEndian.Uint32(padded[:])
}

func compareTimers(a, b []byte) int {
	aAt, aKey := SplitTimerKey(a)
	bAt, bKey := SplitTimerKey(b)
	if aAt != bAt {
		return cmp.Compare(aAt, bAt)
	}
	return bytes.Compare(aKey, bKey)
}
