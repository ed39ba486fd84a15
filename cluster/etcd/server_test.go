//go:build integration

package etcd

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/reprise-stream/reprise/internal/cluster/registry"
	"github.com/reprise-stream/reprise/internal/testutil/etcdtest"
	"github.com/reprise-stream/reprise/internal/testutil/testca"
)

const patience, poll = time.Minute, 20 * time.Millisecond

func startOne(t *testing.T) (*etcdtest.Cluster, Options) {
	server := etcdtest.Start(t, etcdtest.Options{})
	return server, Options{Endpoints: server.URLs()}
}

func requireRecord(t *testing.T, p process, version uint64, data string) {
	t.Helper()
	gotVersion, gotData, err := p.ReadRecord()
	require.NoError(t, err)
	require.Equal(t, version, gotVersion)
	require.Equal(t, data, string(gotData))
}

func awaitPresent(t *testing.T, p process, want ...uint64) {
	t.Helper()
	require.Eventually(t, func() bool {
		ids, err := p.Present()
		return err == nil && slices.Equal(ids, want)
	}, patience, poll)
}

func TestOneOfManyWinsEachVersion(t *testing.T) {
	_, o := startOne(t)
	var rivals []process
	for range 6 {
		rivals = append(rivals, connect(t, o, "c", "j"))
	}
	requireRecord(t, rivals[0], 0, "")
	for version := range uint64(10) {
		errs := make([]error, len(rivals))
		var all sync.WaitGroup
		for i, p := range rivals {
			all.Go(func() { errs[i] = p.SwapRecord(version, fmt.Append(nil, version, i)) })
		}
		all.Wait()
		winner := slices.Index(errs, nil)
		requireRecord(t, rivals[0], version+1, fmt.Sprint(version, winner))
		for _, err := range slices.Delete(errs, winner, winner+1) {
			require.ErrorIs(t, err, registry.ErrConflict)
		}
	}
	for _, wrong := range []uint64{0, 9, 11} {
		require.ErrorIs(t, rivals[0].SwapRecord(wrong, nil), registry.ErrConflict)
	}
}

func TestARecordMayReachItsLimit(t *testing.T) {
	_, o := startOne(t)
	p, largest := connect(t, o, "c", "j"), strings.Repeat("\xff", maxRecordBytes)
	require.NoError(t, p.SwapRecord(0, []byte(largest)))
	require.ErrorContains(t, p.SwapRecord(1, []byte(largest+"!")), "more than 1048576")
	requireRecord(t, p, 1, largest)
}

func TestNoNameLeadsIntoTheKeysOfAnother(t *testing.T) {
	_, o := startOne(t)
	var jobs []process
	for i, names := range [][2]string{{"a", "b"}, {"a", "b/workers"}, {"a/b", "workers"}, {"a", "b%2Fworkers"}, {"a", "bü \x00"}, {"", "a"}, {"a", ""}} {
		p := connect(t, o, names[0], names[1])
		require.NoError(t, p.SwapRecord(0, fmt.Append(nil, i)))
		require.NoError(t, p.Announce(uint64(i), `"`+names[1], "host:1"))
		jobs = append(jobs, p)
	}
	for i, p := range jobs {
		requireRecord(t, p, 1, fmt.Sprint(i))
		awaitPresent(t, p, uint64(i))
	}
	o.Prefix = "/other/"
	requireRecord(t, connect(t, o, "a", "b"), 0, "")
}

// A proxy carries connections to a server. While deaf is set, it drops the answers.
type proxy struct {
	addr string
	deaf atomic.Bool
}

func newProxy(t *testing.T, url string) *proxy {
	listener, addr := mute(t)
	p := &proxy{addr: addr[0]}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			if server, err := net.Dial("tcp", strings.TrimPrefix(url, "http://")); err == nil {
				go carry(server, client, new(atomic.Bool))
				go carry(client, server, &p.deaf)
			}
		}
	}()
	return p
}

func carry(to io.WriteCloser, from io.Reader, drop *atomic.Bool) {
	defer func() { _ = to.Close() }()
	buffer := make([]byte, 4096)
	for n, err := from.Read(buffer); err == nil; n, err = from.Read(buffer) {
		if !drop.Load() {
			_, _ = to.Write(buffer[:n])
		}
	}
}

func TestASwapWhoseAnswerIsLostIsNotMistakenForAConflict(t *testing.T) {
	_, o := startOne(t)
	observer, between := connect(t, o, "c", "j"), newProxy(t, o.Endpoints[0])
	p := connect(t, Options{Endpoints: []string{between.addr}}, "c", "j")
	require.NoError(t, p.SwapRecord(0, []byte("first")))
	between.deaf.Store(true)
	swapped := make(chan error)
	go func() { swapped <- p.SwapRecord(1, []byte("second")) }()
	require.Eventually(t, func() bool {
		version, _, _ := observer.ReadRecord()
		return version == 2
	}, patience, poll)
	between.deaf.Store(false)
	require.NoError(t, <-swapped)
	requireRecord(t, p, 2, "second")
}

