package host_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise"
	"github.com/reprise-stream/reprise/connector/host"
	"github.com/reprise-stream/reprise/stream"
)

// config takes no checkpoint before the end, so all that a test sees was released early.
func config(dir string) reprise.Config {
	cfg := reprise.DefaultConfig()
	cfg.Memory, cfg.StateDir, cfg.CheckpointInterval, cfg.FailureTimeout = 4<<20, dir, time.Hour, time.Minute
	cfg.SinkCommit, cfg.RestartBackoff = reprise.CommitImmediately, time.Millisecond
	cfg.CloseTimeout = 0 // Close stands in for a crash.
	return cfg
}

func start(t *testing.T, job *stream.Job, cfg reprise.Config) *reprise.Execution {
	t.Helper()
	engine, err := reprise.Start(t.Context(), job, cfg)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, engine.Close()) })
	return engine
}

// A draw is a number with its turn and a random number, which a replay must repeat.
type draw struct {
	Number, Turn int
	Rand         uint64
}

type delivery struct {
	id string
	draw
}

func drawing(numbers stream.Stream[int]) stream.Stream[draw] {
	turns := stream.NewValueState[int]("turns")
	return stream.Process(stream.KeyBy(numbers, func(int) bool { return true }), "draw", func(c *stream.Context[bool, draw], n int) error {
		turn, _ := turns.Get(c)
		turns.Set(c, turn+1)
		c.Emit(draw{n, turn + 1, c.Rand().Uint64()})
		return nil
	}, turns)
}

func lottery(deliver func(delivery) error) (*stream.Job, *host.Input[int]) {
	job := stream.NewJob("lottery")
	in := host.NewInput[int](job, "numbers")
	drawing(in.Stream()).To("draws", host.Callback(func(_ context.Context, id string, d draw) error { return deliver(delivery{id, d}) }))
	return job, in
}

func into(out chan delivery) func(delivery) error {
	return func(d delivery) error { out <- d; return nil }
}

func receive(t *testing.T, out chan delivery, n int) (got []delivery) {
	t.Helper()
	for len(got) < n {
		select {
		case d := <-out:
			got = append(got, d)
		case <-time.After(time.Minute):
			require.FailNow(t, "the output has stalled", "after %d of %d", len(got), n)
		}
	}
	return got
}

func TestPushesComeOutInOrderWithoutACheckpoint(t *testing.T) {
	out := make(chan delivery, 1000)
	job, in := lottery(into(out))
	engine := start(t, job, config(t.TempDir()))
	var last *host.Ack
	for n := range cap(out) {
		var err error
		last, err = in.PushAsync(t.Context(), n)
		require.NoError(t, err)
	}
	<-last.Done()
	require.NoError(t, last.Wait(t.Context()))
	for n, d := range receive(t, out, cap(out)) {
		require.Equal(t, n, d.Number)
	}
	assert.Zero(t, engine.Status().Checkpoints)

	require.NoError(t, in.End(t.Context()))
	require.NoError(t, engine.Wait())
	assert.Empty(t, out)
	assert.ErrorIs(t, in.Push(t.Context(), 1), host.ErrEnded)
}

func TestANewProcessGetsNoRecordAgain(t *testing.T) {
	out, cfg := make(chan delivery, 100), config(t.TempDir())
	job, in := lottery(into(out))
	engine := start(t, job, cfg)
	for n := range 10 {
		require.NoError(t, in.Producer("orders").Push(t.Context(), uint64(n), n))
	}
	receive(t, out, 10)
	require.NoError(t, engine.Close())

	job, in = lottery(into(out))
	engine = start(t, job, cfg)
	for _, n := range []int{9, 3, 10, 10} {
		require.NoError(t, in.Producer("orders").Push(t.Context(), uint64(n), n))
	}
	require.NoError(t, in.End(t.Context()))
	require.NoError(t, engine.Wait())
	after := receive(t, out, 1)
	assert.Equal(t, [2]int{10, 11}, [2]int{after[0].Number, after[0].Turn})
	assert.Empty(t, out)
}

func TestAnInputThatHasEndedAnswersWhileAnotherGoesOn(t *testing.T) {
	for _, restart := range []string{"none", "from the journal", "from a checkpoint"} {
		t.Run(restart, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
			defer cancel()
			out, cfg := make(chan delivery, 10), config(t.TempDir())
			begin := func() (engine *reprise.Execution, first, second *host.Input[int]) {
				job, first := lottery(into(out))
				second = host.NewInput[int](job, "others")
				second.Stream().To("none", host.Callback(func(context.Context, string, int) error { return nil }))
				return start(t, job, cfg), first, second
			}
			engine, first, second := begin()
			require.NoError(t, first.End(ctx))
			if restart == "from a checkpoint" {
				require.NoError(t, engine.Savepoint(ctx, t.TempDir()))
			}
			if restart != "none" {
				require.NoError(t, engine.Close())
				engine, first, second = begin()
			}
			require.NoError(t, first.End(ctx))
			err := first.Push(ctx, 1)
			require.ErrorIs(t, err, host.ErrEnded)
			assert.ErrorContains(t, err, `input "numbers": it has ended`)
			require.NoError(t, second.Push(ctx, 2))
			require.NoError(t, second.End(ctx))
			require.NoError(t, engine.Wait())
			assert.Empty(t, out)
		})
	}
}

