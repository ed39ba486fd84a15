package statetest

import (
	"context"
	"io"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise"
	"github.com/reprise-stream/reprise/stream"
)

// patience is how long anything may take before it counts as stuck.
const patience = 5 * time.Minute

// Start starts an engine that ends with the test.
func Start(t testing.TB, job *stream.Job, cfg reprise.Config) *reprise.Execution {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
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
	command *exec.Cmd
}

// StartChild runs the calling test or benchmark in another process, where Argument
// returns the argument. It returns when that process has called Linger.
func StartChild(t testing.TB, argument string) Child {
	t.Helper()
	flags := []string{"-test.run=^" + t.Name() + "$"}
	if _, benchmark := t.(*testing.B); benchmark {
		flags = []string{"-test.run=^$", "-test.bench=^" + t.Name() + "$"}
	}
	self, err := os.Executable()
	require.NoError(t, err)
	command := exec.CommandContext(t.Context(), self, flags...)
	command.Env, command.Stderr = append(os.Environ(), childVariable+"="+argument), os.Stderr
	_, err = command.StdinPipe()
	require.NoError(t, err)
	output, err := command.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, command.Start())
	t.Cleanup(func() { _ = command.Wait() }) // Kill has looked at the outcome, or the test has failed
	var said []byte
	for b := []byte{1}; b[0] != lingering; said = append(said, b[0]) {
		_, err := io.ReadFull(output, b)
		require.NoError(t, err, "the child ended, saying:\n%s", said)
	}
	return Child{t, command}
}

// Kill sends SIGKILL, and requires that the child lived to get it.
func (c Child) Kill() {
	c.t.Helper()
	require.NoError(c.t, c.command.Process.Kill())
	require.Error(c.t, c.command.Wait())
	require.Equal(c.t, syscall.SIGKILL, c.command.ProcessState.Sys().(syscall.WaitStatus).Signal())
}

// Argument reports whether this process is a Child, and what it was given.
func Argument() (argument string, child bool) { return os.LookupEnv(childVariable) }

// lingering is the byte that a child writes when it is ready.
const lingering = 0

// Linger tells the parent that this child is ready. It returns only if the parent
// has gone without killing it.
func Linger(t testing.TB) {
	_, err := os.Stdout.Write([]byte{lingering})
	require.NoError(t, err)
	_, _ = io.Copy(io.Discard, os.Stdin) // any end of the pipe will do
}
