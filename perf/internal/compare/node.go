package compare

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"

	"github.com/reprise-stream/reprise"
	"github.com/reprise-stream/reprise/internal/testutil/cli"
	"github.com/reprise-stream/reprise/perf/internal/profile"
	"github.com/reprise-stream/reprise/perf/nexmark"
	"github.com/reprise-stream/reprise/perf/nexmark/sqlforms"
	"github.com/reprise-stream/reprise/stream"
)

const nodeCommand = "compare-node"

// NodeCommand runs a process of our side.
var NodeCommand = cli.Command{Name: nodeCommand, Run: runNode}

// A node is a process of our side in "perf compare": the coordinator, or
// a worker if it has a name. cluster.go has its protocol.
type node struct {
	name string
	job  Job
	gate *gate
}

// runNode takes the job and the name.
func runNode(ctx context.Context, args []string) error {
	n := &node{gate: newGate()}
	if len(args) != 2 || json.Unmarshal([]byte(args[0]), &n.job) != nil {
		return errors.New("these processes are started by perf compare")
	}
	n.name = args[1]
	// The live heap is a few MiB, so by default the collector would run all the time.
	debug.SetGCPercent(400)
	if n.job.Touch > 0 && n.name != "" {
		giveHeapHugePages()
	}
	execution, err := n.start(ctx)
	if err != nil {
		return err
	}
	if n.name == "" {
		fmt.Println("listening", execution.Engine().Addr())
	}
	over := make(chan error, 2)
	go func() { over <- n.obey(execution) }()
	go func() {
		if err := execution.Wait(); err != nil {
			over <- err
		}
	}()
	return <-over
}

// obey returns at the latest when the harness has gone, since no job may outlive that.
func (n *node) obey(execution *reprise.Execution) (err error) {
	stopProfile := func() error { return nil }
	for orders := bufio.NewScanner(os.Stdin); err == nil && orders.Scan(); {
		switch orders.Text() {
		case "go":
			stopProfile, err = profile.Start(n.job.ProfileDir, n.job.Profile+"-"+n.name)
			n.gate.open()
		case "finish":
			if err = errors.Join(execution.Wait(), stopProfile()); err == nil {
				fmt.Println("finished")
			}
		}
	}
	return err
}

func (n *node) start(ctx context.Context) (*reprise.Execution, error) {
	cfg, err := cli.Configure(reprise.DefaultConfig(), n.job.Settings)
	if err != nil {
		return nil, err
	}
	cfg.Name, cfg.Listen, cfg.Coordinator, cfg.CoordinatorOnly = n.name, "127.0.0.1:0", n.job.Coordinator, n.name == ""
	cfg.Workers, cfg.Parallelism, cfg.StateDir = n.job.Workers, n.job.Parallelism, n.job.StateDir
	cfg.CheckpointInterval = n.job.CheckpointEvery
	job, err := n.build()
	if err != nil {
		return nil, err
	}
	return reprise.Start(ctx, job, cfg)
}

func (n *node) build() (*stream.Job, error) {
	job := n.job
	generator, err := job.Generator()
	if err != nil {
		return nil, err
	}
	events, out := generator.SourceFor(job.Parallelism), nexmark.Output{Dir: job.Output}
	if job.Input != "" {
		events = nexmark.TrustedFileSource(filepath.Join(job.Input, "*.jsonl"), job.Parallelism)
	}
	if job.Timed() {
		events, out.Meter = gatedSource{events, n.gate}, lineMeter{n.gate}
	}
	switch job.Form {
	case plainForm:
		return nexmark.BuildPlain(job.Query, events, out)
	case sqlForm:
		return sqlforms.Build(job.Query, events, out)
	case tunedForm:
	}
	return nexmark.Build(job.Query, events, out)
}

// lineMeter tells the harness what the sink does.
type lineMeter struct{ gate *gate }

func (lineMeter) Opened(instance stream.Instance) { fmt.Println("sink", instance.Parallelism) }

func (m lineMeter) Committed(subtask int) {
	if subtask == 0 && m.gate.isOpen() {
		fmt.Println("checkpoint")
	}
}

func (lineMeter) Closed(rows int64) { fmt.Println("done", rows) }
