package pebble

import (
	"bytes"
	"math"

	"github.com/reprise-stream/reprise/internal/state"
)

// A queue's head is filled up to fillBytes, and may grow to four times that.
const (
	fillBytes     = 64 << 10
	maxHeadBytes  = 4 * fillBytes
	timerOverhead = 40
)

// timers is a table whose keys sort by time. The earliest are in memory as well,
// since seeking the first key anew would wade through all that were just deleted.
type timers struct {
	set *table
	// head has exactly the timers below bound, or all of them if bound is nil.
	head      state.Timers
	bound     []byte
	headBytes int
	joined    []byte
	popped    []byte
}

func (q *timers) inHead(joined []byte) bool {
	return q.bound == nil || bytes.Compare(joined, q.bound) < 0
}

func (q *timers) Add(at int64, key []byte) {
	q.joined = appendTimer(q.joined[:0], at, key)
	if _, found := q.set.Get(q.joined); found {
		return
	}
	q.set.Put(q.joined, nil)
	if q.set.store.err != nil || !q.inHead(q.joined) {
		return
	}
	q.addToHead(at, key)
	if q.headBytes > maxHeadBytes {
		q.dropHead()
	}
}

func (q *timers) addToHead(at int64, key []byte) {
	q.head.Add(at, key)
	q.headBytes += len(key) + timerOverhead
}

func (q *timers) dropHead() {
	at, key, found := q.head.Pop(math.MaxInt64)
	q.bound, q.headBytes = appendTimer(nil, at, key), 0
	for found {
		_, _, found = q.head.Pop(math.MaxInt64)
	}
}

func (q *timers) fillHead() {
	first := q.bound
	q.bound = nil
	q.set.scanFrom(first, func(joined, _ []byte) bool {
		if q.headBytes >= fillBytes {
			q.bound = bytes.Clone(joined)
			return false
		}
		q.addToHead(splitTimer(joined))
		return true
	})
}

func (q *timers) Remove(at int64, key []byte) {
	q.joined = appendTimer(q.joined[:0], at, key)
	before := q.set.len
	q.set.Delete(q.joined)
	if q.set.len < before && q.inHead(q.joined) {
		q.head.Remove(at, key)
		q.headBytes -= len(key) + timerOverhead
	}
}

func (q *timers) Next() (at int64, found bool) {
	if q.head.Len() == 0 && q.bound != nil {
		q.fillHead()
	}
	if q.set.store.err != nil {
		return 0, false
	}
	return q.head.Next()
}

func (q *timers) Pop(upTo int64) (at int64, key []byte, found bool) {
	if first, found := q.Next(); !found || first > upTo {
		return 0, nil, false
	}
	at, key, _ = q.head.Pop(upTo)
	q.headBytes -= len(key) + timerOverhead
	q.popped = appendTimer(q.popped[:0], at, key)
	q.set.Delete(q.popped)
	return at, q.popped[state.TimeBytes:len(q.popped):len(q.popped)], true
}

// Flush has nothing to do: every change goes straight to the table.
func (*timers) Flush() {}

func (q *timers) Len() int { return q.set.len }

func (*timers) PrefetchOnPop(state.Table, int) {}
