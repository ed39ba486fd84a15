package host_test

import (
	"context"
	"fmt"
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

func TestEveryCleanEndCommitsAndLeavesNothingToRepeat(t *testing.T) {
	type end func(t *testing.T, x *reprise.Execution, cancel func(), next *reprise.Config)
	for name, end := range map[string]end{
		"Close": func(t *testing.T, x *reprise.Execution, _ func(), _ *reprise.Config) {
			require.NoError(t, x.Close())
			require.ErrorIs(t, x.Wait(), reprise.ErrClosed)
		},
		"a cancelled context": func(t *testing.T, x *reprise.Execution, cancel func(), _ *reprise.Config) {
			cancel()
			require.ErrorIs(t, x.Wait(), context.Canceled)
		},
		"Drain": func(t *testing.T, x *reprise.Execution, _ func(), _ *reprise.Config) {
			require.NoError(t, x.Engine().Drain(t.Context()))
			require.NoError(t, x.Engine().Close())
		},
		"Stop": func(t *testing.T, x *reprise.Execution, _ func(), _ *reprise.Config) {
			require.NoError(t, x.Stop(t.Context(), t.TempDir()))
		},
		"Stop, and a restore elsewhere": func(t *testing.T, x *reprise.Execution, _ func(), next *reprise.Config) {
			next.StateDir, next.Restore = t.TempDir(), t.TempDir()
			require.NoError(t, x.Stop(t.Context(), next.Restore))
		},
	} {
		for _, changes := range [][]step{nil, {deduplicated}} {
			t.Run(fmt.Sprint(name, ", ", len(changes), " changes"), func(t *testing.T) {
				inBothModes(t, func(t *testing.T, mode reprise.SinkCommit) {
					out, cfg := &list[int]{}, defaults(t.TempDir())
					cfg.SinkCommit, cfg.CheckpointInterval = mode, time.Hour
					ctx, cancel := context.WithCancel(t.Context())
					defer cancel()
					job, in := copying(out.sink())
					x, err := reprise.Start(ctx, job, cfg)
					require.NoError(t, err)
					push(t, in, upTo(20)...)
					end(t, x, cancel, &cfg)
					assert.Equal(t, upTo(20), out.all())

					job, in = copying(out.sink(), changes...)
					x = start(t, job, cfg)
					push(t, in, 20)
					require.NoError(t, in.End(t.Context()))
					require.NoError(t, x.Wait())
					assert.Equal(t, upTo(21), out.all())

					job, in = copying(out.sink(), changes...)
					require.NoError(t, finish(t, job, in, cfg))
					assert.Equal(t, upTo(21), out.all(), "a finished job has nothing to add")
				})
			})
		}
	}
}

func TestCloseWaitsForTheCallsOfWhatWasAcknowledged(t *testing.T) {
	out, answer := &list[int]{}, make(chan struct{})
	job, in := copying(out.sink(), func(s stream.Stream[int]) stream.Stream[int] {
		return stream.Call(s, "ask", func(_ context.Context, n int) (int, error) { <-answer; return n, nil })
	})
	cfg := defaults(t.TempDir())
	cfg.CheckpointInterval = time.Hour
	x := start(t, job, cfg)
	push(t, in, upTo(3)...)
	var closing sync.WaitGroup
	closing.Go(func() { assert.NoError(t, x.Close()) })
	require.Eventually(t, func() bool { return x.Status().Checkpoints > 0 }, time.Minute, time.Millisecond)
	close(answer)
	closing.Wait()
	assert.Equal(t, upTo(3), out.all())
}

func TestACallbackCanCloseItsJob(t *testing.T) {
	for name, closer := range map[string]func(*reprise.Execution) error{
		"execution": (*reprise.Execution).Close,
		"engine":    func(x *reprise.Execution) error { return x.Engine().Close() },
	} {
		t.Run(name, func(t *testing.T) {
			var x atomic.Pointer[reprise.Execution]
			out, pushed := &list[int]{}, make(chan struct{})
			job, in := copying(host.Callback(func(ctx context.Context, id string, n int) error {
				<-pushed
				if n == 5 {
					assert.NoError(t, closer(x.Load()))
				}
				return out.add(ctx, id, n)
			}))
			cfg := defaults(t.TempDir())
			cfg.CloseTimeout = time.Hour
			x.Store(start(t, job, cfg))
			push(t, in, upTo(20)...)
			close(pushed)
			require.ErrorIs(t, x.Load().Wait(), reprise.ErrClosed)
			assert.Equal(t, upTo(20), out.all())
		})
	}
}

func TestACloseThatRunsOutOfTimeRepeatsNothing(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode reprise.SinkCommit) {
		out, cfg := &list[int]{}, defaults(t.TempDir())
		cfg.SinkCommit, cfg.CheckpointInterval, cfg.CloseTimeout = mode, 10*time.Millisecond, 10*time.Millisecond
		job, in := copying(host.Callback(func(ctx context.Context, id string, n int) error {
			if n == 7 {
				<-ctx.Done()
				return ctx.Err()
			}
			return out.add(ctx, id, n)
		}))
		x := start(t, job, cfg)
		push(t, in, upTo(20)...)
		out.await(t, 7)
		require.NoError(t, x.Close())

		job, in = copying(out.sink())
		require.NoError(t, finish(t, job, in, cfg))
		assert.Equal(t, upTo(20), out.all())
	})
}

