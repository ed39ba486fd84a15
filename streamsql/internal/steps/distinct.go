package steps

import (
	"math/bits"
	"slices"

	"github.com/reprise-stream/reprise/internal/operator"
	"github.com/reprise-stream/reprise/internal/state"
	"github.com/reprise-stream/reprise/streamsql/internal/expr"
	"github.com/reprise-stream/reprise/streamsql/internal/row"
	"github.com/reprise-stream/reprise/streamsql/internal/types"
)

// This file is DISTINCT over rows that are only added. The calls on one column share a set of
// values, whatever their filters, and a value has a mask with a bit for each call that has seen it.
// The Values of a partial are, for each: its mask, the number of its set, and itself.
//
// Integers tend to be ids that lie close together. So as many neighbours as fit share a mask,
// under what is left of them without their last bits.

type valueSet struct {
	// cells has their places.
	cells []int
	// lastBits is how many bits of a value say where its part of a mask is.
	lastBits int
}

const maskBits = 64

func setsOf(l *layout) (sets []valueSet) {
	for i, c := range l.cells {
		if !c.Distinct {
			continue
		}
		at := slices.IndexFunc(sets, func(set valueSet) bool { return l.cells[set.cells[0]].Arg == c.Arg && len(set.cells) < maskBits })
		if at < 0 {
			at, sets = len(sets), append(sets, valueSet{})
		}
		set := &sets[at]
		set.cells = append(set.cells, i)
		if c.Arg.Type.IsInt64() {
			set.lastBits = bits.Len(uint(maskBits/len(set.cells))) - 1
		}
	}
	return sets
}

const maxCombinedValues = 1 << 16

// A distinctCombiner is the part of a groupCombiner that holds each value once.
type distinctCombiner struct {
	g    *groupCombiner
	sets []valueSet
	// finders number the pairs of a group and a value from args, and places leads from there to the values. All are by set.
	args    []*expr.Vector
	finders []*grouper
	places  [][]int32
	groups  *expr.Vector

	values []heldValue
	// last has, for each group and set, the place of its last value plus one. One list for all sets would
	// have an order that depends on where batches fall.
	last    []int32
	encoded []byte
	masks   [expr.Lanes]int64
	room    expr.Selection
}

type heldValue struct {
	mask int64
	// It is encoded[from:to], with its set. previous is as last.
	from, to int
	previous int32
}

func newDistinctCombiner(g *groupCombiner) *distinctCombiner {
	d := &distinctCombiner{g: g, sets: setsOf(g.layout), groups: &expr.Vector{Type: types.Of(types.BigInt), Ints: &g.group}}
	for _, set := range d.sets {
		arg := g.args[set.cells[0]]
		if set.lastBits > 0 {
			arg = expr.NewVector(types.Of(types.BigInt))
		}
		d.args, d.finders, d.places = append(d.args, arg), append(d.finders, newGrouper(arg, d.groups)), append(d.places, nil)
	}
	return d
}

func (d *distinctCombiner) take(all []expr.Lane) {
	d.last = append(d.last, make([]int32, len(d.g.held)*len(d.sets)-len(d.last))...)
	for number := range d.sets {
		lanes := d.mark(number, all)
		for k, slot := range d.finders[number].find(lanes) {
			if int(slot) == len(d.places[number]) {
				d.add(number, lanes[k])
			}
			d.values[d.places[number][slot]].mask |= d.masks[lanes[k]]
		}
	}
}

// mark sets the masks and the args of a set, and lends the lanes that count for any of its cells.
func (d *distinctCombiner) mark(number int, lanes []expr.Lane) []expr.Lane {
	set, masks, always := d.sets[number], &d.masks, int64(0)
	arg := d.g.args[set.cells[0]]
	lanes, *masks = d.room.Known(arg, lanes), [expr.Lanes]int64{}
	for bit, cell := range set.cells {
		if filter := d.g.filters[cell]; filter != nil {
			markWhere(masks, 1<<bit, filter, lanes)
		} else {
			always |= 1 << bit
		}
	}
	n := 0
	for _, lane := range lanes {
		masks[lane] |= always
		d.room[expr.Lane(n)] = lane
		n += int(count(masks[lane] != 0))
	}
	if set.lastBits > 0 {
		values, shortened, width, lastBits := arg.Ints, d.args[number].Ints, int64(len(set.cells)), set.lastBits&63
		for _, lane := range d.room[:n] {
			shortened[lane] = values[lane] >> lastBits
			masks[lane] <<= values[lane] & (1<<lastBits - 1) * width & 63
		}
	}
	return d.room[:n]
}

