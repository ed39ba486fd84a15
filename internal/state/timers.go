package state

import "encoding/binary"

// TimeBytes is the length of the time at the end of a TimerKey.
const TimeBytes = 8

// TimerKey appends a timer to dst as one key, which still starts with its group.
func TimerKey(dst []byte, at int64, key []byte) []byte {
	return binary.BigEndian.AppendUint64(append(dst, key...), uint64(at))
}

// SplitTimerKey undoes TimerKey.
func SplitTimerKey(joined []byte) (at int64, key []byte) {
	n := len(joined) - TimeBytes
	return int64(binary.BigEndian.Uint64(joined[n:])), joined[:n:n]
}

// timers is a queue in two generations. The old one is a table of timer keys, which
// answers "is it there?" and tracks the changes, and an order of the table's cells.
// The young one joins that at a Freeze, or when it is full.
type timers struct {
	set   *table
	arena *arena
	old   order
	young young

	related []relatedTable
	// oldPrefetched and youngPrefetched are the places in the sorted lists up to which all is prefetched.
	oldPrefetched, youngPrefetched int
	upcoming                       [Lookahead][]byte
	hints                          [Lookahead]Hint
	popped                         []byte
}

// A relatedTable is a table in which timers' keys are looked up when they fire.
type relatedTable struct {
	table       Table
	suffixBytes int
}

func newTimers(set *table) *timers {
	return &timers{set: set, arena: set.arena, old: order{set: set, arena: set.arena}}
}

func (q *timers) PrefetchOnPop(table Table, suffixBytes int) {
	q.related = append(q.related, relatedTable{table, suffixBytes})
}

func (q *timers) Add(at int64, key []byte) {
	if len(key)+TimeBytes > MaxEntryBytes {
		q.arena.fail(CheckSize(q.set.name, TimerKey(nil, at, key), nil))
	} else if q.young.add(at, key, false) {
		q.Flush()
	}
}

func (q *timers) Remove(at int64, key []byte) {
	if q.young.add(at, key, true) {
		q.Flush()
	}
}

// Flush makes all timers old.
func (q *timers) Flush() {
	y := &q.young
	q.age(&y.sorted, y.taken)
	q.age(&y.arrivals, 0)
	y.taken, y.removes = 0, false
}

// age makes the changes of a list, from one on, in the old generation, and empties it.
func (q *timers) age(changes *timerList, from int) {
	for ; from < changes.len(); from += Lookahead {
		hints := q.hints[:min(Lookahead, changes.len()-from)]
		for i := range hints {
			hints[i] = HintOf(changes.joined(from + i))
		}
		if q.arena.err == nil {
			q.set.Prefetch(hints)
		}
		for i := 0; i < len(hints) && q.arena.err == nil; i++ {
			q.change(uint32(hints[i]), changes.joined(from+i), changes.spans[from+i].remove)
		}
	}
	changes.reset()
}

func (q *timers) change(hash uint32, joined []byte, remove bool) {
	switch cell, slot, _ := q.set.find(hash, joined); {
	case remove && cell != 0:
		q.old.remove(cell)
		q.set.remove(hash, slot, cell, joined, nil)
	case !remove && cell == 0:
		cell, _ = q.set.insert(hash, slot, joined, 0)
		if cell != 0 {
			q.old.add(joined, cell)
		}
	}
}

// Next finds nothing after a failure, so that loops which Pop what is due end.
func (q *timers) Next() (at int64, found bool) {
	if q.arena.err != nil {
		return 0, false
	}
	at, found = q.old.first()
	if young, some := q.young.first(); some && (!found || young <= at) {
		at, found = young, true
	}
	if q.young.removes && q.young.earliest <= at {
		q.Flush()
		return q.Next()
	}
	return at, found
}

func (q *timers) Pop(upTo int64) (at int64, key []byte, found bool) {
	at, found = q.Next()
	if !found || at > upTo {
		return 0, nil, false
	}
	y := &q.young
	if y.arrivals.len() > 0 && y.earliest == at {
		if y.worthSorting() {
			y.sort()
			q.youngPrefetched = 0
		} else {
			q.age(&y.arrivals, 0)
			if q.arena.err != nil {
				return 0, nil, false
			}
		}
	}
	// The order is that of the first old timer to the first young one.
	order := 1
	if first, some := q.old.first(); some && first == at {
		order = -1
		if q.old.advance(upTo) {
			q.oldPrefetched = 0
		}
		if y.waiting() > 0 {
			joined, _ := q.set.read(q.old.peek())
			order = compareTimers(joined, y.sorted.joined(y.taken))
		}
	}
	if order >= 0 {
		q.popYoung()
	}
	if order <= 0 {
		q.popOld()
	}
	at, key = SplitTimerKey(q.popped)
	return at, key, true
}

func (q *timers) popYoung() {
	y := &q.young
	if y.taken >= q.youngPrefetched {
		upcoming := q.upcoming[:min(Lookahead, y.waiting())]
		for i := range upcoming {
			upcoming[i] = y.sorted.joined(y.taken + i)
		}
		q.prefetchRelated(upcoming)
		q.youngPrefetched = y.taken + len(upcoming)
	}
	q.popped = append(q.popped[:0], y.sorted.joined(y.taken)...)
	y.taken++
}

func (q *timers) popOld() {
	if q.old.taken >= q.oldPrefetched {
		q.prefetchOld()
	}
	cell := q.old.pop()
	joined, _ := q.set.read(cell)
	q.popped = append(q.popped[:0], joined...)
	hash := hashOf(joined)
	q.set.remove(hash, q.set.index.slotOf(q.arena, hash, cell), cell, q.popped, nil)
}

func (q *timers) prefetchOld() {
	q.oldPrefetched = min(q.old.taken+Lookahead, len(q.old.due))
	var room [Lookahead]ref
	cells := room[:0]
	for _, item := range q.old.due[q.old.taken:q.oldPrefetched] {
		if item.cell != 0 {
			cells = append(cells, item.cell)
		}
	}
	q.set.prefetchCells(cells)
	upcoming := q.upcoming[:len(cells)]
	for i, cell := range cells {
		upcoming[i], _ = q.set.read(cell)
	}
	q.set.Prefetch(q.hintsOf(upcoming, 0))
	q.prefetchRelated(upcoming)
}

func (q *timers) prefetchRelated(upcoming [][]byte) {
	var hints []Hint
	for i, c := range q.related {
		if i == 0 || c.suffixBytes != q.related[i-1].suffixBytes {
			hints = q.hintsOf(upcoming, c.suffixBytes+TimeBytes)
		}
		c.table.Prefetch(hints)
	}
}

// hintsOf lends the hints of keys, less their last bytes.
func (q *timers) hintsOf(keys [][]byte, less int) []Hint {
	for i, key := range keys {
		q.hints[i] = HintOf(key[:max(0, len(key)-less)])
	}
	return q.hints[:len(keys)]
}

func (q *timers) Len() int {
	q.Flush()
	return q.set.len
}
