package statetest

import (
	"context"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise"
	"github.com/reprise-stream/reprise/internal/testutil/child"
	"github.com/reprise-stream/reprise/internal/testutil/child/childtest"
	"github.com/reprise-stream/reprise/stream"
)

// waitLimit is how long anything may take before it counts as stuck.
const waitLimit = 5 * time.Minute

// Start starts an engine that ends with the test.
func Start(t testing.TB, job *stream.Job, cfg reprise.Config) *reprise.Execution {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), waitLimit)
	t.Cleanup(cancel)
	engine, err := reprise.Start(ctx, job, cfg)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, engine.Close()) })
	return engine
}

// Finish runs a job to the end of its input.
func Finish(t testing.TB, job *stream.Job, cfg reprise.Config) {
	t.Helper()
	require.NoError(t, Start(t, job, cfg).Wait())
}

// Await waits for a condition, and fails the test if the job ends without it.
func Await(t testing.TB, engine *reprise.Execution, condition func() bool) {
	t.Helper()
	ended := make(chan error, 1)
	go func() { ended <- engine.Wait() }()
	for !condition() {
		select {
		case err := <-ended:
			require.True(t, condition(), "the job ended first: %v", err)
		case <-time.After(time.Millisecond):
		}
	}
}

// AwaitCheckpoints waits until so many more checkpoints have completed.
func AwaitCheckpoints(t testing.TB, engine *reprise.Execution, more int64) {
	t.Helper()
	target := engine.Status().Checkpoints + more
	Await(t, engine, func() bool { return engine.Status().Checkpoints >= target })
}

const childVariable = "REPRISE_TEST_CHILD"

// A Child is this test binary, run again in order to be killed.
type Child struct {
	t       testing.TB
	process *child.Process
}

// StartChild runs the calling test or benchmark in another process, where Argument
// returns the argument. It returns when that process has called Linger.
func StartChild(t testing.TB, argument string) Child {
	t.Helper()
	flags := []string{"-test.run=^" + t.Name() + "$"}
	if _, benchmark := t.(*testing.B); benchmark {
		flags = []string{"-test.run=^$", "-test.bench=^" + t.Name() + "$"}
	}
	var said []string
	ready, cmd := make(chan struct{}), child.Self(flags...)
	cmd.Env, cmd.Stderr = append(os.Environ(), childVariable+"="+argument), os.Stderr
	cmd.OnLine = func(line string) {
		said = append(said, line)
		if line == readyLine {
			close(ready)
		}
	}
	process := childtest.Start(t, cmd)
	select {
	case <-ready:
	case <-process.Done():
		require.FailNow(t, "the child ended", strings.Join(said, "\n"))
	}
	return Child{t, process}
}

// Kill sends SIGKILL, and requires that the child lived to get it.
func (c Child) Kill() {
	c.t.Helper()
	require.Equal(c.t, syscall.SIGKILL, c.process.Kill().Sys().(syscall.WaitStatus).Signal())
}

// Argument reports whether this process is a Child, and what it was given.
func Argument() (argument string, isChild bool) { return os.LookupEnv(childVariable) }

const readyLine = "ready to be killed"

// Linger tells the parent that this child is ready. It returns only if the parent
// has gone without killing it.
func Linger(t testing.TB) {
	fmt.Println("\n" + readyLine)
	<-child.UntilDismissed(t.Context()).Done()
}
