package harness

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/reprise-stream/reprise"
	"github.com/reprise-stream/reprise/cluster/etcd"
	"github.com/reprise-stream/reprise/internal/cluster/registry"
	"github.com/reprise-stream/reprise/internal/testutil/cli"
)

const etcdPrefix = "/reprise-perf/"

// etcdOptions reads --etcd. A run's name keeps its keys apart from those of other runs.
func etcdOptions(urls, runName string) etcd.Options {
	options := etcd.Options{Prefix: etcdPrefix + runName}
	for endpoint := range strings.SplitSeq(urls, ",") {
		if u, err := url.Parse(strings.TrimSpace(endpoint)); err == nil && u.User != nil {
			options.User = u.User.Username()
			options.Password, _ = u.User.Password()
			u.User = nil
			endpoint = u.String()
		}
		options.Endpoints = append(options.Endpoints, endpoint)
	}
	return options
}

func etcdCluster(urls, runName string) (*reprise.Cluster, error) {
	cluster, err := etcd.New(etcdOptions(urls, runName))
	if err != nil {
		return nil, cli.Usagef("--etcd: %w", err)
	}
	return cluster, nil
}

// nameRun returns the same name for as long as the state folder lasts, since the record
// in etcd and the checkpoints belong together.
func nameRun(stateDir string) (string, error) {
	path := filepath.Join(stateDir, "etcd-run")
	name, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(name) == 0 {
		name = []byte(rand.Text())
		err = os.WriteFile(path, name, 0o666)
	}
	return strings.TrimSpace(string(name)), err
}

// probeEtcd fails where workers would wait for ever.
func probeEtcd(ctx context.Context, urls, runName string) error {
	cluster, err := etcdCluster(urls, runName)
	if err != nil {
		return err
	}
	connection, err := registry.Connect(ctx, cluster, "perf", "probe", nil)
	if err == nil {
		_, _, err = connection.ReadRecord()
		err = errors.Join(err, connection.Close())
	}
	if err != nil {
		return fmt.Errorf("--etcd: %w", err)
	}
	return nil
}

// forgetRun removes a run's keys. Failing to is no reason to lose its report.
func forgetRun(urls, runName string) {
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Second)
	defer cancel()
	o := etcdOptions(urls, runName)
	client, err := clientv3.New(clientv3.Config{Context: ctx, Endpoints: o.Endpoints, Username: o.User, Password: o.Password, Logger: zap.NewNop()})
	if err == nil {
		_, err = client.Delete(ctx, o.Prefix+"/", clientv3.WithPrefix())
		_ = client.Close()
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "the keys under %s are left in etcd: %v\n", o.Prefix, err)
	}
}