func TestACallbackThatFailsGetsThatRecordAgainAndNoOther(t *testing.T) {
	var numbers []int
	job, in := lottery(func(d delivery) error {
		numbers = append(numbers, d.Number)
		if len(numbers) == 3 {
			return errors.New("not now")
		}
		return nil
	})
	engine := start(t, job, config(t.TempDir()))
	for n := range 4 {
		require.NoError(t, in.Push(t.Context(), n))
	}
	require.NoError(t, in.End(t.Context()))
	require.NoError(t, engine.Wait())
	assert.Equal(t, []int{0, 1, 2, 2, 3}, numbers)
}

func TestASlowJobHoldsPushesBack(t *testing.T) {
	job, stuck := stream.NewJob("slow"), make(chan struct{})
	in := host.NewInput[string](job, "texts")
	in.Stream().Filter(func(string) bool { <-stuck; return false }).To("none", host.Callback(func(context.Context, string, string) error { return nil }))
	engine := start(t, job, config(t.TempDir()))
	text, pushed := strings.Repeat("x", 8<<20), 0
	for ; pushed < 100; pushed++ {
		ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
		_, err := in.PushAsync(ctx, text)
		cancel()
		if err != nil {
			assert.ErrorIs(t, err, context.DeadlineExceeded)
			break
		}
	}
	close(stuck)
	assert.Less(t, pushed, 12)
	require.NoError(t, in.End(t.Context()))
	require.NoError(t, engine.Wait())
	assert.Equal(t, int64(pushed), engine.Status().Records)
}

func TestMistakesAreNamed(t *testing.T) {
	job := stream.NewJob("texts")
	in := host.NewInput[string](job, "texts")
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	assert.ErrorContains(t, in.Push(cancelled, ""), `input "texts": the job has not started`)
	assert.ErrorContains(t, in.Push(t.Context(), strings.Repeat("x", 17<<20)), "over the limit of 16777216")
	assert.ErrorContains(t, in.Producer(strings.Repeat("x", 257)).Push(t.Context(), 1, ""), "over the limit of 256")
	in.Stream().Parallelism(2)
	assert.ErrorContains(t, reprise.Run(t.Context(), job), "has one task")

	job = stream.NewJob("channels")
	assert.ErrorContains(t, host.NewInput[chan int](job, "channels").Push(t.Context(), nil), "cannot be encoded")
	_, err := host.NewService[int, int](job, "mute").Call(t.Context(), 1)
	assert.ErrorContains(t, err, "call Handle or Reply")
}

// tickets answers each request with how many there have been.
func tickets() (*stream.Job, *host.Service[string, int]) {
	job, count := stream.NewJob("tickets"), stream.NewValueState[int]("count")
	service := host.NewService[string, int](job, "next")
	byQueue := stream.KeyBy(service.Requests(), func(m host.Message[string]) string { return m.Value })
	service.Reply(stream.Process(byQueue, "count", func(c *stream.Context[string, host.Message[int]], m host.Message[string]) error {
		n, _ := count.Get(c)
		count.Set(c, n+1)
		c.Emit(host.Message[int]{ID: m.ID, Value: n + 1})
		return nil
	}, count))
	return job, service
}

func TestEveryRequestIsHandledOnceAndAnsweredThroughFailures(t *testing.T) {
	for _, stability := range []reprise.SinkStability{reprise.Journalled, reprise.Replicated} {
		t.Run(string(stability), func(t *testing.T) {
			cfg := config(t.TempDir())
			cfg.Listen, cfg.Workers, cfg.CoordinatorOnly, cfg.SinkStability = "127.0.0.1:0", 3, true, stability
			job, service := tickets()
			coordinator := start(t, job, cfg)
			cfg.Coordinator, cfg.CoordinatorOnly = coordinator.Engine().Addr(), false
			var workers []*reprise.Execution
			for i := range cfg.Workers {
				cfg.Name = fmt.Sprint("worker", i)
				job, _ := tickets()
				workers = append(workers, start(t, job, cfg))
			}
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			var callers sync.WaitGroup
			for queue := range 6 {
				callers.Go(func() {
					for want := 1; want <= 40; want++ {
						if queue == 0 && want == 20 {
							callers.Go(func() { assert.NoError(t, workers[0].Close()) })
						}
						if got, err := service.Call(ctx, fmt.Sprint(queue)); !assert.NoError(t, err) || !assert.Equal(t, want, got) {
							return
						}
					}
				})
			}
			callers.Wait()
			got, err := service.Call(ctx, "0")
			require.NoError(t, err)
			assert.Equal(t, 41, got)
			recoveries := coordinator.Status().Recoveries
			require.Len(t, recoveries, 1)
			assert.False(t, recoveries[0].Global)

			require.NoError(t, coordinator.Close())
			_, err = service.Call(ctx, "0")
			assert.ErrorIs(t, err, host.ErrEnded)
		})
	}
}
