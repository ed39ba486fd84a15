package bag

import (
	"errors"

	"github.com/reprise-stream/reprise/streamsql/internal/row"
)

var errUnknownRow = errors.New("it was told to take back a row that it does not have; a function of the query may not be deterministic, " +
	"or the state of only some of the query's steps was dropped")

// An outcome is what a page's parent must learn of a change.
type outcome struct {
	gone bool
	// sibling is the new page after it, if the Count is not 0.
	sibling Entry
}

// Add changes how often a set has an item, sets its note, and returns the new count.
func (b *Bag) Add(owner []byte, item string, delta, note int64) (count int64) {
	e := Entry{item, delta, note}
	b.add(owner, root, &e)
	return e.Count
}

// maxRewrittenBytes is how large a leaf Rewrite may make. An Add splits one that is over a page.
const maxRewrittenBytes = 8 * pageBytes

// Rewrite makes some items, which are in order and count once each, the whole of a small set. That takes one
// write. If the set is large, or would be, it reports false and does nothing.
func (b *Bag) Rewrite(owner []byte, items []Entry) (ok bool) {
	if kind, _ := b.read(owner, root); kind != leaf || len(items) == 0 {
		return false
	}
	b.page = append(b.page[:0], leaf...)
	for len(items) > 0 && len(b.page) <= maxRewrittenBytes {
		e := Entry{Item: items[0].Item, Note: items[0].Note}
		for ; len(items) > 0 && items[0].Item == e.Item; items = items[1:] {
			e.Count++
		}
		b.page = e.append(b.page)
	}
	if len(b.page) > maxRewrittenBytes {
		return false
	}
	b.write(owner, root, b.page)
	return true
}

// Remove takes out the Entry at which the scan is.
func (b *Bag) Remove() { b.Add(b.owner, b.Item, -b.Count, 0) }

// SetNote changes the note of the Entry at which the scan is.
func (b *Bag) SetNote(note int64) {
	if note != b.Note {
		b.Add(b.owner, b.Item, 0, note)
		b.Note = note
	}
}

func (b *Bag) add(owner []byte, page int64, e *Entry) outcome {
	kind, entries := b.read(owner, page)
	if kind == leaf {
		after := skipTo(entries, e.Item)
		b.page = append(append(b.page[:0], leaf...), entries[:len(entries)-len(after)]...)
		if after != "" {
			if found, rest := cutEntry(after); found.Item == e.Item {
				e.Count, after = e.Count+found.Count, rest
			}
		}
		if e.Count < 0 {
			b.fail(errUnknownRow)
		} else if e.Count > 0 {
			b.page = e.append(b.page)
		}
		b.page = append(b.page, after...)
		return b.store(owner, page)
	}
	child, start, end := childOf(entries, e.Item)
	below := b.add(owner, child.Count, e)
	if below == (outcome{}) {
		return below
	}
	_, entries = b.read(owner, page)
	b.page = append(b.page[:0], branch...)
	if below.gone {
		b.page = append(b.page, entries[:start]...)
	} else {
		b.page = below.sibling.append(append(b.page, entries[:end]...))
	}
	b.page = append(b.page, entries[end:]...)
	return b.store(owner, page)
}

// store writes b.page, in two halves if it is too large.
func (b *Bag) store(owner []byte, page int64) outcome {
	if len(b.page) == len(leaf) {
		b.table.Delete(b.keyOf(owner, page))
		if page == root && b.page[0] == branch[0] {
			b.table.Delete(b.keyOf(owner, counter))
		}
		return outcome{gone: true}
	}
	middle := b.middle()
	if middle == 0 {
		b.write(owner, page, b.page)
		return outcome{}
	}
	sibling, first := Entry{Item: row.Borrow(b.cut), Count: b.newPage(owner)}, page
	if page == root {
		first = b.newPage(owner)
	}
	b.write(owner, first, b.page[:middle])
	b.page[middle-1] = b.page[0]
	b.write(owner, sibling.Count, b.page[middle-1:])
	if page == root {
		b.page = sibling.append(Entry{Count: first}.append(append(b.page[:0], branch...)))
		b.write(owner, root, b.page)
	}
	return outcome{sibling: sibling}
}

// middle returns where to split b.page, or 0, and puts the second half's lower bound in b.cut.
// Each half gets two entries, however long they are, so that the tree stays shallow.
func (b *Bag) middle() int {
	if len(b.page) <= pageBytes {
		return 0
	}
	rest, count := row.Borrow(b.page[1:]), 0
	for unread := rest; unread != ""; count++ {
		_, unread = cutEntry(unread)
	}
	if count < 4 {
		return 0
	}
	var last Entry
	for range count / 2 {
		last, rest = cutEntry(rest)
	}
	next, _ := cutEntry(rest)
	size := len(next.Item)
	if b.page[0] == leaf[0] { // The shortest bound between the two will do.
		for size = 1; size <= len(last.Item) && last.Item[size-1] == next.Item[size-1]; {
			size++
		}
	}
	b.cut = append(b.cut[:0], next.Item[:size]...)
	return len(b.page) - len(rest)
}

func (b *Bag) newPage(owner []byte) int64 {
	var last Entry
	if _, entries := b.read(owner, counter); entries != "" {
		last, _ = cutEntry(entries)
	}
	b.number = Entry{Count: last.Count + 1}.append(append(b.number[:0], leaf...))
	b.write(owner, counter, b.number)
	return last.Count + 1
}
