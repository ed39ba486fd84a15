package stream_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/reprisetest"
	"github.com/reprise-stream/reprise/stream"
	"github.com/reprise-stream/reprise/stream/agg"
)

type spending struct {
	Key   int
	Cents int64
	At    time.Time
}

func spent(span time.Duration) func(stream.Stream[spending]) stream.Stream[int64] {
	return func(s stream.Stream[spending]) stream.Stream[int64] {
		sum := stream.NewSlidingState("sum", span, agg.Sum(func(cents int64) int64 { return cents }))
		return stream.Process(stream.KeyBy(s, func(s spending) int { return s.Key }), "spent", func(c *stream.Context[int, int64], s spending) error {
			sum.Add(c, s.Cents)
			c.Emit(sum.Get(c))
			return nil
		}, sum)
	}
}

func TestASlidingStateIsTheSumOfItsSpan(t *testing.T) {
	const delay = 50 * time.Second
	for seed := range uint64(12) {
		random, byClock := rand.New(rand.NewPCG(seed, 0)), seed%2 == 0
		span := []time.Duration{time.Second, 7 * time.Second, 100 * time.Second}[seed%3]
		d, job := reprisetest.New(t, reprisetest.Seed(seed), reprisetest.Parallelism(2), reprisetest.Faults()), stream.NewJob("sliding")
		in, out := reprisetest.NewInput[spending](d), reprisetest.NewOutput[int64](d)
		records := stream.From(job, "in", in)
		if !byClock {
			records = records.EventTime(func(s spending) time.Time { return s.At }, delay)
		}
		spent(span)(records).To("out", out)
		d.Start(job)

		var all []spending
		latest := time.Unix(-100, 0) // Slices must work before 1970 too.
		for range 200 {
			step := time.Duration(random.IntN(3)) * time.Second
			latest = latest.Add(step)
			s := spending{random.IntN(2), random.Int64N(1000), latest.Add(-time.Duration(random.IntN(50)) * time.Second)}
			if byClock {
				d.Advance(step)
				s.At = d.Now()
			}
			all = append(all, s)
			var want int64
			for _, other := range all {
				if other.Key == s.Key && !other.At.After(s.At) && s.At.Sub(other.At) < span {
					want += other.Cents
				}
			}
			in.Send(s)
			require.Equal(t, []int64{want}, out.Take(), "seed %d, record %d", seed, len(all))
		}
		require.Positive(t, d.StateSize())
		d.Advance(span)
		d.Finish()
		assert.Zero(t, d.StateSize(), "seed %d", seed)
	}
}

func TestALateRecordGetsAWholeSpan(t *testing.T) {
	d, job := reprisetest.New(t, reprisetest.Parallelism(1)), stream.NewJob("late")
	in, out := reprisetest.NewInput[spending](d), reprisetest.NewOutput[int64](d)
	spent(10*time.Second)(stream.From(job, "in", in).EventTime(func(s spending) time.Time { return s.At }, 0)).To("out", out)
	d.Start(job)
	for _, s := range []struct{ at, cents, want int64 }{
		{100, 1, 1}, {106, 10, 11}, {115, 100, 110},
		{107, 1000, 1011}, // Late by less than the span, it is exact.
		{122, 0, 100},
		{90, 5, 1015}, // This counts as of 112.
	} {
		in.Send(spending{Cents: s.cents, At: time.Unix(s.at, 0)})
		assert.Equal(t, []int64{s.want}, out.Take(), "at %d", s.at)
	}
}

func TestASlidingStateNeedsASpanAndAnAggregatorThatMerges(t *testing.T) {
	_, err := reprisetest.Run(nil, spent(0))
	assert.ErrorContains(t, err, `state "sum" needs a positive span`)
	_, err = reprisetest.Run(nil, func(s stream.Stream[int]) stream.Stream[int] {
		count := agg.Count[int]()
		count.Merge = nil
		return stream.Process(stream.KeyBy(s, func(n int) int { return n }), "count",
			func(*stream.Context[int, int], int) error { return nil }, stream.NewSlidingState("count", time.Second, count))
	})
	assert.ErrorContains(t, err, "needs an aggregator with Add, Merge and Result")
}

func ExampleSlidingState() {
	type payment struct {
		Minute, Cents int64
	}
	totals, err := reprisetest.Run([]payment{{0, 5}, {4, 20}, {9, 100}, {12, 1}}, func(payments stream.Stream[payment]) stream.Stream[int64] {
		dated := payments.EventTime(func(p payment) time.Time { return time.Unix(60*p.Minute, 0) }, 0)
		byCard := stream.KeyBy(dated, func(payment) string { return "ada" })
		spent := stream.NewSlidingState("spent", 10*time.Minute, agg.Sum(func(p payment) int64 { return p.Cents }))
		return stream.Process(byCard, "limit", func(c *stream.Context[string, int64], p payment) error {
			spent.Add(c, p)
			c.Emit(spent.Get(c))
			return nil
		}, spent)
	})
	fmt.Println(totals, err)
	// Output: [5 25 125 121] <nil>
}
