package reprise

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/reprise-stream/reprise/internal/checkpoint"
	"github.com/reprise-stream/reprise/internal/disk"
	"github.com/reprise-stream/reprise/internal/registry"
	"github.com/reprise-stream/reprise/internal/sched"
	"github.com/reprise-stream/reprise/internal/spill"
	"github.com/reprise-stream/reprise/internal/topology"
	"github.com/reprise-stream/reprise/internal/worker"
)

// A process joins a node to the real clock, network and disk.
type process struct {
	node    *worker.Node
	runtime *sched.Goroutines
	cleanup cleanup
}

// A cleanup undoes, last first, what has been done.
type cleanup []func() error

func (c *cleanup) add(undo func() error) { *c = append(*c, undo) }

func (c *cleanup) undo() (err error) {
	for _, undo := range slices.Backward(*c) {
		err = errors.Join(err, undo())
	}
	*c = nil
	return err
}

func (x *Execution) open(ctx context.Context) error {
	p, cfg := &x.process, x.cfg
	first, err := x.unfold(cfg)
	if err != nil {
		return err
	}
	stateDir, err := p.openFolders(cfg)
	if err != nil {
		return err
	}
	ctx, interrupt := context.WithCancel(ctx)
	p.cleanup.add(func() error { interrupt(); return nil })
	objects, backend, closeStores, err := cfg.openStores(ctx, stateDir)
	if err != nil {
		return err
	}
	p.cleanup.add(closeStores)

	p.runtime = sched.NewGoroutines(func(err error) { p.node.Stop(err) })
	node := worker.Config{
		Topology: first, Compile: x.job.Compile, Settings: cfg.settings(), Runtime: p.runtime,
		Repository: checkpoint.NewRepository(objects, first.Graph, backend),
		Scratch:    func() (spill.File, error) { return disk.Scratch(cfg.SpillDir) },
		Logger:     cfg.logger().With("job", x.Name()),
		Name:       cfg.Name, Zone: cfg.Zone, Addr: x.engine.Addr(), Coordinator: cfg.Coordinator, Lead: cfg.lead(),
	}
	if cfg.Cluster != nil {
		cluster, err := registry.Connect(ctx, cfg.Cluster, cfg.ClusterName, x.Name(), node.Logger)
		if err != nil {
			return err
		}
		p.cleanup.add(func() error { interrupt(); return cluster.Close() })
		node.Records, node.Lead.Election.Leases = cluster, cluster
	}
	if p.node, err = worker.New(node); err != nil {
		return err
	}
	p.cleanup.add(p.node.Release)
	leave, err := x.engine.port.join(x.Name(), p.node)
	if err != nil {
		return err
	}
	p.cleanup.add(leave)
	p.cleanup.add(func() error { interrupt(); p.runtime.Wait(); return nil })
	p.node.Start()
	return nil
}

func (x *Execution) unfold(cfg Config) (*topology.Topology, error) {
	graph, err := x.job.Compile(cfg.parallelism())
	if lead := cfg.lead(); err == nil && lead != nil {
		err = worker.CheckChannels(graph, cfg.settings(), lead.Workers)
	}
	if err != nil {
		return nil, err
	}
	return topology.New(graph), nil
}

func (p *process) openFolders(cfg Config) (stateDir string, err error) {
	if cfg.SpillDir != "" {
		// A folder that takes no files should not show only when memory runs low.
		file, err := disk.Scratch(cfg.SpillDir)
		if err == nil {
			err = file.Close()
		}
		if err != nil {
			return "", fmt.Errorf("spill.dir: %w", err)
		}
	}
	if stateDir = cfg.StateDir; stateDir == "" {
		if stateDir, err = os.MkdirTemp("", "reprise-"); err != nil {
			return "", fmt.Errorf("state.dir is not set, and no temporary folder can be made: %w", err)
		}
		p.cleanup.add(func() error { return os.RemoveAll(stateDir) })
	} else if cfg.Coordinator == "" && !cfg.elects() {
		unlock, err := checkpoint.Lock(disk.OS, stateDir)
		if err != nil {
			return "", fmt.Errorf("state.dir: %w", err)
		}
		p.cleanup.add(unlock)
	}
	return stateDir, nil
}

// lead returns nil unless this process can be the coordinator.
func (c Config) lead() *worker.Lead {
	if c.Coordinator != "" {
		return nil
	}
	lead := &worker.Lead{
		Workers: c.awaited(), Only: c.CoordinatorOnly, DropSteps: c.DropSteps, FallBack: c.FallBack,
		Folder: func(dir string) checkpoint.Objects { return checkpoint.Folder(disk.OS, dir) },
	}
	if c.elects() {
		lead.Election = &worker.Election{Peers: c.Peers}
	}
	if c.Restore != "" {
		lead.Savepoint = lead.Folder(c.Restore)
	}
	return lead
}
