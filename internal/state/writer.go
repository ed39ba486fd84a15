package state

// maxWriterBytes is how much a Writer holds back, however few changes that is.
const maxWriterBytes = 16 << 10

// A Writer speeds up writes of keys that were not read before: it holds back a few, and
// prefetches them together. Flush it before the table is used otherwise, or its store frozen.
type Writer struct {
	table   Table
	data    []byte
	hints   [Lookahead]Hint
	changes [Lookahead]heldChange
	held    int
}

type heldChange struct {
	start, middle, end int
	remove             bool
}

// NewWriter returns a Writer to a table.
func NewWriter(table Table) *Writer { return &Writer{table: table} }

// Put is like Table.Put.
func (w *Writer) Put(key, value []byte) { w.hold(key, value, false) }

// Delete is like Table.Delete.
func (w *Writer) Delete(key []byte) { w.hold(key, nil, true) }

func (w *Writer) hold(key, value []byte, remove bool) {
	if len(key)+len(value) >= maxWriterBytes {
		w.Flush()
		w.change(key, value, remove)
		return
	}
	start := len(w.data)
	w.data = append(append(w.data, key...), value...)
	w.hints[w.held], w.changes[w.held] = HintOf(key), heldChange{start, start + len(key), len(w.data), remove}
	w.held++
	if w.held == Lookahead || len(w.data) >= maxWriterBytes {
		w.Flush()
	}
}

// Flush makes the changes that are held back.
func (w *Writer) Flush() {
	if w.held == 0 {
		return
	}
	w.table.Prefetch(w.hints[:w.held])
	for _, c := range w.changes[:w.held] {
		w.change(w.data[c.start:c.middle], w.data[c.middle:c.end], c.remove)
	}
	w.data, w.held = w.data[:0], 0
}

func (w *Writer) change(key, value []byte, remove bool) {
	if remove {
		w.table.Delete(key)
	} else {
		w.table.Put(key, value)
	}
}
