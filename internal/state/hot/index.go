package hot

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"math/bits"

	"github.com/zeebo/xxh3"

	"github.com/reprise-stream/reprise/internal/state"
	"github.com/reprise-stream/reprise/internal/state/keyed"
)

// A Slot is the number that an Index has given to a key.
type Slot int32

const noSlot Slot = -1

// NoNumber goes with a key that stands alone. Any other number, such as the start of a
// window, makes a key of its own.
const NoNumber int64 = math.MinInt64

// An Index gives slots to keys, from 0 up, and keeps each key as the store has it:
//
//	group | encoded key | number, if it has one
//
// It has no type parameter, since the compiler inlines far less into generic code.
// Keys is its typed side.
type Index struct {
	form Form
	// buckets holds slots plus one, by open addressing. It is at most a quarter full.
	buckets []Slot
	shift   uint8
	ids     []id
	spans   []span
	stored  []byte
	spare   []byte
	free    []Slot
	// added lists the slots that are new since the last Admit.
	added   []Slot
	guesses guesses
}

// An id is a short key's own bytes, or else a key's hash and length.
type id struct {
	head, tail uint64
	number     int64
}

// A span is where a stored key lies. That of a free slot is empty.
type span struct {
	from int
	size uint32
	// prefix is the key's start, as a number that sorts as it does.
	prefix uint32
}

const firstBuckets = 16

// NewIndex returns an empty index.
func NewIndex(form Form) *Index {
	x := &Index{form: form, ids: make([]id, 0, 1)} // A guess reads the first, even if it is none.
	x.rehash(firstBuckets)
	return x
}

// Len returns the number of keys.
func (x *Index) Len() int { return len(x.ids) - len(x.free) }

// KeyBytes returns the size of all keys.
func (x *Index) KeyBytes() int { return len(x.stored) }

// Stored lends a slot's key as the store has it, until slots are next freed.
func (x *Index) Stored(slot Slot) []byte {
	s := x.spans[slot]
	return x.stored[s.from : s.from+int(s.size) : s.from+int(s.size)]
}

// Group returns the group of a slot's key.
func (x *Index) Group(slot Slot) state.Group { return state.Group(x.spans[slot].prefix >> 16) }

// Number returns the number that goes with a slot's key.
func (x *Index) Number(slot Slot) int64 { return x.ids[slot].number }

// Key lends a slot's stored key without its number.
func (x *Index) Key(slot Slot) []byte {
	stored := x.Stored(slot)
	if x.Number(slot) != NoNumber {
		stored = stored[:len(stored)-keyed.NumberBytes]
	}
	return stored
}

// Ids that are close in time tend to be close in value. So a run of 16 shares a cache line of
// buckets, and if that is taken they all move on by probeStride, to another.
const runBits, probeStride = 4, 1<<4 + 1

func (x *Index) home(k id) uint64 { return homeOf(k.head, saltOf(k.tail, k.number), x.shift) }

func saltOf(tail uint64, number int64) uint64 {
	const odd1, odd2 = 0xBF58476D1CE4E5B9, 0x94D049BB133111EB
	return tail*odd1 + uint64(number)*odd2
}

func homeOf(head, salt uint64, shift uint8) uint64 {
	const golden = 0x9E3779B97F4A7C15
	return (head>>runBits+salt)*golden>>(shift&63) ^ head&(1<<runBits-1)
}

// is compares word by word. For == the compiler would spill both, and stall on reading them back.
func (k *id) is(other id) bool {
	return (k.head^other.head)|(k.tail^other.tail)|uint64(k.number^other.number) == 0
}

// findWords also returns the bucket at which its search has ended.
func (x *Index) findWords(k id) (_ Slot, at uint64) {
	mask := uint64(len(x.buckets) - 1)
	for at = x.home(k); ; at = (at + probeStride) & mask {
		if slot := x.buckets[at] - 1; slot == noSlot || x.ids[slot].is(k) {
			return slot, at
		}
	}
}

