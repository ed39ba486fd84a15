package join

import (
	"errors"
	"reflect"

	"github.com/reprise-stream/reprise/encoding"
	"github.com/reprise-stream/reprise/internal/graph/dag"
	"github.com/reprise-stream/reprise/internal/operator"
	"github.com/reprise-stream/reprise/internal/operator/window"
	"github.com/reprise-stream/reprise/internal/state"
	"github.com/reprise-stream/reprise/internal/state/hot"
	"github.com/reprise-stream/reprise/internal/state/keyed"
	"github.com/reprise-stream/reprise/task"
)

// A bag is in a slot whose number is its time. Its rows are in chunks.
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
	times  dag.Table[keyed.TimesValue]
	expiry dag.Bundles
}

type rules struct {
	Span
	// reach is how far after its time a bag's last partner can lie.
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
		rows:   dag.NewChunkedTable[row[T]](step, name+" rows"),
		times:  dag.NewTable[K, keyed.TimesValue](step, name+" slots"),
		expiry: dag.NewBundles[K](step, name+" expiry"),
	}
}

// A side holds the records of one input.
type side[T any] struct {
	rules
	c *operator.Context
	// horizon is the time before which records are late.
	horizon *int64
	late    operator.Emit[T]
	bags    *hot.Column[bag]
	rows    *hot.Chunks[row[T]]
	times   *keyed.Times // of an interval join
	grid    *window.Grid // of a window join
	expiry  *hot.Timers
	// borrows says that results may point into a chunk, so they must pass before the next is read.
	borrows bool
	pass    func()
	// repeat is nil unless a key has one record.
	repeat Repeat[T]

	// lone is nil unless rows can be used again.
	lone *loneRows[T]

	row   row[T]
	found []int64
}

// loneRows has, by slot, some rows that are alone in their bags, as last decoded. Most joins
// look such a row up again and again. It holds for one batch, since slots do.
type loneRows[T any] struct {
	slots [lonePlaces]hot.Slot // plus one
	rows  [lonePlaces]row[T]
}

const lonePlaces, maxLoneBytes = 128, 512

func (p sidePlan[K, T]) open(c *operator.Context, horizon *int64) *side[T] {
	s := &side[T]{
		rules: p.rules, c: c, horizon: horizon, late: p.late.Divert(c, window.Late("its partners may have been forgotten")),
		bags: dag.Column(c, p.bags), rows: dag.Chunks(c, p.rows), expiry: p.expiry.Hot(c, hot.Numbered, p.Windows != nil),
		times: keyed.NewTimes(dag.Entries(c, p.times).Raw, uint64(p.Upper-p.Lower)), borrows: encoding.TraitsOf[T]().Views,
	}
	if p.Windows != nil {
		s.grid, _ = p.Windows.Grid()
	}
	if !s.borrows && !encoding.TraitsOf[T]().References && reflect.TypeFor[T]().Size() <= maxLoneBytes {
		s.lone = new(loneRows[T])
	}
	s.expiry.PrefetchOnPop(s.bags.Table())
	return s
}

// firstBag returns the time of the first bag that a record goes to.
func (s *side[T]) firstBag(at int64) int64 {
	switch {
	case s.Forever:
		return 0
	case s.Windows != nil:
		return s.grid.Holding(at).At(0).End - 1
	}
	return at
}

// lag returns how far behind the horizon a record without a partner can be dated.
func (s *side[T]) lag() int64 {
	if !s.keep {
		return 0
	}
	return max(s.reach, 0)
}

// arrive pairs a record with what the other side holds, and stores it. The slot is that of its first bag.
func arrive[T, U any](s *side[T], other *side[U], slot hot.Slot, at int64, record *T, pair func(int64, *T, *U)) {
	switch set := s.c.Hot; {
	case s.repeat != nil:
		if first, known := s.bags.Get(slot); known {
			s.each(slot, first.Rows, func() { s.repeat(s.c, &s.row.Record, record) })
			return
		}
		s.store(slot, at, record, meet(other, slot, at, record, pair))
		other.drop(slot)
	case s.Forever:
		if matched := meet(other, slot, at, record, pair); !matched || other.repeat == nil {
			s.store(slot, at, record, matched)
		}
	case s.Windows != nil && !s.Windows.Holds(at):
		window.Refuse(s.c, at, record, s.late)
	case s.Windows != nil:
		late, windows := true, s.grid.Holding(at)
		for i := range windows.Len {
			if last := windows.At(i).End - 1; last >= *s.horizon {
				late, slot = false, set.With(slot, last)
				s.store(slot, last, record, meet(other, slot, last, record, pair))
			}
		}
		if late {
			s.late(at, record)
		}
	case at < *s.horizon || at == task.MinTime:
		s.late(at, record)
	default:
		s.found = other.times.Between(s.found[:0], set.Key(slot), operator.Later(at, -other.reach), operator.Later(at, s.reach))
		for _, time := range s.found {
			meet(other, set.With(slot, time), at, record, pair)
		}
		s.store(slot, at, record, len(s.found) > 0)
	}
}

