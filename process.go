package reprise

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"

	"github.com/reprise-stream/reprise/encoding"
	"github.com/reprise-stream/reprise/internal/checkpoint"
	"github.com/reprise-stream/reprise/internal/disk"
	"github.com/reprise-stream/reprise/internal/plan"
	"github.com/reprise-stream/reprise/internal/sched"
	"github.com/reprise-stream/reprise/internal/topology"
	"github.com/reprise-stream/reprise/internal/worker"
)

// A process joins a node to the real clock, network and disk.
type process struct {
	node    *worker.Node
	runtime *sched.Goroutines
	graph   *plan.Graph
	lasting cleanup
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
	graph, err := x.job.Compile(cmp.Or(cfg.Parallelism, cfg.awaited()))
	if err != nil {
		return err
	}
	stateDir, err := p.openFolders(cfg)
	if err != nil {
		return err
	}
	ctx, interrupt := context.WithCancel(ctx)
	p.lasting.add(func() error { interrupt(); return nil })
	objects, backend, closeStores, err := cfg.openStores(ctx, stateDir)
	if err != nil {
		return err
	}
	p.lasting.add(closeStores)

	p.runtime = sched.NewGoroutines(func(err error) { p.node.Stop(err) })
	node := worker.Config{
		Topology: topology.New(graph), Settings: cfg.settings(), Runtime: p.runtime,
		Repository: checkpoint.NewRepository(objects, graph, backend),
		Scratch:    func() (encoding.File, error) { return disk.Scratch(cfg.SpillDir) },
		Logger:     cmp.Or(cfg.Logger, slog.New(slog.DiscardHandler)),
		Name:       cfg.Name, Coordinator: cfg.Coordinator, Lead: cfg.lead(),
	}
	if p.node, err = worker.New(node); err != nil {
		return err
	}
	p.graph = graph
	p.lasting.add(p.node.Release)
	leave, err := x.engine.port.join(x.Name(), p.node)
	if err != nil {
		return err
	}
	p.lasting.add(leave)
	p.lasting.add(func() error { interrupt(); p.runtime.Wait(); return nil })
	if graph.Connect != nil {
		disconnect := graph.Connect(p.node)
		p.lasting.add(func() error { disconnect(); return nil })
	}
	p.node.Start()
	return nil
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
		p.lasting.add(func() error { return os.RemoveAll(stateDir) })
	} else if cfg.Coordinator == "" {
		unlock, err := checkpoint.Lock(disk.OS, stateDir)
		if err != nil {
			return "", fmt.Errorf("state.dir: %w", err)
		}
		p.lasting.add(unlock)
	}
	return stateDir, nil
}

// lead returns nil unless this process is the coordinator.
func (c Config) lead() *worker.Lead {
	if c.Coordinator != "" {
		return nil
	}
	lead := &worker.Lead{
		Workers: c.awaited(), Only: c.CoordinatorOnly, DropSteps: c.DropState, FallBack: c.FallBack,
		Folder: func(dir string) checkpoint.Objects { return checkpoint.Folder(disk.OS, dir) },
	}
	if c.Restore != "" {
		lead.Savepoint = lead.Folder(c.Restore)
	}
	return lead
}
