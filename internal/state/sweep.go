package state

// A sweeper walks the arena by address. An entry that stays where it is will be
// passed, and one that moves has changed, so every entry reaches some delta.
type sweeper struct {
	at    ref    // the next block; 0 between sweeps
	began uint64 // the mark of the first delta of the sweep under way
	whole uint64 // the same, of the last sweep that ended
}

func (m *Memory) sweep(mark uint64, order Sweep) {
	s := &m.sweeper
	if s.at == 0 {
		if !order.Begin {
			return
		}
		s.began = mark
		if m.arena.last > 0 {
			s.at = firstPage
		}
	}
	for left := order.Bytes; s.at != 0; s.at = m.arena.after(s.at) {
		if left <= 0 || m.arena.err != nil {
			return
		}
		if m.arena.page(s.at).role == slabBlock {
			left -= m.sweepSlab(s.at)
		}
	}
	s.whole = s.began
}

func (m *Memory) sweepSlab(slab ref) (sweptBytes int64) {
	info := m.arena.page(slab)
	t := m.tables[info.table]
	if t.changes.changed.len == t.len {
		return 0
	}
	stride, end := ref(info.cellBytes/refUnit), ref(info.cutBytes/refUnit)
	for offset := ref(0); offset < end; offset += stride {
		if t.noteIfLive(slab + offset) {
			sweptBytes += EntryBytes(t.read(slab + offset))
		}
	}
	return sweptBytes
}
