package window_test

import (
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

const (
	seeds = 24
	// interval is that of the trials that use EmitEvery.
	interval = 2 * second
)

// A trial is one random way to run a windowed aggregate.
type trial struct {
	*testing.T
	*rand.Rand
	d   *reprisetest.Driver
	out *reprisetest.Output[result]
	// revises says that every change is emitted within an interval.
	revises bool
}

func forSeeds(t *testing.T, name string, run func(*trial)) {
	for seed := range uint64(seeds) {
		t.Run(fmt.Sprintf("%s/seed=%d", name, seed), func(t *testing.T) {
			r := rand.New(rand.NewPCG(seed, 1))
			options := []reprisetest.Option{reprisetest.Seed(seed), reprisetest.Parallelism(1 + r.IntN(3))}
			if seed%3 == 0 {
				options = append(options, reprisetest.Faults())
			}
			d := reprisetest.New(t, options...)
			run(&trial{T: t, Rand: r, d: d, out: reprisetest.NewOutput[result](d)})
		})
	}
}

// collect picks an aggregator and a policy. The job fails if a result is behind its watermark.
func (t *trial) collect(w windowed) {
	switch t.IntN(3) {
	case 0:
		w, t.revises = w.EmitRevisions(), true
	case 1:
		w, t.revises = w.EmitEvery(interval), true
	}
	results := collectors[t.IntN(len(collectors))](w)
	stream.Process(stream.KeyBy(results, func(r result) string { return r.Key }), "on-time",
		func(c *stream.Context[string, result], r result) error {
			if !c.Watermark().IsZero() && c.Time().Before(c.Watermark()) {
				return fmt.Errorf("dated %v, behind the watermark %v", c.Time(), c.Watermark())
			}
			c.Emit(r)
			return nil
		}).To("out", t.out)
}

// disturb now and then does something that must not change the results.
func (t *trial) disturb() {
	switch t.IntN(40) {
	case 0:
		t.d.Crash()
	case 1:
		t.d.Checkpoint()
	case 2:
		t.d.Rescale(1 + t.IntN(3))
	case 3, 4, 5:
		t.d.Advance(interval)
	case 6, 7, 8, 9, 10, 11, 12, 13, 14, 15:
		t.d.Settle()
	}
}

// shown returns what a reader who applies each result in turn has, and what of that is final.
func (t *trial) shown() (all, final contents) {
	all, final = contents{}, contents{}
	for _, r := range t.out.Records() {
		c := cellOf(r)
		require.NotContains(t, final, c, "a result followed the final one")
		switch {
		case r.Retracted:
			require.Contains(t, all, c, "what was never shown was retracted")
			delete(all, c)
		case r.Final:
			all[c], final[c] = r.Value, r.Value
		default:
			require.True(t, t.revises, "a revision was not asked for")
			require.Subset(t, r.Value, all[c], "a revision lost records")
			all[c] = r.Value
		}
	}
	return all, final
}

func (t *trial) finish(want contents) {
	if t.revises {
		t.d.Settle()
		t.d.Advance(interval)
		all, _ := t.shown()
		require.Equal(t, want, all, "before the end of the input")
	}
	t.d.Finish()
	all, final := t.shown()
	require.Equal(t, want, final)
	require.Equal(t, want, all, "a revision was neither made final nor retracted")
	require.Zero(t, t.d.StateSize())
}

func TestAnyOrderWithinTheGraceGivesTheBatchResult(t *testing.T) {
	for _, s := range shapes() {
		forSeeds(t, s.name, func(t *trial) {
			grace, delay := t.IntN(10), t.IntN(4)
			events := randomEvents(t.Rand, s.unit, grace+delay)
			in, job := reprisetest.NewSplitInput[event](t.d, 1+t.IntN(3)), stream.NewJob("test")
			timed := stream.From(job, "in", in).EventTime(timeOf, time.Duration(delay)*s.unit)
			t.collect(stream.KeyBy(timed, keyOf).Window(s.windows).Grace(time.Duration(grace) * s.unit))
			t.d.Start(job)
			for _, e := range events {
				in.Queue(e)
				t.disturb()
			}
			t.finish(s.batch(events))
			require.Zero(t, t.d.Counter("late-records"))
		})
	}
}

// An arrival is a record with the time up to which windows had closed when it came.
type arrival struct {
	event
	horizon time.Duration
}

// feedBeyondGrace sends records of which many miss some or all of their windows. The
// late output is nil in the trials that do without, and so can combine.
func (t *trial) feedBeyondGrace(s shape, keepLate bool) (arrivals []arrival, lateOut *reprisetest.Output[event]) {
	grace := time.Duration(t.IntN(3)) * s.unit
	in, job := reprisetest.NewInput[event](t.d), stream.NewJob("test")
	w := stream.KeyBy(stream.From(job, "in", in).EventTime(timeOf, 0, stream.SourceWatermarks()), keyOf).Window(s.windows).Grace(grace)
	if keepLate {
		var late stream.Stream[event]
		t.collect(w.Late(&late))
		lateOut = reprisetest.NewOutput[event](t.d)
		late.To("late", lateOut)
	} else {
		t.collect(w)
	}
	t.d.Start(job)
	horizon := time.Duration(math.MinInt64)
	for _, e := range randomEvents(t.Rand, s.unit, 20) {
		in.Queue(e)
		arrivals = append(arrivals, arrival{e, horizon})
		t.disturb()
		if t.IntN(3) == 0 {
			in.Watermark(timeOf(e))
			horizon = max(horizon, e.At-grace)
		}
	}
	return arrivals, lateOut
}

func (t *trial) requireLate(want []event, out *reprisetest.Output[event]) {
	require.EqualValues(t, len(want), t.d.Counter("late-records"))
	if out != nil {
		require.ElementsMatch(t, want, out.Records())
	}
}

func TestARecordCountsInThoseOfItsWindowsThatAreOpen(t *testing.T) {
	for _, s := range gridShapes() {
		forSeeds(t, s.name, func(t *trial) {
			arrivals, lateOut := t.feedBeyondGrace(s, t.IntN(2) == 0)
			want, late := contents{}, []event(nil)
			for _, a := range arrivals {
				open := slices.DeleteFunc(s.cells(a.event, nil), func(c cell) bool { return c.End <= a.horizon })
				for _, c := range open {
					want[c] = insertID(want[c], a.event)
				}
				if len(open) == 0 {
					late = append(late, a.event)
				}
			}
			t.finish(want)
			t.requireLate(late, lateOut)
		})
	}
}

func TestARecordIsLateForSlidingWindowsOnceItsOwnHasClosed(t *testing.T) {
	s := sliding(6 * second)
	forSeeds(t, s.name, func(t *trial) {
		arrivals, lateOut := t.feedBeyondGrace(s, t.IntN(2) == 0)
		var counted, late []event
		for _, a := range arrivals {
			if a.At < a.horizon {
				late = append(late, a.event)
			} else {
				counted = append(counted, a.event)
			}
		}
		t.finish(s.batch(counted))
		t.requireLate(late, lateOut)
	})
}

func TestSessionsAreThoseOfTheRecordsThatWereNotLate(t *testing.T) {
	s := session(3 * second)
	forSeeds(t, s.name, func(t *trial) {
		arrivals, lateOut := t.feedBeyondGrace(s, true)
		t.d.Settle()
		var counted []event
		for _, a := range arrivals {
			if slices.Contains(lateOut.Records(), a.event) {
				require.Less(t, a.At, a.horizon, "a record within the grace period was late")
			} else {
				counted = append(counted, a.event)
			}
		}
		t.finish(s.batch(counted))
		require.EqualValues(t, len(arrivals)-len(counted), t.d.Counter("late-records"))
	})
}

func TestProcessingTimeGivesTheBatchResultOfTheTimesOfArrival(t *testing.T) {
	for _, s := range shapes() {
		if s.unit > second {
			continue // days tick for every minute, and have a test of their own
		}
		forSeeds(t, s.name, func(t *trial) {
			in, job := reprisetest.NewSplitInput[event](t.d, 1+t.IntN(3)), stream.NewJob("test")
			t.collect(stream.KeyBy(stream.From(job, "in", in), keyOf).Window(s.windows).ProcessingTime())
			t.d.Start(job)
			events := randomEvents(t.Rand, s.unit, 0)
			events = events[:min(len(events), 20)]
			for i := range events {
				t.d.Advance(time.Duration(t.IntN(3)) * s.unit)
				events[i].At = time.Duration(t.d.Now().UnixNano())
				in.Send(events[i])
				t.disturb()
			}
			t.d.Advance(20 * s.unit)
			_, final := t.shown()
			require.Equal(t, s.batch(events), final, "the clock alone closes the windows")
			t.finish(final)
		})
	}
}

func TestCountingWindowsTakeAKeysRecordsInTheOrderOfArrival(t *testing.T) {
	forSeeds(t, "counting", func(t *trial) {
		size, events := 1+t.IntN(5), randomEvents(t.Rand, second, 20)
		in, job := reprisetest.NewInput[event](t.d), stream.NewJob("test")
		t.collect(stream.KeyBy(stream.From(job, "in", in), keyOf).Window(stream.Counting(size)))
		t.d.Start(job)
		want, got := map[string][][]int{}, map[string][][]int{}
		for _, e := range events {
			in.Queue(e)
			t.disturb()
			if n := len(want[e.Key]); n == 0 || len(want[e.Key][n-1]) == size {
				want[e.Key] = append(want[e.Key], nil)
			}
			last := &want[e.Key][len(want[e.Key])-1]
			*last = insertID(*last, e)
		}
		t.d.Finish()
		for _, r := range t.out.Records() {
			if r.Final {
				got[r.Key] = append(got[r.Key], r.Value)
			}
		}
		require.Equal(t, want, got)
		require.Zero(t, t.d.StateSize())
	})
}

func TestTheLastResultOfARunningAggregateHasAllOfAKeysRecords(t *testing.T) {
	forSeeds(t, "running", func(t *trial) {
		in, job := reprisetest.NewSplitInput[event](t.d, 1+t.IntN(3)), stream.NewJob("test")
		t.collect(stream.KeyBy(stream.From(job, "in", in).EventTime(timeOf, 0), keyOf).Running().EmitFinal())
		t.d.Start(job)
		want, got := map[string][]int{}, map[string][]int{}
		for _, e := range randomEvents(t.Rand, second, 20) {
			in.Queue(e)
			t.disturb()
			want[e.Key] = insertID(want[e.Key], e)
		}
		t.d.Finish()
		for _, r := range t.out.Records() {
			require.Subset(t, r.Value, got[r.Key])
			got[r.Key] = r.Value
		}
		require.Equal(t, want, got)
		if !t.revises {
			require.Len(t, t.out.Records(), len(want))
		}
	})
}
