package rewrite

import (
	"maps"
	"math"
	"slices"

	"github.com/reprise-stream/reprise/streamsql/internal/expr"
	"github.com/reprise-stream/reprise/streamsql/internal/plan"
	"github.com/reprise-stream/reprise/streamsql/internal/row"
	"github.com/reprise-stream/reprise/streamsql/internal/syntax"
	"github.com/reprise-stream/reprise/streamsql/internal/types"
)

// maxReach, in microseconds, keeps the sums of times and bounds from overflowing.
const maxReach = 50 * 366 * types.DayMicros

func classifyJoin(n *plan.Node, op *plan.Join) {
	if slices.ContainsFunc(op.Conditions, func(c *expr.Expr) bool { return c.Volatile }) {
		syntax.Fail(n.Pos, "the clock and random values are not supported in the condition of a join")
	}
	left, right := n.Inputs[0], n.Inputs[1]
	var versionKey plan.Columns
	switch {
	case op.Times[0] == nil:
		findInterval(n, op)
	case needTime(n, "FOR SYSTEM_TIME AS OF", op.Times[0]) == plan.ProcTime:
		right = latestVersions(right)
		n.Inputs[1] = right
		inherit(n)
		op.Strategy, op.Times[0], n.Timed = plan.Lookup, nil, left.Timed
	default:
		op.Strategy, versionKey = plan.Temporal, uniqueKey(right)
		if len(versionKey) == 0 || !right.Timed {
			syntax.Fail(n.Pos, "FOR SYSTEM_TIME AS OF an event time needs a table with a primary key and a watermark")
		}
	}
	findKeys(n, op, versionKey)

	n.Updates = op.Strategy == plan.Regular && (n.Updates || op.Kind != plan.Inner && op.Kind != plan.Semi)
	if op.OnlyAdds(n) {
		op.Unique[0] = hasOneRowFor(n.Inputs[0], op.Keys[0])
		op.Unique[1] = !op.Unique[0] && hasOneRowFor(n.Inputs[1], op.Keys[1])
	}
	isWindowJoin := op.Ends == [2]bool{true, true} && op.Lower == 0 && op.Upper == 0
	maps.DeleteFunc(n.Roles, func(c *expr.Column, role plan.Role) bool {
		side := 0
		if right.Roles[c] != 0 {
			side = 1
		}
		switch {
		case op.Kind.Preserves(1 - side):
			return true // It can be NULL.
		case role == plan.ProcTime || op.Strategy == plan.Lookup && side == 0:
			return false
		case isWindowJoin:
			return role == plan.RowTime
		}
		return c != op.Times[side] || role == plan.WindowEnd
	})
}

// latestVersions keeps each key's last row, of a table that only adds versions.
func latestVersions(n *plan.Node) *plan.Node {
	columns := n.Output()
	time := slices.IndexFunc(columns, func(c *expr.Column) bool { return n.Roles[c] == plan.RowTime })
	if time < 0 {
		return n
	}
	key := uniqueKey(n)
	if len(key) == 0 {
		return n
	}
	op := &plan.Rank{Partition: key, Order: []plan.SortKey{{Column: columns[time], Descending: true}}, Limit: 1}
	latest := plan.New(n.Pos, op, n)
	inherit(latest)
	classifyRank(latest, op)
	clear(latest.Roles)
	return latest
}

// findKeys turns the equalities between the two sides into keys. If the right side is to have
// certain keys, it takes just those.
func findKeys(n *plan.Node, op *plan.Join, wanted plan.Columns) {
	left, right := n.Inputs[0].Output(), n.Inputs[1].Output()
	var found plan.Columns
	op.Conditions = slices.DeleteFunc(op.Conditions, func(c *expr.Expr) bool {
		if c.Name != "=" {
			return false
		}
		pair := [2]*expr.Expr{unwidened(c.Args[0]), unwidened(c.Args[1])}
		if !pair[0].Within(left) {
			pair[0], pair[1] = pair[1], pair[0]
		}
		if !pair[0].Within(left) || !pair[1].Within(right) || pair[0].Value != "" || pair[1].Value != "" ||
			wanted != nil && (!slices.Contains(wanted, pair[1].Column) || slices.Contains(found, pair[1].Column)) {
			return false
		}
		found = append(found, pair[1].Column)
		for side, key := range pair {
			op.Keys[side] = append(op.Keys[side], plan.Materialize(&n.Inputs[side], key))
			if added := n.Inputs[side]; added.Roles == nil {
				inherit(added)
			}
		}
		return true
	})
	for _, key := range wanted {
		if !slices.Contains(found, key) {
			syntax.Fail(n.Pos, "FOR SYSTEM_TIME AS OF needs an equality with %s, which is in the table's primary key", key.Name)
		}
	}
}

