package state

// How a table knows what changed, and lets another goroutine read it.
//
// The first write to a cell after a Freeze puts the cell on a list, and stamps it
// with its place there. Freeze hands that list to a Delta and starts a new one.
// Stamps run on from list to list, so a cell's stamp tells its condition:
//
//	         frozenFrom          start
//	--- clean ---|--- frozen ------|--- changed --->
//
// Clean and changed cells are written in place. A Delta may be reading a frozen
// one, so a write goes to a copy, and the old cell is freed after that Delta.
//
// Stamps wrap around. A clean cell that then looks frozen is copied needlessly,
// and one that looks changed is found out because the list does not point back.
type changes struct {
	frozenFrom, start stamp
	changed           list[ref]
	// deleted holds cells that left the index, for the sake of their keys.
	deleted list[ref]
}

// placeOf returns a cell's place on the list of changes.
func (t *table) placeOf(cell ref, s stamp) (place int, changed bool) {
	c := &t.changes
	place = int((s - c.start) / stampUnit)
	return place, place < c.changed.len && *c.changed.at(t.arena, place) == cell
}

func (t *table) frozen(s stamp) bool {
	c := &t.changes
	if s-c.frozenFrom >= c.start-c.frozenFrom {
		return false
	}
	t.store.dropSaved()
	return s-c.frozenFrom < c.start-c.frozenFrom
}

// claim notes a change to a cell, unless the cell must not be written in place.
func (t *table) claim(cell ref, s stamp, entryBytes int64) bool {
	if _, changed := t.placeOf(cell, s); changed || !t.store.tracking {
		return true
	}
	if t.frozen(s) {
		return false
	}
	t.note(cell, 0)
	t.store.usage.ChangedBytes += entryBytes
	return true
}

// note puts a cell on the list of changes.
func (t *table) note(cell ref, flags stamp) {
	if c := &t.changes; t.store.tracking && c.changed.push(t.arena, cell) {
		setStamp(t.arena.bytes(cell), c.start+stamp(c.changed.len-1)*stampUnit|flags|live)
	}
}

// noteMoved notes that an entry now lives in another cell, and gives up the old.
func (t *table) noteMoved(old, moved ref, entryBytes int64) {
	s := stampOf(t.arena.bytes(old))
	if place, changed := t.placeOf(old, s); changed {
		*t.changes.changed.at(t.arena, place) = moved
		setStamp(t.arena.bytes(moved), s)
		t.slabs.release(t.arena, old)
		return
	}
	if t.store.tracking {
		t.note(moved, 0)
		t.store.usage.ChangedBytes += entryBytes
	}
	if t.frozen(s) {
		setStamp(t.arena.bytes(old), 0)
		t.store.retire(old)
	} else {
		t.slabs.release(t.arena, old)
	}
}

// noteDeleted takes a cell that has left the index. An entry that no checkpoint
// has seen vanishes without a trace.
func (t *table) noteDeleted(cell ref, key, value []byte) {
	s := stampOf(t.arena.bytes(cell))
	place, changed := t.placeOf(cell, s)
	if changed {
		t.forget(place)
		t.store.usage.ChangedBytes -= EntryBytes(key, value)
	}
	if !t.store.tracking || changed && s&fresh != 0 {
		t.slabs.release(t.arena, cell)
		return
	}
	setStamp(t.arena.bytes(cell), 0)
	t.changes.deleted.push(t.arena, cell)
	t.store.usage.ChangedBytes += EntryBytes(key, nil)
}

// forget takes a change off the list, whose last one fills the gap.
func (t *table) forget(place int) {
	c := &t.changes
	last := c.changed.pop(t.arena)
	if place < c.changed.len {
		*c.changed.at(t.arena, place) = last
		raw := t.arena.bytes(last)
		setStamp(raw, c.start+stamp(place)*stampUnit|stampOf(raw)&(fresh|live))
	}
}

// noteIfLive notes a cell that is in the index and not yet on the list. Only
// Freeze may call it: the cell may be frozen, and has to be again at once.
func (t *table) noteIfLive(cell ref) bool {
	s := stampOf(t.arena.bytes(cell))
	if s&live == 0 {
		return false
	}
	if _, changed := t.placeOf(cell, s); changed {
		return false
	}
	t.note(cell, 0)
	return true
}
