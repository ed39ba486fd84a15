package join_test

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/reprisetest"
	"github.com/reprise-stream/reprise/stream"
)

const second = time.Second

// An event's ID is positive, and its time is in seconds.
type event struct {
	ID, Key, At int
	Right       bool
}

func keyOf(e event) int        { return e.Key }
func timeOf(e event) time.Time { return time.Unix(int64(e.At), 0) }

// A pair holds two ids, or 0 for a missing half.
type pair struct{ Left, Right int }

type keyed = stream.Keyed[int, event]

// A kind is a join, and the sides whose records it reports if they have no partner.
type kind struct {
	name        string
	left, right bool
}

var (
	inner = kind{"inner", false, false}
	left  = kind{"left", true, false}
	outer = kind{"outer", true, true}
)

func (k kind) join(l, r keyed, span stream.Span, options ...stream.JoinOption) stream.Stream[pair] {
	switch k {
	case inner:
		return stream.Join(l, r, "join", span, func(l, r event) pair { return pair{l.ID, r.ID} }, options...)
	case left:
		return stream.LeftJoin(l, r, "join", span, func(l event, r stream.Maybe[event]) pair { return pair{l.ID, r.Value.ID} }, options...)
	}
	return stream.OuterJoin(l, r, "join", span, func(l, r stream.Maybe[event]) pair { return pair{l.Value.ID, r.Value.ID} }, options...)
}

// batch joins with two nested loops.
func (k kind) batch(events []event, near func(l, r event) bool) (pairs []pair) {
	matched := map[event]bool{}
	for _, l := range events {
		for _, r := range events {
			if !l.Right && r.Right && l.Key == r.Key && near(l, r) {
				pairs, matched[l], matched[r] = append(pairs, pair{l.ID, r.ID}), true, true
			}
		}
	}
	for _, e := range events {
		switch {
		case matched[e]:
		case k.left && !e.Right:
			pairs = append(pairs, pair{Left: e.ID})
		case k.right && e.Right:
			pairs = append(pairs, pair{Right: e.ID})
		}
	}
	return pairs
}

// An arrival is a record with the watermark, less the grace period, that it met.
type arrival struct {
	event
	horizon int
}

// A span is a stream.Span beside its definition.
type span struct {
	name string
	stream.Span
	batch func(kind, []arrival) (pairs []pair, late []event)
}

func between(lower, upper int) span {
	return span{
		fmt.Sprintf("between %d and %d", lower, upper), stream.Between(time.Duration(lower)*second, time.Duration(upper)*second),
		func(k kind, arrivals []arrival) (_ []pair, late []event) {
			var events []event
			for _, a := range arrivals {
				if a.At < a.horizon {
					late = append(late, a.event)
				} else {
					events = append(events, a.event)
				}
			}
			return k.batch(events, func(l, r event) bool { return lower <= r.At-l.At && r.At-l.At <= upper }), late
		},
	}
}

func sameWindow(windows stream.Windows, size, slide int) span {
	return span{
		fmt.Sprintf("windows of %d by %d", size, slide), stream.SameWindow(windows),
		func(k kind, arrivals []arrival) (pairs []pair, late []event) {
			counted := map[event]bool{}
			for start := -100 * slide; start < 100; start += slide {
				var events []event
				for _, a := range arrivals {
					if start <= a.At && a.At < start+size && start+size > a.horizon {
						events, counted[a.event] = append(events, a.event), true
					}
				}
				pairs = append(pairs, k.batch(events, func(_, _ event) bool { return true })...)
			}
			for _, a := range arrivals {
				if !counted[a.event] {
					late = append(late, a.event)
				}
			}
			return pairs, late
		},
	}
}

func spans() []span {
	return []span{
		between(-3, 3), between(0, 0), between(2, 7), between(-6, -1),
		sameWindow(stream.Tumbling(5*second), 5, 5), sameWindow(stream.Hopping(7*second, 3*second), 7, 3),
	}
}

// A trial is one random way to run a join.
type trial struct {
	*testing.T
	*rand.Rand
	d   *reprisetest.Driver
	job *stream.Job
	out *reprisetest.Output[pair]
}

func forSeeds(t *testing.T, name string, run func(*trial)) {
	for seed := range uint64(12) {
		t.Run(fmt.Sprintf("%s/seed=%d", name, seed), func(t *testing.T) {
			r := rand.New(rand.NewPCG(seed, uint64(len(name))))
			options := []reprisetest.Option{reprisetest.Seed(seed), reprisetest.Parallelism(1 + r.IntN(3))}
			if seed%3 == 0 {
				options = append(options, reprisetest.Faults())
			}
			d := reprisetest.New(t, options...)
			run(&trial{t, r, d, stream.NewJob("test"), reprisetest.NewOutput[pair](d)})
		})
	}
}

func forJoins(t *testing.T, run func(*trial, kind, span)) {
	for _, k := range []kind{inner, left, outer} {
		for _, s := range spans() {
			forSeeds(t, k.name+" "+s.name, func(t *trial) { run(t, k, s) })
		}
	}
}

