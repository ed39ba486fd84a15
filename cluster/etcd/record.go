package etcd

import (
	"bytes"
	"context"
	"fmt"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/reprise-stream/reprise/internal/cluster/registry"
)

// maxRecordBytes is below the 1.5 MiB that etcd takes in one request by default.
const maxRecordBytes = 1 << 20

// A record is one key. Its version is etcd's count of the writes to that key.
type record struct {
	ctx     context.Context
	servers *servers
	key     string
}

func (r *record) ReadRecord() (version uint64, data []byte, err error) {
	err = r.servers.ask(r.ctx, "read "+r.key, func(ctx context.Context, client *clientv3.Client) error {
		answer, err := client.Get(ctx, r.key)
		if err == nil && len(answer.Kvs) > 0 {
			version, data = uint64(answer.Kvs[0].Version), answer.Kvs[0].Value
		}
		return err
	})
	return version, data, err
}

func (r *record) SwapRecord(version uint64, data []byte) error {
	if len(data) > maxRecordBytes {
		return fmt.Errorf("etcd: the coordinator's record has %d bytes, more than %d; run fewer tasks or standbys", len(data), maxRecordBytes)
	}
	var won, unsure bool
	err := r.servers.ask(r.ctx, "write "+r.key, func(ctx context.Context, client *clientv3.Client) error {
		answer, err := client.Txn(ctx).
			If(clientv3.Compare(clientv3.Version(r.key), "=", int64(version))).
			Then(clientv3.OpPut(r.key, string(data))).
			Else(clientv3.OpGet(r.key)).
			Commit()
		if err != nil {
			unsure = true
			return err
		}
		won = answer.Succeeded
		if !won && unsure { // The try whose answer was lost may have won.
			found := answer.Responses[0].GetResponseRange().GetKvs()
			won = len(found) == 1 && uint64(found[0].Version) == version+1 && bytes.Equal(found[0].Value, data)
		}
		return nil
	})
	if err == nil && !won {
		return registry.ErrConflict
	}
	return err
}
