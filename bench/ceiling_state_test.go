package bench

import (
	"math/bits"
	"strings"

	"github.com/reprise-stream/reprise/perf/nexmark"
)

// What the ceilings keep their state in.

// A hashKey is an id that is not zero, and perhaps a second one.
type hashKey struct{ id, second int64 }

type hashSlot[V any] struct {
	key   hashKey
	value V
}

// A hashTable has open addressing, and is at most half full. Keys and values lie side by side,
// so that finding or adding a key mostly touches one cache line.
type hashTable[V any] struct {
	slots []hashSlot[V]
	used  int
	kept  []hashSlot[V] // scratch space of sweep
}

func newHashTable[V any]() *hashTable[V] { return &hashTable[V]{slots: make([]hashSlot[V], 64)} }

// at returns a key's value, which is zero for a new key. The pointer lasts until the next call.
func (t *hashTable[V]) at(key hashKey) *V {
	high, low := bits.Mul64(uint64(key.id)^0xA0761D6478BD642F, uint64(key.second)^0xE7037ED1A0B428DB)
	mask := uint64(len(t.slots) - 1)
	for i := high ^ low; ; i++ {
		switch slot := &t.slots[i&mask]; {
		case slot.key == key:
			return &slot.value
		case slot.key.id != 0:
		case 2*t.used < len(t.slots):
			slot.key, t.used = key, t.used+1
			return &slot.value
		default:
			t.grow()
			return t.at(key)
		}
	}
}

func (t *hashTable[V]) grow() {
	old := *t
	t.slots, t.used = make([]hashSlot[V], 2*len(old.slots)), 0
	for key, value := range old.all {
		*t.at(key) = *value
	}
}

func (t *hashTable[V]) all(yield func(hashKey, *V) bool) {
	for i := range t.slots {
		if slot := &t.slots[i]; slot.key.id != 0 && !yield(slot.key, &slot.value) {
			return
		}
	}
}

func (t *hashTable[V]) clear() {
	clear(t.slots)
	t.used = 0
}

// sweep drops the values that keep refuses. It fills the table anew, so no probe ends early at a hole.
func (t *hashTable[V]) sweep(keep func(*V) bool) {
	t.kept = t.kept[:0]
	for key, value := range t.all {
		if keep(value) {
			t.kept = append(t.kept, hashSlot[V]{key, *value})
		}
	}
	t.clear()
	for _, slot := range t.kept {
		*t.at(slot.key) = slot.value
	}
}

// A textStore copies texts into large chunks, three at a time, and never frees them.
type textStore struct {
	chunks []string
	last   strings.Builder
}

// A textPlace has no pointer, so the garbage collector need not read the rows that hold one.
type textPlace struct {
	start uint32
	chunk uint16
	sizes [3]uint16
}

func (s *textStore) put(a, b, c string) textPlace {
	const chunkBytes = 1 << 20
	if s.last.Cap()-s.last.Len() <= len(a)+len(b)+len(c) {
		s.last.Reset()
		s.last.Grow(chunkBytes)
		s.chunks = append(s.chunks, "")
	}
	place := textPlace{uint32(s.last.Len()), uint16(len(s.chunks) - 1), [3]uint16{uint16(len(a)), uint16(len(b)), uint16(len(c))}}
	s.last.WriteString(a)
	s.last.WriteString(b)
	s.last.WriteString(c)
	s.chunks[place.chunk] = s.last.String()
	return place
}

func (s *textStore) get(place textPlace) (a, b, c string) {
	texts, first, second := s.chunks[place.chunk][place.start:], place.sizes[0], place.sizes[0]+place.sizes[1]
	return texts[:first], texts[first:second], texts[second : second+place.sizes[2]]
}

// A bidNumber is an index into a bidStore's rows.
type bidNumber int32

const noBid bidNumber = 0

type storedBid struct {
	auction, bidder, price, at int64
	texts                      textPlace
	// previous links the bids of one key into a list.
	previous bidNumber
}

// A bidStore keeps bids one after another, in the order of their arrival.
type bidStore struct {
	rows  []storedBid
	texts textStore
}

func newBidStore(capacity int) *bidStore { return &bidStore{rows: make([]storedBid, 1, 1+capacity)} }

func (s *bidStore) add(b *nexmark.Bid, previous bidNumber) bidNumber {
	number := bidNumber(len(s.rows))
	s.rows = append(s.rows, storedBid{previous: previous})
	s.replace(number, b)
	return number
}

func (s *bidStore) replace(number bidNumber, b *nexmark.Bid) {
	row := &s.rows[number]
	row.auction, row.bidder, row.price, row.at = b.Auction, b.Bidder, b.Price, b.DateTime
	row.texts = s.texts.put(b.Channel, b.URL, b.Extra)
}

func (s *bidStore) load(number bidNumber, b *nexmark.Bid) {
	row := &s.rows[number]
	b.Auction, b.Bidder, b.Price, b.DateTime = row.auction, row.bidder, row.price, row.at
	b.Channel, b.URL, b.Extra = s.texts.get(row.texts)
}
