//go:build integration

package main

import (
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/reprise-stream/reprise/internal/testutil/child/childtest"
	"github.com/reprise-stream/reprise/internal/testutil/etcdtest"
)

func withEtcd(t *testing.T) (*etcdtest.Cluster, string) {
	t.Parallel()
	server := etcdtest.Start(t, etcdtest.Options{})
	return server, "--etcd=" + server.URLs()[0]
}

func TestWithEtcdTheCoordinatorIsKilledAndNoKeyIsLeft(t *testing.T) {
	server, flag := withEtcd(t)
	killsTheCoordinator(t, flag)
	left, err := server.Client.Get(t.Context(), "", clientv3.WithPrefix())
	require.NoError(t, err)
	assert.Empty(t, left.Kvs)
	assert.Greater(t, left.Header.Revision, int64(5))
}

func TestWithEtcdTheDashboardOutlivesTheCoordinator(t *testing.T) {
	_, flag := withEtcd(t)
	outlivesTheCoordinator(t, flag)
}

func TestWithEtcdTheSameCommandResumesAfterEveryProcessWasKilled(t *testing.T) {
	_, flag := withEtcd(t)
	run := newQueryRun(t, "q17", smallSet(t))
	flags := []string{strings.Replace(flag, "//", "//ann:sesame@", 1), "--workers=3", "--state", t.TempDir(), "--verbose"}
	first := run.launch(append(flags, run.rateFor(time.Minute))...)
	first.Await("the first commit", func() bool { return run.committedFiles() > 0 })
	first.SignalGroup(syscall.SIGKILL)
	first.ExitCode()
	assert.Equal(t, run.set.events, run.run(flags...).Events)
	run.run(flags...) // A job that has ended adds nothing.
	report, err := os.ReadFile(run.reportFile)
	require.NoError(t, err)
	assert.NotContains(t, string(report)+first.Stderr.String(), "sesame")
}

func TestAnEtcdThatIsDownIsReported(t *testing.T) {
	server, flag := withEtcd(t)
	server.Nodes[0].Kill()
	p := childtest.StartProgram(t, "run", "--query=q0", "--events=1", "--workers=1", flag)
	assert.Equal(t, 1, p.ExitCode())
	assert.Contains(t, p.Stderr.String(), "--etcd: etcd at "+server.URLs()[0])
}
