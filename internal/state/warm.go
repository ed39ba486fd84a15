package state

// A look-up of a key that is not in the processor's caches waits for memory twice: for
// the index, and then for the cell. That takes ten times as long as all the rest. But a
// processor can wait for many reads at once, so whoever knows the next few keys has
// their memory read together, and then uses them one by one as usual.

// Lookahead is how many keys are worth warming together.
const Lookahead = 32

// A Hint stands for a key that is about to be used.
type Hint uint32

// HintOf returns a key's hint, which is the same for all tables.
func HintOf(key []byte) Hint { return Hint(hashOf(key)) }

const (
	lineBytes = 64
	// maxWarmBytes is how much of a cell is read. A processor follows a longer one by itself.
	maxWarmBytes = 4 * lineBytes
)

func (t *table) Warm(hints []Hint) {
	if t.index.depth == 0 {
		return // so small a table stays in the caches
	}
	a, x, sum := t.arena, &t.index, uint64(0)
	hints = hints[:min(len(hints), Lookahead)]
	for _, hint := range hints {
		segment := x.segment(uint32(hint))
		slots := x.slots(a, segment)
		sum += slots[uint32(hint)&x.mask] + slots[(uint32(hint)+lineBytes/slotBytes-1)&x.mask] + uint64(a.page(segment).count)
	}
	keep(sum)

	var room [Lookahead]ref
	cells := room[:0]
	for _, hint := range hints {
		slots := x.slots(a, x.segment(uint32(hint)))
		for i := uint32(hint) & x.mask; slots[i] != 0; i = (i + 1) & x.mask {
			if slotHash(slots[i]) == uint32(hint) {
				cells = append(cells, ref(slots[i]))
				break
			}
		}
	}
	t.warmCells(cells)
	for _, cell := range cells {
		if _, changed := t.placeOf(cell, stampOf(a.bytes(cell))); changed {
			sum++
		}
	}
	keep(sum)
}

// keep stops the compiler from leaving out the reads that a sum was made of.
//
//go:noinline
func keep(uint64) {}

// warmCells may be called for frozen cells by any goroutine.
func (t *table) warmCells(cells []ref) {
	var sum uint64
	for _, cell := range cells {
		sum += uint64(t.arena.bytes(cell)[t.bodyAt])
	}
	for _, cell := range cells {
		body := t.arena.bytes(cell)[t.bodyAt:]
		key, value := readBody(body)
		last := min(len(key)+len(value)+1, maxWarmBytes)
		sum += uint64(body[last]) + uint64(body[last/4]) + uint64(body[last/2]) + uint64(body[last*3/4])
	}
	keep(sum)
}
