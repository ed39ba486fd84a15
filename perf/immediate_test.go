package main

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	immediately   = "--set=sink.commit=immediate"
	atCheckpoints = "--set=sink.commit=checkpoint"
	// rarely puts the first checkpoint beyond the end of any input here.
	rarely = "--set=checkpoint.interval=30s"
)

// visible returns the content of each committed file.
func (run *queryRun) visible() map[string]string {
	paths, err := filepath.Glob(filepath.Join(run.output, "*.jsonl"))
	require.NoError(run.t, err)
	files := map[string]string{}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		require.NoError(run.t, err)
		require.Regexp(run.t, `}\n$`, string(text[max(len(text)-2, 0):]), path)
		files[path] = string(text)
	}
	return files
}

func (run *queryRun) requireUnchanged(seen map[string]string) {
	run.t.Helper()
	now := run.visible()
	for path, text := range seen {
		require.Equal(run.t, text, now[path], path)
	}
}

// The windows of q12 follow the clock, so only the journals can make a rerun agree
// with the rows that are out.
func TestImmediateRowsPrecedeTheFirstCheckpointAndOutliveEveryProcess(t *testing.T) {
	each(t, []string{"q12", "q17"}, func(t *testing.T, query string) {
		run := newQueryRun(t, query, smallSet(t))
		flags := []string{"--workers=3", immediately, rarely, "--state", t.TempDir()}
		p := run.launch(append(flags, run.rateFor(25*time.Second))...)
		p.Await("the first rows", func() bool { return run.committedFiles() > 0 })
		p.SignalGroup(syscall.SIGKILL)
		require.Equal(t, -1, p.ExitCode())
		seen := run.visible()

		r := run.run(flags...)
		run.requireUnchanged(seen)
		assert.Equal(t, run.set.events, r.Events)
		// A name begins with the checkpoint that its task started from.
		beforeAnyCheckpoint, err := filepath.Glob(filepath.Join(run.output, "part-00000000000000000000-i*"))
		require.NoError(t, err)
		assert.Len(t, beforeAnyCheckpoint, run.committedFiles())
		assert.Greater(t, run.committedFiles(), len(seen))
	})
}

func TestImmediateRowsSurviveWorkerKills(t *testing.T) {
	each(t, []string{rarely, "--set=checkpoint.interval=100ms"}, func(t *testing.T, interval string) {
		run := newQueryRun(t, "q17", smallSet(t))
		p := run.launch("--workers=3", immediately, interval, run.rateFor(3*time.Second), "--kill=worker0+worker2@2s")
		p.Await("the first rows", func() bool { return run.committedFiles() > 0 })
		seen := run.visible()
		require.NoError(t, syscall.Kill(pids(p, 1)[0], syscall.SIGKILL))
		assert.NotEmpty(t, run.finish(p).Recoveries)
		run.check()
		run.requireUnchanged(seen)
	})
}

// The check applies the revisions of q19 in the order of the files' names.
func TestRevisionsStayInOrderThroughSavepointsRescalingAndChangesOfMode(t *testing.T) {
	modes := map[string][3]string{
		"immediate":  {immediately, immediately, immediately},
		"to and fro": {atCheckpoints, immediately, atCheckpoints},
		"fro and to": {immediately, atCheckpoints, immediately},
	}
	each(t, []string{"immediate", "to and fro", "fro and to"}, func(t *testing.T, name string) {
		run, mode := newQueryRun(t, "q19", smallSet(t)), modes[name]
		first, second := filepath.Join(t.TempDir(), "first"), filepath.Join(t.TempDir(), "second")
		paced := []string{"--workers=2", run.rateFor(3 * time.Second), "--stop-at=400ms"}
		run.finish(run.launch(append(paced, mode[0], "--savepoint", first)...))
		run.finish(run.launch(append(paced, mode[1], "--parallelism=5", "--restore", first, "--savepoint", second)...))
		seen := run.visible()
		require.NotEmpty(t, seen)
		run.run("--workers=2", mode[2], "--parallelism=3", "--restore", second)
		run.requireUnchanged(seen)
		require.Greater(t, run.committedFiles(), len(seen))

		for _, again := range []string{immediately, atCheckpoints} {
			p := run.launch(again, "--restore", second)
			assert.Equal(t, 1, p.ExitCode(), "it would repeat rows")
			assert.Contains(t, p.Stderr.String(), "already holds")
		}
		run.check()
	})
}

func TestImmediateOutputCanBeDropped(t *testing.T) {
	t.Parallel()
	run := newQueryRun(t, "q1", smallSet(t))
	run.output = os.DevNull
	r := run.finish(run.launch("--workers=2", immediately, run.rateFor(time.Second), "--kill=worker1@500ms"))
	assert.Equal(t, []string{"local"}, kinds(r))
}
