package hot

import (
	"encoding/binary"
	"fmt"

	"github.com/reprise-stream/reprise/encoding"
	"github.com/reprise-stream/reprise/internal/fetch"
	"github.com/reprise-stream/reprise/internal/state"
	"github.com/reprise-stream/reprise/internal/state/keyed"
)

// Chunks holds a sequence of numbered rows for each key. A chunk is consecutive rows, encoded
// back to back, and is one entry of the store under the key and its first row's number. It
// never changes. So a checkpoint and a standby handle it once, however many rows it has.
//
// New rows of all keys go to one log. When that is full, or at a barrier, each is copied straight into
// its chunk in the store, from where a checkpoint writes it.
type Chunks[V any] struct {
	chunks
	codec *encoding.Codec[V]
}

// chunks is the part of Chunks that has no type.
type chunks struct {
	set   *Set
	table state.Table

	log  []byte
	rows []loggedRow
	// lists is by slot, and listed has the slots whose lists were begun.
	lists  []rowList
	listed []Slot

	key, gathered []byte
	parts         [][]byte
}

type loggedRow struct {
	from, to uint32
	next     int32
}

// A rowList is the rows of one key that are in the log.
type rowList struct {
	first      uint64
	head, tail int32
	len        int32
}

const (
	// logBytes keeps the log in the processor's caches, and chunkBytes bounds what is read for one row.
	logBytes, chunkBytes = 512 << 10, 32 << 10
	loggedRowBytes       = 12
	rowListBytes         = 24
)

// NewChunks adds a table to a set.
func NewChunks[V any](set *Set, table state.Table, codec *encoding.Codec[V]) *Chunks[V] {
	c := &Chunks[V]{chunks: chunks{set: set, table: table}, codec: codec}
	set.members, set.slotBytes = append(set.members, &c.chunks), set.slotBytes+rowListBytes
	return c
}

// Append adds a key's next row. If a user's encoder panics, nothing has changed.
func (c *Chunks[V]) Append(slot Slot, number uint64, row *V) {
	from := len(c.log)
	c.log = c.codec.Append(c.log, row)
	c.link(slot, number, from)
}

// Put is Append for a row that is to be a chunk by itself, and in the store at once.
func (c *Chunks[V]) Put(slot Slot, number uint64, row *V) {
	c.gathered = c.codec.Append(c.gathered[:0], row)
	c.table.Put(c.StoredKey(slot, number), c.gathered)
}

// Empty reports that a row takes no bytes, so that it must be Put.
func (c *Chunks[V]) Empty() bool { return len(c.codec.Append(nil, new(V))) == 0 }

// Split makes each row in the store a chunk by itself.
func (c *Chunks[V]) Split(slab *encoding.Slab) {
	var row V
	for _, key := range c.Keys() {
		rows, _ := c.table.Get(key)
		c.gathered = append(c.gathered[:0], rows...)
		number := key[max(0, len(key)-keyed.NumberBytes):]
		for rows = c.gathered; len(rows) > 0 && len(number) == keyed.NumberBytes; {
			rest, ok := c.Next(rows, &row, slab, true)
			if !ok {
				return
			}
			c.table.Put(key, rows[:len(rows)-len(rest)])
			binary.BigEndian.PutUint64(number, binary.BigEndian.Uint64(number)+1)
			rows = rest
		}
	}
}

func (c *chunks) link(slot Slot, number uint64, from int) {
	for int(slot) >= len(c.lists) {
		c.lists = append(c.lists, rowList{})
	}
	list, row := &c.lists[slot], int32(len(c.rows))
	if list.len == 0 {
		list.first, list.head, c.listed = number, row, append(c.listed, slot)
	} else {
		c.rows[list.tail].next = row
	}
	list.tail, list.len = row, list.len+1
	c.rows = append(c.rows, loggedRow{from: uint32(from), to: uint32(len(c.log))})
	c.set.heldBytes += len(c.log) - from + loggedRowBytes
	if c.bytes() >= min(logBytes, c.set.Bytes/4) {
		c.writeBack()
	}
}

func (c *chunks) bytes() int { return len(c.log) + len(c.rows)*loggedRowBytes }

// StoredKey lends the key of the chunk that starts with a row.
func (c *chunks) StoredKey(slot Slot, number uint64) []byte {
	c.key = binary.BigEndian.AppendUint64(append(c.key[:0], c.set.Stored(slot)...), number)
	return c.key
}

