package engine_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise"
	"github.com/reprise-stream/reprise/connector/file"
	"github.com/reprise-stream/reprise/internal/testutil/child/childtest"
	"github.com/reprise-stream/reprise/internal/testutil/statetest"
	"github.com/reprise-stream/reprise/stream"
)

func openEngine(t *testing.T, cfg reprise.Config) *reprise.Engine {
	engine, err := reprise.Open(cfg)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, engine.Close()) })
	return engine
}

func TestJobsShareAnEnginesPortAndFailAlone(t *testing.T) {
	t.Parallel()
	const total = 1000
	errBroken := errors.New("broken on purpose")
	sound, hungry, failing := jobFoldersIn(t.TempDir()), jobFoldersIn(t.TempDir()), jobFoldersIn(t.TempDir())
	feed, addrs := statetest.NewFeed(total/2, total), []string{childtest.Address(t), childtest.Address(t)}
	var engines []*reprise.Engine
	for _, addr := range addrs {
		configure := func(f jobFolders) reprise.Config {
			cfg := f.config(2)
			cfg.Listen, cfg.Peers, cfg.Memory = addr, addrs, 4<<20
			return cfg
		}
		engine := openEngine(t, configure(sound))
		start := func(job *stream.Job, cfg reprise.Config) {
			_, err := engine.Start(t.Context(), job, cfg)
			require.NoError(t, err)
		}
		start(smallTally.Job(feed, sound.out), configure(sound))

		job, cfg := stream.NewJob("hungry"), configure(hungry)
		cfg.StateMemory = 1 << 20
		statetest.Tally{Keys: total, Ballast: 1 << 14}.Step(stream.From(job, "numbers", wholeFeed(total)), "count").To("rows", file.Sink[statetest.Row](hungry.out))
		start(job, cfg)

		job = stream.NewJob("failing")
		stream.TryMap(stream.From(job, "numbers", wholeFeed(total)), func(n int64) (int64, error) { return n, errBroken }).To("rows", file.Sink[int64](failing.out))
		start(job, configure(failing))
		engines = append(engines, engine)
	}
	for _, engine := range engines {
		jobs := engine.Jobs()
		require.Len(t, jobs, 3)
		assert.ErrorContains(t, jobs[1].Wait(), "state.memory")
		assert.ErrorContains(t, jobs[2].Wait(), errBroken.Error())
		assert.True(t, jobs[2].Local().Failed)
	}
	feed.Release(total)
	for _, engine := range engines {
		require.NoError(t, engine.Jobs()[0].Wait())
		assert.Empty(t, engine.Jobs()[0].Status().Recoveries)
	}
	smallTally.Require(t, sound.out, 0, total)
}

func TestAnEngineRefusesJobsThatWouldHarmEachOther(t *testing.T) {
	t.Parallel()
	cfg := smallConfig(t)
	engine := openEngine(t, cfg)
	start := func(name string, cfg reprise.Config) (*reprise.Execution, error) {
		job := stream.NewJob(name)
		stream.From(job, "numbers", &numberSource{}).To("out", &countingSink[int64]{})
		return engine.Start(t.Context(), job, cfg)
	}
	first, err := start("first", cfg)
	require.NoError(t, err)

	_, err = start("first", smallConfig(t))
	assert.ErrorContains(t, err, `already runs a job named "first"`)
	_, err = start("second", cfg)
	assert.ErrorContains(t, err, `state.dir: job "first"`)
	elsewhere := smallConfig(t)
	elsewhere.Zone = "west"
	_, err = start("second", elsewhere)
	assert.ErrorContains(t, err, "worker.zone: it holds for all jobs")

	require.NoError(t, first.Close())
	again, err := start("first", cfg)
	require.NoError(t, err)
	assert.Same(t, again, engine.Jobs()[0])

	require.NoError(t, engine.Close())
	assert.ErrorIs(t, again.Wait(), reprise.ErrClosed)
	_, err = start("second", smallConfig(t))
	assert.ErrorIs(t, err, reprise.ErrClosed)
}

func TestAJobThatEndsWithItsContextHasNotFailed(t *testing.T) {
	t.Parallel()
	job, shutdown := stream.NewJob("endless"), errors.New("the host is shutting down")
	stream.From(job, "numbers", &numberSource{}).To("out", &countingSink[int64]{})
	ctx, cancel := context.WithCancelCause(t.Context())
	x, err := reprise.Start(ctx, job, smallConfig(t))
	require.NoError(t, err)
	cancel(shutdown)
	assert.ErrorIs(t, x.Wait(), shutdown)
	assert.False(t, x.Local().Failed)
}
