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

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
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
	// announcements go to the goroutine of keepAlive, which owns what follows.
	announcements chan announcement
	keeper        sync.WaitGroup

	key, value string
	// former is the key that etcd has for this process, if that is no longer the right one.
	former string
	// lease is 0 if there is none, and stored says that key is on it.
	lease   clientv3.LeaseID
	stored  bool
	renewer renewer
}

type announcement struct {
	key, value string
	done       chan error
}

func newRegistration(ctx context.Context, servers *servers, folder string, logger *slog.Logger) *registration {
	r := &registration{servers: servers, folder: folder, logger: logger, announcements: make(chan announcement)}
	r.ctx, r.stop = context.WithCancel(ctx)
	r.keeper.Go(r.keepAlive)
	return r
}

func (r *registration) Announce(id uint64, name, addr string) error {
	// The value is for people who look into etcd.
	value, err := json.Marshal(map[string]string{"name": name, "addr": addr})
	if err != nil {
		return err
	}
	a := announcement{key: fmt.Sprintf("%s%016x", r.folder, id), value: string(value), done: make(chan error, 1)}
	select {
	case r.announcements <- a:
		return <-a.done
	case <-r.ctx.Done():
		return context.Cause(r.ctx)
	}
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
	defer r.renewer.close()
	period := r.servers.Lease / renewalsPerLease
	for failing := false; ; {
		select {
		case <-r.ctx.Done():
			return
		case a := <-r.announcements:
			a.done <- r.register(a)
		case <-time.After(period):
			err := r.refresh()
			if err != nil && !failing && r.ctx.Err() == nil {
				r.logger.Warn("this worker cannot renew its lease", "error", err)
			} else if err == nil && failing {
				r.logger.Info("this worker has a lease again")
			}
			failing = err != nil
		}
	}
}

// register takes a new lease for a new key. So if a write of the old key arrives late,
// nobody keeps it alive.
func (r *registration) register(a announcement) error {
	if a.key != r.key {
		if r.stored {
			r.former = r.key
		}
		r.lease = 0
	}
	r.key, r.value, r.stored = a.key, a.value, false
	return r.refresh()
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
