package window

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"github.com/reprise-stream/reprise/encoding"
	"github.com/reprise-stream/reprise/internal/graph/dag"
	"github.com/reprise-stream/reprise/internal/operator"
	"github.com/reprise-stream/reprise/internal/state/hot"
	"github.com/reprise-stream/reprise/task"
)

// A combiner lets go of all it holds when it has this many keys, records, or bytes of keys
// or accumulators. It looks once in measureEvery records, and guesses the last from that one.
const (
	measureEvery       = 128
	maxCombinedBytes   = 8 << 20
	maxCombinedKeys    = 1 << 13
	maxCombinedRecords = 1 << 16
)

// A partial is the aggregate of some records of one key that share all their
// windows, so they are late together or not at all. For sliding windows that takes
// records of the same instant, and for sessions records less than a gap apart that are
// all on time. Its event time is that of the latest, and Spread leads back to the earliest.
// In a slice of a Grid those make no difference, so both are the last to have come.
type partial[K, A any] struct {
	Key             K
	Records, Spread int64
	Acc             A
	// Original is its one record, if that may be late and the job has dead letters.
	Original []byte
}

// A combiner folds records into partials ahead of the shuffle. It stores none,
// because it is flushed before every checkpoint.
//
// It never makes a record late. The aggregator's watermark cannot pass this task's,
// and a partial leaves before any watermark that closes a window of its records.
// One that may be late already leaves at once, for the aggregator to judge. Once the task
// has been idle that is true of all, so with dead letters it then combines no more.
type combiner[K, T, A any] struct {
	c     *operator.Context
	spec  Spec
	add   func(A, T) A
	addTo func(*A, *T)
	// ofCount is that of Functions.
	ofCount func(int64) A
	out     *operator.Output[partial[K, A]]
	// grid is nil unless the windows have one.
	grid *Grid
	// gapSlices has slices of one gap, for sessions. It is dropped for good once the task
	// has been idle or reshaped: the aggregator may then be ahead, and find only some of
	// a slice's records late.
	gapSlices *Grid
	// slice is that of the last record since a flush, and open the times that can join it at once.
	slice, open Span

	late      operator.Emit[T]
	originals *encoding.Codec[T]
	// keepsOriginals says that late records go to dead letters, and wasIdle that any may be late.
	keepsOriginals, wasIdle bool
	original                []byte

	// keys numbers each key and slice, in the order of their coming, and held is by that.
	keys           *hot.Keys[K]
	held           []held[A]
	records, bytes int
	// sizeCodec is nil if accumulators have one size.
	sizeCodec *encoding.Codec[A]
	measured  []byte
	horizon   int64
	// due is the horizon before which all that is held must leave, and latest the highest time in that.
	due, latest int64

	// batchKeys are those of the batch under way. Slots are for a stretch of it.
	batchKeys []K
	slots     [measureEvery]hot.Slot
}

type held[A any] struct {
	times
	acc A
}

// combinerState is what a combiner keeps.
type combinerState struct{ InBursts, WasIdle bool }

func (d *definition[K, T, A, R]) addCombiner(records dag.Keyed[K, T], name string) dag.Keyed[K, partial[K, A]] {
	step := dag.NewUnnamedStep(records.Job(), fmt.Sprintf("combiner of %s", name))
	in, out := dag.Consume(step, records.Stream().Forward()), dag.Produce[partial[K, A]](step)
	step.UsesClock = d.spec.ByClock || step.Timed && !d.spec.Kind.timed()
	taskState := dag.NewTaskState[combinerState](step)
	if !encoding.TraitsOf[T]().Dynamic {
		d.originals, _ = encoding.NewCodec[T]()
	}
	step.Open = func(c *operator.Context) (operator.Hooks, error) {
		b := &combiner[K, T, A]{
			c: c, spec: d.spec, add: d.adder(c), ofCount: d.fn.OfCount, out: out.Collect(c, true),
			keys:    hot.NewTransientKeys(d.keyCodec),
			horizon: d.spec.horizonAt(c.Watermark()), due: task.MaxTime, latest: task.MinTime,
			late: operator.Discarding[T](c, closed()), originals: d.originals, keepsOriginals: d.spec.byEventTime() && c.HasDeadLetters(),
		}
		b.addTo, _ = d.inPlace(c)
		if d.fn.Ignores != nil {
			b.add = unlessIgnored(b.add, d.fn.Ignores)
		}
		if acc := encoding.TraitsOf[A](); acc.References || acc.Text {
			b.sizeCodec, _ = encoding.NewCodec[A]() // The aggregator's table has seen to the error.
		}
		inBursts := !c.Restored.Reshaped
		for _, former := range taskState.Open(c, func() combinerState { return combinerState{b.gapSlices != nil, b.wasIdle} }) {
			inBursts, b.wasIdle = former.InBursts, former.WasIdle
		}
		if grid, ok := d.spec.Kind.Grid(); ok {
			b.grid = grid
		} else if gap := d.spec.Kind.size; d.spec.Kind.shape == Session && inBursts {
			b.gapSlices, _ = Kind{shape: Tumbling, size: gap, slide: gap}.Grid()
		}
		run := operator.Running(c, b.run)
		in.Listen(c, operator.WithKeys(c, operator.Keying[K, T]{Codec: d.keyCodec, KeyOf: records.KeyOf()}, func(batch operator.Batch[T], keys []K) {
			b.batchKeys = keys
			run(batch)
		}))
		hooks := operator.Hooks{Flush: b.flush, MaxFlushDelay: d.spec.maxFlushDelay, Watermark: func(w int64) { b.advance(b.spec.horizonAt(w)) }}
		if d.spec.ByClock {
			hooks.Tick, hooks.NextTimer = b.tick, func() int64 { return b.due }
		}
		return hooks, nil
	}
	return dag.KeyByPointer(out.Stream(), func(p *partial[K, A]) K { return p.Key })
}

