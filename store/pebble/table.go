package pebble

import (
	"github.com/reprise-stream/reprise/internal/state"
)

type table struct {
	store      *store
	name       string
	timers     bool
	start, end []byte // the bounds of its keys in the database
	len        int
	bytes      int64
	scratch    []byte
	joined     []byte
}

// maxJoinedBytes is the most room that a table keeps for PutParts.
const maxJoinedBytes = 128 << 10

func (t *table) load(key []byte) *entry {
	t.scratch = append(append(t.scratch[:0], t.start...), key...)
	return t.store.load(t.scratch)
}

func (t *table) Get(key []byte) (value []byte, found bool) {
	if e := t.load(key); e != nil && e.present {
		return e.value[:len(e.value):len(e.value)], true
	}
	return nil, false
}

func (t *table) Put(key, value []byte) {
	s := t.store
	if !s.check(state.CheckSize(t.name, key, value)) {
		return
	}
	e := t.load(key)
	if e == nil {
		return
	}
	if e.present {
		t.bytes -= state.EntryBytes(key, e.value)
	} else {
		t.len++
	}
	s.cacheBytes -= int64(cap(e.value))
	e.value, e.present = append(e.value[:0], value...), true
	s.cacheBytes += int64(cap(e.value))
	t.bytes += state.EntryBytes(key, value)
	s.touch(e, state.EntryBytes(key, value))
}

func (t *table) PutParts(key []byte, parts [][]byte) {
	t.joined = t.joined[:0]
	for _, part := range parts {
		t.joined = append(t.joined, part...)
	}
	t.Put(key, t.joined)
	if cap(t.joined) > maxJoinedBytes {
		t.joined = nil
	}
}

func (t *table) Delete(key []byte) {
	if e := t.load(key); e != nil && e.present {
		t.len--
		e.present = false
		t.bytes -= state.EntryBytes(key, e.value)
		t.store.touch(e, state.EntryBytes(key, nil))
	}
}

func (t *table) Len() int { return t.len }

func (t *table) Scan(visit func(key, value []byte) bool) { t.scanFrom(nil, visit) }

// scanFrom visits the keys in order, from first on.
func (t *table) scanFrom(first []byte, visit func(key, value []byte) bool) {
	s := t.store
	s.flush()
	if s.err != nil {
		return
	}
	start := append(append([]byte(nil), t.start...), first...)
	s.check(scan(s.db, start, t.end, func(key, value []byte) bool { return visit(key[len(t.start):], value) }))
}

func (*table) Prefetch([]state.Hint) {}
