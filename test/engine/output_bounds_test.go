package engine_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise"
	"github.com/reprise-stream/reprise/connector/host"
	"github.com/reprise-stream/reprise/stream"
)

type padded struct {
	Number  int64
	Padding string
}

var padding = strings.Repeat("x", 4<<10)

// A gate is a callback that takes records in order, while it is open.
type gate struct {
	open    chan struct{}
	reached atomic.Bool
	next    atomic.Int64
}

func (g *gate) sink(t *testing.T) stream.Sink[padded] {
	return host.Callback(func(ctx context.Context, _ string, record padded) error {
		g.reached.Store(true)
		select {
		case <-g.open:
		case <-ctx.Done():
			return ctx.Err()
		}
		assert.Equal(t, g.next.Add(1)-1, record.Number)
		return nil
	})
}

func TestABlockedCallbackHoldsTheSourceBackAndEndsNothing(t *testing.T) {
	const records = 4000 // four times the memory
	for _, mode := range []reprise.SinkCommit{reprise.CommitAtCheckpoints, reprise.CommitImmediately} {
		t.Run(string(mode), func(t *testing.T) {
			cfg, g, job := smallConfig(t), &gate{open: make(chan struct{})}, stream.NewJob("blocked")
			cfg.SinkCommit, cfg.CheckpointInterval = mode, 10*time.Millisecond
			cfg.CheckpointTimeout, cfg.CheckpointPatience = 200*time.Millisecond, time.Millisecond
			source := openSource(1)
			stream.Map(stream.From(job, "numbers", source), func(n int64) padded {
				if n == 0 { // It fills the sink alone, so the sink is full once the callback has it.
					return padded{n, strings.Repeat("x", int(cfg.Memory/4))}
				}
				return padded{n, padding}
			}).Rebalance().To("out", g.sink(t))
			x := launch(t, job, cfg)
			waitFor(t, "the callback", g.reached.Load)

			source.limit.Store(1 << 40)
			waitFor(t, "one read, which fills the channel", func() bool { return x.Status().Records > 1 })
			held := x.Status()
			waitFor(t, "barriers that are held up", func() bool { return x.Status().FailedCheckpoints >= held.FailedCheckpoints+4 })
			assert.Equal(t, held.Records, x.Status().Records)

			close(g.open)
			waitFor(t, "the output", func() bool { return g.next.Load() >= records })
			assert.False(t, x.Local().Ended)
		})
	}
}

func TestMoreResultsAtOnceThanMemoryHoldsWaitInFiles(t *testing.T) {
	const records = 5000
	burst := func(g *gate, source *numberSource) *stream.Job {
		job := stream.NewJob("burst")
		stream.FlatMap(stream.From(job, "numbers", source), func(_ int64, emit func(padded)) {
			for n := range int64(records) {
				emit(padded{n, padding})
			}
		}).To("out", g.sink(t))
		return job
	}
	cfg, g, savepoint := smallConfig(t), &gate{open: make(chan struct{})}, t.TempDir()
	x := launch(t, burst(g, openSource(1)), cfg)
	waitFor(t, "an early checkpoint", func() bool { return x.Status().Checkpoints > 0 })
	require.NoError(t, x.Savepoint(t.Context(), savepoint))
	require.NoError(t, x.Savepoint(t.Context(), t.TempDir()))
	require.NoError(t, x.Close())
	assert.Less(t, sizeOf(savepoint, "*.part"), cfg.Memory/4)
	assert.Greater(t, sizeOf(savepoint, "*.held"), 4*cfg.Memory)

	restored := smallConfig(t)
	restored.Restore = savepoint
	for _, cfg := range []reprise.Config{cfg, restored} {
		g = &gate{open: make(chan struct{})}
		close(g.open)
		cfg.CheckpointInterval = time.Millisecond
		x = launch(t, burst(g, openSource(1)), cfg)
		waitFor(t, "the output, and the end of its files", func() bool { return g.next.Load() == records && sizeOf(cfg.StateDir, "*.held") == 0 })
	}
}

func TestAnIdleJobGivesUpTheFilesOfItsLastCheckpoint(t *testing.T) {
	const records = 2000
	cfg, g, job := smallConfig(t), &gate{open: make(chan struct{})}, stream.NewJob("idle")
	cfg.CheckpointInterval = time.Second // The output leaves between two checkpoints.
	stream.FlatMap(stream.From(job, "numbers", openSource(1)), func(_ int64, emit func(padded)) {
		for n := range int64(records) {
			emit(padded{n, padding})
		}
	}).To("out", g.sink(t))
	x := launch(t, job, cfg)
	waitFor(t, "an early checkpoint", func() bool { return x.Status().Checkpoints > 0 })
	require.NoError(t, x.Savepoint(t.Context(), t.TempDir()))
	require.Positive(t, sizeOf(cfg.StateDir, "*.held"))
	close(g.open)
	waitFor(t, "the output, and the end of its files", func() bool { return g.next.Load() == records && sizeOf(cfg.StateDir, "*.held") == 0 })
}

func TestTheSinksOfAWorkerShareOneBudget(t *testing.T) {
	cfg, job := smallConfig(t), stream.NewJob("wide")
	blocked := host.Callback(func(ctx context.Context, _ string, _ padded) error {
		<-ctx.Done()
		return ctx.Err()
	})
	records := stream.FlatMap(stream.From(job, "numbers", openSource(1)), func(n int64, emit func(padded)) {
		for range 20 {
			emit(padded{n, padding})
		}
	})
	for sink := range 16 {
		records.To(fmt.Sprint("out", sink), blocked)
	}
	x, savepoint := launch(t, job, cfg), t.TempDir()
	waitFor(t, "an early checkpoint", func() bool { return x.Status().Checkpoints > 0 })
	require.NoError(t, x.Savepoint(t.Context(), savepoint))
	assert.Less(t, sizeOf(savepoint, "*.part"), cfg.Memory/8)
}

func sizeOf(dir, pattern string) (total int64) {
	files, _ := filepath.Glob(filepath.Join(dir, pattern))
	for _, file := range files {
		if info, err := os.Stat(file); err == nil {
			total += info.Size()
		}
	}
	return total
}
