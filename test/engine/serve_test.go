package engine_test

import (
	"context"
	"errors"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise"
	"github.com/reprise-stream/reprise/connector/host"
	"github.com/reprise-stream/reprise/internal/testutil/statetest"
	"github.com/reprise-stream/reprise/stream"
)

func echoing(reply func(string) (string, error)) (*stream.Job, *host.Service[string, string]) {
	job := stream.NewJob("echo")
	echo := host.NewService[string, string](job, "echo")
	echo.Handle(func(texts stream.Stream[string]) stream.Stream[string] { return stream.TryMap(texts, reply) })
	return job, echo
}

func TestServeKeepsTheJobUntilItsHostIsDone(t *testing.T) {
	job, echo := echoing(func(text string) (string, error) { return text, nil })
	ctx, cancel := context.WithCancel(t.Context())
	var running *reprise.Execution
	require.NoError(t, reprise.Serve(ctx, job, smallConfig(t), func(ctx context.Context, x *reprise.Execution) error {
		running = x
		cancel()
		<-ctx.Done()
		reply, err := echo.Call(t.Context(), "still here")
		require.NoError(t, err)
		assert.Equal(t, "still here", reply)
		return ctx.Err()
	}))
	assert.True(t, running.Local().Ended)
}

func TestServeCommitsTheOutputWhenItsContextEnds(t *testing.T) {
	out, cfg := &countingSink[int64]{}, smallConfig(t)
	cfg.CloseTimeout = time.Minute
	ctx, cancel := context.WithCancel(t.Context())
	served := make(chan error)
	go func() { served <- reprise.Serve(ctx, shuffled(openSource(5), same, out), cfg, nil) }()
	waitFor(t, "the records", func() bool { return out.written.Load() == 5 })
	cancel()
	require.NoError(t, <-served)
	assert.EqualValues(t, 5, out.committed())
}

func TestServeReturnsWhatHasFailed(t *testing.T) {
	errJob, errHost := errors.New("the job's"), errors.New("the host's")
	job, echo := echoing(func(string) (string, error) { return "", errJob })
	err := reprise.Serve(t.Context(), job, smallConfig(t), func(ctx context.Context, _ *reprise.Execution) error {
		_, _ = echo.Call(ctx, "anything")
		<-ctx.Done()
		return nil
	})
	assert.ErrorIs(t, err, errJob)
	assert.ErrorIs(t, reprise.Serve(t.Context(), job, smallConfig(t), func(context.Context, *reprise.Execution) error { return errHost }), errHost)
	assert.ErrorContains(t, reprise.Serve(t.Context(), stream.NewJob("empty"), smallConfig(t), nil), "it has no source")
	assert.NoError(t, reprise.Serve(t.Context(), shuffled(finiteSource(5), same, &countingSink[int64]{}), smallConfig(t), nil))
}

func TestAnIdleJobStoresNothingUntilItHasWork(t *testing.T) {
	numbers, out, cfg := openSource(5), &countingSink[int64]{}, smallConfig(t)
	cfg.CheckpointInterval, cfg.Workers = 5*time.Millisecond, 2
	coordinator, _ := launchAll(t, shuffled(numbers, same, out), cfg)
	stored := func() uint64 {
		statetest.AwaitCheckpoints(t, coordinator, 5)
		recent := coordinator.Status().RecentCheckpoints
		return recent[len(recent)-1].ID
	}
	var last uint64
	for _, records := range []int64{5, 6} {
		numbers.limit.Store(records)
		waitFor(t, "the commit", func() bool { return out.committed() == records })
		before := last
		waitFor(t, "checkpoints that store nothing", func() bool {
			last = stored()
			return stored() == last
		})
		assert.Greater(t, last, before)
	}
	records, err := filepath.Glob(filepath.Join(cfg.StateDir, "record-*"))
	require.NoError(t, err)
	assert.Equal(t, last, stored())
	assert.FileExists(t, records[len(records)-1], "no newer record has replaced it")
}