// findAllWords takes keys of one word each or two, and adds those that are new.
func (x *Index) findAllWords(words []uint64, number int64, slots []Slot) {
	width := x.form.wordBytes / 8
	for len(slots) > 0 {
		n, missed := min(len(slots), len(x.guesses.slots)), 0
		x.touchBuckets(words[:n*width], width, number)
		if width == 1 {
			missed = x.guessSingles(words[:n], number)
		} else {
			missed = x.guessPairs(words[:2*n], number)
		}
		copy(slots, x.guesses.slots[:n])
		for _, i := range x.guesses.missed[:missed] {
			k := id{words[int(i)*width], 0, number}
			if width == 2 {
				k.tail = words[int(i)*2+1]
			}
			slots[i] = x.findOrAddWords(k)
		}
		words, slots = words[n*width:], slots[n:]
	}
}

// guesses has the slots in some keys' first buckets, and the places where those are wrong. The loops that
// fill it take no branch on what they read, so the processor has many reads under way at once.
type guesses struct {
	slots  [256]Slot
	missed [256]uint8
}

func (x *Index) guessSingles(words []uint64, number int64) (missed int) {
	ids, salt := x.ids[:max(1, len(x.ids))], saltOf(0, number)
	for i, word := range words {
		slot := x.buckets[homeOf(word, salt, x.shift)] - 1
		found := &ids[slot&^(slot>>31)]
		x.guesses.slots[uint8(i)], x.guesses.missed[uint8(missed)] = slot, uint8(i)
		missed += isSet((found.head ^ word) | uint64(found.number^number) | uint64(slot>>31))
	}
	return missed
}

func (x *Index) guessPairs(words []uint64, number int64) (missed int) {
	ids := x.ids[:max(1, len(x.ids))]
	for i := uint8(0); len(words) >= 2; i, words = i+1, words[2:] {
		slot := x.buckets[homeOf(words[0], saltOf(words[1], number), x.shift)] - 1
		found := &ids[slot&^(slot>>31)]
		x.guesses.slots[i], x.guesses.missed[uint8(missed)] = slot, i
		missed += isSet((found.head ^ words[0]) | (found.tail ^ words[1]) | uint64(found.number^number) | uint64(slot>>31))
	}
	return missed
}

func isSet(word uint64) (n int) {
	if word != 0 {
		n = 1
	}
	return n
}

func (x *Index) findOrAddWords(k id) Slot {
	slot, at := x.findWords(k)
	switch {
	case slot != noSlot:
		return slot
	case x.form.Transient && 4*len(x.ids) < len(x.buckets):
		x.ids = append(x.ids, k)
		x.buckets[at] = Slot(len(x.ids))
		return Slot(len(x.ids) - 1)
	case x.form.Transient:
		x.rehash(2 * len(x.buckets))
		return x.findOrAddWords(k)
	}
	var encoded [maxWordBytes]byte
	binary.LittleEndian.PutUint64(encoded[:], k.head)
	binary.LittleEndian.PutUint64(encoded[8:], k.tail)
	return x.addEncoded(k, encoded[:x.form.wordBytes])
}

func hashOf(text string, number int64) id {
	return id{xxh3.HashString(text), uint64(len(text)), number}
}

// findText takes the bytes with which a key's encoding ends, and their hash.
func (x *Index) findText(text string, k id) Slot {
	for at, mask := x.home(k), uint64(len(x.buckets)-1); ; at = (at + probeStride) & mask {
		slot := x.buckets[at] - 1
		if slot == noSlot {
			return slot
		}
		if x.ids[slot].is(k) {
			if key := x.Key(slot); string(key[len(key)-len(text):]) == text {
				return slot
			}
		}
	}
}

func wordsOf(short []byte, number int64) id {
	var padded [maxWordBytes]byte
	copy(padded[:], short)
	return id{binary.LittleEndian.Uint64(padded[:]), binary.LittleEndian.Uint64(padded[8:]), number}
}

var errBadKey = errors.New("a stored key is malformed")

// Load returns the slot of a key from the store, which has no number of its own.
func (x *Index) Load(key []byte, number int64) (Slot, error) {
	if len(key) < state.GroupBytes {
		return 0, errBadKey
	}
	text := key[state.GroupBytes:]
	if x.form.kind == asText {
		length, size := binary.Uvarint(text)
		if size <= 0 || length != uint64(len(text)-size) {
			return 0, errBadKey
		}
		text = text[size:]
	}
	var slot Slot
	var k id
	switch {
	case x.form.kind != inWords:
		k = hashOf(textOf(text), number)
		slot = x.findText(textOf(text), k)
	case len(text) == x.form.wordBytes:
		k = wordsOf(text, number)
		slot, _ = x.findWords(k)
	default:
		return 0, errBadKey
	}
	if slot == noSlot {
		slot = x.add(k, state.Group(binary.BigEndian.Uint16(key)), key[state.GroupBytes:])
	}
	return slot, nil
}

