//go:build integration

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/reprise-stream/reprise"
	"github.com/reprise-stream/reprise/connector/kafka"
	"github.com/reprise-stream/reprise/internal/testutil/child"
	"github.com/reprise-stream/reprise/stream"
)

const (
	workers = 3
	keys    = 16
	// roleVariable makes the test binary a process of the job.
	roleVariable = "REPRISE_ENDTOEND_ROLE"
)

// A row is the output for one number. The rows of a key form one chain only if every
// replay has drawn what was drawn before, and in the same order.
type row struct {
	ID, Key         int64
	Previous, Drawn string
}

// A role is all that a process of the job needs to know.
type role struct {
	Broker, Name, Target string
	Commit               reprise.SinkCommit
	Coordinator, Folder  string
	// Process is 0 for the coordinator, and else the number of a worker.
	Process int
}

func (r role) input() string { return r.Name + "-in" }

// recoveriesFile holds how many recoveries the coordinator's process has finished.
func (r role) recoveriesFile() string { return filepath.Join(r.Folder, "recoveries") }

func (r role) job() *stream.Job {
	job, last := stream.NewJob("chains"), stream.NewValueState[string]("last")
	numbers := stream.From(job, "numbers", kafka.Source[int64]([]string{r.Broker}, r.input(), kafka.Group(r.Name)))
	rows := stream.Process(stream.KeyBy(numbers, func(n int64) int64 { return n % keys }), "draw",
		func(c *stream.Context[int64, row], n int64) error {
			previous, _ := last.Get(c)
			drawn := fmt.Sprint(c.Rand().Uint64(), "@", c.Now().UnixNano())
			last.Set(c, drawn)
			c.Emit(row{n, c.Key(), previous, drawn})
			return nil
		}, last)
	// Another shuffle, so that a sink's task depends on the draws of other processes.
	stream.Deduplicate(stream.KeyBy(rows, func(r row) string { return r.Drawn }), "spread").To("rows", targets[r.Target].sink(r))
	return job
}

func (r role) config() reprise.Config {
	cfg := reprise.DefaultConfig()
	cfg.StateDir, cfg.Memory, cfg.Workers = filepath.Join(r.Folder, "state"), 32<<20, workers
	cfg.SinkCommit, cfg.CheckpointInterval, cfg.FailureTimeout = r.Commit, 200*time.Millisecond, 2*time.Second
	if r.Commit == reprise.CommitImmediately { // Most faults then find output that no checkpoint covers.
		cfg.CheckpointInterval = 5 * time.Second
	}
	cfg.Name, cfg.Logger = "process-"+strconv.Itoa(r.Process), slog.New(slog.NewTextHandler(os.Stderr, nil)).With("process", r.Process)
	if r.Process == 0 {
		cfg.Listen, cfg.CoordinatorOnly = r.Coordinator, true
	} else {
		cfg.Listen, cfg.Coordinator = "127.0.0.1:0", r.Coordinator
	}
	return cfg
}

// play runs until the test, which holds the other end of standard input, is gone.
func (r role) play() error {
	engine, err := reprise.Start(child.UntilDismissed(context.Background()), r.job(), r.config())
	if err != nil {
		return err
	}
	if r.Process == 0 {
		go r.report(engine)
	}
	return engine.Wait()
}

func (r role) report(engine *reprise.Execution) {
	for range time.Tick(20 * time.Millisecond) {
		live := 0
		for _, recovery := range engine.Status().Recoveries {
			if recovery.Live {
				live++
			}
		}
		_ = os.WriteFile(r.recoveriesFile()+".new", []byte(strconv.Itoa(live)), 0o600)
		_ = os.Rename(r.recoveriesFile()+".new", r.recoveriesFile())
	}
}

func TestMain(m *testing.M) {
	text := os.Getenv(roleVariable)
	if text == "" {
		m.Run()
		return
	}
	var r role
	err := json.Unmarshal([]byte(text), &r)
	if err == nil {
		err = r.play()
	}
	fmt.Fprintln(os.Stderr, "process", r.Process, "ends:", err)
	os.Exit(1)
}
