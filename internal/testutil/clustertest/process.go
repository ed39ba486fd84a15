package clustertest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/reprise-stream/reprise"
)

const (
	// roleVariable makes a test binary a worker.
	roleVariable = "REPRISE_CLUSTERTEST_ROLE"
	reportEvery  = 40 * time.Millisecond
)

// A role is all that a worker's process needs to know.
type role struct {
	Target   string
	Settings map[string]string
}

// A report is what a worker keeps telling the test.
type report struct {
	// Status is empty unless the worker is the coordinator.
	Status      reprise.Status
	Held        bool
	Drawn, Sunk int64
}

// Main comes first in TestMain. In a worker's process it does not return. There, configure
// may add what has no key.
func Main(configure ...func(*reprise.Config) error) {
	text := os.Getenv(roleVariable)
	if text == "" {
		return
	}
	var r role
	err := json.Unmarshal([]byte(text), &r)
	cfg := reprise.DefaultConfig()
	for key, value := range r.Settings {
		err = errors.Join(err, cfg.Set(key, value))
	}
	for _, each := range configure {
		err = errors.Join(err, each(&cfg))
	}
	cfg.Logger = slog.New(slog.NewTextHandler(os.Stderr, nil)).With("process", cfg.Name)
	if err == nil {
		err = work(r.Target, cfg)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, cfg.Name, "fails:", err)
		os.Exit(1)
	}
	os.Exit(0)
}

// work does what a user's service would: it runs the job, and drains on SIGTERM.
func work(targetAddr string, cfg reprise.Config) error {
	terminated, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	ctx, abandon := context.WithCancel(context.Background())
	defer abandon()
	r := &reporter{input: newFeed()}
	go func() {
		r.input.follow(os.Stdin)
		abandon()
	}()
	execution, err := reprise.Start(ctx, newJob(r.input, targetAddr, &r.counters), cfg)
	if err != nil {
		return err
	}
	r.execution = execution
	go func() {
		for range time.Tick(reportEvery) {
			r.send()
		}
	}()
	defer r.send()

	ended := make(chan error, 1)
	go func() { ended <- execution.Wait() }()
	select {
	case err := <-ended:
		return err
	case <-terminated.Done():
		r.send()
		return errors.Join(execution.Engine().Drain(ctx), execution.Engine().Close())
	}
}

type reporter struct {
	counters
	input     *feed
	execution *reprise.Execution
	mu        sync.Mutex
}

func (r *reporter) send() {
	r.mu.Lock()
	defer r.mu.Unlock()
	var status reprise.Status
	if local := r.execution.Local(); local.Coordinates {
		status = r.execution.Status()
		if status.Coordinator != local.Name {
			status = reprise.Status{}
		}
	}
	status.RecentCheckpoints = nil
	_ = json.NewEncoder(os.Stdout).Encode(report{status, r.input.last.Load().Hold, r.drawn.Load(), r.sunk.Load()})
}