// events arrive at most disorder behind any other.
func (t *trial) events(disorder int) []event {
	events, turn := make([]event, 1+t.IntN(60)), map[int]int{}
	keys, spread := 1+t.IntN(4), 10+t.IntN(80)
	for i := range events {
		events[i] = event{ID: i + 1, Key: t.IntN(keys), At: t.IntN(spread) - 20, Right: t.IntN(2) == 0}
		turn[i+1] = events[i].At + t.IntN(disorder+1)
	}
	slices.SortStableFunc(events, func(a, b event) int { return cmp.Compare(turn[a.ID], turn[b.ID]) })
	return events
}

// start runs a job that fails if a result is behind its watermark.
func (t *trial) start(pairs stream.Stream[pair]) {
	stream.Process(stream.KeyBy(pairs, func(p pair) pair { return p }), "on-time", func(c *stream.Context[pair, pair], p pair) error {
		if !c.Watermark().IsZero() && c.Time().Before(c.Watermark()) {
			return fmt.Errorf("dated %v, behind the watermark %v", c.Time(), c.Watermark())
		}
		c.Emit(p)
		return nil
	}).To("out", t.out)
	t.d.Start(t.job)
}

// send now and then also does something that must not change the results.
func (t *trial) send(lefts, rights *reprisetest.Input[event], e event) {
	if e.Right {
		rights.Queue(e)
	} else {
		lefts.Queue(e)
	}
	switch n := t.IntN(40); {
	case n == 0:
		t.d.Crash()
	case n == 1:
		t.d.Checkpoint()
	case n == 2:
		t.d.Rescale(1 + t.IntN(3))
	case n < 20:
		t.d.Settle()
	}
}

func sorted(pairs []pair) []pair {
	return slices.SortedFunc(slices.Values(pairs), func(a, b pair) int { return cmp.Or(a.Left-b.Left, a.Right-b.Right) })
}

func TestAnyOrderWithinTheGraceGivesTheBatchResult(t *testing.T) {
	forJoins(t, func(t *trial, k kind, s span) {
		grace, delay := t.IntN(8), t.IntN(4)
		lefts, rights := reprisetest.NewSplitInput[event](t.d, 1+t.IntN(2)), reprisetest.NewSplitInput[event](t.d, 1+t.IntN(2))
		read := func(name string, in *reprisetest.Input[event]) keyed {
			return stream.KeyBy(stream.From(t.job, name, in).EventTime(timeOf, time.Duration(delay)*second), keyOf)
		}
		t.start(k.join(read("lefts", lefts), read("rights", rights), s.Grace(time.Duration(grace)*second)))
		var arrivals []arrival
		for _, e := range t.events(grace + delay) {
			t.send(lefts, rights, e)
			arrivals = append(arrivals, arrival{e, math.MinInt})
		}
		t.d.Finish()
		want, _ := s.batch(k, arrivals)
		require.Equal(t, sorted(want), sorted(t.out.Records()))
		require.Zero(t, t.d.Counter("late-records"))
		require.Zero(t, t.d.StateSize())
	})
}

func TestRecordsBeyondTheGraceAreLateAndSpoilNothing(t *testing.T) {
	forJoins(t, func(t *trial, k kind, s span) {
		// One source feeds both sides, so with one task the join is in its chain.
		grace, in := t.IntN(3), reprisetest.NewInput[event](t.d)
		all := stream.From(t.job, "in", in).EventTime(timeOf, 0, stream.SourceWatermarks())
		side := func(right bool) keyed {
			return stream.KeyBy(all.Filter(func(e event) bool { return e.Right == right }), keyOf)
		}
		var lateLeft, lateRight stream.Stream[event]
		pairs := k.join(side(false), side(true), s.Grace(time.Duration(grace)*second), stream.LateLeft(&lateLeft), stream.LateRight(&lateRight))
		lateOut := reprisetest.NewOutput[event](t.d)
		stream.Union(lateLeft, lateRight).To("late", lateOut)
		t.start(pairs)
		var arrivals []arrival
		horizon := math.MinInt
		for _, e := range t.events(15) {
			t.send(in, in, e)
			arrivals = append(arrivals, arrival{e, horizon})
			if t.IntN(3) == 0 {
				in.Watermark(timeOf(e))
				horizon = max(horizon, e.At-grace)
			}
		}
		t.d.Finish()
		want, late := s.batch(k, arrivals)
		require.Equal(t, sorted(want), sorted(t.out.Records()))
		require.ElementsMatch(t, late, lateOut.Records())
		require.EqualValues(t, len(late), t.d.Counter("late-records"))
		require.Zero(t, t.d.StateSize())
	})
}

func TestForeverPairsRecordsInAnyOrder(t *testing.T) {
	forSeeds(t, "forever", func(t *trial) {
		lefts, rights := reprisetest.NewSplitInput[event](t.d, 2), reprisetest.NewInput[event](t.d)
		t.start(inner.join(stream.KeyBy(stream.From(t.job, "lefts", lefts), keyOf), stream.KeyBy(stream.From(t.job, "rights", rights), keyOf), stream.Forever()))
		events := t.events(1000)
		for _, e := range events {
			t.send(lefts, rights, e)
		}
		t.d.Finish()
		require.Equal(t, sorted(inner.batch(events, func(_, _ event) bool { return true })), sorted(t.out.Records()))
	})
}
