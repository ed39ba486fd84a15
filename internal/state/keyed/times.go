// Package keyed builds ordered collections out of the keyed store, whose tables
// can only look up whole keys.
package keyed

import (
	"encoding/binary"
	"slices"
	"sort"

	"github.com/reprise-stream/reprise/internal/state"
)

// Times holds sets of times in a table, one set for each key. An operation costs
// a few look-ups and one more for every several times that it returns, however
// many the set holds, so a hot key is no slower than a cold one.
//
// A set is a radix tree with one entry for each node. A node starts as a leaf and
// splits sixteen ways when it is full; it goes away when it is empty. So a small
// set is a single entry.
//
//	key:    set's key | node's first position (8) | log2 of its width (1)
//	leaf:   count (uvarint) | positions in order (8 each)
//	branch: count (uvarint) | one bit for each child (8) | branchMark (8)
//
// A value is written like a []uint64, which is what the table is declared to hold.
type Times struct {
	table state.Table
	// rootBits is log2 of the width of the widest nodes. Narrow roots keep the tree
	// shallow, but a range costs a look-up for each root that it overlaps.
	rootBits uint8
	key      []byte
	value    []byte
	leaf     []uint64
}

// TimesValue is the type to declare the values of a Times table with.
type TimesValue []uint64

const (
	leafSize  = 32
	childBits = 4
	children  = 1 << childBits
	// branchMark can't be the second position of a leaf, as positions rise.
	branchMark = 0
)

// NewTimes returns the sets of a table. Reach is the longest range that will be
// asked for; the table's contents depend on it.
func NewTimes(table state.Table, reach uint64) *Times {
	t := &Times{table: table}
	for t.rootBits < 64 && reach>>t.rootBits != 0 {
		t.rootBits += childBits
	}
	return t
}

// Position shifts a time, or any number, so that unsigned order is the order of the numbers.
func Position(at int64) uint64 { return uint64(at) ^ 1<<63 }

func timeAt(position uint64) int64 { return int64(position ^ 1<<63) }

// A node covers 1<<bits positions from first on.
type node struct {
	first uint64
	bits  uint8
}

func nodeOf(p uint64, bits uint8) node { return node{p >> bits << bits, bits} }

func (n node) last() uint64 { return n.first + (1<<n.bits - 1) }

func (n node) child(i int) node {
	return node{n.first + uint64(i)<<(n.bits-childBits), n.bits - childBits}
}

func (n node) childOf(p uint64) int { return int(p >> (n.bits - childBits) % children) }

// Add puts a time into a key's set, if it is not there.
func (t *Times) Add(key []byte, at int64) {
	p := Position(at)
	t.add(key, nodeOf(p, t.rootBits), p)
}

func (t *Times) add(key []byte, n node, p uint64) {
	if present := t.load(key, n); present != 0 {
		i := n.childOf(p)
		if present&(1<<i) == 0 {
			t.storeBranch(present | 1<<i)
		}
		t.add(key, n.child(i), p)
		return
	}
	i, found := slices.BinarySearch(t.leaf, p)
	switch {
	case found:
	case len(t.leaf) < leafSize:
		t.leaf = slices.Insert(t.leaf, i, p)
		t.store(t.leaf)
	default:
		t.split(key, n)
		t.add(key, n, p)
	}
}

// split turns the loaded leaf into a branch.
func (t *Times) split(key []byte, n node) {
	var present uint64
	for rest := t.leaf; len(rest) > 0; {
		i := n.childOf(rest[0])
		end := sort.Search(len(rest), func(j int) bool { return n.childOf(rest[j]) > i })
		t.locate(key, n.child(i))
		t.store(rest[:end])
		present, rest = present|1<<i, rest[end:]
	}
	t.locate(key, n)
	t.storeBranch(present)
}

// Remove takes a time out of a key's set, if it is there.
func (t *Times) Remove(key []byte, at int64) {
	p := Position(at)
	t.remove(key, nodeOf(p, t.rootBits), p)
}

func (t *Times) remove(key []byte, n node, p uint64) (emptied bool) {
	present := t.load(key, n)
	if present == 0 {
		i, found := slices.BinarySearch(t.leaf, p)
		if found {
			t.leaf = slices.Delete(t.leaf, i, i+1)
			t.store(t.leaf)
		}
		return found && len(t.leaf) == 0
	}
	i := n.childOf(p)
	if !t.remove(key, n.child(i), p) {
		return false
	}
	t.locate(key, n)
	t.storeBranch(present &^ (1 << i))
	return present == 1<<i
}

// Between appends a key's times from first to last, both included, in order.
func (t *Times) Between(dst []int64, key []byte, first, last int64) []int64 {
	from, to := Position(first), Position(last)
	for n := nodeOf(from, t.rootBits); from <= to; n.first = n.last() + 1 {
		dst = t.between(dst, key, n, from, to)
		if n.last() >= to {
			break
		}
	}
	return dst
}

func (t *Times) between(dst []int64, key []byte, n node, from, to uint64) []int64 {
	present := t.load(key, n)
	for _, p := range t.leaf {
		if from <= p && p <= to {
			dst = append(dst, timeAt(p))
		}
	}
	for i := 0; present>>i != 0; i++ {
		if child := n.child(i); present&(1<<i) != 0 && child.first <= to && child.last() >= from {
			dst = t.between(dst, key, child, from, to)
		}
	}
	return dst
}

// Floor returns a key's latest time that is not after at. It looks in one root, so
// it needs a reach of math.MaxUint64.
func (t *Times) Floor(key []byte, at int64) (floor int64, found bool) {
	p := Position(at)
	return t.floor(key, nodeOf(p, t.rootBits), p)
}

func (t *Times) floor(key []byte, n node, upTo uint64) (int64, bool) {
	present := t.load(key, n)
	for _, p := range slices.Backward(t.leaf) {
		if p <= upTo {
			return timeAt(p), true
		}
	}
	for i := children - 1; i >= 0; i-- {
		if present&(1<<i) != 0 && n.child(i).first <= upTo {
			if at, found := t.floor(key, n.child(i), upTo); found {
				return at, true
			}
		}
	}
	return 0, false
}

func (t *Times) locate(key []byte, n node) {
	t.key = append(binary.BigEndian.AppendUint64(append(t.key[:0], key...), n.first), n.bits)
}

// load returns the children of a branch. For a leaf it returns 0 and fills t.leaf.
// An absent node is an empty leaf.
func (t *Times) load(key []byte, n node) (present uint64) {
	t.locate(key, n)
	t.leaf = t.leaf[:0]
	value, _ := t.table.Get(t.key)
	for i := 1; i+8 <= len(value); i += 8 {
		t.leaf = append(t.leaf, binary.LittleEndian.Uint64(value[i:]))
	}
	if len(t.leaf) == 2 && t.leaf[1] == branchMark && n.bits > 0 {
		present, t.leaf = t.leaf[0]%(1<<children), t.leaf[:0]
	}
	return present
}

// store writes the located node, or deletes it if it is empty.
func (t *Times) store(words []uint64) {
	if len(words) == 0 {
		t.table.Delete(t.key)
		return
	}
	t.value = append(t.value[:0], byte(len(words)+1)) // a count of 0 would mean nil
	for _, word := range words {
		t.value = binary.LittleEndian.AppendUint64(t.value, word)
	}
	t.table.Put(t.key, t.value)
}

func (t *Times) storeBranch(present uint64) {
	if present == 0 {
		t.store(nil)
	} else {
		t.store([]uint64{present, branchMark})
	}
}
