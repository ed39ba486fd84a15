package etcd

import (
	"context"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
)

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
