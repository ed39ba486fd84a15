package state

import (
	"bytes"
	"slices"
)

// A table is a hash table in an arena: an index over cells.
type table struct {
	store *Memory
	arena *arena
	index index
	// bodyAt is where the lengths start in this table's cells.
	bodyAt int
	len    int
	bytes  int64
	// recent is the cell that Get last found, which Put then needs no probe for.
	recent  ref
	changes changes
	name    string
	timers  bool
	slabs   slabs
}

func (t *table) read(cell ref) (key, value []byte) { return readBody(t.arena.bytes(cell)[t.bodyAt:]) }

// find returns the key's cell and its slot's number. For an absent key those are 0 and the slot to fill.
func (t *table) find(hash uint32, key []byte) (cell ref, at uint32, value []byte) {
	mask := t.index.mask
	if t.len == 0 {
		return 0, hash & mask, nil
	}
	slots := t.index.slots(t.arena, t.index.segment(hash))
	for at = hash & mask; slots[at] != 0; at = (at + 1) & mask {
		if slotHash(slots[at]) == hash {
			if stored, value := readBody(t.arena.bytes(ref(slots[at]))[t.bodyAt:]); bytes.Equal(stored, key) {
				return ref(slots[at]), at, value
			}
		}
	}
	return 0, at, nil
}

func (t *table) Get(key []byte) (value []byte, found bool) {
	t.recent, _, value = t.find(hashOf(key), key)
	return value, t.recent != 0
}

func (t *table) Put(key, value []byte) {
	if t.arena.err != nil {
		return
	}
	if t.recent != 0 {
		raw := t.arena.bytes(t.recent)
		stored, old := readBody(raw[t.bodyAt:])
		if len(old) == len(value) && bytes.Equal(stored, key) && t.claim(t.recent, stampOf(raw), EntryBytes(key, old)) {
			copy(old, value)
			return
		}
	}
	if len(key)+len(value) > MaxEntryBytes {
		t.arena.fail(CheckSize(t.name, key, value))
		return
	}
	hash := hashOf(key)
	cell, at, old := t.find(hash, key)
	switch {
	case cell == 0:
		_, room := t.insert(hash, at, key, len(value))
		copy(room, value)
	case t.sameShape(key, old, value) && t.claim(cell, stampOf(t.arena.bytes(cell)), EntryBytes(key, old)):
		copy(writeKey(t.arena.bytes(cell)[t.bodyAt:], key, len(value)), value)
		t.count(int64(len(value) - len(old)))
	default:
		if moved, room := t.newCell(key, len(value)); moved != 0 {
			copy(room, value)
			t.index.slots(t.arena, t.index.segment(hash))[at] = makeSlot(hash, moved)
			t.recent = 0
			t.noteMoved(cell, moved, EntryBytes(key, old))
			t.count(int64(len(value) - len(old)))
		}
	}
}

func (t *table) PutParts(key []byte, parts [][]byte) {
	size, hash := 0, hashOf(key)
	for _, part := range parts {
		size += len(part)
	}
	cell, at, _ := t.find(hash, key)
	if cell != 0 || len(key)+size > MaxEntryBytes || t.arena.err != nil {
		t.Put(key, slices.Concat(parts...))
		return
	}
	_, room := t.insert(hash, at, key, size)
	for _, part := range parts {
		room = room[copy(room, part):]
	}
}

// sameShape reports whether value belongs in the very cell that holds old.
func (t *table) sameShape(key, old, value []byte) bool {
	oldClass, _ := classOf(t.bodyAt + bodyBytes(key, len(old)))
	class, _ := classOf(t.bodyAt + bodyBytes(key, len(value)))
	return class == oldClass && lengthsBytes(key, len(value)) == lengthsBytes(key, len(old))
}

// insert adds a key that find has just missed, and returns its cell and the room for its value.
// There are none if the arena failed.
func (t *table) insert(hash, at uint32, key []byte, valueBytes int) (cell ref, room []byte) {
	cell, room = t.newCell(key, valueBytes)
	if cell == 0 || !t.index.insert(t.arena, hash, at, cell) {
		return 0, nil
	}
	t.len++
	t.count(EntryBytes(key, room))
	t.note(cell, fresh)
	return cell, room
}

// count accounts for an entry that is new, or changed and then grew.
func (t *table) count(bytes int64) {
	t.bytes += bytes
	if t.store.tracking {
		t.store.usage.ChangedBytes += bytes
	}
}

// newCell returns a cell with a key, and its room for a value; or 0 if the arena failed.
func (t *table) newCell(key []byte, valueBytes int) (cell ref, room []byte) {
	t.store.collect(collectPerCell)
	cell = t.slabs.alloc(t.arena, t.bodyAt+bodyBytes(key, valueBytes))
	if cell == 0 {
		return 0, nil
	}
	raw := t.arena.bytes(cell)
	setStamp(raw, t.changes.start-stampUnit|live)
	return cell, writeKey(raw[t.bodyAt:], key, valueBytes)
}

func (t *table) Delete(key []byte) {
	hash := hashOf(key)
	if cell, at, value := t.find(hash, key); cell != 0 && t.arena.err == nil {
		t.remove(hash, at, cell, key, value)
	}
}

func (t *table) remove(hash, at uint32, cell ref, key, value []byte) {
	t.index.remove(t.arena, hash, at)
	t.len--
	t.recent = 0
	t.bytes -= EntryBytes(key, value)
	t.noteDeleted(cell, key, value)
}

func (t *table) Len() int { return t.len }

func (t *table) Scan(visit func(key, value []byte) bool) {
	t.index.each(t.arena, func(cell ref) bool { return visit(t.read(cell)) })
}
