package lower

import (
	"fmt"
	"slices"
	"strings"

	"github.com/reprise-stream/reprise/streamsql/internal/expr"
	"github.com/reprise-stream/reprise/streamsql/internal/plan"
	"github.com/reprise-stream/reprise/streamsql/internal/steps"
)

// stateVersion is in the kind of every step, so that state of another layout is refused by name.
const stateVersion = "sql3"

// A naming gives the steps of a query their names and kinds.
//
// A name is the query's and the operator's, with a number from the second on. A kind says what
// the step computes, in terms of the tables' own columns, so aliases, views and layout do not
// show in it. The engine restores state only into a step of the same name and kind.
//
// A step must take back exactly what it gave, and its readers must have seen that. So the steps
// that give or take updates also have a digest of all that lies between them, and are refused
// together. Above them a filter may change.
type naming struct {
	query string
	// origins has what each column is computed from.
	origins map[*expr.Column]string
	// byPlan has the names of the steps so far, by a digest of all that is below them.
	byPlan   map[string]string
	counts   map[string]int
	ids      map[*plan.Node]steps.ID
	updating strings.Builder
	// volatiles keeps apart the plans that draw their own values.
	volatiles int
}

func newNaming(query string) *naming {
	return &naming{query: query, origins: map[*expr.Column]string{}, byPlan: map[string]string{}, counts: map[string]int{}, ids: map[*plan.Node]steps.ID{}}
}

func (m *naming) origin(c *expr.Column) string { return m.origins[c] }

// operatorOf returns what a node's step is called, or nothing if it has no state.
func operatorOf(n *plan.Node) string {
	switch op := n.Op.(type) {
	case *plan.Scan:
		if op.Table == nil {
			return "values"
		} else if n.Updates {
			return "table"
		}
	case *plan.Windows:
		if op.Kind == plan.Session {
			return "sessions"
		}
	case *plan.Aggregate:
		return "aggregate"
	case *plan.Rank:
		return "rank"
	case *plan.Over:
		return "over"
	case *plan.Join:
		return "join"
	}
	return ""
}

func touchesUpdates(n *plan.Node) bool {
	return n.Updates || slices.ContainsFunc(n.Inputs, func(input *plan.Node) bool { return input.Updates })
}

// visit names a node and all below it, and returns a digest that equal plans share.
func (m *naming) visit(n *plan.Node) string {
	var below []string
	var read plan.Columns
	for _, input := range n.Inputs {
		below, read = append(below, m.visit(input)), append(read, input.Needed...)
	}
	if compute, ok := n.Op.(*plan.Compute); ok && (expr.Program{Stages: compute.Stages}).Volatile() {
		m.volatiles++
	} else if filter, ok := n.Op.(*plan.Filter); ok && slices.ContainsFunc(filter.Conditions, func(c *expr.Expr) bool { return c.Volatile }) {
		m.volatiles++
	}
	m.trace(n, read)
	if len(n.Inputs) == 0 {
		read = n.Needed
	}
	text := plan.Shorten(n.Op.Describe(m.origin)) + " #" + m.digestOf(read)[:8]
	digest := plan.Digest(fmt.Sprint(text, below, m.volatiles))
	if operator := operatorOf(n); operator != "" {
		if m.byPlan[digest] == "" {
			m.counts[operator]++
			m.byPlan[digest] = strings.TrimSuffix(fmt.Sprintf("%s/%s-%d", m.query, operator, m.counts[operator]), "-1")
		}
		m.ids[n] = steps.ID{Name: m.byPlan[digest], Kind: stateVersion + " " + text}
	}
	if touchesUpdates(n) {
		fmt.Fprintln(&m.updating, m.ids[n].Name, text)
	}
	return digest
}

func (m *naming) digestOf(columns plan.Columns) string {
	var text strings.Builder
	for _, column := range columns {
		fmt.Fprintln(&text, m.origins[column], column.Type)
	}
	return plan.Digest(text.String())
}

// trace sets the origins of the columns that a node makes. Those of one row all differ, so that
// a description says which is meant, as in a join of a table with itself.
func (m *naming) trace(n *plan.Node, read plan.Columns) {
	taken := map[string]bool{}
	set := func(column *expr.Column, origin string) {
		origin = plan.Shorten(origin)
		for taken[origin] {
			origin += "'"
		}
		m.origins[column], taken[origin] = origin, true
	}
	for _, column := range read {
		set(column, m.origins[column])
	}
	name := plan.Namer(m.origin)
	for i, column := range n.Op.Makes() {
		switch op := n.Op.(type) {
		case *plan.Scan:
			set(column, op.Table.Name+"."+op.Table.Fields[i].Name)
		case *plan.Compute:
			set(column, op.Stages[i].Expr.Text(name))
		case *plan.Aggregate:
			if i < len(op.Calls) {
				set(column, name.Call(op.Calls[i]))
			} else {
				set(column, [...]string{"start of ", "end of "}[i-len(op.Calls)]+op.Windows.Describe(name))
			}
		case *plan.Over:
			set(column, name.Call(op.Calls[i])+" OVER")
		case *plan.Union:
			var from plan.Columns
			for _, columns := range op.From {
				from = append(from, columns[i])
			}
			set(column, "UNION"+name.List(from))
		default:
			set(column, fmt.Sprintf("column %d of %s", i+1, op.Describe(name)))
		}
	}
}

// id returns that of a step, once all nodes have been visited.
func (m *naming) id(id steps.ID, updates bool) steps.ID {
	if updates {
		id.Kind += " in plan " + plan.Digest(m.updating.String())[:8]
	}
	return id
}
