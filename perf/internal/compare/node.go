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
	"strconv"
	"strings"

	"github.com/reprise-stream/reprise"
	"github.com/reprise-stream/reprise/connector/file"
	"github.com/reprise-stream/reprise/internal/testutil/cli"
	"github.com/reprise-stream/reprise/perf/internal/profile"
	"github.com/reprise-stream/reprise/perf/nexmark"
	"github.com/reprise-stream/reprise/stream"
)

const nodeCommand = "compare-node"

// NodeCommand runs a process of our side.
var NodeCommand = cli.Command{Name: nodeCommand, Run: runNode}

// A node is a process of our side in "perf compare": the coordinator, or
// a worker if it has a name. cluster.go has its protocol.
type node struct {
	name        string
	job         Job
	gate        *gate
	stopProfile func() error
	// ended delivers the job's outcome.
	ended chan error
}

func runNode(ctx context.Context, args []string) error {
	n := &node{name: strings.Join(args, " "), gate: newGate(), stopProfile: func() error { return nil }}
	// The live heap is a few MiB, so by default the collector would run all the time.
	debug.SetGCPercent(400)
	lines := make(chan string)
	go func() {
		for input := bufio.NewScanner(os.Stdin); input.Scan(); {
			lines <- input.Text()
		}
		os.Exit(0) // The harness has gone, and no job may outlive it.
	}()
	for {
		select {
		case line := <-lines:
			word, rest, _ := strings.Cut(line, " ")
			if err := n.handle(ctx, word, rest); err != nil {
				return err
			}
		case err := <-n.ended:
			n.ended = nil
			if err != nil {
				return err
			}
		}
	}
}

func (n *node) handle(ctx context.Context, word, rest string) (err error) {
	switch word {
	case "job":
		if err := json.Unmarshal([]byte(rest), &n.job); err != nil {
			return err
		}
		return n.start(ctx)
	case "go":
		if n.job.Profile != "" {
			n.stopProfile, err = profile.Start(filepath.Dir(n.job.Profile), filepath.Base(n.job.Profile)+"-"+n.name)
		}
		n.gate.open()
	case "finish":
		if n.ended != nil {
			err, n.ended = <-n.ended, nil
		}
		if err = errors.Join(err, n.stopProfile()); err == nil {
			fmt.Println("finished")
		}
	case "digest", "generate":
		events, err := strconv.ParseInt(rest, 10, 64)
		if err != nil {
			return err
		}
		return checkGenerator(word, events)
	default:
		return fmt.Errorf("there is no command %q", word)
	}
	return err
}

func (n *node) start(ctx context.Context) error {
	cfg, err := cli.Configure(reprise.DefaultConfig(), n.job.Settings)
	if err != nil {
		return err
	}
	cfg.Name, cfg.Listen, cfg.Coordinator, cfg.CoordinatorOnly = n.name, "127.0.0.1:0", n.job.Coordinator, n.name == ""
	cfg.Workers, cfg.Parallelism, cfg.StateDir = n.job.Workers, n.job.Parallelism, n.job.StateDir
	cfg.CheckpointInterval = n.job.CheckpointEvery
	job, err := n.build()
	if err != nil {
		return err
	}
	execution, err := reprise.Start(ctx, job, cfg)
	if err != nil {
		return err
	}
	if cfg.CoordinatorOnly {
		fmt.Println("listening", execution.Engine().Addr())
	}
	ended := make(chan error, 1)
	go func() { ended <- execution.Wait() }()
	n.ended = ended
	return nil
}

func (n *node) build() (*stream.Job, error) {
	job, meter := n.job, lineMeter{n.gate}
	if job.Input != "" {
		// Whole files go to tasks by a hash of their paths, which may leave a task without any.
		events := file.Source[nexmark.Event](filepath.Join(job.Input, "*.jsonl"), file.Stripes(job.Parallelism))
		return nexmark.NewMeteredJob(job.Query, gatedSource{events, n.gate}, job.Output, meter)
	}
	generator, err := job.Generator()
	if err != nil {
		return nil, err
	}
	switch events := generator.SourceFor(job.Parallelism); {
	case !job.Timed():
		return nexmark.NewJob(job.Query, events, job.Output)
	case job.Plain:
		return nexmark.NewCountedPlainJob(job.Query, gatedSource{events, n.gate}, meter)
	default:
		return nexmark.NewCountedJob(job.Query, gatedSource{events, n.gate}, meter)
	}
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
