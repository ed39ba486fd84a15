package reprise

import (
	"context"

	"github.com/reprise-stream/reprise/internal/cluster/registry"
	"github.com/reprise-stream/reprise/internal/state"
	"github.com/reprise-stream/reprise/internal/storage/checkpoint"
)

// A StateStore holds keyed state and timers in place of the default store, which
// keeps them in memory. Package store/pebble makes one. Checkpoints do not depend
// on the store, so a job can change it between runs.
type StateStore = state.Driver

// A CheckpointStore holds checkpoints in place of the state folder. Package
// store/s3 makes one.
type CheckpointStore = checkpoint.Driver

// A Cluster is a service through which a job's processes find each other and elect
// their coordinator. Package cluster/etcd makes one.
type Cluster = registry.Driver

// openStores is called once in each process. Ending ctx interrupts the objects.
func (c Config) openStores(ctx context.Context, stateDir string) (checkpoint.Objects, state.Backend, func() error, error) {
	objects, disconnect, err := checkpoint.Connect(ctx, c.Checkpoints, stateDir)
	if err != nil {
		return nil, nil, nil, err
	}
	backend, stop, err := state.Start(c.StateStore, c.SpillDir, c.StateMemory)
	if err != nil {
		disconnect()
		return nil, nil, nil, err
	}
	return objects, backend, func() error {
		disconnect()
		return stop()
	}, nil
}
