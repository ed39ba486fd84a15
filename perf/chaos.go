package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/reprise-stream/reprise"
	"github.com/reprise-stream/reprise/perf/internal/fleet"
	"github.com/reprise-stream/reprise/test/chaos"
)

// chaosFlags are shared by the harness of "perf chaos" and its workers.
type chaosFlags struct {
	faults, workers, rate int
	seed                  uint64
	gentle, verbose       bool
	settings              repeated

	// The harness sets these for the processes that it starts.
	network, dir, coordinator, counter string
	worker                             int
}

func (f *chaosFlags) parse(flags *flag.FlagSet, args []string) error {
	flags.IntVar(&f.faults, "faults", 500, "send `N` SIGKILLs and SIGSTOPs; partitions come on top")
	flags.IntVar(&f.workers, "workers", 4, "run `N` worker processes")
	flags.IntVar(&f.rate, "rate", 1000, "feed the job `N` records a second")
	flags.Uint64Var(&f.seed, "seed", 1, "draw the faults from seed `S`")
	flags.BoolVar(&f.gentle, "gentle", false, "only kill, let the job heal in between, and fail if a recovery is not local")
	flags.BoolVar(&f.verbose, "verbose", false, "show the faults and the engine's log")
	flags.Var(&f.settings, "set", "change the setting `KEY=VALUE`; repeatable")
	if err := parseFlags(flags, args); err != nil {
		return err
	}
	if f.faults < 1 || f.rate < 1 || f.workers < 2 || f.workers >= chaos.MaxHosts {
		return usagef("--faults and --rate must be at least 1, and --workers from 2 to %d", chaos.MaxHosts-1)
	}
	_, err := f.config(0)
	return err
}

// address returns the IP address of the harness, which is host 0, or of a worker.
func (f *chaosFlags) address(host int) string {
	if f.network == "" {
		return "127.0.0.1"
	}
	return chaos.Network(f.network).Address(host)
}

func (f *chaosFlags) config(host int) (reprise.Config, error) {
	cfg := reprise.DefaultConfig()
	cfg.Name, cfg.Listen, cfg.StateDir = workerName(host-1), f.address(host)+":0", filepath.Join(f.dir, "state")
	cfg.Workers, cfg.Coordinator, cfg.CoordinatorOnly = f.workers, f.coordinator, host == 0
	cfg.Memory, cfg.CheckpointInterval, cfg.FailureTimeout = 16<<20, 200*time.Millisecond, 500*time.Millisecond
	cfg.Insecure = f.network != "" // Its addresses are not loopback, but nobody else can reach them.
	if f.gentle {
		cfg.FailureTimeout = time.Minute // so that a busy machine adds no failures of its own
	}
	if host == 0 {
		cfg.Name = "harness"
	}
	if f.verbose {
		cfg.Logger = slog.New(slog.NewTextHandler(os.Stderr, nil)).With("process", cfg.Name)
	}
	for _, setting := range f.settings {
		key, value, _ := strings.Cut(setting, "=")
		if err := cfg.Set(key, value); err != nil {
			return cfg, usagef("--set: %w", err)
		}
	}
	return cfg, nil
}

func unleashChaos(ctx context.Context, args []string) (err error) {
	var f chaosFlags
	if err := f.parse(newFlags("chaos"), args); err != nil {
		return err
	}
	if f.gentle {
		return f.runHarness(ctx, args)
	}
	network := chaos.Network(fmt.Sprint("reprise-chaos-", os.Getpid()))
	remove, unavailable := network.Create(1 + f.workers)
	defer func() { err = errors.Join(err, remove()) }()
	if unavailable != nil {
		fmt.Fprintln(os.Stderr, "no partitions, which need root and iproute2:", unavailable)
		return f.runHarness(ctx, args)
	}
	program, err := os.Executable()
	if err != nil {
		return err
	}
	harness := network.Command(0, program, append([]string{"chaos-process", "--network", string(network), "--worker", "-1"}, args...)...)
	harness.Stdout, harness.Stderr = os.Stdout, os.Stderr
	if _, err := harness.StdinPipe(); err != nil { // closed if this process dies
		return err
	}
	if err := harness.Start(); err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { _ = harness.Process.Signal(syscall.SIGTERM) })()
	return harness.Wait()
}

// chaosProcess is a worker, or the harness in a network namespace.
func chaosProcess(ctx context.Context, args []string) error {
	var f chaosFlags
	flags := newFlags("chaos-process")
	flags.IntVar(&f.worker, "worker", 0, "")
	for name, value := range map[string]*string{"network": &f.network, "dir": &f.dir, "coordinator": &f.coordinator, "counter": &f.counter} {
		flags.StringVar(value, name, "", "")
	}
	if err := f.parse(flags, args); err != nil {
		return err
	}
	ctx, dismiss := context.WithCancel(ctx)
	defer dismiss()
	go func() {
		<-fleet.Dismissed()
		dismiss()
	}()
	if f.worker < 0 {
		return f.runHarness(ctx, args)
	}
	cfg, err := f.config(f.worker + 1)
	if err != nil {
		return err
	}
	engine, err := reprise.Start(ctx, chaos.Job(f.dir, f.counter), cfg)
	if err == nil {
		err = engine.Wait()
	}
	if err == nil {
		<-ctx.Done() // The harness would replace a worker that ends sooner.
	}
	if ctx.Err() != nil && (err == nil || errors.Is(err, context.Canceled)) {
		return nil
	}
	return err
}

func (f *chaosFlags) runHarness(ctx context.Context, args []string) (err error) {
	if f.dir, err = os.MkdirTemp("", "reprise-chaos-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(f.dir)) }()
	listener, err := net.Listen("tcp", f.address(0)+":0")
	if err != nil {
		return err
	}
	s := &storm{chaosFlags: f, feed: chaos.Feed(f.dir)}
	// A killed worker's connections are reset, but not those cut off as it died.
	server := &http.Server{Handler: &s.counter, ReadHeaderTimeout: time.Second, IdleTimeout: time.Second}
	go func() { _ = server.Serve(listener) }()
	defer func() { err = errors.Join(err, server.Close()) }()
	f.counter = "http://" + listener.Addr().String()

	cfg, err := f.config(0)
	if err == nil {
		err = s.feed.Release(0, false)
	}
	if err == nil {
		s.engine, err = reprise.Start(ctx, chaos.Job(f.dir, f.counter), cfg)
	}
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.engine.Close()) }()
	if s.fleet, err = f.startWorkers(s.engine.Engine().Addr(), args); err != nil {
		return err
	}
	defer s.fleet.Close()
	if err := s.rage(cfg.FailureTimeout); err != nil {
		return err
	}
	return s.judge()
}

func (f *chaosFlags) startWorkers(coordinator string, args []string) (*fleet.Fleet, error) {
	program, err := os.Executable()
	if err != nil {
		return nil, err
	}
	return fleet.Start(f.workers, func(worker int) *exec.Cmd {
		args := append(append([]string{"chaos-process"}, args...),
			"--worker", fmt.Sprint(worker), "--network", f.network, "--dir", f.dir, "--coordinator", coordinator, "--counter", f.counter)
		cmd := exec.Command(program, args...)
		if f.network != "" {
			cmd = chaos.Network(f.network).Command(worker+1, program, args...)
		}
		cmd.Stderr = os.Stderr
		return cmd
	}, os.Stderr)
}
