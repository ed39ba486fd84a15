package etcd

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"sync"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/reprise-stream/reprise/internal/backoff"
)

const (
	// renewalsPerLease leaves time to try other members before a lease runs out.
	renewalsPerLease = 5
	// farewellTime is how long closing waits for etcd. After that the lease runs out.
	farewellTime = time.Second
)

// A registration keeps a key for this process in a folder, on a lease.
type registration struct {
	ctx     context.Context
	stop    context.CancelFunc
	servers *servers
	folder  string
	logger  *slog.Logger
	keeper  sync.WaitGroup

	mu         sync.Mutex // guards the rest, and is held across requests
	key, value string
	// former is the key that etcd has for this process, if that is no longer the right one.
	former string
	// lease is 0 if there is none, and stored says that key is on it.
	lease   clientv3.LeaseID
	stored  bool
	renewer renewer
}

func newRegistration(ctx context.Context, servers *servers, folder string, logger *slog.Logger) *registration {
	r := &registration{servers: servers, folder: folder, logger: logger}
	r.ctx, r.stop = context.WithCancel(ctx)
	r.keeper.Go(r.keepAlive)
	return r
}

// Announce takes a new lease for a new key. So if a write of the old key arrives late,
// nobody keeps it alive.
func (r *registration) Announce(id uint64, name, addr string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ctx.Err() != nil {
		return context.Cause(r.ctx)
	}
	key := fmt.Sprintf("%s%016x", r.folder, id)
	if key != r.key {
		if r.stored {
			r.former = r.key
		}
		r.lease = 0
	}
	// The value is for people who look into etcd. Strings always marshal.
	value, _ := json.Marshal(map[string]string{"name": name, "addr": addr})
	r.key, r.value, r.stored = key, string(value), false
	return r.refresh()
}

func (r *registration) Present() (ids []uint64, err error) {
	err = r.servers.ask(r.ctx, "list "+r.folder, func(ctx context.Context, client *clientv3.Client) error {
		answer, err := client.Get(ctx, r.folder, clientv3.WithPrefix(), clientv3.WithKeysOnly())
		if err != nil {
			return err
		}
		for _, each := range answer.Kvs {
			if id, err := strconv.ParseUint(strings.TrimPrefix(string(each.Key), r.folder), 16, 64); err == nil {
				ids = append(ids, id)
			}
		}
		return nil
	})
	return ids, err
}

func (r *registration) keepAlive() {
	for failing := false; backoff.Sleep(r.ctx, r.servers.Lease/renewalsPerLease); {
		r.mu.Lock()
		err := r.refresh()
		r.mu.Unlock()
		if err != nil && !failing && r.ctx.Err() == nil {
			r.logger.Warn("this worker cannot renew its lease", "error", err)
		} else if err == nil && failing {
			r.logger.Info("this worker has a lease again")
		}
		failing = err != nil
	}
}

func (r *registration) refresh() error {
	if r.key == "" {
		return nil
	}
	if r.lease != 0 {
		timeout := min(r.servers.Timeout, r.servers.Lease/3)
		err := r.servers.askWithin(r.ctx, timeout, "renew the lease", func(ctx context.Context, client *clientv3.Client) error {
			return r.renewer.renew(ctx, client, r.lease)
		})
		switch {
		case errors.Is(err, rpctypes.ErrLeaseNotFound):
			r.lease, r.stored = 0, false
		case err != nil || r.stored:
			return err
		}
	}
	return r.servers.ask(r.ctx, "write "+r.key, r.store)
}

func (r *registration) store(ctx context.Context, client *clientv3.Client) error {
	if r.lease == 0 {
		granted, err := client.Grant(ctx, int64(r.servers.Lease/time.Second))
		if err != nil {
			return err
		}
		r.lease = granted.ID
	}
	writes := []clientv3.Op{clientv3.OpPut(r.key, r.value, clientv3.WithLease(r.lease))}
	if r.former != "" && r.former != r.key {
		writes = append(writes, clientv3.OpDelete(r.former))
	}
	if _, err := client.Txn(ctx).Then(writes...).Commit(); err != nil {
		return err
	}
	r.former, r.stored = "", true
	return nil
}

// deregister ends keepAlive, and revokes the lease if etcd answers in time.
func (r *registration) deregister() {
	r.stop()
	r.keeper.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.renewer.close()
	if r.lease == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.ctx), farewellTime)
	defer cancel()
	_ = r.servers.ask(ctx, "revoke the lease", func(ctx context.Context, client *clientv3.Client) error {
		_, err := client.Revoke(ctx, r.lease)
		return err
	})
}

// A renewer keeps one stream open. The client's KeepAlive never leaves a member that hangs,
// and its KeepAliveOnce logs in anew each time, which costs the server a password hash.
type renewer struct {
	client *clientv3.Client
	stream etcdserverpb.Lease_LeaseKeepAliveClient
	end    context.CancelFunc
}

func (r *renewer) renew(ctx context.Context, client *clientv3.Client, lease clientv3.LeaseID) error {
	var life context.Context
	if r.client != client {
		r.close()
		life, r.end = context.WithCancel(context.WithoutCancel(ctx))
	}
	defer context.AfterFunc(ctx, r.end)()
	if r.client != client {
		stream, err := etcdserverpb.NewLeaseClient(client.ActiveConnection()).LeaseKeepAlive(life)
		if err != nil {
			return err
		}
		r.client, r.stream = client, stream
	}
	_ = r.stream.Send(&etcdserverpb.LeaseKeepAliveRequest{ID: int64(lease)}) // Recv tells the cause.
	answer, err := r.stream.Recv()
	if err != nil {
		r.close()
		return rpctypes.Error(err)
	}
	if answer.TTL <= 0 {
		return rpctypes.ErrLeaseNotFound
	}
	return nil
}

func (r *renewer) close() {
	if r.end != nil {
		r.end()
	}
	*r = renewer{}
}
