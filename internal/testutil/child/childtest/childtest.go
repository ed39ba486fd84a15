// Package childtest ties child processes and their logs to a test.
package childtest

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/internal/testutil/child"
	"github.com/reprise-stream/reprise/internal/testutil/freeport"
)

// Start starts a child that is killed when the test ends.
func Start(t testing.TB, c child.Command) *child.Process {
	t.Helper()
	p, err := c.Start()
	require.NoError(t, err)
	t.Cleanup(func() { p.Kill() })
	return p
}

// Log returns a file for children to write to. A test that fails shows its end.
func Log(t testing.TB, shownBytes int) *os.File {
	log, err := os.OpenFile(filepath.Join(t.TempDir(), "log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	require.NoError(t, err)
	t.Cleanup(func() {
		_ = log.Close()
		if t.Failed() {
			t.Log(child.Tail(log.Name(), shownBytes))
		}
	})
	return log
}

// Address returns a loopback address that stays free for one child after another.
func Address(t testing.TB) string {
	addr, release, err := freeport.Reserve()
	require.NoError(t, err)
	t.Cleanup(release)
	return addr
}
