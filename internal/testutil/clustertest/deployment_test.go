//go:build integration

package clustertest

import (
	"context"
	"crypto/rand"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/reprise-stream/reprise"
	"github.com/reprise-stream/reprise/cluster/etcd"
	"github.com/reprise-stream/reprise/internal/cluster/protocol"
	"github.com/reprise-stream/reprise/internal/testutil/etcdtest"
	"github.com/reprise-stream/reprise/internal/testutil/netns"
	"github.com/reprise-stream/reprise/internal/testutil/testca"
	"github.com/reprise-stream/reprise/store/s3"
)

const (
	bucket, region = "reprise-clustertest", "us-east-1"
	recordKey      = "/reprise/reprise/chains/record"
	workersFolder  = "/reprise/reprise/chains/workers/"
	rate           = 500
	// lease is the default, and so is failure.timeout, which is as long.
	lease = 5 * time.Second
)

func init() { services = append(services, useServices) }

// useServices runs in a worker's process.
func useServices(cfg *reprise.Config) error {
	if os.Getenv("DEPLOYMENT_ETCD") == "" {
		return nil
	}
	var etcdErr, s3Err error
	cfg.Cluster, etcdErr = etcd.New(etcd.Options{Endpoints: strings.Split(os.Getenv("DEPLOYMENT_ETCD"), ",")})
	cfg.Checkpoints, s3Err = s3.New(s3.Options{
		Endpoint: os.Getenv("DEPLOYMENT_S3"), Region: region, Bucket: bucket, Prefix: os.Getenv("DEPLOYMENT_PREFIX"), Credentials: s3Credentials(),
	})
	return errors.Join(etcdErr, s3Err)
}

func s3Credentials() *credentials.Credentials {
	return credentials.NewStaticV4(os.Getenv("REPRISE_S3_ACCESS_KEY"), os.Getenv("REPRISE_S3_SECRET_KEY"), "")
}

func s3Addr() string { return strings.TrimPrefix(os.Getenv("REPRISE_S3_ENDPOINT"), "http://") }

var makeBucket = sync.OnceValue(func() error {
	client, err := minio.New(s3Addr(), &minio.Options{Creds: s3Credentials(), Region: region})
	if err != nil {
		return fmt.Errorf("%w; run this with scripts/test-integration", err)
	}
	return client.MakeBucket(context.Background(), bucket, minio.MakeBucketOptions{})
})

// A deployment is a cluster as it runs in production. Each of three zones has a node of etcd and
// some workers, all on hosts of their own. The workers speak mutual TLS, and keep their
// checkpoints in S3.
type deployment struct {
	*Cluster
	etcd *etcdtest.Cluster
}

const zones = 3

// deploy allows for so many workers to fail between two checkpoints.
func deploy(t *testing.T, commit string, workers, depth int) *deployment {
	network, err := netns.New()
	if errors.Is(err, netns.ErrUnavailable) {
		t.Skip(err)
	}
	require.NoError(t, err)
	t.Cleanup(network.Close)
	require.NoError(t, makeBucket())
	s := &deployment{etcd: etcdtest.Start(t, etcdtest.Options{Nodes: zones, Network: network})}
	s.Cluster = New(t, Options{Workers: workers, Rate: rate, Tick: 50 * time.Millisecond, Network: network, Settings: map[string]string{
		"sink.commit": commit, "causal.depth": fmt.Sprint(depth), "checkpoint.interval": "200ms",
	}})
	env := []string{
		"DEPLOYMENT_ETCD=" + strings.Join(s.etcd.URLs(), ","), "DEPLOYMENT_S3=http://" + relay(t, network.Hub, s3Addr()), "DEPLOYMENT_PREFIX=" + rand.Text(),
		"REPRISE_S3_ACCESS_KEY=" + os.Getenv("REPRISE_S3_ACCESS_KEY"), "REPRISE_S3_SECRET_KEY=" + os.Getenv("REPRISE_S3_SECRET_KEY"),
	}
	authority := testca.New(t, "deployment")
	for i, w := range s.Workers {
		files := authority.Issue(t, func(c *x509.Certificate) { c.IPAddresses = []net.IP{net.ParseIP(w.Host.IP)} })
		w.Settings["tls.cert"], w.Settings["tls.key"], w.Settings["tls.ca"] = files.Cert, files.Key, files.CA
		w.Settings["worker.zone"], w.Env = zoneName(i%zones), env
	}
	s.Start()
	return s
}

// relay returns an address on a host that leads to one outside the network.
func relay(t *testing.T, host *netns.Host, outside string) string {
	listener, err := host.Listen()
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	carry := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		_ = to.Close()
	}
	go func() {
		for inner, err := listener.Accept(); err == nil; inner, err = listener.Accept() {
			outer, err := net.Dial("tcp", outside)
			if err != nil {
				_ = inner.Close()
				continue
			}
			go carry(inner, outer)
			go carry(outer, inner)
		}
	}()
	return listener.Addr().String()
}

// partition cuts two groups of hosts off from each other.
func (s *deployment) partition(these, those []*netns.Host) (heal func()) {
	eachWay := func(do func(from, to *netns.Host) error) {
		for _, a := range these {
			for _, b := range those {
				require.NoError(s.t, errors.Join(do(a, b), do(b, a)))
			}
		}
	}
	eachWay((*netns.Host).Cut)
	return func() { eachWay((*netns.Host).Heal) }
}

func zoneName(zone int) string { return fmt.Sprint("zone", zone) }

func (s *deployment) etcdHosts() (hosts []*netns.Host) {
	for _, n := range s.etcd.Nodes {
		hosts = append(hosts, n.Host)
	}
	return hosts
}

// get reads from etcd, as soon as that answers.
func (s *deployment) get(key string, options ...clientv3.OpOption) (answer *clientv3.GetResponse) {
	s.Await("etcd to answer", func() bool {
		ctx, cancel := context.WithTimeout(s.t.Context(), 2*time.Second)
		defer cancel()
		answer, _ = s.etcd.Client.Get(ctx, key, options...)
		return answer != nil
	})
	return answer
}

func (s *deployment) awaitLeases(count int) {
	s.Await(fmt.Sprint(count, " leases"), func() bool { return s.get(workersFolder, clientv3.WithPrefix()).Count == int64(count) })
}

// history returns every record that etcd has stored, oldest first.
func (s *deployment) history() []*protocol.View {
	stored := s.get(recordKey).Kvs[0]
	views := make([]*protocol.View, stored.Version)
	for {
		var err error
		views[stored.Version-1], err = protocol.ParseRecord(stored.Value)
		require.NoError(s.t, err)
		if stored.Version == 1 {
			return views
		}
		stored = s.get(recordKey, clientv3.WithRev(stored.ModRevision-1)).Kvs[0]
	}
}

// finish ends a job that has all its workers again. It checks the output and etcd's history,
// and that the job was never rolled back. It returns how many coordinators committed.
func (s *deployment) finish() (coordinators int) {
	s.AwaitStable(s.Workers...)
	s.Finish()
	views := s.history()
	require.NoError(s.t, checkHistory(views))
	terms, generations := map[uint64]bool{}, map[uint64]bool{}
	for i, v := range views[1:] {
		if v.Completed != views[i].Completed {
			terms[v.Coordinator.Term], generations[v.Generation] = true, true
		}
	}
	assert.Len(s.t, generations, 1, "the job was rolled back")
	for _, r := range s.Recoveries() {
		assert.Falsef(s.t, r.Global, "%+v", r)
	}
	return len(terms)
}
