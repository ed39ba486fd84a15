package bind

import (
	"slices"

	"github.com/reprise-stream/reprise/streamsql/internal/expr"
	"github.com/reprise-stream/reprise/streamsql/internal/plan"
	"github.com/reprise-stream/reprise/streamsql/internal/syntax"
	"github.com/reprise-stream/reprise/streamsql/internal/types"
)

// A subquery becomes a join with the block's node. Those of its conditions that name columns
// of the block become the conditions of that join.

func (b *block) subquery(n *syntax.Node) *expr.Expr {
	switch n.Name {
	case "EXISTS":
		return b.exists(n, nil)
	case "IN":
		return b.in(n, false)
	}
	return b.scalar(n)
}

func (b *block) inner(n *syntax.Node) Relation {
	if b.clause == "ON" || b.node == nil {
		syntax.Fail(n.Pos, "a subquery in %s is not supported", b.clause)
	}
	return b.query(n.Query, b.scope)
}

// correlations removes the conditions that name outer columns, from where they can move to the top.
func correlations(n *plan.Node) (taken []*expr.Expr) {
	switch op := n.Op.(type) {
	case *plan.Filter:
		own := n.Output()
		op.Conditions = slices.DeleteFunc(op.Conditions, func(c *expr.Expr) bool {
			if !c.Within(own) {
				taken = append(taken, c)
			}
			return !c.Within(own)
		})
	case *plan.Join:
		if op.Kind != plan.Mark && op.Kind != plan.Left {
			return nil
		}
	case *plan.Compute:
	default:
		return nil
	}
	return append(correlations(n.Inputs[0]), taken...)
}

func (b *block) attach(at syntax.Pos, op *plan.Join, right *plan.Node) {
	if free := right.Free(); free != nil {
		syntax.Fail(at, "the outer column %s is not supported where this subquery has it; it must be in the subquery's own WHERE", free.Name)
	}
	for i, c := range op.Conditions {
		op.Conditions[i] = b.checked(at, c)
	}
	b.node = plan.New(at, op, b.node, right)
}

// exists returns whether a subquery has a row, for which a further condition holds if there is one.
func (b *block) exists(n *syntax.Node, further func(columns plan.Columns) []*expr.Expr) *expr.Expr {
	r := b.inner(n)
	op := &plan.Join{Kind: plan.Mark, Conditions: correlations(r.Node), Mark: &expr.Column{Name: "EXISTS", Type: types.Of(types.Boolean)}}
	if further != nil {
		op.Conditions = append(op.Conditions, further(r.Output())...)
	}
	b.attach(n.Pos, op, r.Node)
	return expr.Ref(op.Mark)
}

// in binds IN. Where no row is equal, the result is NULL if one could have been.
func (b *block) in(n *syntax.Node, nullIsFalse bool) *expr.Expr {
	operands := n.Args
	if operands[0].Form == syntax.Call && operands[0].Name == "ROW" {
		operands = operands[0].Args
	}
	var values []*expr.Expr
	for _, operand := range operands {
		values = append(values, expr.Ref(b.column(operand)))
	}
	found := b.exists(n, func(columns plan.Columns) (equalities []*expr.Expr) {
		if len(columns) != len(values) {
			syntax.Fail(n.Pos, "the subquery of IN has %d columns, not %d", len(columns), len(values))
		}
		for i, column := range columns {
			equalities = append(equalities, call(n.Pos, "=", values[i], expr.Ref(column)))
		}
		return equalities
	})
	if nullIsFalse {
		return found
	}
	return call(n.Pos, "CASE", found, found, b.mayBeIn(n, values), expr.Null(found.Type), found)
}

