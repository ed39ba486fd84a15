// Package bag keeps sorted multisets of byte strings in a table of the keyed store, which has
// no order of its own. Each owner's items are a B+tree, so a small set is one entry of the
// table, and a change to a large one rewrites a page or two. The order is the same after a
// restore, so it may reach an output.
//
//	key     owner | page number (varint)
//	value   a string: kind (1 byte) | entry...
//	entry   length (uvarint) | item | count (varint) | note (varint)
//
// The root is page 0. In a branch, an entry's count is the number of a page and its item is
// that page's lower bound; the bound of the first entry does not count. Page -1 holds the last
// number that was given out. A page goes when it is empty, and is never merged before that.
package bag

import (
	"encoding/binary"
	"fmt"

	"github.com/reprise-stream/reprise/encoding"
	"github.com/reprise-stream/reprise/internal/state"
	"github.com/reprise-stream/reprise/streamsql/internal/row"
)

const (
	leaf, branch  = "\x00", "\x01"
	root, counter = 0, -1
	pageBytes     = 1024
)

// An Entry is an item, how often the set has it, and a number that is the user's.
type Entry struct {
	Item        string
	Count, Note int64
}

func (e Entry) append(dst []byte) []byte {
	dst = append(binary.AppendUvarint(dst, uint64(len(e.Item))), e.Item...)
	return binary.AppendVarint(binary.AppendVarint(dst, e.Count), e.Note)
}

func cutNumber(text string) (n uint64, rest string) {
	for i := 0; ; i++ {
		n |= uint64(text[i]&0x7F) << (7 * i)
		if text[i] < 0x80 {
			return n, text[i+1:]
		}
	}
}

func cutEntry(entries string) (e Entry, rest string) {
	size, rest := cutNumber(entries)
	e.Item = rest[:size]
	count, rest := cutNumber(rest[size:])
	note, rest := cutNumber(rest)
	e.Count, e.Note = int64(count>>1)^-int64(count&1), int64(note>>1)^-int64(note&1)
	return e, rest
}

// A Bag is one task's access to the sets in a table. It copies what it is given.
type Bag struct {
	// Entry is where Next has stopped. Its item is borrowed until the next Seek or Next.
	Entry

	table state.Table
	codec *encoding.Codec[encoding.View]
	fail  func(error)

	view                          encoding.View
	key, value, page, cut, number []byte
	// The scan has a copy of its leaf, and the lower bound of the next if there is one.
	owner, copied, bound, from []byte
	unread                     string
}

// New returns the Bag of a table. A page that cannot be decoded goes to fail, and reads as absent.
func New(table state.Table, codec *encoding.Codec[encoding.View], fail func(error)) *Bag {
	return &Bag{table: table, codec: codec, fail: fail}
}

// RootSuffix returns what follows an owner in the key that is read first.
func RootSuffix() []byte { return binary.AppendVarint(nil, root) }

func (b *Bag) keyOf(owner []byte, page int64) []byte {
	b.key = binary.AppendVarint(append(b.key[:0], owner...), page)
	return b.key
}

// read lends a page until the next call on the table. One that is absent is an empty leaf.
func (b *Bag) read(owner []byte, page int64) (kind, entries string) {
	data, found := b.table.Get(b.keyOf(owner, page))
	if !found {
		return leaf, ""
	}
	if err := encoding.Whole(b.codec.Decode(data, &b.view, nil)); err != nil {
		b.fail(fmt.Errorf("decoding state: %w", err))
		return leaf, ""
	}
	return string(b.view[:1]), string(b.view[1:])
}

func (b *Bag) write(owner []byte, page int64, content []byte) {
	b.view = encoding.View(row.Borrow(content))
	b.value = b.codec.Append(b.value[:0], &b.view)
	b.table.Put(b.keyOf(owner, page), b.value)
}

// childOf returns the entry of a branch under which an item belongs, and where that lies.
func childOf(entries, item string) (child Entry, start, end int) {
	child, rest := cutEntry(entries)
	for end = len(entries) - len(rest); rest != ""; {
		var next Entry
		next, rest = cutEntry(rest)
		if next.Item > item {
			break
		}
		child, start, end = next, end, len(entries)-len(rest)
	}
	return child, start, end
}

// skipTo returns the entries of a leaf from the first that is not below an item.
func skipTo(entries, item string) string {
	for entries != "" {
		e, rest := cutEntry(entries)
		if e.Item >= item {
			break
		}
		entries = rest
	}
	return entries
}

// Seek starts a scan at the first item that is not below from. Meanwhile the set may change,
// but only in the items that the scan has reached.
func (b *Bag) Seek(owner []byte, from string) {
	b.owner = append(b.owner[:0], owner...)
	b.descend(from)
}

func (b *Bag) descend(from string) {
	b.from, b.bound = append(b.from[:0], from...), b.bound[:0]
	from = row.Borrow(b.from)
	kind, entries := b.read(b.owner, root)
	for kind == branch {
		child, _, end := childOf(entries, from)
		if end < len(entries) {
			next, _ := cutEntry(entries[end:])
			b.bound = append(b.bound[:0], next.Item...)
		}
		kind, entries = b.read(b.owner, child.Count)
	}
	b.copied = append(b.copied[:0], skipTo(entries, from)...)
	b.unread = row.Borrow(b.copied)
}

// Next moves to the next Entry, and reports whether there is one.
func (b *Bag) Next() bool {
	for b.unread == "" {
		if len(b.bound) == 0 {
			return false
		}
		b.descend(row.Borrow(b.bound))
	}
	b.Entry, b.unread = cutEntry(b.unread)
	return true
}

// Clear removes an owner's set.
func (b *Bag) Clear(owner []byte) {
	b.clear(owner, root)
	b.table.Delete(b.keyOf(owner, counter))
}

func (b *Bag) clear(owner []byte, page int64) {
	for done := 0; ; {
		kind, entries := b.read(owner, page)
		if kind == leaf || done == len(entries) {
			break
		}
		child, rest := cutEntry(entries[done:])
		done = len(entries) - len(rest)
		b.clear(owner, child.Count)
	}
	b.table.Delete(b.keyOf(owner, page))
}
