package stream

import (
	"github.com/reprise-stream/reprise/internal/dag"
	"github.com/reprise-stream/reprise/internal/operator"
	"github.com/reprise-stream/reprise/internal/state"
)

// A Stream is the records that a step makes. Any number of steps may read it, and
// each gets every record. If a record has slices, maps or pointers, each reader gets
// a copy of its own; see [Job.ShareRecords].
//
// The zero Stream belongs to no job, and adding a step to it panics.
type Stream[T any] dag.Stream[T]

func (s Stream[T]) node() dag.Stream[T] { return dag.Stream[T](s) }

// Union returns the records of all the streams, in no fixed order. Its watermark
// is the least of theirs.
func Union[T any](first Stream[T], others ...Stream[T]) Stream[T] {
	union := first.node()
	for _, other := range others {
		union = union.Union(other.node())
	}
	return Stream[T](union)
}

// Rebalance deals the records to the tasks of the next step in turn. Without it,
// a step runs in the same task as the one before it wherever it can.
func (s Stream[T]) Rebalance() Stream[T] { return Stream[T](s.node().Rebalance()) }

// Broadcast gives every record to every task of the next step.
func (s Stream[T]) Broadcast() Stream[T] { return Stream[T](s.node().Broadcast()) }

// Parallelism sets the number of tasks, from 1 to 1,024, of the step that makes
// the stream. Later steps have as many, up to the next KeyBy, Rebalance or
// Broadcast. After those, and for sources, the default is the job's parallelism.
func (s Stream[T]) Parallelism(tasks int) Stream[T] {
	for _, step := range s.node().Producers() {
		setParallelism(step, tasks)
	}
	return s
}

func setParallelism(step *dag.Step, tasks int) {
	if tasks < 1 || tasks > state.Groups {
		step.Errorf("parallelism %d is not from 1 to %d", tasks, state.Groups)
		return
	}
	step.Parallelism = tasks
}

// Keyed is a stream with a key for each record. A step that reads it gets all
// records of one key in the same task, and can keep state for each key.
type Keyed[K comparable, T any] dag.Keyed[K, T]

// KeyBy gives each record a key, which must depend on the record alone. A key is
// built of numbers, strings, times, arrays and structs.
func KeyBy[K comparable, T any](s Stream[T], key func(T) K) Keyed[K, T] {
	if key == nil {
		s.node().Job().Misused("KeyBy", "has a nil function")
	}
	return Keyed[K, T](dag.KeyBy(s.node(), func(record *T) K { return key(*record) }))
}

// Map turns each record into another.
func Map[In, Out any](s Stream[In], fn func(In) Out) Stream[Out] {
	return stateless(s, "map", fn != nil, func(_ *operator.Context, watch *operator.Watch[In], emit operator.Emit[Out]) operator.Emit[In] {
		result := new(Out)
		return func(at int64, record *In) {
			watch.Enter(record)
			*result = fn(*record)
			watch.Leave()
			emit(at, result)
		}
	})
}

// MapInto is Map without the copies, for large records on a hot path. fn reads *in,
// which it must not change, and fills in *out, which starts as zero. It keeps neither.
func MapInto[In, Out any](s Stream[In], fn func(in *In, out *Out)) Stream[Out] {
	return stateless(s, "map", fn != nil, func(_ *operator.Context, watch *operator.Watch[In], emit operator.Emit[Out]) operator.Emit[In] {
		result := new(Out)
		return func(at int64, record *In) {
			var zero Out
			*result = zero
			watch.Enter(record)
			fn(record, result)
			watch.Leave()
			emit(at, result)
		}
	})
}

// TryMap is Map with a function that can fail; see [Job.DeadLetters].
func TryMap[In, Out any](s Stream[In], fn func(In) (Out, error)) Stream[Out] {
	return stateless(s, "map", fn != nil, func(c *operator.Context, watch *operator.Watch[In], emit operator.Emit[Out]) operator.Emit[In] {
		result := new(Out)
		return func(at int64, record *In) {
			var err error
			watch.Enter(record)
			*result, err = fn(*record)
			if watch.Leave(); err != nil {
				c.Reject(operator.Describe(record), err)
				return
			}
			emit(at, result)
		}
	})
}

// Filter keeps the records for which keep returns true.
func (s Stream[T]) Filter(keep func(T) bool) Stream[T] {
	return stateless(s, "filter", keep != nil, func(_ *operator.Context, watch *operator.Watch[T], emit operator.Emit[T]) operator.Emit[T] {
		return func(at int64, record *T) {
			watch.Enter(record)
			kept := keep(*record)
			if watch.Leave(); kept {
				emit(at, record)
			}
		}
	})
}

// FlatMap turns each record into any number of others, which fn passes to emit
// before it returns.
func FlatMap[In, Out any](s Stream[In], fn func(record In, emit func(Out))) Stream[Out] {
	return stateless(s, flatMap, fn != nil, func(c *operator.Context, _ *operator.Watch[In], emit operator.Emit[Out]) operator.Emit[In] {
		attempt, result, resultAt := c.Attempts(), new(Out), new(int64)
		emit = operator.Holding(c, emit)
		collect := func(value Out) {
			*result = value
			emit(*resultAt, result)
		}
		return func(at int64, record *In) {
			*resultAt = at
			if attempt == nil {
				fn(*record, collect)
				return
			}
			_ = attempt.Run(func() error { fn(*record, collect); return nil }) // It can only panic.
		}
	})
}

// flatMap is the one kind of stateless step that emits from within the user's code.
const flatMap = "flat map"

// stateless adds a step that is nothing but a handler of records.
func stateless[In, Out any](s Stream[In], kind string, hasFunction bool,
	open func(*operator.Context, *operator.Watch[In], operator.Emit[Out]) operator.Emit[In],
) Stream[Out] {
	step := dag.NewUnnamedStep(s.node().Job(), kind)
	if !hasFunction {
		step.Errorf("its function is nil")
	}
	in, out := dag.Consume(step, s.node()), dag.Produce[Out](step)
	step.Positioned, step.Transparent = positioned(s), kind != flatMap
	step.Open = func(c *operator.Context) (operator.Hooks, error) {
		watch := new(operator.Watch[In])
		if handle := open(c, watch, out.Open(c)); step.Transparent {
			in.HandleWatched(c, watch, handle)
		} else {
			in.Handle(c, handle)
		}
		return operator.Hooks{}, nil
	}
	return Stream[Out](out.Stream())
}

func positioned[T any](s Stream[T]) bool {
	from, direct := s.node().Direct()
	return direct && from.Positioned
}