// meet pairs a record with those of one bag, and reports whether there are any.
func meet[T, U any](s *side[U], slot hot.Slot, at int64, record *T, pair func(int64, *T, *U)) bool {
	b, found := s.bags.Get(slot)
	if !found {
		return false
	}
	if s.keep && !b.Matched {
		b.Matched = true
		s.bags.Changed(slot)
	}
	if b.Rows != 1 || s.lone == nil {
		s.each(slot, b.Rows, func() { pair(s.pairedAt(s.row.At, at), record, &s.row.Record) })
	} else if only := s.loneRow(slot); only != nil {
		pair(s.pairedAt(only.At, at), record, &only.Record)
	}
	return true
}

// loneRow lends the row of a bag that has one, or nil if the task has failed.
func (s *side[T]) loneRow(slot hot.Slot) *row[T] {
	place := uint(slot) % lonePlaces
	if s.lone.slots[place] != slot+1 {
		s.each(slot, 1, func() { s.lone.slots[place], s.lone.rows[place] = slot+1, s.row })
	}
	if s.lone.slots[place] != slot+1 {
		return nil
	}
	return &s.lone.rows[place]
}

// beginBatch precedes each batch of the other side. During that, this one stores no row.
func (s *side[T]) beginBatch() {
	if s.lone != nil {
		s.lone.slots = [lonePlaces]hot.Slot{}
	}
}

var errNoRows = errors.New("a stored join lacks some of its rows")

// each makes every row of a bag the current one in turn.
func (s *side[T]) each(slot hot.Slot, rows int64, visit func()) {
	for i, fetched := int64(0), int64(1); i < rows; {
		if i >= fetched && i+1 < rows {
			fetched = min(rows, i+state.Lookahead)
			s.rows.Prefetch(slot, keyed.Position(i), int(fetched-i))
		}
		chunk, ok := s.rows.Chunk(slot, keyed.Position(i))
		if !ok || len(chunk) == 0 {
			s.c.Fail(errNoRows)
			return
		}
		for ; len(chunk) > 0; i++ {
			chunk, ok = s.rows.Next(chunk, &s.row, s.c.Slab, true)
			if !ok {
				return
			}
			visit()
		}
		if s.borrows {
			s.pass()
		}
	}
}

func (s *side[T]) store(slot hot.Slot, at int64, record *T, matched bool) {
	b, known := s.bags.Get(slot)
	s.row.At, s.row.Record = at, *record
	s.rows.Append(slot, keyed.Position(b.Rows), &s.row)
	b.Rows, b.Matched = b.Rows+1, b.Matched || matched
	s.bags.Changed(slot)
	if known || s.Forever {
		return
	}
	s.expiry.Add(hot.Timer{At: operator.Later(at, s.reach), Slot: slot})
	if s.interval() {
		s.times.Add(s.c.Hot.Key(slot), at)
	}
}

// expire frees the bags that can find no more partners.
func expire[T, U any](s *side[T], pair func(int64, *T, *U)) {
	for set := s.c.Hot; *s.horizon > task.MinTime && !s.c.Stopped(); {
		set.MakeRoom()
		timer, found := s.expiry.Pop(operator.Later(*s.horizon, -1))
		if !found {
			return
		}
		slot := timer.Slot
		b, _ := s.bags.Get(slot)
		if s.keep && !b.Matched {
			s.each(slot, b.Rows, func() { pair(s.row.At, &s.row.Record, nil) })
		}
		s.drop(slot)
		if s.interval() {
			s.times.Remove(set.Key(slot), set.Number(slot))
		}
	}
}

// drop frees a bag, if there is one.
func (s *side[T]) drop(slot hot.Slot) {
	b, _ := s.bags.Get(slot)
	for i, deleted := int64(0), uint64(1); i < b.Rows && deleted > 0; i += int64(deleted) {
		deleted = s.rows.Delete(slot, keyed.Position(i), &s.row, s.c.Slab)
	}
	s.bags.Delete(slot)
}

// pairedAt dates the pair of a stored row and a new record. Only a join without bounds
// can pair a wrong date with a right one.
func (s *side[T]) pairedAt(stored, at int64) int64 {
	if s.Forever && at < stored {
		return s.c.Latest(stored, at)
	}
	return max(stored, at)
}
