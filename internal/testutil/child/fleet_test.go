package child_test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/internal/testutil/child"
)

func nextStart(t *testing.T, log io.Reader) (worker, pid int) {
	_, err := fmt.Fscanf(log, "worker %d pid %d\n", &worker, &pid)
	require.NoError(t, err)
	return worker, pid
}

func TestADeadWorkerIsReplacedWhoeverKilledIt(t *testing.T) {
	r, w, err := os.Pipe()
	require.NoError(t, err)
	log := bufio.NewReader(r)
	f, err := child.StartFleet(2, func(int) child.Command { return child.Program("cat") }, w)
	require.NoError(t, err)
	var pids [2]int
	for i := range pids {
		worker, pid := nextStart(t, log)
		require.Equal(t, i, worker)
		pids[i] = pid
	}
	for round := range 12 {
		victim := round / 6
		if victim == 0 {
			require.NoError(t, f.Signal(syscall.SIGKILL, victim))
		} else {
			require.NoError(t, syscall.Kill(pids[victim], syscall.SIGKILL))
		}
		worker, pid := nextStart(t, log)
		require.Equal(t, victim, worker)
		require.NotEqual(t, pids[victim], pid)
		pids[victim] = pid
		running := [2]int{f.PID(0), f.PID(1)}
		require.Equal(t, pids, running)
	}
	require.NoError(t, f.Signal(syscall.SIGSTOP, 0))
	f.Close()
	for _, pid := range pids {
		assert.ErrorIs(t, syscall.Kill(pid, 0), syscall.ESRCH)
	}
	assert.Positive(t, f.CPU())
	assert.Empty(t, f.Failed())
}

func TestAWorkerThatNeverRunsIsReported(t *testing.T) {
	_, err := child.StartFleet(1, func(int) child.Command { return child.Program("./no-such-program") }, io.Discard)
	require.ErrorContains(t, err, "no-such-program")

	f, err := child.StartFleet(1, func(int) child.Command { return child.Program("false") }, io.Discard)
	require.NoError(t, err)
	defer f.Close()
	require.ErrorContains(t, <-f.Failed(), "worker 0 gave up 5 times in a row, the last with exit status 1")
}
