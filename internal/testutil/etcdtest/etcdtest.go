// Package etcdtest runs etcd servers that a test may kill, pause and start again.
package etcdtest

import (
	"context"
	"crypto/tls"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"

	"github.com/reprise-stream/reprise/internal/testutil/child"
	"github.com/reprise-stream/reprise/internal/testutil/child/childtest"
	"github.com/reprise-stream/reprise/internal/testutil/netns"
)

const waitLimit = time.Minute

// Options describe a cluster. The zero value is one node on loopback.
type Options struct {
	Nodes int
	// Network, if set, gets a host for each node.
	Network *netns.Network
	// TLS, if set, is how the test connects. The Flags must name the server's files.
	TLS   *tls.Config
	Flags []string
}

// A Cluster is a running etcd.
type Cluster struct {
	Nodes []*Node
	// Client is for the test's own use.
	Client *clientv3.Client
	t      testing.TB
}

// A Node is one member.
type Node struct {
	URL string
	// Host is nil on loopback.
	Host *netns.Host

	t       testing.TB
	log     *os.File
	args    []string
	process *child.Process
}

// Start returns once the cluster serves requests.
func Start(t testing.TB, o Options) *Cluster {
	c := &Cluster{t: t}
	var peers []string
	for i := range max(o.Nodes, 1) {
		n := &Node{t: t, log: childtest.Log(t, 1<<10)}
		var client, peer string
		if o.Network != nil {
			var err error
			n.Host, err = o.Network.Add()
			require.NoError(t, err)
			client, peer = n.Host.IP+":2379", n.Host.IP+":2380"
		} else {
			client, peer = childtest.Address(t), childtest.Address(t)
		}
		n.URL, peer = "http://"+client, "http://"+peer
		if o.TLS != nil {
			n.URL = "https://" + client
		}
		name := fmt.Sprint("node", i)
		n.args = []string{
			"--name", name, "--data-dir", filepath.Join(t.TempDir(), "data"), "--logger", "zap", "--log-level", "warn", "--pre-vote",
			"--listen-client-urls", n.URL, "--advertise-client-urls", n.URL, "--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer,
		}
		c.Nodes, peers = append(c.Nodes, n), append(peers, name+"="+peer)
	}
	for _, n := range c.Nodes {
		n.args = slices.Concat(n.args, o.Flags, []string{"--initial-cluster", strings.Join(peers, ",")})
		n.Start()
		t.Cleanup(n.Kill)
	}
	c.connect(o)
	c.Leader()
	return c
}

func (c *Cluster) connect(o Options) {
	dial := []grpc.DialOption{grpc.WithNoProxy(), grpc.WithConnectParams(grpc.ConnectParams{
		Backoff: backoff.Config{BaseDelay: 50 * time.Millisecond, Multiplier: 1, MaxDelay: 50 * time.Millisecond}, MinConnectTimeout: 5 * time.Second,
	})}
	if o.Network != nil {
		dial = append(dial, grpc.WithContextDialer(o.Network.Hub.Dial))
	}
	var err error
	c.Client, err = clientv3.New(clientv3.Config{Endpoints: c.URLs(), TLS: o.TLS, Logger: zap.NewNop(), DialOptions: dial})
	require.NoError(c.t, err)
	c.t.Cleanup(func() { _ = c.Client.Close() })
}

// URLs returns the endpoints for clients.
func (c *Cluster) URLs() (urls []string) {
	for _, n := range c.Nodes {
		urls = append(urls, n.URL)
	}
	return urls
}

// Leader waits until a running node says that it leads.
func (c *Cluster) Leader() *Node {
	for deadline := time.Now().Add(waitLimit); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		for _, n := range c.Nodes {
			if !n.process.Ended() && c.leads(n) {
				return n
			}
		}
	}
	require.FailNow(c.t, "etcd has elected no leader")
	return nil
}

func (c *Cluster) leads(n *Node) bool {
	ctx, cancel := context.WithTimeout(c.t.Context(), 2*time.Second)
	defer cancel()
	status, err := c.Client.Status(ctx, n.URL)
	return err == nil && status.Leader == status.Header.MemberId
}

// Start starts a node that is not running, with the data that it had.
func (n *Node) Start() {
	program := os.Getenv("REPRISE_ETCD_BIN")
	require.NotEmpty(n.t, program, "REPRISE_ETCD_BIN is not set; run this with scripts/test-integration")
	cmd := child.Program(program, n.args...)
	cmd.Env = []string{} // It would read settings from the environment.
	cmd.Host, cmd.Stdout, cmd.Stderr = n.Host, n.log, n.log
	var err error
	n.process, err = cmd.Start()
	require.NoError(n.t, err)
}

// Signal sends a running node a signal, such as SIGSTOP.
func (n *Node) Signal(signal syscall.Signal) { require.NoError(n.t, n.process.Signal(signal)) }

// Kill returns when the node is dead.
func (n *Node) Kill() { n.process.Kill() }
