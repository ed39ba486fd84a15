// Package lower adds the steps of a rewritten plan to a job.
package lower

import (
	"fmt"
	"slices"

	"github.com/reprise-stream/reprise/stream"
	"github.com/reprise-stream/reprise/streamsql/internal/expr"
	"github.com/reprise-stream/reprise/streamsql/internal/feed"
	"github.com/reprise-stream/reprise/streamsql/internal/plan"
	"github.com/reprise-stream/reprise/streamsql/internal/row"
	"github.com/reprise-stream/reprise/streamsql/internal/steps"
)

// A Query is a plan, and what is wanted of it.
type Query struct {
	Name    string
	Root    *plan.Node
	Outputs plan.Columns
	// Key, if set, asks for the upserts of a table with that primary key.
	Key plan.Columns
}

// A Relation is the union of some inputs. Filters and computed columns pile up in those, and
// become one step with whatever reads them.
type Relation []feed.Input

func (r Relation) then(stages ...expr.Stage) Relation {
	r = slices.Clone(r)
	for i := range r {
		r[i] = r[i].Then(stages...)
	}
	return r
}

// Lower returns a query's result, for a reader without keys.
func Lower(job *stream.Job, q Query) Relation {
	l := &lowering{job: job, naming: newNaming(q.Name), built: map[string]feed.Feed{}}
	l.visit(q.Root)
	result := l.digestOf(slices.Concat(q.Outputs, q.Key))
	if q.Root.Updates {
		fmt.Fprintln(&l.updating, result)
	}
	r := l.lower(q.Root)
	switch {
	case q.Key != nil:
		id := l.id(steps.ID{Name: q.Name + "/upserts", Kind: stateVersion + " upserts"}, q.Root.Updates)
		return l.of(feed.Rows(steps.ToUpserts(id, r.keyed(q.Key, q.Outputs), q.Root.Updates)), q.Outputs)
	case q.Root.Updates && len(r) > 1:
		// Tasks that differ in number would be dealt their records in turn, so changes that can be taken back go to one.
		return l.of(feed.Rows(steps.Gather(r.Rows(q.Outputs))), q.Outputs)
	}
	return r
}

// Rows returns changes with some columns.
func (r Relation) Rows(outputs plan.Columns) steps.Rows {
	return steps.Union(r, func(in feed.Input) steps.Rows {
		if rows, ok := in.Feed.(feed.Rows); ok && in.Stages == nil && slices.Equal(in.Columns, outputs) {
			return steps.Rows(rows)
		}
		return steps.Calculate(in, nil, outputs)
	})
}

// keyed returns the input of a step with keys. It always sets those, as earlier steps leave theirs.
func (r Relation) keyed(keys, outputs plan.Columns) steps.Rows {
	return steps.Union(r, func(in feed.Input) steps.Rows { return steps.Calculate(in, keys, outputs) })
}

type lowering struct {
	*naming
	job *stream.Job
	// built has the output of each step with a name, for the plans that are used twice.
	built map[string]feed.Feed
}

func (l *lowering) of(f feed.Feed, columns ...plan.Columns) Relation {
	return Relation{{Feed: f, Query: l.query, Columns: slices.Concat(columns...)}}
}

// each adds a step without keys to every input.
func (l *lowering) each(r Relation, inputs, outputs plan.Columns, add func(steps.Rows) steps.Rows) (result Relation) {
	for i := range r {
		result = append(result, l.of(feed.Rows(add(r[i:i+1].Rows(inputs))), outputs)...)
	}
	return result
}

// once builds a node's step, unless an equal plan has done so.
func (l *lowering) once(n *plan.Node, build func(steps.ID) feed.Feed) feed.Feed {
	id := l.id(l.ids[n], touchesUpdates(n))
	if _, found := l.built[id.Name]; !found {
		l.built[id.Name] = build(id)
	}
	return l.built[id.Name]
}

func (l *lowering) rowsOnce(n *plan.Node, build func(steps.ID) steps.Rows) feed.Feed {
	return l.once(n, func(id steps.ID) feed.Feed { return feed.Rows(build(id)) })
}

