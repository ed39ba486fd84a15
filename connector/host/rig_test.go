package host_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise"
	"github.com/reprise-stream/reprise/connector/host"
	"github.com/reprise-stream/reprise/stream"
)

// defaults differs from the default settings only where a busy machine calls for it.
func defaults(dir string) reprise.Config {
	cfg := reprise.DefaultConfig()
	cfg.Memory, cfg.StateDir, cfg.CloseTimeout, cfg.FailureTimeout = 4<<20, dir, time.Minute, time.Minute
	return cfg
}

// crashing is defaults with no checkpoint before the end, and a Close that stands in for a crash.
func crashing(dir string) reprise.Config {
	cfg := defaults(dir)
	cfg.CheckpointInterval, cfg.CloseTimeout = time.Hour, 0
	return cfg
}

func inBothModes(t *testing.T, test func(t *testing.T, mode reprise.SinkCommit)) {
	for _, mode := range []reprise.SinkCommit{reprise.CommitAtCheckpoints, reprise.CommitImmediately} {
		t.Run(string(mode), func(t *testing.T) { test(t, mode) })
	}
}

// A list is what a callback has got, over all its lives.
type list[T any] struct {
	mu      sync.Mutex
	records []T
}

func (l *list[T]) add(_ context.Context, _ string, record T) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.records = append(l.records, record)
	return nil
}

func (l *list[T]) sink() stream.Sink[T] { return host.Callback(l.add) }

func (l *list[T]) all() []T {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.records)
}

func (l *list[T]) await(t *testing.T, records int) {
	t.Helper()
	require.Eventually(t, func() bool { return len(l.all()) >= records }, time.Minute, time.Millisecond)
}

type step = func(stream.Stream[int]) stream.Stream[int]

// copying builds a job anew, as another process would.
func copying(sink stream.Sink[int], steps ...step) (*stream.Job, *host.Input[int]) {
	job := stream.NewJob("copy")
	in := host.NewInput[int](job, "in")
	numbers := in.Stream()
	for _, next := range steps {
		numbers = next(numbers)
	}
	numbers.To("out", sink)
	return job, in
}

func deduplicated(s stream.Stream[int]) stream.Stream[int] {
	return stream.Deduplicate(stream.KeyBy(s, func(n int) int { return n }), "once")
}

var errNegative = errors.New("it is negative")

func checked(s stream.Stream[int]) stream.Stream[int] {
	return stream.TryMap(s, func(n int) (int, error) {
		if n < 0 {
			return 0, errNegative
		}
		return n, nil
	})
}

func upTo(limit int) []int {
	numbers := make([]int, limit)
	for i := range numbers {
		numbers[i] = i
	}
	return numbers
}

func push(t *testing.T, in *host.Input[int], numbers ...int) {
	t.Helper()
	var last *host.Ack
	for _, n := range numbers {
		var err error
		last, err = in.PushAsync(t.Context(), n)
		require.NoError(t, err)
	}
	require.NoError(t, last.Wait(t.Context()))
}

// finish runs a job to the end of its input.
func finish[T any](t *testing.T, job *stream.Job, in *host.Input[T], cfg reprise.Config) error {
	execution, err := reprise.Start(t.Context(), job, cfg)
	if err != nil {
		return err
	}
	_ = in.End(t.Context()) // Wait has the cause.
	return execution.Wait()
}