func (c *chunks) logged(slot Slot, number uint64) bool {
	return int(slot) < len(c.lists) && c.lists[slot].len > 0 && c.lists[slot].first == number
}

// Chunk lends the chunk that starts with a row, until the next call on c.
func (c *chunks) Chunk(slot Slot, number uint64) (rows []byte, found bool) {
	if !c.logged(slot, number) {
		return c.table.Get(c.StoredKey(slot, number))
	}
	list := c.lists[slot]
	parts := c.take(&list, len(c.log))
	if len(parts) == 1 {
		return parts[0], true
	}
	c.gathered = c.gathered[:0]
	for _, part := range parts {
		c.gathered = append(c.gathered, part...)
	}
	return c.gathered, true
}

// Prefetch says that any of some rows, up to state.Lookahead, may start a chunk that is about to be read.
func (c *chunks) Prefetch(slot Slot, first uint64, rows int) {
	if c.table.Len() < worthPrefetching || c.logged(slot, first) {
		return
	}
	hints := c.set.hints[:rows]
	for i := range hints {
		hints[i] = state.HintOf(c.StoredKey(slot, first+uint64(i)))
	}
	c.table.Prefetch(hints)
}

// take lends rows from the head of a list, until they reach a size.
func (c *chunks) take(list *rowList, enough int) [][]byte {
	var memory fetch.List
	c.parts = c.parts[:0]
	for size := 0; list.len > 0 && size <= enough; {
		row := c.rows[list.head]
		c.parts, size = append(c.parts, c.log[row.from:row.to]), size+int(row.to-row.from)
		memory.AddAll(c.log[row.from:row.to])
		list.first, list.head, list.len = list.first+1, row.next, list.len-1
	}
	memory.Fetch()
	return c.parts
}

// Next decodes the first row of a chunk, whose Views borrow it if they may.
func (c *Chunks[V]) Next(rows []byte, into *V, slab *encoding.Slab, borrow bool) (rest []byte, ok bool) {
	var err error
	if borrow {
		rest, err = c.codec.Decode(rows, into, slab)
	} else {
		rest, err = c.codec.DecodeCopy(rows, into, slab)
	}
	if len(rest) == len(rows) {
		err = encoding.Whole(rest, err) // Rows that take no bytes cannot be counted, so they come singly.
	}
	if err != nil {
		c.set.Fail(fmt.Errorf("decoding state: %w", err))
	}
	return rest, err == nil
}

// Delete removes the chunk that starts with a row, and returns how many rows it had. It
// needs room to decode them.
func (c *Chunks[V]) Delete(slot Slot, number uint64, room *V, slab *encoding.Slab) (rows uint64) {
	if c.logged(slot, number) {
		rows, c.lists[slot].len = uint64(c.lists[slot].len), 0
		return rows
	}
	rest, more := c.table.Get(c.StoredKey(slot, number))
	for ; more; rows++ {
		rest, more = c.Next(rest, room, slab, true)
		more = more && len(rest) > 0
	}
	c.table.Delete(c.key)
	return rows
}

func (c *chunks) writeBack() {
	for i, slot := range c.listed {
		if i%state.Lookahead == 0 && c.table.Len() >= worthPrefetching {
			c.prefetchStored(c.listed[i:])
		}
		for list := &c.lists[slot]; list.len > 0; {
			key := c.StoredKey(slot, list.first)
			c.table.PutParts(key, c.take(list, min(chunkBytes, c.set.Bytes/largeShare)))
			c.set.Yielder.Worked(1)
		}
	}
	c.set.heldBytes -= c.bytes()
	c.log, c.rows, c.listed = c.log[:0], c.rows[:0], c.listed[:0]
	if cap(c.log) > 2*logBytes {
		c.log, c.gathered, c.parts = nil, nil, nil
	}
}

func (c *chunks) prefetchStored(slots []Slot) {
	hints := c.set.hints[:0]
	for _, slot := range slots[:min(len(slots), state.Lookahead)] {
		if list := c.lists[slot]; list.len > 0 {
			hints = append(hints, state.HintOf(c.StoredKey(slot, list.first))|state.Absent)
		}
	}
	c.table.Prefetch(hints)
}

func (c *chunks) markUsed(used []bool) {
	for _, slot := range c.listed {
		used[slot] = used[slot] || c.lists[slot].len > 0
	}
}

// Keys returns a copy of the keys of all chunks, in order.
func (c *chunks) Keys() [][]byte {
	c.writeBack()
	return state.SortedKeys(c.table)
}
