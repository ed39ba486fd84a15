package host_test

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise"
	"github.com/reprise-stream/reprise/connector/host"
	"github.com/reprise-stream/reprise/stream"
)

// A till numbers the amounts that it takes. Its call waits for open, and refuses a negative amount.
type till struct {
	*host.Service[int, int]
	job *stream.Job
}

func newTill(lifetime time.Duration, calls *atomic.Int32, open <-chan struct{}) till {
	job, taken := stream.NewJob("till"), stream.NewValueState[int]("taken")
	job.DeadLetters("letters", new(list[stream.DeadLetter]).sink())
	service := host.NewService[int, int](job, "pay", host.RememberFor(lifetime))
	service.Handle(func(amounts stream.Stream[int]) stream.Stream[int] {
		amounts = stream.Call(amounts, "check", func(ctx context.Context, amount int) (int, error) {
			calls.Add(1)
			select {
			case <-open:
			case <-ctx.Done():
			}
			if amount < 0 {
				return 0, stream.Permanent(errNegative)
			}
			return amount, ctx.Err()
		})
		return stream.Process(stream.KeyBy(amounts, func(int) int { return 0 }), "take", func(c *stream.Context[int, int], _ int) error {
			*taken.Edit(c)++
			c.Emit(*taken.Edit(c))
			return nil
		}, taken)
	})
	return till{service, job}
}

func opened() chan struct{} {
	open := make(chan struct{})
	close(open)
	return open
}

func (till till) pay(t *testing.T, amount int, options ...host.CallOption) int {
	number, err := till.Call(t.Context(), amount, options...)
	assert.NoError(t, err)
	return number
}

func TestARetryGetsTheFirstAnswerAndRunsNothing(t *testing.T) {
	var calls atomic.Int32
	dir, a, b := t.TempDir(), host.IdempotencyKey("a"), host.IdempotencyKey("b")
	for life, cfg := range []reprise.Config{crashing(dir), defaults(dir), crashing(dir)} {
		cfg.Parallelism = []int{2, 2, 3}[life]
		till := newTill(time.Hour, &calls, opened())
		running := start(t, till.job, cfg)
		assert.Equal(t, 1, till.pay(t, 10, a))
		assert.Equal(t, 1, till.pay(t, 99, a))
		for _, amount := range []int{-1, 5} {
			_, err := till.Call(t.Context(), amount, b)
			require.ErrorIs(t, err, host.ErrFailed)
			require.ErrorContains(t, err, errNegative.Error())
		}
		assert.Equal(t, 2+life, till.pay(t, 10), "one without a key always runs")
		assert.EqualValues(t, 3+life, calls.Load())
		require.NoError(t, running.Close())
	}
}

func TestRetriesInAllProcessesWaitForARequestThatIsUnderWay(t *testing.T) {
	var calls atomic.Int32
	open, key, cfg := make(chan struct{}), host.IdempotencyKey("key"), defaults(t.TempDir())
	cfg.Listen, cfg.Workers = "127.0.0.1:0", 2
	first, second := newTill(time.Hour, &calls, open), newTill(time.Hour, &calls, open)
	coordinator := start(t, first.job, cfg)
	cfg.Coordinator = coordinator.Engine().Addr()
	start(t, second.job, cfg)

	impatient, giveUp := context.WithCancel(t.Context())
	var calling sync.WaitGroup
	calling.Go(func() {
		_, err := first.Call(impatient, 10, key)
		assert.ErrorIs(t, err, context.Canceled)
	})
	require.Eventually(t, func() bool { return calls.Load() == 1 }, time.Minute, time.Millisecond)
	giveUp()
	calling.Wait()

	const waiting, refused = 1024, 6
	var refusals atomic.Int32
	for i := range waiting + refused {
		calling.Go(func() {
			number, err := []till{first, second}[i%2].Call(t.Context(), 10, key)
			if err != nil {
				assert.ErrorContains(t, err, "1024 calls with its key are waiting")
				assert.NotErrorIs(t, err, host.ErrFailed, "the request goes on")
				refusals.Add(1)
			} else {
				assert.Equal(t, 1, number)
			}
		})
	}
	require.Eventually(t, func() bool { return refusals.Load() == refused }, time.Minute, time.Millisecond)
	close(open)
	calling.Wait()
	assert.EqualValues(t, refused, refusals.Load())
	assert.EqualValues(t, 1, calls.Load())
}

func TestAKeyIsForgottenAfterItsTime(t *testing.T) {
	till, key := newTill(20*time.Millisecond, new(atomic.Int32), opened()), host.IdempotencyKey("key")
	start(t, till.job, defaults(t.TempDir()))
	require.Eventually(t, func() bool { return till.pay(t, 10, key) == 2 }, time.Minute, time.Millisecond)
}

func TestAKeyThatCannotServeIsRefused(t *testing.T) {
	till := newTill(time.Hour, new(atomic.Int32), opened())
	for _, key := range []string{"", strings.Repeat("k", 257)} {
		_, err := till.Call(t.Context(), 1, host.IdempotencyKey(key))
		assert.ErrorContains(t, err, "is not from 1 to 256")
	}
	forgetful := host.NewService[int, int](stream.NewJob("echo"), "echo")
	forgetful.Reply(forgetful.Requests())
	_, err := forgetful.Call(t.Context(), 1, host.IdempotencyKey("key"))
	assert.ErrorContains(t, err, "host.RememberFor")
	_, err = reprise.Start(t.Context(), newTill(0, nil, nil).job, defaults(t.TempDir()))
	assert.ErrorContains(t, err, "needs a positive time")
}

func TestRememberForNeedsASensibleTime(t *testing.T) {
	for _, lifetime := range []time.Duration{0, -time.Second, 1<<63 - 1} {
		job := stream.NewJob("lifetime")
		host.NewService[int, int](job, "echo", host.RememberFor(lifetime)).Handle(func(s stream.Stream[int]) stream.Stream[int] { return s })
		_, err := reprise.Start(t.Context(), job, config(t.TempDir()))
		assert.ErrorContains(t, err, `step "echo": RememberFor needs a positive time`)
		assert.NotContains(t, err.Error(), "time to live")
	}
}