// mayBeIn returns whether some row could equal the values but for NULLs, given that none does. One value could
// if the subquery has a NULL, or if it is NULL and there is any row. Several must be compared with each row.
func (b *block) mayBeIn(n *syntax.Node, values []*expr.Expr) *expr.Expr {
	if len(values) > 1 {
		return b.exists(n, func(columns plan.Columns) (conditions []*expr.Expr) {
			for i, column := range columns {
				conditions = append(conditions, call(n.Pos, "COALESCE", call(n.Pos, "=", values[i], expr.Ref(column)), expr.Bool(true)))
			}
			return conditions
		})
	}
	hasNull := b.exists(n, func(columns plan.Columns) []*expr.Expr {
		return []*expr.Expr{call(n.Pos, "IS NULL", expr.Ref(columns[0]))}
	})
	return call(n.Pos, "OR", hasNull, call(n.Pos, "AND", call(n.Pos, "IS NULL", values[0]), b.exists(n, nil)))
}

func (b *block) scalar(n *syntax.Node) *expr.Expr {
	r := b.inner(n)
	if len(r.Columns) != 1 {
		syntax.Fail(n.Pos, "a subquery that is used as a value must have one column, not %d", len(r.Columns))
	}
	var computes []*plan.Node
	top := r.Node
	for is[*plan.Compute](top) {
		computes, top = append(computes, top), top.Inputs[0]
	}
	if op, ok := top.Op.(*plan.Aggregate); ok && len(op.Keys) == 0 {
		b.joinAggregate(n.Pos, top, op)
		// The select list runs after the join, and so also for the groups without rows.
		for _, compute := range slices.Backward(computes) {
			for i, stage := range compute.Op.(*plan.Compute).Stages {
				compute.Op.(*plan.Compute).Stages[i].Expr = b.checked(n.Pos, stage.Expr)
			}
			compute.Inputs[0], b.node = b.node, compute
		}
	} else if hasOneRowAtMost(top) {
		b.attach(n.Pos, &plan.Join{Kind: plan.Left}, r.Node)
	} else {
		syntax.Fail(n.Pos, "a subquery is supported as a value only if it has an aggregate and no GROUP BY, or LIMIT 1")
	}
	return expr.Ref(r.Columns[0].Column)
}

func is[T plan.Op](n *plan.Node) bool {
	_, ok := n.Op.(T)
	return ok
}

func hasOneRowAtMost(n *plan.Node) bool {
	switch op := n.Op.(type) {
	case *plan.Scan:
		return op.Table == nil
	case *plan.Aggregate:
		return len(op.Keys) == 0
	case *plan.Rank:
		return op.Number == nil && op.Limit <= 1
	case *plan.Compute, *plan.Filter:
		return hasOneRowAtMost(n.Inputs[0])
	}
	return false
}

// joinAggregate groups a subquery by what it equates with outer columns.
func (b *block) joinAggregate(at syntax.Pos, n *plan.Node, op *plan.Aggregate) {
	join, own := &plan.Join{Kind: plan.Left}, n.Inputs[0].Output()
	for _, c := range correlations(n.Inputs[0]) {
		inner := slices.IndexFunc(c.Args, func(arg *expr.Expr) bool { return arg.Within(own) })
		if c.Name != "=" || inner < 0 || slices.ContainsFunc(c.Args[1-inner].Columns(nil), func(c *expr.Column) bool { return slices.Contains(own, c) }) {
			syntax.Fail(at, "a subquery with an aggregate can use outer columns only in equalities, so %s is not supported", c)
		}
		key := plan.Materialize(&n.Inputs[0], c.Args[inner])
		op.Keys, join.Conditions = plan.Add(op.Keys, key), append(join.Conditions, call(at, "=", c.Args[1-inner], expr.Ref(key)))
	}
	zeros := &plan.Compute{}
	for i, c := range op.Calls {
		if c.Function == "COUNT" {
			op.Calls[i].Result = new(*c.Result)
			zeros.Stages = append(zeros.Stages, expr.Stage{Column: c.Result, Expr: call(at, "COALESCE", expr.Ref(op.Calls[i].Result), expr.Int(c.Result.Type, 0))})
		}
	}
	b.attach(at, join, n)
	b.node = plan.New(at, zeros, b.node)
}
