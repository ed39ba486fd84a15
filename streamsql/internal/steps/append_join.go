package steps

import (
	"errors"
	"slices"

	"github.com/reprise-stream/reprise/internal/graph/dag"
	"github.com/reprise-stream/reprise/internal/operator"
	"github.com/reprise-stream/reprise/internal/operator/join"
	"github.com/reprise-stream/reprise/streamsql/internal/expr"
	"github.com/reprise-stream/reprise/streamsql/internal/feed"
	"github.com/reprise-stream/reprise/streamsql/internal/plan"
)

// AppendJoin is the join of package stream, for an inner join of rows that are only added. It pairs
// those with equal keys, and leaves any further condition to its reader.
func AppendJoin(id ID, left, right []feed.Input, op *plan.Join) feed.Feed {
	if isInteger(op.Keys[0]) && isInteger(op.Keys[1]) {
		return appendJoin(id, left, right, op, integerKeys())
	}
	return appendJoin(id, left, right, op, rowKeys())
}

var errRepeatedKey = errors.New("its table has had another row with this primary key")

func appendJoin[K any](id ID, left, right []feed.Input, op *plan.Join, form keyForm[K]) feed.Feed {
	var sides [2]dag.Keyed[K, keyedRow[K]]
	for side, inputs := range [...][]feed.Input{left, right} {
		sides[side] = byKeyOfRow(Union(inputs, func(in feed.Input) dag.Stream[keyedRow[K]] { return joinable(in, form, op.Keys[side], op.Rows[side]) }))
	}
	var repeats [2]join.Repeat[keyedRow[K]]
	if side := slices.Index(op.Unique[:], true); side >= 0 {
		repeats[side] = func(c *operator.Context, first, again *keyedRow[K]) {
			if again.Row != first.Row { // At least once, the same row may well come twice.
				c.Reject(feed.Describe(op.Keys[side], string(form.append(nil, again.Key))), errRepeatedKey)
			}
		}
	}
	pairs := join.Build(dag.NewStep(sides[0].Job(), id.Name, id.Kind), sides[0], sides[1], join.Spec[keyedRow[K], keyedRow[K], feed.Pair]{
		Span: join.Span{Forever: true}, LeftRepeat: repeats[0], RightRepeat: repeats[1],
		Combine: func(l, r *keyedRow[K], pair *feed.Pair) { pair.Left, pair.Right = l.Row, r.Row },
	})
	return feed.Pairs{Stream: pairs.Joined, LeftColumns: len(op.Rows[0])}
}

// joinable leaves out the rows with a NULL in their key, which equals nothing.
func joinable[K any](in feed.Input, form keyForm[K], keys, columns plan.Columns) dag.Stream[keyedRow[K]] {
	step, open := in.Step()
	out := dag.Produce[keyedRow[K]](step)
	step.Open = func(c *operator.Context) (operator.Hooks, error) {
		b, rows, room := open(c), out.Collect(c, true), new(expr.Selection)
		parts, keyer := vectorsOf(b, keys), newRowKeyer(b, form, keys, columns)
		b.Take = func(lanes []expr.Lane) {
			for _, part := range parts {
				lanes = room.Known(part, lanes)
			}
			rows.Lend(keyer.batchOf(lanes))
		}
		return operator.Hooks{}, nil
	}
	return out.Stream()
}
