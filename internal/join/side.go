package join

import (
	"github.com/reprise-stream/reprise/internal/dag"
	"github.com/reprise-stream/reprise/internal/keyed"
	"github.com/reprise-stream/reprise/internal/operator"
	"github.com/reprise-stream/reprise/internal/state"
	"github.com/reprise-stream/reprise/internal/window"
	"github.com/reprise-stream/reprise/task"
)

// A bag is stored under key and slot, and its rows under key, slot and number.
type bag struct {
	Rows    int64
	Matched bool
}

type row[T any] struct {
	At     int64
	Record T
}

// A sidePlan is what one input of a join has declared.
type sidePlan[K, T any] struct {
	rules
	in     dag.KeyedInput[K, T]
	late   dag.Output[T]
	bags   dag.Table[bag]
	rows   dag.Table[row[T]]
	slots  dag.Table[keyed.TimesValue]
	expiry dag.Timers
}

type rules struct {
	Span
	// reach is how far after its slot a bag's last partner can lie.
	reach int64
	// keep says to report the records that find no partner.
	keep bool
}

func planSide[K, T any](step *dag.Step, name string, s dag.Keyed[K, T], span Span, reach int64, keep bool) sidePlan[K, T] {
	return sidePlan[K, T]{
		rules:  rules{Span: span, reach: reach, keep: keep},
		in:     dag.ConsumeKeyed(step, s),
		late:   dag.Produce[T](step),
		bags:   dag.NewTable[K, bag](step, name+" bags"),
		rows:   dag.NewTable[K, row[T]](step, name+" rows"),
		slots:  dag.NewTable[K, keyed.TimesValue](step, name+" slots"),
		expiry: dag.NewTimers[K](step, name+" expiry"),
	}
}

// A side holds the records of one input.
type side[T any] struct {
	rules
	c *operator.Context
	// horizon is the time before which records are late.
	horizon *int64
	late    operator.Emit[T]
	bags    *operator.Table[bag]
	rows    *operator.Table[row[T]]
	slots   *keyed.Times // of an interval join
	grid    *window.Grid // of a window join
	expiry  state.Timers

	row            row[T]
	bagKey, rowKey []byte
	found          []int64
	hints          []state.Hint
}

func (p sidePlan[K, T]) open(c *operator.Context, horizon *int64) *side[T] {
	s := &side[T]{
		rules: p.rules, c: c, horizon: horizon, late: p.late.Divert(c, window.Late("its partners may have been forgotten")),
		bags: p.bags.Open(c), rows: p.rows.Open(c), expiry: p.expiry.Open(c),
		slots: keyed.NewTimes(p.slots.Open(c).Raw, uint64(p.Upper-p.Lower)),
	}
	if p.Windows != nil {
		s.grid, _ = p.Windows.Grid()
	}
	s.expiry.Warms(s.bags.Raw, 0)
	return s
}

// bagOf lends the key of the first bag that a record goes to.
func (s *side[T]) bagOf(key []byte, at int64) []byte {
	if s.Forever {
		at = 0
	} else if s.Windows != nil {
		at = s.grid.Holding(at).At(0).End - 1
	}
	s.bagKey = keyed.With(s.bagKey, key, at)
	return s.bagKey
}

// rowOf lends the key of a bag's row, for a loop over all. It warms those to come.
func (s *side[T]) rowOf(bagKey []byte, i, rows int64) []byte {
	const worthWarming = 3
	if i%state.Lookahead == 0 && rows-i >= worthWarming {
		s.hints = s.hints[:0]
		for next := i; next < min(i+state.Lookahead, rows); next++ {
			s.rowKey = keyed.With(s.rowKey, bagKey, next)
			s.hints = append(s.hints, state.HintOf(s.rowKey))
		}
		s.rows.Raw.Warm(s.hints)
	}
	s.rowKey = keyed.With(s.rowKey, bagKey, i)
	return s.rowKey
}

