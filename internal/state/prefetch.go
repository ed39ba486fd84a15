package state

import "github.com/reprise-stream/reprise/internal/fetch"

// A look-up of a key that is not in the processor's caches waits for memory twice: for the
// index, and then for the cell. So whoever knows the next few keys has both fetched.

// Lookahead is how many keys are worth prefetching together.
const Lookahead = 32

// A Hint stands for a key that is about to be used.
type Hint uint64

// Absent is added to the hint of a key that is to be put, and that the table lacks.
const Absent Hint = 1 << 32

// HintOf returns a key's hint, which is the same for all tables.
func HintOf(key []byte) Hint { return Hint(hashOf(key)) }

const (
	lineBytes = 64
	// maxPrefetchBytes is how much of a cell is read. A processor follows a longer one by itself.
	maxPrefetchBytes = 16 * lineBytes
)

func (t *table) Prefetch(hints []Hint) {
	if t.index.depth == 0 {
		return // so small a table stays in the caches
	}
	a, x := t.arena, &t.index
	hints = hints[:min(len(hints), Lookahead)]
	var memory fetch.List
	var segments [Lookahead][]uint64
	for i, hint := range hints {
		segment := x.segment(uint32(hint))
		raw := a.bytes(segment)
		segments[i] = sliceOf[uint64](raw, int(x.mask)+1)
		memory.Add(&raw[uint32(hint)&x.mask*slotBytes])
		memory.Add(&raw[(uint32(hint)+lineBytes/slotBytes-1)&x.mask*slotBytes])
		memory.Add(&a.page(segment).depth)
	}
	memory.Fetch()

	var found [Lookahead]ref
	cells := found[:0]
	for k, hint := range hints {
		if hint&Absent != 0 {
			continue // Nothing need wait for its part of the index yet.
		}
		for slots, i := segments[k], uint32(hint)&x.mask; slots[i] != 0; i = (i + 1) & x.mask {
			if slotHash(slots[i]) == uint32(hint) {
				cells = append(cells, ref(slots[i]))
				break
			}
		}
	}
	t.prefetchCells(cells)
}

// prefetchCells may be called for frozen cells by any goroutine.
func (t *table) prefetchCells(cells []ref) {
	var memory fetch.List
	for _, cell := range cells {
		memory.Add(&t.arena.bytes(cell)[t.bodyAt])
	}
	memory.Fetch()
	for _, cell := range cells {
		body := t.arena.bytes(cell)[t.bodyAt:]
		key, value := readBody(body)
		for last := min(len(key)+len(value)+1, maxPrefetchBytes); last > 0; last -= lineBytes {
			memory.Add(&body[last])
		}
	}
	memory.Fetch()
}