// maxFlushDelay returns how long a task may hold a partial. A final result of event time waits for
// the watermark, so it comes no later for that. Any other is late by little, and only under load.
func (s Spec) maxFlushDelay(busy bool) time.Duration {
	const revisionShare, windowShare = 4, 256
	most := time.Duration(math.MaxInt64)
	if s.Policy == AtIntervals {
		most = s.Interval / revisionShare
	}
	if s.ByClock {
		most = min(most, time.Duration(cmp.Or(s.Kind.slide, s.Kind.size)/windowShare))
	}
	if !busy && (s.Policy == AtIntervals || s.ByClock) {
		return 0
	}
	return most
}

// flushIfDue follows a record after which all may have to leave.
func (b *combiner[K, T, A]) flushIfDue(s *operator.Selected, h *held[A], record *T) {
	b.c.Cursor().Set(*s)
	if b.keepsOriginals && (b.due <= b.horizon || b.wasIdle) {
		b.original = appendOriginal(b.original[:0], b.originals, record)
		b.send(h)
		return
	}
	if b.due > b.horizon && b.sizeCodec != nil {
		b.bytes += measureEvery * b.measure(record)
	}
	if b.due <= b.horizon || b.records >= maxCombinedRecords || b.bytes >= maxCombinedBytes {
		b.flush()
	}
}

// measure returns the most that a record can have added to an accumulator.
func (b *combiner[K, T, A]) measure(record *T) int {
	var empty A
	b.measured = b.measured[:0]
	_ = operator.Safely(func() error { // The record has passed, and a partial that cannot be encoded fails later.
		alone := b.add(empty, *record)
		b.measured = b.sizeCodec.Append(b.measured, &alone)
		return nil
	})
	return len(b.measured)
}

func (b *combiner[K, T, A]) advance(horizon int64) {
	b.horizon = max(b.horizon, horizon)
	b.open.Start = max(b.open.Start, b.horizon)
	if b.horizon >= b.due {
		b.flush()
	}
}

// tick leaves the horizon alone: nothing that the clock has dated is ever late.
func (b *combiner[K, T, A]) tick(now int64) {
	if now >= b.due {
		b.flush()
	}
}

func (b *combiner[K, T, A]) flush() { b.send(nil) }

// send emits all that is held, and the original with the partial that is traced. It decodes
// each key again, as the record that it came from may be gone.
func (b *combiner[K, T, A]) send(withOriginal *held[A]) {
	for i := range b.held {
		h := &b.held[i]
		if h.records == 0 {
			continue
		}
		p := b.out.Next()
		if err := b.keys.Decode(hot.Slot(i), &p.Key, b.c.Slab); err != nil {
			b.c.Fail(err)
			break
		}
		p.Records, p.Spread, p.Acc, p.Original = h.records, h.latest-h.earliest, h.acc, nil
		if b.ofCount != nil {
			p.Acc = b.ofCount(h.records)
		}
		if h == withOriginal && h.records == 1 {
			p.Original = b.original
		}
		b.out.Emit(h.latest)
	}
	b.out.Pass() // before the original is overwritten
	b.keys.Reset()
	clear(b.held)
	b.held = b.held[:0]
	b.slice, b.open = Span{}, Span{}
	b.records, b.bytes, b.due, b.latest = 0, 0, task.MaxTime, task.MinTime
	if b.c.Idle() {
		b.gapSlices, b.wasIdle = nil, true
	}
}
