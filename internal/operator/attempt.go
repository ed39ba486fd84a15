package operator

import (
	"fmt"

	"github.com/reprise-stream/reprise/encoding"
	"github.com/reprise-stream/reprise/internal/state"
)

// Past these limits an attempt lets its effects go, and can no longer be undone.
const (
	maxAttemptRecords = 1 << 16
	maxAttemptBytes   = 64 << 20
)

var errNoUndo = fmt.Errorf("a callback failed after it had emitted over %d records or changed over %d MiB of state, which cannot be undone",
	maxAttemptRecords, maxAttemptBytes>>20)

// An Attempt makes a callback's effects all or nothing, so that one which fails into dead
// letters leaves no trace. The callback must read its own writes, so those are made at once
// and undone. Timers, counts and output wait for its end.
//
// A job without dead letters ends at a failure, and needs none of this. Its Attempt is nil.
type Attempt struct {
	c *Context
	// open says that a callback is running, and spent that it has passed a limit.
	open, spent bool

	// bytes holds the keys and values of writes and timers.
	bytes  []byte
	writes []formerEntry
	timers []timerChange
	counts []count
	// output names the queue of each record, in the order of their emitting.
	output []outputQueue
}

type span struct{ from, to int }

type formerEntry struct {
	table      state.Table
	key, value span
	found      bool
}

type timerChange struct {
	timers state.Timers
	at     int64
	key    span
	add    bool
}

type count struct {
	name  string
	delta int64
}

type outputQueue interface {
	emitNext()
	reset()
}

// Attempts returns the step's Attempt. Call it before any state is opened.
func (c *Context) Attempts() *Attempt {
	if c.chain.deadLetter != nil && c.attempt == nil {
		c.attempt = &Attempt{c: c}
		c.Store = undoableStore{c.Store, c.attempt}
	}
	return c.attempt
}

// Run undoes what a callback has done if it fails or panics.
func (a *Attempt) Run(callback func() error) error {
	if a == nil {
		return callback()
	}
	a.c.chain.flushWriters()
	a.open, a.spent = true, false
	succeeded := false
	defer func() {
		if !succeeded {
			a.undo()
		}
	}()
	err := callback()
	succeeded = err == nil
	if succeeded {
		a.commit()
	}
	return err
}

func (a *Attempt) commit() {
	a.open = false
	for _, t := range a.timers {
		if t.add {
			t.timers.Add(t.at, a.at(t.key))
		} else {
			t.timers.Remove(t.at, a.at(t.key))
		}
	}
	for _, n := range a.counts {
		a.c.Env.Count(n.name, n.delta)
	}
	for _, queue := range a.output {
		queue.emitNext()
	}
	a.reset()
}

func (a *Attempt) undo() {
	a.c.chain.flushWriters()
	if a.spent {
		a.c.Fail(errNoUndo)
	}
	a.open = false
	for i := len(a.writes) - 1; i >= 0; i-- {
		if former := a.writes[i]; former.found {
			former.table.Put(a.at(former.key), a.at(former.value))
		} else {
			former.table.Delete(a.at(former.key))
		}
	}
	a.reset()
}

func (a *Attempt) reset() {
	for _, queue := range a.output {
		queue.reset()
	}
	a.bytes, a.writes, a.timers, a.counts, a.output = a.bytes[:0], a.writes[:0], a.timers[:0], a.counts[:0], a.output[:0]
}

// holds reports whether the next effect is to be held, having let all go if they are too many.
func (a *Attempt) holds() bool {
	if a != nil && a.open && (len(a.output)+len(a.counts) >= maxAttemptRecords || len(a.bytes) >= maxAttemptBytes) {
		a.commit()
		a.spent = true
	}
	return a != nil && a.open
}

func (a *Attempt) keep(data []byte) span {
	a.bytes = append(a.bytes, data...)
	return span{len(a.bytes) - len(data), len(a.bytes)}
}

func (a *Attempt) at(s span) []byte { return a.bytes[s.from:s.to] }

// Count is Env.Count, as a part of the step's attempt.
func (c *Context) Count(name string, delta int64) {
	if a := c.attempt; a.holds() {
		a.counts = append(a.counts, count{name, delta})
	} else {
		c.Env.Count(name, delta)
	}
}

// Holding returns an Emit that is a part of the step's attempt.
func Holding[T any](c *Context, emit Emit[T]) Emit[T] {
	a := c.attempt
	if a == nil {
		return emit
	}
	// The callback may go on to change what it has emitted.
	queue, own := &heldRecords[T]{emit: emit}, encoding.NewCopier[T]()
	return func(at int64, record *T) {
		if !a.holds() {
			emit(at, record)
			return
		}
		queue.record = *record
		if own != nil {
			own(&queue.record)
		}
		queue.times, queue.records, a.output = append(queue.times, at), append(queue.records, queue.record), append(a.output, queue)
	}
}

type heldRecords[T any] struct {
	emit    Emit[T]
	times   []int64
	records []T
	record  T
	next    int
}

func (q *heldRecords[T]) emitNext() {
	q.next++
	q.emit(q.times[q.next-1], &q.records[q.next-1])
}

func (q *heldRecords[T]) reset() {
	clear(q.records)
	q.times, q.records, q.next = q.times[:0], q.records[:0], 0
}

type undoableStore struct {
	state.Store
	attempt *Attempt
}

func (s undoableStore) Table(name string) state.Table {
	return undoableTable{s.Store.Table(name), s.attempt}
}

func (s undoableStore) Timers(name string) state.Timers {
	return heldTimers{s.Store.Timers(name), s.attempt}
}

type undoableTable struct {
	state.Table
	attempt *Attempt
}

func (t undoableTable) Put(key, value []byte) {
	t.remember(key)
	t.Table.Put(key, value)
}

func (t undoableTable) Delete(key []byte) {
	t.remember(key)
	t.Table.Delete(key)
}

func (t undoableTable) remember(key []byte) {
	if a := t.attempt; a.holds() {
		value, found := t.Get(key)
		a.writes = append(a.writes, formerEntry{t.Table, a.keep(key), a.keep(value), found})
	}
}

type heldTimers struct {
	state.Timers
	attempt *Attempt
}

func (t heldTimers) Add(at int64, key []byte) {
	if !t.hold(at, key, true) {
		t.Timers.Add(at, key)
	}
}

func (t heldTimers) Remove(at int64, key []byte) {
	if !t.hold(at, key, false) {
		t.Timers.Remove(at, key)
	}
}

func (t heldTimers) hold(at int64, key []byte, add bool) (held bool) {
	a := t.attempt
	if held = a.holds(); held {
		a.timers = append(a.timers, timerChange{t.Timers, at, a.keep(key), add})
	}
	return held
}
