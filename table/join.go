package table

import (
	"github.com/reprise-stream/reprise/internal/graph/dag"
	"github.com/reprise-stream/reprise/internal/operator"
	"github.com/reprise-stream/reprise/stream"
)

// Join returns a row for each key that both tables have. It changes whenever either
// of theirs does.
func Join[K comparable, L, R, Out any](left Table[K, L], right Table[K, R], name string, combine func(L, R) Out) Table[K, Out] {
	return joinTables(left, right, name, "inner", inner(combine))
}

// LeftJoin is [Join] with a row for every key of the left table.
func LeftJoin[K comparable, L, R, Out any](left Table[K, L], right Table[K, R], name string,
	combine func(L, stream.Maybe[R]) Out,
) Table[K, Out] {
	return joinTables(left, right, name, "left", leftOuter(combine))
}

// OuterJoin is [Join] with a row for every key of either table.
func OuterJoin[K comparable, L, R, Out any](left Table[K, L], right Table[K, R], name string,
	combine func(stream.Maybe[L], stream.Maybe[R]) Out,
) Table[K, Out] {
	return joinTables(left, right, name, "outer", func(p *pair[L, R]) (result stream.Maybe[Out]) {
		if p.Left.OK || p.Right.OK {
			result = some(combine(p.Left, p.Right))
		}
		return result
	})
}

type pair[L, R any] struct {
	Left  stream.Maybe[L]
	Right stream.Maybe[R]
}

// A joiner returns what a pair adds to the result of a join.
type joiner[L, R, Out any] func(*pair[L, R]) stream.Maybe[Out]

func inner[L, R, Out any](combine func(L, R) Out) joiner[L, R, Out] {
	return func(p *pair[L, R]) (result stream.Maybe[Out]) {
		if p.Left.OK && p.Right.OK {
			result = some(combine(p.Left.Value, p.Right.Value))
		}
		return result
	}
}

func leftOuter[L, R, Out any](combine func(L, stream.Maybe[R]) Out) joiner[L, R, Out] {
	return func(p *pair[L, R]) (result stream.Maybe[Out]) {
		if p.Left.OK {
			result = some(combine(p.Left.Value, p.Right))
		}
		return result
	}
}

// try rejects a pair on which the user's function panics, and then returns nothing.
func (j joiner[L, R, Out]) try(c *operator.Context, p *pair[L, R]) (result stream.Maybe[Out]) {
	c.Try(func() string { return operator.Describe(p) }, func() error {
		result = j(p)
		return nil
	})
	return result
}

func joinTables[K comparable, L, R, Out any](left Table[K, L], right Table[K, R], name, kind string, join joiner[L, R, Out]) Table[K, Out] {
	step := dag.NewStep(left.updates.Job(), name, kind+" join of tables")
	leftIn, rightIn := dag.ConsumeKeyed(step, left.byKey()), dag.ConsumeKeyed(step, right.byKey())
	lefts, rights := dag.NewTable[K, timestamped[L]](step, "left"), dag.NewTable[K, timestamped[R]](step, "right")
	return storeRows[K, Out](step).keptBy(func(c *operator.Context, rows *rows[K, Out]) {
		lefts, rights := dag.Values(c, lefts), dag.Values(c, rights)
		p, l, r := new(pair[L, R]), new(timestamped[L]), new(timestamped[R])
		leftIn.Handle(c, func(at int64, key *operator.Key[K], u *update[K, L]) {
			save(lefts, key.Slot, l, at, &u.New)
			p.Left, at = u.New, c.Latest(load(rights, key.Slot, r, &p.Right), at)
			rows.set(at, key, join.try(c, p))
		})
		rightIn.Handle(c, func(at int64, key *operator.Key[K], u *update[K, R]) {
			save(rights, key.Slot, r, at, &u.New)
			p.Right, at = u.New, c.Latest(load(lefts, key.Slot, l, &p.Left), at)
			rows.set(at, key, join.try(c, p))
		})
	})
}
