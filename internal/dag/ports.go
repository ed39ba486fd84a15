package dag

import (
	"errors"

	"github.com/reprise-stream/reprise/encoding"
	"github.com/reprise-stream/reprise/internal/operator"
	"github.com/reprise-stream/reprise/internal/state"
)

// An Input is a stream that a step reads.
type Input[T any] struct{ port int }

// Consume makes a step read a stream. A step may read several; its watermark is
// the least of theirs.
func Consume[T any](step *Step, s Stream[T]) Input[T] {
	in := Input[T]{port: step.inputs}
	step.Timed = s.Timed() && (step.Timed || in.port == 0)
	step.inputs++
	if s.Job() != step.job {
		step.Errorf("it reads a stream of another job")
		return in
	}
	for _, b := range s.branches {
		step.links = append(step.links, link{
			from: b.from, fromPort: b.port, port: in.port, spread: b.spread,
			wire: func() (operator.Wire, encoding.Schema, error) {
				return newWire(operator.TypedWire[T]{Broadcast: b.spread == broadcast, Router: b.router, To: step.label})
			},
		})
	}
	return in
}

func newWire[T any](wire operator.TypedWire[T]) (_ operator.Wire, schema encoding.Schema, err error) {
	if wire.Codec, err = encoding.NewCodec[T](); err != nil {
		return nil, schema, err
	}
	return wire, wire.Codec.Schema(), nil
}

// Handle sets what the task does with each record. A panic in it is blamed on the
// record, so users' functions need no guard here.
func (in Input[T]) Handle(c *operator.Context, handle operator.Emit[T]) {
	operator.Handle(c, in.port, handle)
}

// AwaitLoad is that of operator.Context.
func (in Input[T]) AwaitLoad(c *operator.Context, byWatermark bool, release func()) *operator.Wait {
	return c.AwaitLoad(in.port, byWatermark, release)
}

// HandleWatched is Handle for a handler that keeps an operator.Watch.
func (in Input[T]) HandleWatched(c *operator.Context, watch *operator.Watch[T], handle operator.Emit[T]) {
	operator.HandleWatched(c, in.port, watch, handle)
}

// A KeyedInput is a stream that a step reads partitioned by key.
type KeyedInput[K, T any] struct {
	// Codec encodes the key.
	Codec *encoding.Codec[K]
	input Input[T]
	keyOf func(*T) K
}

// ConsumeKeyed makes a step read the records whose keys its task owns. Equal keys
// of one type meet in the same task, whichever input they come by.
func ConsumeKeyed[K, T any](step *Step, k Keyed[K, T]) KeyedInput[K, T] {
	codec, first := KeyCodec[K](step, "its key"), len(step.links)
	input := Consume(step, k.stream.Route(operator.ByKey(codec, k.keyOf)))
	for i := range step.links[first:] {
		step.links[first+i].inPlace = k.local
	}
	if step.keyed = true; codec != nil {
		step.keySchema = codec.Schema()
	}
	return KeyedInput[K, T]{Codec: codec, input: input, keyOf: k.keyOf}
}

var errStrayKey = errors.New("a record's key changed on its way between tasks; " +
	"the key function must depend only on the encoded fields of the record")

// Handle is like Input.Handle. The key is borrowed like the record.
func (in KeyedInput[K, T]) Handle(c *operator.Context, handle func(at int64, key *operator.Key[K], record *T)) {
	in.HandleWarm(c, Lookups{}, handle)
}

// Lookups says where the handler of a record looks up its key.
type Lookups struct {
	Tables []state.Table
	// CellOf, if set, lends the key in those tables from that of the record.
	CellOf func(key []byte, at int64) []byte
}

// HandleWarm is a faster Handle, which warms the state of a few records before it handles them.
func (in KeyedInput[K, T]) HandleWarm(c *operator.Context, lookups Lookups, handle func(at int64, key *operator.Key[K], record *T)) {
	keyOf, warmer := in.keyOf, operator.NewWarmer(lookups.Tables)
	// The first key is for records that were not foreseen. The next belongs to foreseen[0].
	keys, next := []*operator.Key[K]{in.NewKey()}, 0
	var foreseen []T
	if len(lookups.Tables) > 0 {
		operator.Foresee(c, in.input.port, func(times []int64, records []T) {
			for len(keys) <= len(records) {
				keys = append(keys, in.NewKey())
			}
			foreseen, next = nil, 1
			for i, key := range keys[1 : 1+len(records)] {
				if key.Set(keyOf(&records[i])); lookups.CellOf == nil {
					warmer.Add(key.Bytes)
				} else {
					warmer.Add(lookups.CellOf(key.Bytes, times[i]))
				}
			}
			warmer.Warm()
			foreseen = records
		})
	}
	in.input.Handle(c, func(at int64, record *T) {
		key := keys[0]
		if len(foreseen) > 0 && record == &foreseen[0] {
			key, next, foreseen = keys[next], next+1, foreseen[1:]
		} else {
			key.Set(keyOf(record))
		}
		if key.Group().Owner(c.Parallelism) != c.Subtask {
			c.Fail(errStrayKey)
			return
		}
		handle(at, key, record)
	})
}

// AwaitLoad is like Input.AwaitLoad.
func (in KeyedInput[K, T]) AwaitLoad(c *operator.Context, byWatermark bool, release func()) *operator.Wait {
	return in.input.AwaitLoad(c, byWatermark, release)
}

// NewKey returns a key for the step's own use, such as to Load a timer's.
func (in KeyedInput[K, T]) NewKey() *operator.Key[K] { return operator.NewKey(in.Codec) }

// An Output is a stream that a step makes.
type Output[T any] struct {
	step *Step
	port int
}

// Produce adds an output to a step. The first is the main one, and any others are
// side outputs. All carry the step's watermark.
func Produce[T any](step *Step) Output[T] {
	step.outputs++
	return Output[T]{step: step, port: step.outputs - 1}
}

// Stream returns the output for other steps to read, any number of them.
func (out Output[T]) Stream() Stream[T] {
	return Stream[T]{job: out.step.job, branches: []branch[T]{{from: out.step, port: out.port}}}
}

// Open returns the task's way to emit. What is emitted escapes, so keep it in the
// operator's own struct, or each record allocates.
func (out Output[T]) Open(c *operator.Context) operator.Emit[T] {
	return operator.Emitter[T](c, out.port)
}

// Divert is Open for an output of records that the step leaves out. If no step reads it,
// they go to dead letters or the log.
func (out Output[T]) Divert(c *operator.Context, reason operator.Reason) operator.Emit[T] {
	return operator.Diverting[T](c, out.port, reason)
}