func TestALeaseIsKeptLostAndGrantedAgain(t *testing.T) {
	server, o := startOne(t)
	o.Lease = 3 * time.Second
	between := newProxy(t, o.Endpoints[0])
	steady, shaky := connect(t, o, "c", "j"), connect(t, Options{Endpoints: []string{between.addr}, Lease: o.Lease}, "c", "j")
	require.NoError(t, steady.Announce(1, "steady", "a:1"))
	require.NoError(t, shaky.Announce(2, "shaky", "b:1"))
	between.deaf.Store(true)
	awaitPresent(t, steady, 1)
	between.deaf.Store(false)
	awaitPresent(t, steady, 1, 2)

	keys, err := server.Client.Get(t.Context(), "/reprise/c/j/workers/", clientv3.WithPrefix())
	require.NoError(t, err)
	assert.JSONEq(t, `{"name": "steady", "addr": "a:1"}`, string(keys.Kvs[0].Value))
	assert.EqualValues(t, 2, keys.Kvs[0].ModRevision, "it is still the first write to this etcd")
}

func TestAProcessHasOneIDAndWithdrawsWhenItCloses(t *testing.T) {
	_, o := startOne(t)
	o.Lease = time.Hour
	observer := connect(t, o, "c", "j")
	awaitPresent(t, observer)
	goroutines := runtime.NumGoroutine()
	p := connect(t, o, "c", "j")
	for _, id := range []uint64{1, 1, 1<<64 - 1, 1} {
		require.NoError(t, p.Announce(id, "w", "a:1"))
		awaitPresent(t, observer, id)
	}
	p.cancel()
	require.NoError(t, p.Close())
	awaitPresent(t, observer)
	// Eventually takes a goroutine of its own.
	require.Eventually(t, func() bool { return runtime.NumGoroutine() <= goroutines+1 }, patience, poll)
}

func TestCallsGoOnWhicheverMemberFails(t *testing.T) {
	servers := etcdtest.Start(t, etcdtest.Options{Nodes: 3})
	p := connect(t, Options{Endpoints: servers.URLs(), Timeout: 3 * time.Second}, "c", "j")
	require.NoError(t, p.Announce(1, "w", "a:1"))
	var version uint64
	write := func() {
		require.NoError(t, p.SwapRecord(version, fmt.Append(nil, version)))
		requireRecord(t, p, version+1, fmt.Sprint(version))
		version++
		awaitPresent(t, p, 1)
	}
	for _, n := range servers.Nodes {
		n.Signal(syscall.SIGSTOP)
		servers.Leader()
		write()
		n.Signal(syscall.SIGCONT)
	}
	servers.Leader().Kill()
	servers.Leader()
	write()
	for _, n := range servers.Nodes {
		n.Kill()
	}
	for _, n := range servers.Nodes {
		n.Start()
	}
	servers.Leader()
	write()
}

func TestBothSidesCheckCertificates(t *testing.T) {
	authority := testca.New(t, "etcd")
	files := authority.Issue(t)
	pair, err := tls.LoadX509KeyPair(files.Cert, files.Key)
	require.NoError(t, err)
	good := &tls.Config{RootCAs: x509.NewCertPool(), Certificates: []tls.Certificate{pair}}
	good.RootCAs.AppendCertsFromPEM([]byte(authority.PEM))
	server := etcdtest.Start(t, etcdtest.Options{TLS: good, Flags: []string{
		"--cert-file", files.Cert, "--key-file", files.Key, "--trusted-ca-file", files.CA, "--client-cert-auth",
	}})
	swap := func(config *tls.Config, timeout time.Duration) error {
		return connect(t, Options{Endpoints: server.URLs(), TLS: config, Timeout: timeout}, "c", "j").SwapRecord(0, nil)
	}
	assert.ErrorContains(t, swap(&tls.Config{RootCAs: x509.NewCertPool(), Certificates: good.Certificates}, 500*time.Millisecond), "unknown authority")
	assert.Error(t, swap(&tls.Config{RootCAs: good.RootCAs}, 500*time.Millisecond))
	assert.NoError(t, swap(good, 0))
}

func TestAUserNeedsItsPasswordAndItsPrefix(t *testing.T) {
	server := etcdtest.Start(t, etcdtest.Options{Flags: []string{"--bcrypt-cost", "4"}})
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	must := func(_ any, err error) { require.NoError(t, err) }
	for _, name := range []string{"root", "job"} {
		must(server.Client.UserAdd(ctx, name, secret))
		must(server.Client.RoleAdd(ctx, name))
		must(server.Client.UserGrantRole(ctx, name, name))
	}
	must(server.Client.RoleGrantPermission(ctx, "job", "/reprise/", clientv3.GetPrefixRangeEnd("/reprise/"), clientv3.PermissionType(clientv3.PermReadWrite)))
	must(server.Client.AuthEnable(ctx))

	for want, o := range map[string]Options{
		"set the User":          {},
		"authentication failed": {User: "job", Password: secret + "!"},
		"under the Prefix":      {User: "job", Password: secret, Prefix: "/other"},
	} {
		o.Endpoints = server.URLs()
		_, _, err := connect(t, o, "c", "j").ReadRecord()
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), secret)
	}
	p := connect(t, Options{Endpoints: server.URLs(), User: "job", Password: secret}, "c", "j")
	require.NoError(t, p.Announce(1, "w", "a:1"))
	require.NoError(t, p.SwapRecord(0, []byte("first")))
	server.Nodes[0].Kill() // It forgets its tokens.
	server.Nodes[0].Start()
	awaitPresent(t, p, 1)
	require.NoError(t, p.SwapRecord(1, []byte("second")))
}
