package host_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise"
	"github.com/reprise-stream/reprise/connector/host"
	"github.com/reprise-stream/reprise/reprisetest"
	"github.com/reprise-stream/reprise/stream"
	"github.com/reprise-stream/reprise/table"
)

// A price is a row that requests look up.
type price struct{ Item, Cents int }

// roundabout takes a number through every kind of step that keeps its request, in no order, to its square.
func roundabout(job *stream.Job, prices *reprisetest.Input[price]) func(stream.Stream[int]) stream.Stream[int] {
	itself := func(n int) int { return n }
	return func(numbers stream.Stream[int]) stream.Stream[int] {
		numbers = stream.FlatMap(numbers, func(n int, emit func(int)) { emit(-1); emit(n) }).Filter(func(n int) bool { return n >= 0 })
		numbers = stream.Call(numbers.Rebalance(), "call", func(_ context.Context, n int) (int, error) { return n, nil }, stream.Unordered())
		rows := table.From(stream.KeyBy(stream.From(job, "prices", prices), func(p price) int { return p.Item }), "rows")
		squares := table.Lookup(stream.KeyBy(numbers, itself), rows, "look-up", func(_ int, p price) int { return p.Cents })
		odd := stream.NewSideOutput[int]()
		even := stream.Process(stream.KeyBy(squares, func(n int) int { return n % 7 }), "split", func(c *stream.Context[int, int], n int) error {
			if n%2 == 0 {
				c.Emit(n)
			} else {
				odd.Emit(c, n)
			}
			return nil
		}, odd)
		return stream.Deduplicate(stream.KeyBy(stream.Union(even, odd.Stream()), itself), "once")
	}
}

func TestARecordKeepsItsRequestThroughStepsAndCrashes(t *testing.T) {
	for seed := range uint64(6) {
		d, job := reprisetest.New(t, reprisetest.Seed(seed), reprisetest.Parallelism(1+int(seed%3)), reprisetest.Faults()), stream.NewJob("squares")
		in, prices, out := reprisetest.NewInput[host.Message[int]](d), reprisetest.NewInput[price](d), reprisetest.NewOutput[host.Message[int]](d)
		host.Messages(roundabout(job, prices)(host.Values(stream.From(job, "in", in)))).To("out", out)
		var want []host.Message[int]
		var requests []host.Message[int]
		for _, n := range rand.New(rand.NewPCG(seed, 0)).Perm(600) {
			id := host.CallID{Caller: seed, Number: uint64(n + 1)}
			requests, want = append(requests, host.Message[int]{ID: id, Value: n}), append(want, host.Message[int]{ID: id, Value: n * n})
			prices.Queue(price{n, n * n})
		}
		in.Queue(requests[:400]...) // These wait for the table.
		d.Start(job)
		d.Rescale(2)
		in.Send(requests[400:]...)
		require.ElementsMatch(t, want, out.Take(), "seed %d", seed)
	}
}

func TestWhatATimerEmitsBelongsToNoRequest(t *testing.T) {
	d, job := reprisetest.New(t, reprisetest.Parallelism(1)), stream.NewJob("timers")
	in, out, letters := reprisetest.NewInput[host.Message[int]](d), reprisetest.NewOutput[host.Message[int]](d), reprisetest.NewOutput[stream.DeadLetter](d)
	job.DeadLetters("letters", letters)
	byNumber := stream.KeyBy(host.Values(stream.From(job, "in", in)), func(n int) int { return n })
	host.Messages(stream.Process(byNumber, "late", func(c *stream.Context[int, int], n int) error {
		c.SetClockTimer(c.Now().Add(time.Duration(n) * time.Second)) // With 0 it fires within the request's batch.
		c.Emit(n)
		return nil
	}, stream.OnTimer(func(c *stream.Context[int, int], _ stream.Timer) error {
		c.Emit(-1)
		return nil
	}))).To("out", out)
	d.Start(job)
	requests := []host.Message[int]{{ID: host.CallID{Number: 1}, Value: 0}, {ID: host.CallID{Number: 2}, Value: 1}}
	in.Send(requests...)
	d.Advance(time.Minute)
	assert.Equal(t, requests, out.Take())
	failed := letters.Take()
	require.Len(t, failed, 2)
	assert.Contains(t, failed[0].Cause, "belongs to no request")
}

func TestAStepThatLosesItsRequestsIsNamed(t *testing.T) {
	job := stream.NewJob("counts")
	host.NewService[int, int64](job, "count").Handle(func(numbers stream.Stream[int]) stream.Stream[int64] {
		counts := stream.Count(stream.KeyBy(numbers, func(n int) int { return n }).Running().EmitRevisions(), "counts")
		return stream.Map(counts, func(r stream.Result[int, int64]) int64 { return r.Value })
	})
	_, err := reprise.Start(t.Context(), job, defaults(t.TempDir()))
	assert.ErrorContains(t, err, `the records of step "counts" do not belong to requests`)
}

func TestTheCallerHearsWhereverItsRequestFails(t *testing.T) {
	for _, options := range [][]host.ServiceOption{nil, {host.RememberFor(time.Hour)}} {
		job := stream.NewJob("checks")
		job.DeadLetters("letters", new(list[stream.DeadLetter]).sink())
		service := host.NewService[string, string](job, "check", options...)
		check := func(step, text string) (string, error) {
			if text == step {
				return "", errors.New("refused by the " + step)
			}
			return text, nil
		}
		service.Handle(func(texts stream.Stream[string]) stream.Stream[string] {
			texts = stream.TryMap(texts, func(text string) (string, error) { return check("map", text) })
			texts = stream.Call(texts, "call", func(_ context.Context, text string) (string, error) { return check("call", text) }, stream.Retries(0, 0))
			byText := stream.KeyBy(texts, func(text string) string {
				if _, err := check("key", text); err != nil {
					panic(err)
				}
				return text
			})
			return stream.Process(byText, "process", func(c *stream.Context[string, string], text string) error {
				c.Emit(text)
				_, err := check("process", text)
				return err
			})
		})
		cfg := defaults(t.TempDir())
		cfg.Parallelism = 3
		start(t, job, cfg)
		for _, step := range []string{"map", "call", "key", "process"} {
			_, err := service.Call(t.Context(), step)
			require.ErrorIs(t, err, host.ErrFailed)
			assert.ErrorContains(t, err, "refused by the "+step)
		}
		reply, err := service.Call(t.Context(), "fine")
		require.NoError(t, err)
		assert.Equal(t, "fine", reply)
	}
}

func TestAFailureOffTheWayToTheRepliesFailsNoRequest(t *testing.T) {
	job := stream.NewJob("branches")
	job.DeadLetters("letters", host.Callback(func(context.Context, string, stream.DeadLetter) error { return nil }))
	check := func(s stream.Stream[int], err error) stream.Stream[int] { // Both its steps come from one line.
		return stream.TryMap(s, func(n int) (int, error) { return n, err })
	}
	service := host.NewService[int, int](job, "echo")
	service.Handle(func(requests stream.Stream[int]) stream.Stream[int] {
		check(requests, errors.New("refused")).To("audit", host.Callback(func(context.Context, string, int) error { return nil }))
		return check(requests, nil)
	})
	start(t, job, config(t.TempDir()))
	reply, err := service.Call(t.Context(), 7)
	require.NoError(t, err)
	assert.Equal(t, 7, reply)
}
