package reprise

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/reprise-stream/reprise/internal/cluster/registry"
	"github.com/reprise-stream/reprise/internal/graph/topology"
	"github.com/reprise-stream/reprise/internal/sched"
	"github.com/reprise-stream/reprise/internal/storage/checkpoint"
	"github.com/reprise-stream/reprise/internal/storage/disk"
	"github.com/reprise-stream/reprise/internal/storage/spill"
	"github.com/reprise-stream/reprise/internal/worker"
)

// A process joins a node to the real clock, network and disk.
type process struct {
	node    *worker.Node
	runtime *sched.Goroutines
	cleanup cleanup
	// stuck is closed if the job's functions do not return when it has ended.
	stuck chan struct{}
}

// After the end of a job its stores serve for storeGrace, and Close waits for workGrace.
const storeGrace, workGrace = time.Second, 3 * time.Second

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
	if err := checkSpillDir(cfg.SpillDir); err != nil {
		return err
	}
	stateDir, err := x.openStateFolder()
	if err != nil {
		return err
	}
	// Once the job runs, the end of ctx asks for a last checkpoint, which needs the stores.
	starting := ctx
	ctx, interrupt := context.WithCancel(context.WithoutCancel(ctx))
	defer context.AfterFunc(starting, interrupt)()
	p.cleanup.add(func() error { interrupt(); return nil })
	objects, backend, closeStores, err := cfg.openStores(ctx, stateDir)
	if err != nil {
		return err
	}
	p.cleanup.add(closeStores)
	if _, err := checkpoint.CheckOwner(objects, x.Name(), cfg.FormerName); err != nil {
		return err
	}

	p.runtime = sched.NewGoroutines(func(err error) { p.node.Stop(err) })
	node := worker.Config{
		Topology: first, Compile: x.job.Compile, Settings: cfg.settings(), Runtime: p.runtime,
		Repository: checkpoint.NewRepository(objects, first.Graph, backend),
		Scratch:    func() (spill.File, error) { return disk.Scratch(cfg.SpillDir) },
		Logger:     cfg.logger().With("job", x.Name()),
		Name:       cfg.Name, Zone: cfg.Zone, Addr: x.engine.Addr(), Coordinator: cfg.Coordinator, CoordinatorConfig: cfg.lead(), FormerJob: cfg.FormerName,
	}
	if cfg.Cluster != nil {
		cluster, err := registry.Connect(ctx, cfg.Cluster, cfg.ClusterName, x.Name(), node.Logger)
		if err != nil {
			return err
		}
		p.cleanup.add(func() error { interrupt(); return cluster.Close() })
		node.Records, node.CoordinatorConfig.Election.Leases = cluster, cluster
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
	p.cleanup.add(func() error { p.awaitWork(interrupt); return nil })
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

// awaitWork lets the tasks close. They may still store how far their callbacks have come.
func (p *process) awaitWork(interrupt func()) {
	defer time.AfterFunc(storeGrace, interrupt).Stop()
	defer time.AfterFunc(workGrace, func() { close(p.stuck) }).Stop()
	p.runtime.Wait()
}

// checkSpillDir finds a folder that takes no files before memory runs low.
func checkSpillDir(dir string) error {
	if dir == "" {
		return nil
	}
	file, err := disk.Scratch(dir)
	if err == nil {
		err = file.Close()
	}
	if err != nil {
		return fmt.Errorf("spill.dir: %w", err)
	}
	return nil
}

// lead returns nil unless this process can be the coordinator.
func (c Config) lead() *worker.CoordinatorConfig {
	if c.Coordinator != "" {
		return nil
	}
	lead := &worker.CoordinatorConfig{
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
