package table

import (
	"slices"

	"github.com/reprise-stream/reprise/internal/graph/dag"
	"github.com/reprise-stream/reprise/internal/operator"
	"github.com/reprise-stream/reprise/internal/state"
	"github.com/reprise-stream/reprise/internal/state/hot"
	"github.com/reprise-stream/reprise/stream"
	"github.com/reprise-stream/reprise/task"
)

// Lookup combines each record with the row that its key has when the record arrives,
// and drops it if there is none. A later change of the row revises nothing. Results
// have the stream's times and watermark: a quiet table holds nothing back.
//
// Whenever the job starts, records wait in state until the table has all that its sources
// held then. After that, which comes first, a record or a change, is up to their sources.
// To fix that, use [LookupAsOf].
func Lookup[K comparable, T, V, Out any](records stream.Keyed[K, T], t Table[K, V], name string,
	combine func(T, V) Out, opts ...Option,
) stream.Stream[Out] {
	return lookup(dag.Keyed[K, T](records), t, name, inner(combine), opts)
}

// LeftLookup is [Lookup] with a result for every record.
func LeftLookup[K comparable, T, V, Out any](records stream.Keyed[K, T], t Table[K, V], name string,
	combine func(T, stream.Maybe[V]) Out, opts ...Option,
) stream.Stream[Out] {
	return lookup(dag.Keyed[K, T](records), t, name, leftOuter(combine), opts)
}

func lookup[K comparable, T, V, Out any](records dag.Keyed[K, T], t Table[K, V], name string, join joiner[T, V, Out], opts []Option) stream.Stream[Out] {
	afterLoad, noWait := slices.Contains(opts, AfterLoad()), slices.Contains(opts, NoWait())
	t.updates = endWatermark(t.updates, name, afterLoad, noWait)
	kind := "look-up"
	if t.broadcast {
		kind = "broadcast look-up"
	}
	step := dag.NewStep(records.Job(), name, kind)
	accept(step, opts, "AfterLoad", "NoWait")
	if afterLoad && noWait {
		step.Errorf("it has both AfterLoad and NoWait")
	}
	recordIn, updateIn := consumeBoth(step, records, t)
	copies, openWaiting, out := dag.NewTable[K, timestamped[V]](step, "rows"), newWaiting[K, T](step), dag.Produce[Out](step)
	step.Timed = records.Stream().Timed()
	step.Open = func(c *operator.Context) (operator.Hooks, error) {
		rows, held, row := dag.Values(c, copies), openWaiting(c), new(timestamped[V])
		enrich := enricher(c, join, out.Open(c), func(_ int64, key hot.Slot, into *stream.Maybe[V]) { load(rows, key, row, into) })
		// A record that waits is filed under a group of this task, as its key's may be
		// the BroadcastGroup. They are due in the order of their arrival.
		home, filed := state.Group((c.Subtask*state.Groups+c.Parallelism-1)/c.Parallelism), []byte(nil)
		release := func(at int64, filed []byte, record *T) {
			if t.broadcast {
				filed = filed[state.GroupBytes:]
			}
			if slot, ok := c.SlotOf(filed); ok {
				enrich(at, slot, record)
			}
		}
		wait := updateIn.AwaitLoad(c, afterLoad || noWait, func() { held.release(task.MaxTime, release) })
		updateIn.Handle(c, func(at int64, key *operator.Key[K], u *update[K, V]) { save(rows, key.Slot, row, at, &u.New) })
		recordIn.Handle(c, func(at int64, key *operator.Key[K], record *T) {
			switch {
			case wait.Over() || noWait:
				enrich(at, key.Slot, record)
			case t.broadcast:
				filed = append(home.Append(filed[:0]), key.Bytes...)
				held.add(filed, held.arrivals, at, record)
			default:
				held.add(key.Bytes, held.arrivals, at, record)
			}
		})
		return operator.Hooks{Hold: func() int64 {
			if wait.Over() || noWait {
				return c.Watermark()
			}
			return task.MinTime // so that no result is late for having waited
		}}, nil
	}
	return stream.Stream[Out](out.Stream())
}

// endWatermark puts the watermark of a look-up's table at the end of time. A step has one
// watermark, the least of its inputs', so that leaves the stream's.
//
// The table has loaded when its sources have given their backlog, or with afterLoad when it
// ends or first goes idle, or with noWait at once.
func endWatermark[T any](s dag.Stream[T], name string, afterLoad, noWait bool) dag.Stream[T] {
	var step *dag.Step
	switch {
	case afterLoad: // The step has a name so that it does not start over after a rescale.
		step = dag.NewStep(s.Job(), name+".load", "load")
	case noWait:
		step = dag.NewUnnamedStep(s.Job(), "fixed watermark")
	default:
		step = dag.NewUnnamedStep(s.Job(), "load")
	}
	in, out := dag.Consume(step, s), dag.Produce[T](step)
	step.LoadsByWatermark = afterLoad || noWait
	step.TrackLoading()
	step.Open = func(c *operator.Context) (operator.Hooks, error) {
		in.Handle(c, out.Open(c))
		return operator.Hooks{Hold: func() int64 {
			if afterLoad && !c.Idle() {
				return task.MinTime
			}
			return task.MaxTime
		}}, nil
	}
	return out.Stream()
}

// enricher returns the function that joins a record to the row that find gives it.
func enricher[Key, T, V, Out any](c *operator.Context, join joiner[T, V, Out], emit operator.Emit[Out],
	find func(at int64, key Key, into *stream.Maybe[V]),
) func(at int64, key Key, record *T) {
	p, result := &pair[T, V]{Left: stream.Maybe[T]{OK: true}}, new(stream.Maybe[Out])
	return func(at int64, key Key, record *T) {
		p.Left.Value = *record
		find(at, key, &p.Right)
		*result = join.try(c, p)
		if result.OK {
			emit(at, &result.Value)
		}
	}
}

// consumeBoth brings each record and the row of its key to one task.
func consumeBoth[K comparable, T, V any](step *dag.Step, records dag.Keyed[K, T], t Table[K, V]) (dag.KeyedInput[K, T], dag.KeyedInput[K, update[K, V]]) {
	if !t.broadcast {
		return dag.ConsumeKeyed(step, records), dag.ConsumeKeyed(step, t.byKey())
	}
	return dag.ConsumeBroadcast(step, records.Stream(), records.KeyOf()), dag.ConsumeBroadcast(step, t.updates.Broadcast(), t.byKey().KeyOf())
}