func TestCloseDoesNotWaitForEveryWindowThatIsFiring(t *testing.T) {
	const windows = 10_000
	var fired atomic.Int64
	firing, closed := make(chan struct{}), make(chan struct{})
	job := stream.NewJob("windows")
	in := host.NewInput[int](job, "in")
	keyed := stream.KeyBy(in.Stream().EventTime(func(int) time.Time { return time.Unix(1, 0) }, 0), func(n int) int { return n })
	stream.Count(keyed.Window(stream.Tumbling(time.Minute)), "count").Filter(func(stream.Result[int, int64]) bool {
		if fired.Add(1) == 1 {
			close(firing)
			<-closed
		}
		return false
	}).To("out", (&list[stream.Result[int, int64]]{}).sink())
	cfg := defaults(t.TempDir())
	cfg.CloseTimeout = 10 * time.Millisecond
	x := start(t, job, cfg)
	push(t, in, upTo(windows)...)
	require.NoError(t, in.End(t.Context()))
	<-firing
	assert.ErrorContains(t, x.Close(), "has not returned", "Close outlasts a function that never returns")
	close(closed)
	require.ErrorIs(t, x.Wait(), reprise.ErrClosed)
	assert.Equal(t, int64(1), fired.Load())
}

func TestWorkersThatLeaveInTurnOrAtOnceDeliverEachRecordOnce(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode reprise.SinkCommit) {
		out, cfg := &list[int]{}, defaults(t.TempDir())
		cfg.Listen, cfg.Workers, cfg.Parallelism, cfg.SinkCommit = "127.0.0.1:0", 4, 4, mode
		job, in := copying(out.sink(), deduplicated)
		workers := []*reprise.Execution{start(t, job, cfg)}
		joining := cfg
		joining.Coordinator = workers[0].Engine().Addr()
		for range cfg.Workers - 1 {
			job, _ := copying(out.sink(), deduplicated)
			workers = append(workers, start(t, job, joining))
		}
		numbers := upTo(900)
		push(t, in, numbers[:300]...)
		require.NoError(t, workers[3].Close())
		push(t, in, numbers[300:600]...)
		require.NoError(t, workers[2].Close())
		push(t, in, numbers[600:]...)
		var leaving sync.WaitGroup
		for _, x := range workers[:2] {
			leaving.Go(func() { assert.NoError(t, x.Engine().Drain(t.Context())) })
		}
		leaving.Wait()
		assert.Empty(t, workers[0].Status().Recoveries)
		require.NoError(t, workers[0].Close())
		require.NoError(t, workers[1].Close())
		assert.ElementsMatch(t, numbers, out.all())

		cfg.Workers, cfg.Parallelism = 1, 1
		job, in = copying(out.sink(), deduplicated)
		require.NoError(t, finish(t, job, in, cfg))
		assert.Len(t, out.all(), len(numbers))
	})
}

func TestAPushLearnsWhyTheJobDoesNotRun(t *testing.T) {
	job, in := copying((&list[int]{}).sink(), checked)
	x := start(t, job, defaults(t.TempDir()))
	_ = in.Push(t.Context(), -1) // The job may fail before it is acknowledged.
	require.Error(t, x.Wait())
	err := in.Push(t.Context(), 1)
	require.ErrorIs(t, err, host.ErrEnded)
	require.ErrorIs(t, err, errNegative)

	job, in = copying(nil)
	waiting := make(chan error)
	go func() { waiting <- in.Push(t.Context(), 1) }()
	_, err = reprise.Start(t.Context(), job, defaults(t.TempDir()))
	require.Error(t, err)
	assert.ErrorContains(t, <-waiting, "its sink is nil")
}

func TestACloseStraightAfterTheStartCommitsWhatACrashHasLeft(t *testing.T) {
	for _, changes := range [][]step{nil, {deduplicated}} {
		out, dir := &list[int]{}, t.TempDir()
		x, _ := crash(t, out, crashing(dir), 0)
		require.NoError(t, x.Close())
		job, _ := copying(out.sink(), changes...)
		require.NoError(t, start(t, job, defaults(dir)).Close())
		assert.Equal(t, upTo(20), out.all())
	}
}
