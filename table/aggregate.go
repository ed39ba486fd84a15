package table

import (
	"fmt"

	"github.com/reprise-stream/reprise/encoding"
	"github.com/reprise-stream/reprise/internal/graph/dag"
	"github.com/reprise-stream/reprise/internal/operator"
	"github.com/reprise-stream/reprise/stream"
	"github.com/reprise-stream/reprise/stream/agg"
)

// Aggregate puts each row into a group, and returns a table with a result for each
// group that has rows. When a row changes, the aggregator's Subtract takes the old one
// out and its Add puts the new one in. Within one group that is a single change, so no
// result without the row is ever seen. A move between groups is one change of each.
//
// A panic in Add or Subtract ends the job even if it has dead letters, because the
// group would stay wrong for good. One in Result, such as an overflow, is a dead letter,
// and the group has no row until a change gives it a result again.
func Aggregate[K, G comparable, V, A, R any](t Table[K, V], name string, group func(K, V) G, a agg.Aggregator[V, A, R]) Table[G, R] {
	moves := regroup(t, group)
	step := dag.NewStep(moves.Job(), name, "table aggregate")
	in := dag.ConsumeKeyed(step, dag.KeyBy(moves, func(u update[G, V]) G { return u.Key }))
	stored, totals := storeRows[G, R](step), dag.NewTable[G, total[A]](step, "totals")
	if a.Add == nil || a.Subtract == nil || a.Result == nil {
		step.Errorf("its aggregator needs Add, Subtract and Result")
	}
	if a.Err != nil {
		step.Errorf("%w", a.Err)
	}
	return stored.keptBy(func(c *operator.Context, rows *rows[G, R]) {
		totals := dag.Values(c, totals)
		owns, ownResult := totals.NeedsOwn(encoding.TraitsOf[V]()), encoding.NewCopier[R]()
		a := a
		a.Add, a.Subtract = operator.Owning(a.Add), operator.Owning(a.Subtract)
		var result stream.Maybe[R]
		in.Handle(c, func(at int64, key *operator.Key[G], u *update[G, V]) {
			sum := totals.Edit(key.Slot)
			err := operator.Safely(func() error {
				revise(sum, u, &a)
				if owns {
					totals.Own(key.Slot)
				}
				return nil
			})
			if err != nil {
				c.Fail(fmt.Errorf("revising group %s: %w", operator.Describe(&key.Value), err))
				return
			}
			result = stream.Maybe[R]{}
			if sum.Rows > 0 {
				c.Try(func() string { return "the result for group " + operator.Describe(&key.Value) }, func() error {
					result.Value = a.Result(sum.Acc)
					if ownResult != nil {
						ownResult(&result.Value) // It may be the total.
					}
					result.OK = true
					return nil
				})
			} else {
				totals.Delete(key.Slot)
			}
			rows.set(at, key, result)
		})
	})
}

// Fold is [Aggregate] with a total that starts as the zero A, and is its own result.
// Both functions may alter the total that they are given.
func Fold[K, G comparable, V, A any](t Table[K, V], name string, group func(K, V) G, add, subtract func(A, V) A) Table[G, A] {
	return Aggregate(t, name, group, agg.Aggregator[V, A, A]{Add: add, Subtract: subtract, Result: func(acc A) A { return acc }})
}

// A total is the accumulator of a group, and how many rows are in it.
type total[A any] struct {
	Rows int64
	Acc  A
}

// regroup turns the updates of rows into those of the groups that they leave and join.
func regroup[K, G comparable, V any](t Table[K, V], group func(K, V) G) dag.Stream[update[G, V]] {
	step := dag.NewUnnamedStep(t.updates.Job(), "regroup")
	in, out := dag.Consume(step, t.updates), dag.Produce[update[G, V]](step)
	codec := dag.KeyCodec[G](step, "its group")
	groupOf := func(key K, value V) (G, bool) { return group(key, value), true }
	step.Open = func(c *operator.Context) (operator.Hooks, error) {
		emit, groups, move, same := out.Open(c), new(update[K, G]), new(update[G, V]), sameKey(codec)
		in.Handle(c, func(at int64, u *update[K, V]) {
			project(c, u, groupOf, groups)
			from, to := &groups.Old, &groups.New
			if from.OK && to.OK && same(&from.Value, &to.Value) {
				*move = update[G, V]{Key: to.Value, Old: u.Old, New: u.New}
				emit(at, move)
				return
			}
			if from.OK {
				*move = update[G, V]{Key: from.Value, Old: u.Old}
				emit(at, move)
			}
			if to.OK {
				*move = update[G, V]{Key: to.Value, New: u.New}
				emit(at, move)
			}
		})
		return operator.Hooks{}, nil
	}
	return out.Stream()
}

// revise applies an update to a total.
func revise[G, V, A, R any](t *total[A], u *update[G, V], a *agg.Aggregator[V, A, R]) {
	if u.Old.OK {
		t.Rows, t.Acc = t.Rows-1, a.Subtract(t.Acc, u.Old.Value)
	}
	if u.New.OK {
		t.Rows, t.Acc = t.Rows+1, a.Add(t.Acc, u.New.Value)
	}
}
