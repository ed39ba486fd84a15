package feed

import (
	"slices"

	"github.com/reprise-stream/reprise/internal/graph/dag"
	"github.com/reprise-stream/reprise/internal/operator"
	"github.com/reprise-stream/reprise/streamsql/internal/expr"
	"github.com/reprise-stream/reprise/streamsql/internal/goval"
	"github.com/reprise-stream/reprise/streamsql/internal/row"
)

// Rows is the Feed of changes.
type Rows dag.Stream[row.Change]

func (f Rows) job() *dag.Job { return dag.Stream[row.Change](f).Job() }

func (f Rows) consume(step *dag.Step) func(*Batch, expr.Program) {
	in := dag.Consume(step, dag.Stream[row.Change](f))
	return func(b *Batch, p expr.Program) {
		var from [expr.Lanes]operator.Selected
		b.Machine = p.Open(b)
		rows := b.Rows(0)
		b.describe = func(lane expr.Lane) string { return Describe(p.Inputs, rows[lane]) }
		listen(b, in, expr.Lanes/2, func(changes []row.Change, selection []operator.Selected) {
			lanes, deletes := 0, false
			for _, s := range selection {
				change := &changes[s.Index]
				if lane := expr.Lane(lanes); change.HasOld {
					from[lane], rows[lane], b.Deleted[lane], lanes, deletes = s, change.Old, true, lanes+1, true
				}
				if lane := expr.Lane(lanes); change.HasNew {
					from[lane], rows[lane], b.Deleted[lane], lanes = s, change.New, false, lanes+1
				}
			}
			b.From, b.Deletes = from[:lanes], deletes
		})
	}
}

// A Pair is the two rows that make one of a join, which spares copying them together.
type Pair struct{ Left, Right string }

// Pairs is their Feed.
type Pairs struct {
	Stream      dag.Stream[Pair]
	LeftColumns int
}

func (f Pairs) job() *dag.Job { return f.Stream.Job() }

func (f Pairs) consume(step *dag.Step) func(*Batch, expr.Program) {
	in := dag.Consume(step, f.Stream)
	return func(b *Batch, p expr.Program) {
		b.Machine = p.OpenPairs(b, f.LeftColumns)
		left, right := b.Rows(0), b.Rows(1)
		b.describe = func(lane expr.Lane) string { return Describe(p.Inputs, left[lane]+right[lane]) }
		listen(b, in, expr.Lanes, func(pairs []Pair, selection []operator.Selected) {
			for lane, s := range selection {
				left[expr.Lane(lane)], right[expr.Lane(lane)] = pairs[s.Index].Left, pairs[s.Index].Right
			}
		})
	}
}

// Records is the Feed of a Go stream, whose fields are its columns.
type Records[T any] struct {
	Stream dag.Stream[T]
	Fields []goval.Field
	// Indirect says that T points to the struct with the Fields. Those of nil are NULL.
	Indirect bool
	// EventTime is the place of the column that has each record's, or -1.
	EventTime int
	// Deletes is nil unless a record can take back the row of its key.
	Deletes func(*T) bool
}

func (f Records[T]) job() *dag.Job { return f.Stream.Job() }

func (f Records[T]) consume(step *dag.Step) func(*Batch, expr.Program) {
	in := dag.Consume(step, f.Stream)
	return func(b *Batch, p expr.Program) {
		var current []T
		l := &loader{Batch: b, fields: f.Fields, eventTime: f.EventTime}
		b.Machine, b.loader = p.OpenOn(b, l.open), l
		b.Deletes, b.describe = f.Deletes != nil, func(lane expr.Lane) string { return operator.Describe(&current[b.From[lane].Index]) }
		listen(b, in, expr.Lanes, func(records []T, selection []operator.Selected) {
			current = records
			if f.Indirect {
				l.anyNil = goval.Follow(&l.records, records, selection)
			} else {
				goval.Point(&l.records, records, selection)
			}
			for lane := 0; b.Deletes && lane < len(selection); lane++ {
				b.Deleted[lane] = f.Deletes(&records[selection[lane].Index])
			}
		})
	}
}

// A loader fills vectors from the Go records of a batch.
type loader struct {
	*Batch
	fields    []goval.Field
	eventTime int

	records goval.Records
	anyNil  bool
	room    expr.Selection
}

func (l *loader) open(m *expr.Machine, place int, into *expr.Vector) func([]expr.Lane) {
	if place == l.eventTime {
		return func(lanes []expr.Lane) {
			from, times := l.From, into.Ints
			for _, lane := range lanes {
				if at := from[lane].At; at >= 0 {
					times[lane] = at / 1000
				} else {
					times[lane] = operator.Time(at).UnixMicro()
				}
			}
		}
	}
	load := l.fields[place].Loader(m, &l.records, into)
	return func(lanes []expr.Lane) {
		present := l.present(lanes)
		load(present)
		for i := 0; i < len(lanes) && len(present) < len(lanes); i++ {
			into.Null[lanes[i]] = into.Null[lanes[i]] || l.records.IsNil(lanes[i])
		}
		if into.Texts != nil {
			into.FetchTexts(present)
		}
	}
}

// present lends the lanes that have a record.
func (l *loader) present(lanes []expr.Lane) []expr.Lane {
	if !l.anyNil {
		return lanes
	}
	return slices.DeleteFunc(append(l.room[:0], lanes...), l.records.IsNil)
}

// Store adds the stages that fill in the fields of zero records from some columns. What has come in
// a field of the same kind is copied straight from there.
func (b *Batch) Store(columns []*expr.Column, fields []goval.Field, into *goval.Records) {
	var last *goval.Copy
	for i, field := range fields {
		switch next, direct := b.copyOf(columns[i], field); {
		case !direct:
			b.Then(field.Storer(b.Machine, into, b.Vector(columns[i])))
		case last == nil || !last.Extend(next):
			last = &next
			b.Then(func(lanes []expr.Lane) { b.loader.copy(&next, into, lanes) })
		}
	}
}

func (b *Batch) copyOf(column *expr.Column, to goval.Field) (_ goval.Copy, ok bool) {
	place, isInput := b.LoadedFrom(column)
	if !isInput || place == b.loader.eventTime {
		return goval.Copy{}, false
	}
	return goval.NewCopy(to, b.loader.fields[place])
}

func (l *loader) copy(c *goval.Copy, into *goval.Records, lanes []expr.Lane) {
	present := l.present(lanes)
	c.Run(into, &l.records, present)
	for i := 0; i < len(lanes) && len(present) < len(lanes); i++ {
		if l.records.IsNil(lanes[i]) {
			l.Fail(lanes[i], c.To.NullError())
		}
	}
}
