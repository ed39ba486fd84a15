package operator

import "github.com/reprise-stream/reprise/internal/state"

// Foresee has see called with each few records of an input port before any of them is
// handled, if they come from another task. It is for warming state, and must change
// nothing. If it panics it is cut short: the handler will meet the same record.
func Foresee[T any](c *Context, port int, see func(times []int64, records []T)) {
	c.foresight[port] = func(times []int64, records []T) {
		defer func() { _ = recover() }()
		see(times, records)
	}
}

// A Warmer collects keys, and warms them in some tables.
type Warmer struct {
	tables []state.Table
	hints  []state.Hint
	// recent spares hot keys the effort.
	recent [256]state.Hint
}

// NewWarmer returns a Warmer of tables that have the same keys.
func NewWarmer(tables []state.Table) *Warmer { return &Warmer{tables: tables} }

// Add notes a key.
func (w *Warmer) Add(key []byte) {
	if hint := state.HintOf(key); w.recent[byte(hint)] != hint && len(w.hints) < state.Lookahead {
		w.recent[byte(hint)], w.hints = hint, append(w.hints, hint)
	}
}

// Warm warms the keys noted since the last call.
func (w *Warmer) Warm() {
	if len(w.hints) > 0 {
		for _, table := range w.tables {
			table.Warm(w.hints)
		}
	}
	w.hints = w.hints[:0]
}
