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
	tr := newTrial(t, "q17", smallSet(t))
	flags := []string{strings.Replace(flag, "//", "//ann:sesame@", 1), "--workers=3", "--state", t.TempDir(), "--verbose"}
	first := tr.launch(append(flags, tr.lasting(time.Minute))...)
	first.await("the first commit", func() bool { return tr.committedFiles() > 0 })
	first.signalAll(syscall.SIGKILL)
	first.wait()
	assert.Equal(t, tr.set.events, tr.run(flags...).Events)
	tr.run(flags...) // A job that has ended adds nothing.
	report, err := os.ReadFile(tr.reportFile)
	require.NoError(t, err)
	assert.NotContains(t, string(report)+first.stderr.String(), "sesame")
}

func TestAnEtcdThatIsDownIsReported(t *testing.T) {
	server, flag := withEtcd(t)
	server.Nodes[0].Kill()
	p := launch(t, "run", "--query=q0", "--events=1", "--workers=1", flag)
	assert.Equal(t, 1, p.wait())
	assert.Contains(t, p.stderr.String(), "--etcd: etcd at "+server.URLs()[0])
}