// uniqueKey returns columns whose values no two of a node's rows share, or nil.
func uniqueKey(n *plan.Node) (key plan.Columns) {
	switch op := n.Op.(type) {
	case *plan.Scan:
		if op.Table != nil {
			for _, place := range op.Table.Key {
				key = append(key, op.Columns[place])
			}
		}
	case *plan.Compute:
		return uniqueKey(n.Inputs[0])
	case *plan.Filter:
		if n.Updates { // Otherwise no delete would end a version whose successor is filtered out.
			return uniqueKey(n.Inputs[0])
		}
	case *plan.Rank:
		if op.Limit == 1 && !op.Ties {
			op.Versions = true
			return op.Partition
		}
	}
	return key
}

// hasOneRowFor reports that some columns include the primary key of a table that only adds rows.
// With a watermark such a table has versions, so a key can come again.
func hasOneRowFor(n *plan.Node, columns plan.Columns) bool {
	switch op := n.Op.(type) {
	case *plan.Scan:
		return op.Table != nil && len(op.Table.Key) > 0 && op.Table.RowTime < 0 &&
			!slices.ContainsFunc(op.Table.Key, func(place int) bool { return !slices.Contains(columns, op.Columns[place]) })
	case *plan.Compute, *plan.Filter:
		return hasOneRowFor(n.Inputs[0], columns)
	}
	return false
}

// A moment is a time attribute and a constant number of microseconds.
type moment struct {
	column *expr.Column
	offset int64
}

func momentOf(e *expr.Expr, input *plan.Node) (moment, bool) {
	e = unwidened(e)
	if (e.Name == "+" || e.Name == "-") && len(e.Args) == 2 && e.Args[1].IsKnown() && e.Args[1].Type.Kind == types.Interval {
		m, ok := momentOf(e.Args[0], input)
		by := row.Int(e.Args[1].Value)
		if e.Name == "-" {
			by = -by
		}
		m.offset += by
		return m, ok && -maxReach < by && by < maxReach && -maxReach < m.offset && m.offset < maxReach
	}
	return moment{column: e.Column}, input.Roles[e.Column] >= plan.RowTime
}

// findInterval looks for conditions that bound the distance of two time attributes on both
// sides. They stay conditions, so the bounds may be wider than those.
func findInterval(n *plan.Node, op *plan.Join) {
	type bounds struct {
		times        [2]*expr.Column
		lower, upper int64
	}
	var all []bounds
	note := func(left, right *expr.Expr, isLower, isUpper bool) {
		l, lOK := momentOf(left, n.Inputs[0])
		r, rOK := momentOf(right, n.Inputs[1])
		if !lOK || !rOK {
			return
		}
		times := [2]*expr.Column{l.column, r.column}
		i := slices.IndexFunc(all, func(b bounds) bool { return b.times == times })
		if i < 0 {
			i, all = len(all), append(all, bounds{times, math.MinInt64, math.MaxInt64})
		}
		if isLower {
			all[i].lower = max(all[i].lower, l.offset-r.offset)
		}
		if isUpper {
			all[i].upper = min(all[i].upper, l.offset-r.offset)
		}
	}
	for _, c := range op.Conditions {
		if greater, sign, lesser := sides(c); sign != "" {
			note(greater, lesser, sign == "=", true)
			note(lesser, greater, true, sign == "=")
		}
	}
	if i := slices.IndexFunc(all, func(b bounds) bool { return b.lower > math.MinInt64 && b.upper < math.MaxInt64 }); i >= 0 {
		op.Strategy, op.Times, op.Lower, op.Upper = plan.Interval, all[i].times, all[i].lower, all[i].upper
		op.Ends = [2]bool{n.Roles[op.Times[0]] == plan.WindowEnd, n.Roles[op.Times[1]] == plan.WindowEnd}
	}
}