func (l *lowering) lower(n *plan.Node) (r Relation) {
	switch op := n.Op.(type) {
	case *plan.Scan:
		return l.scan(n, op)
	case *plan.Filter:
		return l.lower(n.Inputs[0]).then(op.Stages()...)
	case *plan.Compute:
		return l.lower(n.Inputs[0]).then(op.Stages...)
	case *plan.Union:
		for i, from := range op.From {
			aliases := make([]expr.Stage, len(from))
			for k, column := range from {
				aliases[k] = expr.Stage{Column: op.Columns[k], Expr: expr.Ref(column)}
			}
			r = append(r, l.lower(n.Inputs[i]).then(aliases...)...)
		}
	case *plan.Unnest:
		read := n.Inputs[0].Needed
		return l.each(l.lower(n.Inputs[0]), read, slices.Concat(read, op.Columns), func(rows steps.Rows) steps.Rows { return steps.Unnest(rows, op, read) })
	case *plan.Windows:
		return l.windows(n, op)
	case *plan.Aggregate:
		return l.of(l.rowsOnce(n, func(id steps.ID) steps.Rows {
			return steps.Aggregate(id, l.lower(n.Inputs[0]), op, n.Inputs[0].Updates)
		}), op.Keys, op.Makes())
	case *plan.Rank:
		return l.of(l.rowsOnce(n, func(id steps.ID) steps.Rows {
			return steps.Rank(id, l.lower(n.Inputs[0]), op, n.Inputs[0].Updates)
		}), op.Row, op.Makes())
	case *plan.Over:
		return l.of(l.rowsOnce(n, func(id steps.ID) steps.Rows {
			return steps.Over(id, l.lower(n.Inputs[0]).keyed(op.Partition, op.Row), op)
		}), op.Row, op.Makes())
	case *plan.Join:
		return l.join(n, op)
	}
	return r
}

func (l *lowering) join(n *plan.Node, op *plan.Join) Relation {
	if op.OnlyAdds(n) {
		return l.of(l.once(n, func(id steps.ID) feed.Feed {
			return steps.AppendJoin(id, l.lower(n.Inputs[0]), l.lower(n.Inputs[1]), op)
		}), op.Rows[0], op.Rows[1]).then((&plan.Filter{Conditions: op.Conditions}).Stages()...)
	}
	second := op.Rows[1]
	if op.Mark != nil {
		second = op.Makes()
	}
	return l.of(l.rowsOnce(n, func(id steps.ID) steps.Rows {
		return steps.Join(id, l.lower(n.Inputs[0]).keyed(op.Keys[0], op.Rows[0]), l.lower(n.Inputs[1]).keyed(op.Keys[1], op.Rows[1]), op)
	}), op.Rows[0], second)
}

func (l *lowering) scan(n *plan.Node, op *plan.Scan) Relation {
	if op.Table == nil {
		return l.of(l.rowsOnce(n, func(id steps.ID) steps.Rows {
			one := stream.From(l.job, id.Name, steps.Counter{Total: 1})
			return steps.Rows(stream.Map(one, func(int64) row.Change { return row.Insert("") }))
		}))
	}
	var wanted []int
	for i, column := range op.Columns {
		if slices.Contains(n.Needed, column) || n.Updates && slices.Contains(op.Table.Key, i) {
			wanted = append(wanted, i)
		}
	}
	if !n.Updates {
		return l.of(op.Table.Read(wanted), op.Columns)
	}
	var key plan.Columns
	for _, place := range op.Table.Key {
		key = append(key, op.Columns[place])
	}
	// Each query stores the rows itself, so one that is added later is not told of rows that it never had.
	return l.of(l.rowsOnce(n, func(id steps.ID) steps.Rows {
		return steps.FromUpserts(id, l.of(op.Table.Read(wanted), op.Columns).keyed(key, n.Needed))
	}), n.Needed)
}

func (l *lowering) windows(n *plan.Node, op *plan.Windows) Relation {
	input, time := n.Inputs[0], op.Time
	byClock := input.Roles[time] == plan.ProcTime
	if byClock {
		time = new(*time) // The clock is read again, by the step that makes the watermark.
	}
	read := plan.Add(plan.Columns{time}, input.Needed...)
	dated := func() Relation {
		if !byClock {
			return l.lower(input)
		}
		return l.each(l.lower(input), input.Needed, read, func(rows steps.Rows) steps.Rows { return steps.Clock(rows, op) })
	}
	switch op.Kind {
	case plan.Tumble:
		return dated().then(
			expr.Stage{Column: op.Start, Expr: expr.TumblingBound(time, op.Size, op.Offset, 0)},
			expr.Stage{Column: op.End, Expr: expr.TumblingBound(time, op.Size, op.Offset, op.Size)})
	case plan.Hop, plan.Cumulate:
		return l.each(dated(), read, slices.Concat(read, op.Makes()), func(rows steps.Rows) steps.Rows { return steps.FixedWindows(rows, op) })
	case plan.Session:
	}
	return l.of(l.rowsOnce(n, func(id steps.ID) steps.Rows {
		return steps.Sessions(id, dated().keyed(op.Partition, read), op, read)
	}), read, op.Makes())
}
