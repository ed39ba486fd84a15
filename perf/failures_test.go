package main

import (
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/internal/testutil/child/childtest"
	"github.com/reprise-stream/reprise/perf/nexmark"
)

// each runs a test for several values at once.
func each(t *testing.T, values []string, test func(t *testing.T, value string)) {
	t.Parallel()
	if quick() {
		values = values[:1]
	}
	for _, value := range values {
		t.Run(value, func(t *testing.T) {
			t.Parallel()
			test(t, value)
		})
	}
}

func TestARecoveryIsReportedWithItsStages(t *testing.T) {
	t.Parallel()
	run := newQueryRun(t, "q5", smallSet(t))
	p := run.launch("--workers=3", run.rateFor(2*time.Second), "--kill=worker1@500ms")
	r := run.finish(p)
	run.check()
	require.Equal(t, []string{"local"}, kinds(r))
	got := r.Recoveries[0]
	assert.Equal(t, got.TasksTotal, 3*got.TasksRestarted)
	assert.Positive(t, got.GapMillis)
	assert.InDelta(t, got.DetectMillis+got.RestoreMillis+got.ReplayMillis, got.GapMillis, 0.01)
	assert.Contains(t, got.Cause, "worker1")
	assert.Regexp(t, `detect [\d.]+ ms, restore [\d.]+ ms, replay [\d.]+ ms, catch-up [\d.]+ ms`, p.Stdout.String())
	assert.Regexp(t, `(?m)^ +[\d.]+ s +\d+ events`, p.Stderr.String())
	assert.Equal(t, []int{1, 2, 1}, []int{len(pids(p, 0)), len(pids(p, 1)), len(pids(p, 2))})
	assert.Greater(t, r.StreamSeconds, 1.99, "the rate holds for all workers together")
	assert.Greater(t, r.WallSeconds, r.StreamSeconds)
	assert.Positive(t, r.CPUSeconds)
	assert.Positive(t, r.DeterminantBytes)
}

func TestARecoveryFromTheSpillIsRight(t *testing.T) {
	each(t, []string{"none", "zstd"}, func(t *testing.T, compression string) {
		run := newQueryRun(t, "q9", load(t, voluminous))
		r := run.run("--workers=3", run.rateFor(3*time.Second), "--kill=worker1@2.7s",
			"--set=memory=16MiB", "--set=checkpoint.interval=30s", "--set=inflight.spill.compression="+compression)
		assert.Equal(t, []string{"local"}, kinds(r))
		assert.Positive(t, r.SpilledBytes)
	})
}

func TestTwoWorkersDieAtOnce(t *testing.T) {
	each(t, []string{"2", "full", "1"}, func(t *testing.T, depth string) {
		for _, query := range []string{"q5", "q6"} {
			run := newQueryRun(t, query, largeSet(t))
			r := run.run("--workers=4", run.rateFor(time.Second), "--set=causal.depth="+depth, "--kill=worker0+worker2@600ms")
			require.NotEmpty(t, r.Recoveries)
			if depth != "1" { // There the job may have to roll back.
				assert.NotContains(t, kinds(r), "global")
			}
		}
	})
}

func TestFullFailoverRestartsEveryTask(t *testing.T) {
	each(t, []string{"q5", "q0", "q17"}, func(t *testing.T, query string) {
		run := newQueryRun(t, query, smallSet(t))
		r := run.run("--workers=3", run.rateFor(time.Second), "--set=failover=full", "--kill=worker1@600ms")
		require.Equal(t, []string{"global"}, kinds(r))
		assert.Equal(t, r.Recoveries[0].TasksTotal, r.Recoveries[0].TasksRestarted)
		assert.Equal(t, run.set.events, r.Events)
	})
}

func TestEveryWorkerIsKilledInTurn(t *testing.T) {
	each(t, []string{"q8", "q19"}, func(t *testing.T, query string) {
		run := newQueryRun(t, query, smallSet(t))
		r := run.run("--workers=3", run.rateFor(2*time.Second), "--set=causal.depth=full",
			"--kill=worker2@1.5s", "--kill=worker0@500ms", "--kill=worker1@1s")
		require.NotEmpty(t, r.Recoveries)
		assert.Contains(t, r.Recoveries[0].Cause, "worker0")
		assert.NotContains(t, kinds(r), "global", "at full depth any number of deaths is local")
	})
}

