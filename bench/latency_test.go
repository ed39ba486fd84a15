package bench

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise"
	"github.com/reprise-stream/reprise/connector/host"
	"github.com/reprise-stream/reprise/stream"
)

// An echo is a job from pushes to a callback, which notes how late each record comes.
type echo struct {
	engine *reprise.Execution
	// in takes the times at which records were due, since the benchmark's origin.
	in *host.Input[time.Duration]

	mu     sync.Mutex
	delays []time.Duration
}

func startEcho(b *testing.B, mode reprise.SinkCommit) *echo {
	job := stream.NewJob("echo")
	e := &echo{in: host.NewInput[time.Duration](job, "due"), delays: make([]time.Duration, 0, 8<<20)}
	e.in.Stream().To("back", host.Callback(func(_ context.Context, _ string, due time.Duration) error {
		e.mu.Lock()
		defer e.mu.Unlock()
		e.delays = append(e.delays, time.Since(usageOrigin)-due)
		return nil
	}))
	cfg := reprise.DefaultConfig()
	cfg.StateDir, cfg.SinkCommit, cfg.CheckpointInterval = b.TempDir(), mode, time.Second
	// Room for a second of pushes, or the causal log would ask for checkpoints sooner.
	cfg.CausalSteal, cfg.CausalBuffers = 0.5, 4096
	var err error
	e.engine, err = reprise.Start(b.Context(), job, cfg)
	require.NoError(b, err)
	require.NoError(b, e.in.Push(b.Context(), time.Since(usageOrigin)))
	return e
}

func (e *echo) push(b *testing.B, due time.Duration) {
	if _, err := e.in.PushAsync(b.Context(), due); err != nil {
		b.Fatal(err)
	}
}

func (e *echo) finish(b *testing.B) []time.Duration {
	require.NoError(b, e.in.End(b.Context()))
	require.NoError(b, e.engine.Wait())
	return e.delays
}

const (
	latencyRun = 5 * time.Second
	// leastNap leaves the job some of the pusher's processor.
	leastNap = 100 * time.Microsecond
)

// topRate pushes as fast as the job takes it, and returns records a second.
func topRate(b *testing.B) float64 {
	e, began := startEcho(b, reprise.CommitImmediately), time.Now()
	for time.Since(began) < latencyRun/2 {
		for range 256 {
			e.push(b, 0)
		}
	}
	return float64(len(e.finish(b))) / time.Since(began).Seconds()
}

// delaysAt pushes on a schedule that does not wait for the job, and measures from when
// each record was due. late is how far the pusher itself was behind that.
func delaysAt(b *testing.B, rate float64, mode reprise.SinkCommit) (delays, late []time.Duration) {
	late = make([]time.Duration, 0, int(rate*latencyRun.Seconds())+1)
	nap := newNap(b)
	e, began := startEcho(b, mode), time.Since(usageOrigin)
	for n := 0.0; n < rate*latencyRun.Seconds(); n++ {
		due := began + time.Duration(n/rate*float64(time.Second))
		for early := due - time.Since(usageOrigin); early > 0; early = due - time.Since(usageOrigin) {
			nap(max(early, leastNap))
		}
		late = append(late, time.Since(usageOrigin)-due)
		e.push(b, due)
	}
	return e.finish(b), late
}

// syncDelays appends and syncs blocks of a size, one after another, as a journal does.
func syncDelays(b *testing.B, size int) (delays []time.Duration) {
	file, err := os.Create(filepath.Join(b.TempDir(), "probe"))
	require.NoError(b, err)
	block := make([]byte, size)
	for began := time.Now(); time.Since(began) < latencyRun/2; {
		before := time.Now()
		_, err := file.Write(block)
		require.NoError(b, err)
		require.NoError(b, file.Sync())
		delays = append(delays, time.Since(before))
	}
	require.NoError(b, file.Close())
	return delays
}

// idealDelays is what records that come evenly would wait if those syncs were all it
// took: the rest of the one under way, and the next.
func idealDelays(syncs []time.Duration) (delays []time.Duration) {
	const every = 10 * time.Microsecond
	for i := 1; i < len(syncs); i++ {
		for rest := syncs[i-1]; rest > 0; rest -= every {
			delays = append(delays, rest+syncs[i])
		}
	}
	return delays
}

func percentile(delays []time.Duration, p float64) float64 {
	slices.Sort(delays)
	return delays[int(p*float64(len(delays)-1))].Seconds() * 1000
}

// BenchmarkPushToCallback measures the time from a push to its callback at a third of
// the top rate, in both commit modes, beside the disk's own time for a sync.
func BenchmarkPushToCallback(b *testing.B) {
	var rate float64
	var disk, immediate, checkpoint, pusher []time.Duration
	for b.Loop() {
		rate = topRate(b) / 3
		disk = append(disk, syncDelays(b, 4096)...)
		delays, late := delaysAt(b, rate, reprise.CommitImmediately)
		immediate, pusher = append(immediate, delays...), append(pusher, late...)
		delays, _ = delaysAt(b, rate, reprise.CommitAtCheckpoints)
		checkpoint = append(checkpoint, delays...)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(rate, "pushes/s")
	ideal := percentile(idealDelays(disk), 0.99) // This needs the syncs in their order, and percentile sorts.
	b.ReportMetric(ideal, "ideal-p99-ms")
	b.ReportMetric(percentile(pusher, 0.99), "pusher-p99-ms")
	b.ReportMetric(percentile(disk, 0.99), "fsync-p99-ms")
	b.ReportMetric(percentile(immediate, 0.5), "immediate-p50-ms")
	b.ReportMetric(percentile(immediate, 0.99), "immediate-p99-ms")
	b.ReportMetric(percentile(checkpoint, 0.99), "checkpoint-p99-ms")
	b.ReportMetric(percentile(immediate, 0.99)/ideal, "immediate/ideal-p99")
	b.ReportMetric(percentile(checkpoint, 0.99)/percentile(immediate, 0.99), "checkpoint/immediate")
}

// BenchmarkPush waits for each push in turn. Its allocations are those of the whole way to the callback.
func BenchmarkPush(b *testing.B) {
	e := startEcho(b, reprise.CommitImmediately)
	b.ReportAllocs()
	for b.Loop() {
		if err := e.in.Push(b.Context(), 0); err != nil {
			b.Fatal(err)
		}
	}
	e.finish(b)
}
