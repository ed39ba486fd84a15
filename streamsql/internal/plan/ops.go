package plan

import (
	"slices"

	"github.com/reprise-stream/reprise/streamsql/internal/expr"
)

// An Op is a relational operator. Unless it says otherwise, it passes on its input's columns.
type Op interface {
	// Uses returns the columns of its inputs that it reads, and Makes those that it adds.
	Uses() Columns
	Makes() Columns
	// Describe says all that its result depends on. The kinds of stored steps hold this text,
	// so it must stay as it is.
	Describe(Namer) string
}

// A Scan reads a table. Without one it gives a single row, which has no columns.
type Scan struct {
	Table   *Table
	Columns Columns
}

// A Filter keeps the rows for which all conditions are TRUE. Each sees only those that the
// ones before it have kept.
type Filter struct{ Conditions []*expr.Expr }

// Stages returns one for each condition.
func (op *Filter) Stages() (stages []expr.Stage) {
	for _, condition := range op.Conditions {
		stages = append(stages, expr.Stage{Expr: condition})
	}
	return stages
}

// A Compute adds columns, none of which uses another.
type Compute struct{ Stages []expr.Stage }

// A Union has the rows of all its inputs, and only its own columns.
type Union struct {
	Columns Columns
	// From has, for each input, the column that goes into each of those.
	From []Columns
}

// An Unnest gives a row for each element of an ARRAY or entry of a MAP.
type Unnest struct {
	Of *expr.Column
	// Columns are the element, or its fields if Flattens is set, or the key and the value.
	Columns  Columns
	Flattens bool
	// Outer keeps a row without elements, with NULLs.
	Outer bool
}

// A WindowKind is the name of a table function.
type WindowKind string

// The kinds of windows.
const (
	Tumble   WindowKind = "TUMBLE"
	Hop      WindowKind = "HOP"
	Cumulate WindowKind = "CUMULATE"
	Session  WindowKind = "SESSION"
)

// Windows gives a row once for each window that it is in.
type Windows struct {
	Kind WindowKind
	Time *expr.Column
	// These are in microseconds. Step is the slide, and Size is the gap of a session.
	Step, Size, Offset int64
	Partition          Columns
	Start, End         *expr.Column
}

// A Call is one aggregate. It passes over the rows in which Arg is NULL.
type Call struct {
	// Function is COUNT, SUM, AVG, MIN or MAX, or in an Over also LAG, which does see NULLs.
	Function string
	// Arg is nil for COUNT(*).
	Arg      *expr.Column
	Distinct bool
	// Filter, if set, must be TRUE for a row to count.
	Filter *expr.Column
	// Back is how many rows LAG looks back, and Default, if set, what it gives without such a row.
	Back    int64
	Default *expr.Column
	Result  *expr.Column
}

// An Aggregate gives a row for each group, with only the keys and the results.
type Aggregate struct {
	Keys  Columns
	Calls []Call
	// Close is the key that is a WindowEnd, if any. A group then has one result, when that has passed.
	Close *expr.Column
	// Windows, if set, has the aggregate cut each group into those itself, and give their bounds too.
	Windows *Windows
	// ByClock says that they go by processing time.
	ByClock bool
}

// A SortKey is an item of ORDER BY.
type SortKey struct {
	Column                 *expr.Column
	Descending, NullsFirst bool
}

// A Rank keeps the first rows of each partition.
type Rank struct {
	Partition Columns
	Order     []SortKey
	// Limit is -1 until a filter has set it.
	Limit int64
	// Number counts from 1. It is nil if nothing reads it.
	Number *expr.Column
	// Close is as in Aggregate.
	Close *expr.Column
	// ByArrival says that ties go by the order of arrival, and ByClock that only that counts.
	ByArrival, ByClock bool
	// Ties keeps, beyond a Limit of 1, all rows that are in first place together.
	Ties bool
	// Versions says that a temporal join needs each change, and not only the last.
	Versions bool
	// Row has the columns that are stored.
	Row Columns
}

// SplitOrder returns the last sort keys apart, if their columns sort by their mere bytes. Those
// begin the Row, so that the Row can stand for them.
func (op *Rank) SplitOrder() (first []SortKey, last Columns) {
	n := len(op.Order)
	for n > 0 && !op.Order[n-1].Descending && op.Order[n-1].NullsFirst && !op.ByArrival && !op.Ties {
		n--
	}
	return op.Order[:n], Sorted(op.Order[n:])
}

// An Over adds to each row aggregates of those before it in time.
type Over struct {
	Partition Columns
	Time      *expr.Column
	// Back is the frame's reach in rows, or in microseconds if ByRange is set, or -1 for all.
	Back    int64
	ByRange bool
	Calls   []Call
	// ByClock says that rows count in the order of their arrival.
	ByClock bool
	Row     Columns
}

// A JoinKind says which rows a Join gives.
type JoinKind uint8

// Semi and Mark give each left row at most once, with only a column that says whether it has a partner.
const (
	Inner JoinKind = iota
	Left
	Right
	Full
	Semi
	Mark
)