func markWhere(masks *[expr.Lanes]int64, bit int64, filter *expr.Vector, lanes []expr.Lane) {
	values := filter.Ints
	for _, lane := range lanes {
		masks[lane] |= -values[lane] & (count(filter.Null[lane]) - 1) & bit
	}
}

func (d *distinctCombiner) add(set int, lane expr.Lane) {
	from, last := len(d.encoded), &d.last[int(d.g.group[lane])*len(d.sets)+set]
	d.encoded = d.args[set].Encode(row.AppendInt(d.encoded, int64(set)), lane)
	d.places[set] = append(d.places[set], int32(len(d.values)))
	d.values = append(d.values, heldValue{from: from, to: len(d.encoded), previous: *last})
	*last = int32(len(d.values))
}

func (d *distinctCombiner) isFull() bool {
	return len(d.values) >= maxCombinedValues || len(d.encoded) >= maxCombinedBytes
}

// next takes as many of a group's values as fit a record.
func (d *distinctCombiner) next(group int) (values string, more bool) {
	text, lasts := d.g.Arena.Room(), part(d.last, group, len(d.sets))
	for set := range lasts {
		for lasts[set] > 0 && len(text) < maxRecordBytes {
			value := d.values[lasts[set]-1]
			text, lasts[set] = append(row.AppendInt(text, value.mask), d.encoded[value.from:value.to]...), value.previous
		}
		more = more || lasts[set] > 0
	}
	return d.g.Arena.Adopt(text), more
}

func (d *distinctCombiner) reset() {
	d.values, d.last, d.encoded = d.values[:0], d.last[:0], d.encoded[:0]
	for set, finder := range d.finders {
		finder.Reset()
		d.places[set] = d.places[set][:0]
	}
}

// distinctValues stores the mask of each value, under its group's key, its set and itself.
type distinctValues struct {
	*layout
	sets []valueSet
	seen *operator.Table[uint64]

	key, value []byte
	mask       uint64
	hints      []state.Hint
}

// cutValue returns the first of a partial's Values, with its set.
func cutValue(values string) (mask uint64, inSet, rest string) {
	encoded, inSet := row.Cut(values)
	_, rest = row.Cut(inSet)
	_, rest = row.Cut(rest)
	return uint64(row.Int(encoded)), inSet[:len(inSet)-len(rest)], rest
}

func (d *distinctValues) merge(group []byte, t *totals, values string) {
	d.key = append(d.key[:0], group...)
	for values != "" {
		// The processor then waits for the memory of several values together.
		d.hints = d.hints[:0]
		for ahead := values; ahead != "" && len(d.hints) < state.Lookahead; {
			var inSet string
			_, inSet, ahead = cutValue(ahead)
			d.key = append(d.key[:len(group)], inSet...)
			d.hints = append(d.hints, state.HintOf(d.key))
		}
		d.seen.Raw.Prefetch(d.hints)
		for range d.hints {
			mask, inSet, rest := cutValue(values)
			d.key, values = append(d.key[:len(group)], inSet...), rest
			d.see(t, mask, inSet)
		}
	}
}

func (d *distinctValues) see(t *totals, mask uint64, inSet string) {
	d.seen.Get(d.key, &d.mask)
	fresh := mask &^ d.mask
	if fresh == 0 {
		return
	}
	d.mask |= fresh
	d.seen.Put(d.key, &d.mask)
	number, value := row.Cut(inSet)
	for set := &d.sets[row.Int(number)]; fresh != 0; fresh &= fresh - 1 {
		bit := uint8(bits.TrailingZeros64(fresh))
		switch c := &d.cells[set.cells[bit%uint8(len(set.cells))]]; {
		case c.method == counts:
			t.Numbers[c.at]++
		case set.lastBits > 0:
			d.value = row.AppendInt(d.value[:0], row.Int(value)<<set.lastBits|int64(bit/uint8(len(set.cells))))
			d.add(t, c, row.Borrow(d.value), 1)
		default:
			d.add(t, c, value, 1)
		}
	}
}
