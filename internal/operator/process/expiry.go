package process

import (
	"bytes"
	"time"

	"github.com/reprise-stream/reprise/internal/operator"
	"github.com/reprise-stream/reprise/internal/state"
	"github.com/reprise-stream/reprise/internal/state/hot"
	"github.com/reprise-stream/reprise/task"
)

// A TTL says how long an entry outlives its last write. The zero TTL is for ever.
type TTL struct {
	For time.Duration
	// EventTime measures it by the watermark instead of the clock.
	EventTime bool
}

// A lease is what an Expiry stores for one entry.
type lease struct {
	Expires int64
	// Armed is the time of the entry's timer. A write leaves the timer where it
	// is, so a busy entry costs the queue one move for each TTL, not for each write.
	Armed int64
	// OwnerBytes is the length of the user's key at the start of the entry's.
	OwnerBytes int
}

// An Expiry removes the entries of one state when their time is up. Reads never
// check: the step calls sweep whenever its time moves. A nil Expiry does nothing.
type Expiry struct {
	c      *operator.Context
	ttl    TTL
	leases *operator.Table[lease]
	timers state.Timers
	lease  lease
	remove func(owner hot.Slot, entry []byte)
	// entries and owners are set while there are entries from before the state had a TTL.
	entries, owners func() [][]byte
}

// attach gives the Expiry its state: the table of entries, and the ways to list their keys and
// the users' keys, in order.
func (e *Expiry) attach(table state.Table, entries, owners func() [][]byte, remove func(owner hot.Slot, entry []byte)) {
	if e == nil {
		return
	}
	e.remove = remove
	if table.Len() > e.leases.Len() {
		e.entries, e.owners = entries, owners
	}
}

// leaseOlderEntries treats those without a lease as written now, once there is a time.
func (e *Expiry) leaseOlderEntries() {
	now := e.c.Watermark()
	if e.ttl.EventTime && now < operator.FirstEventTime || !e.ttl.EventTime && e.c.Env.Now() == 0 {
		return
	}
	entries := e.entries()
	for _, owner := range e.owners() {
		for ; len(entries) > 0 && bytes.HasPrefix(entries[0], owner); entries = entries[1:] {
			if _, leased := e.leases.Raw.Get(entries[0]); !leased {
				e.renew(entries[0], len(owner), now)
			}
		}
	}
	e.entries, e.owners = nil, nil
}

// renew notes a write that was caused by a record of the given event time.
func (e *Expiry) renew(entry []byte, ownerBytes int, at int64) {
	if e == nil {
		return
	}
	from := max(at, e.c.Sent())
	if !e.ttl.EventTime {
		from = e.c.Env.Now()
	}
	expires := operator.Later(from, int64(e.ttl.For))
	if !e.leases.Get(entry, &e.lease) {
		e.lease = lease{Armed: expires, OwnerBytes: ownerBytes}
		e.timers.Add(expires, entry)
	} else if expires <= e.lease.Expires {
		return
	}
	e.lease.Expires = expires
	e.leases.Put(entry, &e.lease)
}

func (e *Expiry) forget(entry []byte) {
	if e != nil && e.leases.Get(entry, &e.lease) {
		e.timers.Remove(e.lease.Armed, entry)
		e.leases.Delete(entry)
	}
}

// Next returns the time at which to sweep, or task.MaxTime.
func (e *Expiry) Next() int64 {
	if e == nil {
		return task.MaxTime
	}
	return earliest(e.timers)
}

// sweep removes the entries that expire up to and at a time.
func (e *Expiry) sweep(upTo int64) {
	if e != nil && e.entries != nil {
		e.leaseOlderEntries()
	}
	for e != nil && !e.c.Stopped() {
		_, entry, found := e.timers.Pop(upTo)
		switch {
		case !found:
			return
		case !e.leases.Get(entry, &e.lease):
		case e.lease.Expires > upTo:
			e.lease.Armed = e.lease.Expires
			e.leases.Put(entry, &e.lease)
			e.timers.Add(e.lease.Armed, entry)
		default:
			e.leases.Delete(entry)
			if owner, ok := e.c.SlotOf(entry[:min(max(e.lease.OwnerBytes, 0), len(entry))]); ok {
				e.remove(owner, entry)
			}
		}
	}
}

// Hooks returns those of a step that has nothing else to do as time moves.
func (e *Expiry) Hooks() operator.Hooks {
	switch {
	case e == nil:
		return operator.Hooks{}
	case e.ttl.EventTime:
		return operator.Hooks{Watermark: e.sweep}
	}
	return operator.Hooks{Tick: e.sweep, NextTimer: e.Next}
}

func earliest(timers state.Timers) int64 {
	if at, found := timers.Next(); found {
		return at
	}
	return task.MaxTime
}