// Preserves reports whether a side's rows are in the result without a partner too.
func (k JoinKind) Preserves(side int) bool {
	return k == Full || side == 0 && (k == Left || k == Mark) || side == 1 && k == Right
}

// A Strategy says for how long a Join keeps rows.
type Strategy uint8

// The strategies.
const (
	Regular  Strategy = iota // for ever
	Interval                 // until the watermark has passed their last partner
	Temporal                 // until the right side's version at the left row's time is known
	Lookup                   // only those of the right side
)

// A Join pairs the rows of two inputs.
type Join struct {
	Kind JoinKind
	// Conditions must hold besides the equality of the Keys.
	Conditions []*expr.Expr
	Keys       [2]Columns
	Mark       *expr.Column
	Strategy   Strategy
	// Times are those of an Interval join. The left one is also that of FOR SYSTEM_TIME AS OF.
	Times [2]*expr.Column
	// Lower and Upper bound the right time less the left, in microseconds.
	Lower, Upper int64
	// Ends says which of the Times are a WindowEnd.
	Ends [2]bool
	// Unique names the side, if any, that has one row for each key by its table's primary key.
	Unique [2]bool
	// Rows has the columns that are stored.
	Rows [2]Columns
}

// OnlyAdds reports that the join of a node is an inner one of rows that are only added, and kept for ever.
func (op *Join) OnlyAdds(n *Node) bool {
	return op.Kind == Inner && op.Strategy == Regular && !n.Updates
}

// Add appends the columns that are not nil, and that a list lacks.
func Add(list Columns, more ...*expr.Column) Columns {
	list = slices.Clip(list)
	for _, column := range more {
		if column != nil && !slices.Contains(list, column) {
			list = append(list, column)
		}
	}
	return list
}

// UsedBy returns the columns that expressions refer to.
func UsedBy(exprs []*expr.Expr) (used Columns) {
	for _, e := range exprs {
		used = e.Columns(used)
	}
	return used
}

// Arguments returns the columns that calls read.
func Arguments(calls []Call) (args Columns) {
	for _, call := range calls {
		args = Add(args, call.Arg, call.Default, call.Filter)
	}
	return args
}

// Results returns the columns that calls make.
func Results(calls []Call) (results Columns) {
	for _, call := range calls {
		results = append(results, call.Result)
	}
	return results
}

// Sorted returns the columns of sort keys.
func Sorted(keys []SortKey) (columns Columns) {
	for _, key := range keys {
		columns = Add(columns, key.Column)
	}
	return columns
}

// Uses implements Op.
func (*Scan) Uses() Columns { return nil }

// Makes implements Op.
func (op *Scan) Makes() Columns { return op.Columns }

// Uses implements Op.
func (op *Filter) Uses() Columns { return UsedBy(op.Conditions) }

// Makes implements Op.
func (*Filter) Makes() Columns { return nil }

// Uses implements Op.
func (op *Compute) Uses() (used Columns) {
	for _, stage := range op.Stages {
		used = stage.Expr.Columns(used)
	}
	return used
}

// Makes implements Op.
func (op *Compute) Makes() (made Columns) {
	for _, stage := range op.Stages {
		made = append(made, stage.Column)
	}
	return made
}

// Uses implements Op.
func (op *Union) Uses() Columns { return Add(nil, slices.Concat(op.From...)...) }

// Makes implements Op.
func (op *Union) Makes() Columns { return op.Columns }

// Uses implements Op.
func (op *Unnest) Uses() Columns { return Columns{op.Of} }

// Makes implements Op.
func (op *Unnest) Makes() Columns { return op.Columns }

// Uses implements Op.
func (op *Windows) Uses() Columns { return Add(op.Partition, op.Time) }

// Makes implements Op.
func (op *Windows) Makes() Columns { return Columns{op.Start, op.End} }

// Uses implements Op.
func (op *Aggregate) Uses() Columns {
	used := Add(op.Keys, Arguments(op.Calls)...)
	if op.Windows != nil && !op.ByClock {
		return Add(used, op.Windows.Time)
	}
	return used
}

// Makes implements Op.
func (op *Aggregate) Makes() Columns {
	if op.Windows != nil {
		return append(Results(op.Calls), op.Windows.Makes()...)
	}
	return Results(op.Calls)
}

// Uses implements Op.
func (op *Rank) Uses() Columns { return Add(op.Partition, Sorted(op.Order)...) }

// Makes implements Op.
func (op *Rank) Makes() Columns { return Add(nil, op.Number) }

// Uses implements Op.
func (op *Over) Uses() Columns { return Add(Add(op.Partition, op.Time), Arguments(op.Calls)...) }

// Makes implements Op.
func (op *Over) Makes() Columns { return Results(op.Calls) }

// Uses implements Op.
func (op *Join) Uses() Columns {
	return Add(UsedBy(op.Conditions), slices.Concat(op.Keys[0], op.Keys[1], op.Times[:])...)
}

// Makes implements Op.
func (op *Join) Makes() Columns { return Add(nil, op.Mark) }