// lag returns how far behind the horizon a record without a partner can be dated.
func (s *side[T]) lag() int64 {
	if !s.keep {
		return 0
	}
	return max(s.reach, 0)
}

// arrive pairs a record with what the other side holds, and stores it.
func arrive[T, U any](s *side[T], other *side[U], key []byte, at int64, record *T, pair func(int64, *T, *U)) {
	switch {
	case s.Forever:
		s.store(key, 0, at, record, meet(other, key, 0, at, record, pair))
	case s.Windows != nil && !s.Windows.Holds(at):
		window.Refuse(s.c, at, record, s.late)
	case s.Windows != nil:
		late, windows := true, s.grid.Holding(at)
		for i := range windows.Len {
			if last := windows.At(i).End - 1; last >= *s.horizon {
				late = false
				s.store(key, last, last, record, meet(other, key, last, last, record, pair))
			}
		}
		if late {
			s.late(at, record)
		}
	case at < *s.horizon || at == task.MinTime:
		s.late(at, record)
	default:
		s.found = other.slots.Between(s.found[:0], key, operator.Later(at, -other.reach), operator.Later(at, s.reach))
		for _, slot := range s.found {
			meet(other, key, slot, at, record, pair)
		}
		s.store(key, at, at, record, len(s.found) > 0)
	}
}

// meet pairs a record with those of one bag, and reports whether there are any.
func meet[T, U any](s *side[U], key []byte, slot, at int64, record *T, pair func(int64, *T, *U)) bool {
	var b bag
	s.bagKey = keyed.With(s.bagKey, key, slot)
	if !s.bags.Get(s.bagKey, &b) {
		return false
	}
	if s.keep && !b.Matched {
		b.Matched = true
		s.bags.Put(s.bagKey, &b)
	}
	s.rows.Flush()
	for i := range b.Rows {
		if s.rows.Borrow(s.rowOf(s.bagKey, i, b.Rows), &s.row) {
			pair(s.pairedAt(at), record, &s.row.Record)
		}
	}
	return true
}

func (s *side[T]) store(key []byte, slot, at int64, record *T, matched bool) {
	var b bag
	s.bagKey = keyed.With(s.bagKey, key, slot)
	known := s.bags.Get(s.bagKey, &b)
	s.rowKey = keyed.With(s.rowKey, s.bagKey, b.Rows)
	s.row.At, s.row.Record = at, *record
	s.rows.PutLater(s.rowKey, &s.row)
	s.bags.Put(s.bagKey, &bag{Rows: b.Rows + 1, Matched: b.Matched || matched})
	if known || s.Forever {
		return
	}
	s.expiry.Add(operator.Later(slot, s.reach), s.bagKey)
	if s.interval() {
		s.slots.Add(key, slot)
	}
}

// expire frees the bags that can find no more partners.
func expire[T, U any](s *side[T], pair func(int64, *T, *U)) {
	for *s.horizon > task.MinTime && !s.c.Failed() {
		_, bagKey, found := s.expiry.Pop(operator.Later(*s.horizon, -1))
		if !found {
			return
		}
		var b bag
		s.bags.Get(bagKey, &b)
		s.rows.Flush()
		for i := range b.Rows {
			rowKey := s.rowOf(bagKey, i, b.Rows)
			if s.keep && !b.Matched && s.rows.Borrow(rowKey, &s.row) {
				pair(s.row.At, &s.row.Record, nil)
			}
			s.rows.Delete(rowKey)
		}
		s.bags.Delete(bagKey)
		if s.interval() {
			s.slots.Remove(keyed.Cut(bagKey))
		}
	}
}

// pairedAt dates the pair of the current row and a new record. Only a join without bounds
// can pair a wrong date with a right one.
func (s *side[T]) pairedAt(at int64) int64 {
	if s.Forever {
		return s.c.Latest(s.row.At, at)
	}
	return max(s.row.At, at)
}