func TestStateOnPebbleSurvivesAKill(t *testing.T) {
	each(t, []string{"q20", "q11"}, func(t *testing.T, query string) {
		run := newQueryRun(t, query, largeSet(t))
		r := run.run("--workers=3", run.rateFor(time.Second), "--store=pebble", "--set=state.memory=512KiB", "--kill=worker2@600ms")
		assert.Equal(t, []string{"local"}, kinds(r))
	})
}

func TestAWorkerThatSomeoneElseKillsIsReplaced(t *testing.T) {
	signals := map[string]syscall.Signal{"SIGKILL": syscall.SIGKILL, "SIGTERM": syscall.SIGTERM}
	each(t, []string{"SIGKILL", "SIGTERM"}, func(t *testing.T, name string) {
		run := newQueryRun(t, "q1", smallSet(t))
		p := run.launch("--workers=3", run.rateFor(3*time.Second))
		p.Await("the first commit", func() bool { return run.committedFiles() > 0 })
		require.NoError(t, syscall.Kill(pids(p, 2)[0], signals[name]))
		r := run.finish(p)
		run.check()
		if name == "SIGKILL" {
			assert.Equal(t, []string{"local"}, kinds(r))
		} else {
			assert.Empty(t, r.Recoveries)
			assert.Positive(t, r.Handovers)
		}
		assert.Len(t, pids(p, 2), 2)
	})
}

func TestWorkersEndWithTheHarness(t *testing.T) {
	signals := map[string]syscall.Signal{"SIGKILL": syscall.SIGKILL, "SIGINT": syscall.SIGINT}
	each(t, []string{"SIGKILL", "SIGINT"}, func(t *testing.T, name string) {
		run := newQueryRun(t, "q1", smallSet(t))
		p := run.launch("--workers=2", "--rate=10")
		p.Await("the first commit", func() bool { return run.committedFiles() > 0 })
		require.NoError(t, p.Signal(signals[name]))
		assert.NotZero(t, p.ExitCode(), "wait returns only when the workers have ended too")
	})
}

func TestTheSameCommandFinishesTheJobAfterEveryProcessWasKilled(t *testing.T) {
	each(t, []string{"q17", "q0", "q5", "q13", "q20"}, func(t *testing.T, query string) {
		run := newQueryRun(t, query, smallSet(t))
		flags := []string{"--workers=3", run.rateFor(1500 * time.Millisecond), "--state", t.TempDir(), "--set=checkpoint.interval=20ms"}
		moments := rand.New(rand.NewPCG(uint64(len(query)), uint64(query[len(query)-1])))
		for round := range 4 {
			p := run.launch(flags...)
			if round == 1 {
				p.Await("the first commit", func() bool { return run.committedFiles() > 0 })
			}
			time.Sleep(time.Duration(moments.Int64N(int64(300 * time.Millisecond)))) // Any moment will do.
			p.SignalGroup(syscall.SIGKILL)
			require.LessOrEqual(t, p.ExitCode(), 0)
		}
		assert.Equal(t, run.set.events, run.run(flags...).Events)
		run.run(flags...) // A job that has ended adds nothing.
	})
}

func TestASavepointIsRestoredAtAnotherParallelism(t *testing.T) {
	queries := append([]string{"q19"}, slices.DeleteFunc(nexmark.Queries(), func(query string) bool { return query == "q19" })...)
	each(t, queries, func(t *testing.T, query string) {
		set := smallSet(t)
		if query == "q23" {
			set = load(t, shuffled)
		}
		run, savepoint := newQueryRun(t, query, set), filepath.Join(t.TempDir(), "savepoint")
		stopped := run.finish(run.launch("--workers=2", run.rateFor(600*time.Millisecond), "--stop-at=300ms", "--savepoint", savepoint))
		require.Equal(t, savepoint, stopped.Savepoint)
		require.Less(t, stopped.Events, set.events)
		rest := run.run("--workers=2", "--parallelism=5", "--restore", savepoint)
		// The first run may have read on, past its savepoint.
		assert.GreaterOrEqual(t, stopped.Events+rest.Events, set.events)
	})
}

func TestTheDemoEndsWithEqualOutputs(t *testing.T) {
	if quick() {
		t.Skip("it is large")
	}
	t.Parallel()
	p := childtest.StartProgram(t, "demo", "--duration=5s")
	require.Zero(t, p.ExitCode())
	assert.Equal(t, 1, strings.Count(p.Stdout.String(), "local recovery"))
	assert.Regexp(t, dashboardLine, p.Stderr.String())
	assert.Regexp(t, `the same [1-9]\d* rows`, p.Stdout.String())
}