// With returns the slot of the same key with another number.
func (x *Index) With(slot Slot, number int64) Slot {
	if x.ids[slot].number != number {
		slot, _ = x.Load(x.Key(slot), number) // The key has passed its checks before.
	}
	return slot
}

func (x *Index) addEncoded(k id, encoded []byte) Slot {
	if x.form.Broadcast || x.form.Transient {
		return x.add(k, state.BroadcastGroup, encoded)
	}
	return x.add(k, state.GroupOf(encoded), encoded)
}

func (x *Index) add(k id, group state.Group, encoded []byte) (slot Slot) {
	if 4*x.Len() >= len(x.buckets) {
		x.rehash(2 * len(x.buckets))
	}
	from := len(x.stored)
	x.stored = append(group.Append(x.stored), encoded...)
	if k.number != NoNumber {
		x.stored = keyed.Append(x.stored, k.number)
	}
	s := span{from, uint32(len(x.stored) - from), state.PrefixOf(x.stored[from:])}
	if last := len(x.free) - 1; last >= 0 {
		slot, x.free = x.free[last], x.free[:last]
		x.ids[slot], x.spans[slot] = k, s
	} else {
		slot, x.ids, x.spans = Slot(len(x.ids)), append(x.ids, k), append(x.spans, s)
	}
	x.place(slot)
	x.added = append(x.added, slot)
	return slot
}

func (x *Index) place(slot Slot) {
	at := x.home(x.ids[slot])
	for x.buckets[at] != 0 {
		at = (at + probeStride) & uint64(len(x.buckets)-1)
	}
	x.buckets[at] = slot + 1
}

func (x *Index) rehash(buckets int) {
	if buckets == len(x.buckets) {
		clear(x.buckets)
	} else {
		x.buckets, x.shift = make([]Slot, buckets), uint8(64-bits.TrailingZeros(uint(buckets)))
	}
	for slot := range x.ids {
		if x.form.Transient || x.spans[slot].size > 0 {
			x.place(Slot(slot))
		}
	}
}

// retain frees all slots but those that are used. No key is taken out singly.
func (x *Index) retain(used []bool) {
	x.added = x.added[:0]
	if count(used) == x.Len() {
		return
	}
	kept := x.spare[:0]
	x.free = x.free[:0]
	for slot := Slot(len(x.spans)) - 1; slot >= 0; slot-- { // so that low slots are taken first
		if used[slot] {
			from := len(kept)
			kept = append(kept, x.Stored(slot)...)
			x.spans[slot].from = from
		} else {
			x.spans[slot], x.free = span{}, append(x.free, slot)
		}
	}
	x.stored, x.spare = kept, x.stored
	x.rehash(len(x.buckets))
}

func count(flags []bool) (set int) {
	for _, flag := range flags {
		if flag {
			set++
		}
	}
	return set
}

// Reset frees all slots. It takes time for the keys, not for the room that they once needed.
func (x *Index) Reset() {
	const bucketsPerKey = 64 // that take as long to clear as it takes to find one
	if len(x.buckets) <= bucketsPerKey*len(x.ids) {
		clear(x.buckets)
	} else {
		for i := range x.ids {
			for at := x.home(x.ids[i]); x.buckets[at] != 0; at = (at + probeStride) & uint64(len(x.buckets)-1) {
				x.buckets[at] = 0
			}
		}
	}
	x.ids, x.spans, x.stored, x.free, x.added = x.ids[:0], x.spans[:0], x.stored[:0], x.free[:0], x.added[:0]
}

// compare orders slots by their stored keys, which is the same in every process.
func (x *Index) compare(a, b Slot) int {
	if first, second := x.spans[a].prefix, x.spans[b].prefix; first != second {
		return int(int64(first) - int64(second))
	}
	return bytes.Compare(x.Stored(a), x.Stored(b))
}
