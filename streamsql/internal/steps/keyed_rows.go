package steps

import (
	"github.com/reprise-stream/reprise/internal/graph/dag"
	"github.com/reprise-stream/reprise/internal/operator"
	"github.com/reprise-stream/reprise/streamsql/internal/expr"
	"github.com/reprise-stream/reprise/streamsql/internal/feed"
	"github.com/reprise-stream/reprise/streamsql/internal/plan"
	"github.com/reprise-stream/reprise/streamsql/internal/row"
)

// A keyedRow is a row that is only added, as the steps of package stream take it.
type keyedRow[K any] struct {
	// Label is set if the row may become a dead letter.
	Label operator.Label
	Key   K
	Row   string
}

func byKeyOfRow[K any](rows dag.Stream[keyedRow[K]]) dag.Keyed[K, keyedRow[K]] {
	return dag.KeyByPointer(rows, func(r *keyedRow[K]) K { return r.Key })
}

// A rowKeyer makes a keyedRow of each lane.
type rowKeyer[K any] struct {
	b         *feed.Batch
	setKeys   func([]expr.Lane, []keyedRow[K])
	values    expr.Encoder
	rows      [expr.Lanes]keyedRow[K]
	selection [expr.Lanes]operator.Selected
}

func newRowKeyer[K any](b *feed.Batch, form keyForm[K], keys, columns plan.Columns) *rowKeyer[K] {
	return &rowKeyer[K]{b: b, setKeys: form.open(b, keys), values: b.Encoder(columns)}
}

// batchOf lends them, with the times of their records.
func (r *rowKeyer[K]) batchOf(lanes []expr.Lane) operator.Batch[keyedRow[K]] {
	rows, selection, from := r.rows[:len(lanes)], r.selection[:len(lanes)], r.b.From
	r.setKeys(lanes, rows)
	for k := 0; k < len(lanes) && len(r.values) > 0; k++ {
		rows[k].Row = r.values.Row(&r.b.Arena, lanes[k])
	}
	for k, lane := range lanes {
		selection[k] = operator.Selected{At: from[lane].At, Index: int32(k), Origin: from[lane].Origin}
	}
	return operator.Batch[keyedRow[K]]{Records: rows, Selection: selection}
}

// A keyForm holds the values of some columns as a K.
type keyForm[K any] struct {
	// open returns what sets the key of a row for each lane.
	open func(b *feed.Batch, columns plan.Columns) func([]expr.Lane, []keyedRow[K])
	// append gives them as a row.
	append func(dst []byte, key K) []byte
}

// rowKeys suits any columns.
func rowKeys() keyForm[string] {
	return keyForm[string]{
		open: func(b *feed.Batch, columns plan.Columns) func([]expr.Lane, []keyedRow[string]) {
			key := b.Encoder(columns)
			return func(lanes []expr.Lane, rows []keyedRow[string]) {
				for k, lane := range lanes {
					rows[k].Key = key.Row(&b.Arena, lane)
				}
			}
		},
		append: func(dst []byte, key string) []byte { return append(dst, key...) },
	}
}

// An integerKey is much quicker to find than a row. It is a value and 0, or 0 and 1 for NULL.
type integerKey [2]int64

func isInteger(columns plan.Columns) bool { return len(columns) == 1 && columns[0].Type.IsInt64() }

// integerKeys suits the columns for which isInteger holds.
//
//go:noinline
func integerKeys() keyForm[integerKey] {
	return keyForm[integerKey]{
		open: func(b *feed.Batch, columns plan.Columns) func([]expr.Lane, []keyedRow[integerKey]) {
			v := b.Vector(columns[0])
			return func(lanes []expr.Lane, rows []keyedRow[integerKey]) {
				values, rows := v.Ints, rows[:len(lanes)]
				for k, lane := range lanes {
					null := count(v.Null[lane])
					rows[k].Key[0], rows[k].Key[1] = values[lane]&(null-1), null
				}
			}
		},
		append: func(dst []byte, key integerKey) []byte {
			if key[1] != 0 {
				return append(dst, row.Null...)
			}
			return row.AppendInt(dst, key[0])
		},
	}
}
