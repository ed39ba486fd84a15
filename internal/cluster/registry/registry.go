// Package registry is what the engine needs of a service such as etcd: a record that
// changes by compare-and-swap, and a sign of life for each process.
//
// Safety rests on the record alone. It names the coordinator and its term, so to swap
// it is to win the election, and every later write of the loser fails. Signs of life
// only say when that is worth trying.
package registry

import (
	"context"
	"errors"
	"log/slog"
)

// Records holds one job's record. Only one call to SwapRecord is under way at a time.
type Records interface {
	// ReadRecord returns the newest record, or version 0 if there is none.
	ReadRecord() (version uint64, data []byte, err error)
	// SwapRecord durably replaces the record of the given version by one of version+1,
	// or fails with ErrConflict. After any other error the outcome is unknown.
	SwapRecord(version uint64, data []byte) error
}

// ErrConflict says that the record has another version.
var ErrConflict = errors.New("another coordinator has taken over the job's checkpoints")

// Leases says which of a job's processes can reach the service.
type Leases interface {
	// Announce returns once the process is present under an ID, in place of any earlier
	// one. It stays so while it can reach the service, also after an outage.
	Announce(id uint64, name, addr string) error
	// Present lists the IDs whose leases have not run out. It is never stale.
	Present() ([]uint64, error)
}

// A Registry is one process's connection, for one job. It is safe for concurrent use.
// Every call ends within a few seconds, and at once when the connection's context ends.
type Registry interface {
	Records
	Leases
	// Close withdraws the process, if that can be done quickly, and ends all goroutines.
	// It comes after the context has ended.
	Close() error
}

// A ConnectFunc does not wait for the service. The names are the users' text.
type ConnectFunc func(ctx context.Context, cluster, job string, logger *slog.Logger) (Registry, error)

// A Driver stands for a service in a configuration. It has no methods, so users can
// pass one on without anything here being promised to them.
type Driver struct{ connect ConnectFunc }

// NewDriver wraps a ConnectFunc.
func NewDriver(connect ConnectFunc) *Driver { return &Driver{connect} }

// Connect opens a driver's Registry.
func Connect(ctx context.Context, d *Driver, cluster, job string, logger *slog.Logger) (Registry, error) {
	if d.connect == nil {
		return nil, errors.New("Config.Cluster is empty; make it with package cluster/etcd")
	}
	return d.connect(ctx, cluster, job, logger)
}
