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

// A presence keeps a key for this process in a folder, on a lease.
type presence struct {
	ctx     context.Context
	stop    context.CancelFunc
	servers *servers
	folder  string
	logger  *slog.Logger
	// announcements go to the keeper, which is one goroutine. It owns what follows.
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

func newPresence(ctx context.Context, servers *servers, folder string, logger *slog.Logger) *presence {
	p := &presence{servers: servers, folder: folder, logger: logger, announcements: make(chan announcement)}
	p.ctx, p.stop = context.WithCancel(ctx)
	p.keeper.Go(p.keep)
	return p
}

func (p *presence) Announce(id uint64, name, addr string) error {
	// The value is for people who look into etcd.
	value, err := json.Marshal(map[string]string{"name": name, "addr": addr})
	if err != nil {
		return err
	}
	a := announcement{key: fmt.Sprintf("%s%016x", p.folder, id), value: string(value), done: make(chan error, 1)}
	select {
	case p.announcements <- a:
		return <-a.done
	case <-p.ctx.Done():
		return context.Cause(p.ctx)
	}
}

func (p *presence) Present() (ids []uint64, err error) {
	err = p.servers.ask(p.ctx, "list "+p.folder, func(ctx context.Context, client *clientv3.Client) error {
		answer, err := client.Get(ctx, p.folder, clientv3.WithPrefix(), clientv3.WithKeysOnly())
		if err != nil {
			return err
		}
		for _, each := range answer.Kvs {
			if id, err := strconv.ParseUint(strings.TrimPrefix(string(each.Key), p.folder), 16, 64); err == nil {
				ids = append(ids, id)
			}
		}
		return nil
	})
	return ids, err
}

func (p *presence) keep() {
	defer p.renewer.close()
	period := p.servers.Lease / renewalsPerLease
	for failing := false; ; {
		select {
		case <-p.ctx.Done():
			return
		case a := <-p.announcements:
			a.done <- p.become(a)
		case <-time.After(period):
			err := p.refresh()
			if err != nil && !failing && p.ctx.Err() == nil {
				p.logger.Warn("this worker cannot renew its lease", "error", err)
			} else if err == nil && failing {
				p.logger.Info("this worker has a lease again")
			}
			failing = err != nil
		}
	}
}

// become takes a new lease for a new key. So if a write of the old key arrives late,
// nobody keeps it alive.
func (p *presence) become(a announcement) error {
	if a.key != p.key {
		if p.stored {
			p.former = p.key
		}
		p.lease = 0
	}
	p.key, p.value, p.stored = a.key, a.value, false
	return p.refresh()
}

func (p *presence) refresh() error {
	if p.key == "" {
		return nil
	}
	if p.lease != 0 {
		timeout := min(p.servers.Timeout, p.servers.Lease/3)
		err := p.servers.askWithin(p.ctx, timeout, "renew the lease", func(ctx context.Context, client *clientv3.Client) error {
			return p.renewer.renew(ctx, client, p.lease)
		})
		switch {
		case errors.Is(err, rpctypes.ErrLeaseNotFound):
			p.lease, p.stored = 0, false
		case err != nil || p.stored:
			return err
		}
	}
	return p.servers.ask(p.ctx, "write "+p.key, p.store)
}

func (p *presence) store(ctx context.Context, client *clientv3.Client) error {
	if p.lease == 0 {
		granted, err := client.Grant(ctx, int64(p.servers.Lease/time.Second))
		if err != nil {
			return err
		}
		p.lease = granted.ID
	}
	writes := []clientv3.Op{clientv3.OpPut(p.key, p.value, clientv3.WithLease(p.lease))}
	if p.former != "" && p.former != p.key {
		writes = append(writes, clientv3.OpDelete(p.former))
	}
	if _, err := client.Txn(ctx).Then(writes...).Commit(); err != nil {
		return err
	}
	p.former, p.stored = "", true
	return nil
}

// withdraw ends the keeper, and revokes the lease if etcd answers in time.
func (p *presence) withdraw() {
	p.stop()
	p.keeper.Wait()
	if p.lease == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(p.ctx), farewellTime)
	defer cancel()
	_ = p.servers.ask(ctx, "revoke the lease", func(ctx context.Context, client *clientv3.Client) error {
		_, err := client.Revoke(ctx, p.lease)
		return err
	})
}
