package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/reprise-stream/reprise/config"
)

// launch runs this program once for each peer, until it is interrupted or a worker reports an error.
func launch(peers []string, sources *config.Sources) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	stateDir, err := os.MkdirTemp("", "reprise-cluster-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(stateDir)) }()

	workers, ctx := errgroup.WithContext(ctx)
	for i, address := range peers {
		name := fmt.Sprint("worker", i+1)
		settings := []string{"worker.name=" + name, "cluster.listen=" + address, "cluster.peers=" + strings.Join(peers, ","), "state.dir=" + stateDir}
		arguments := []string{"-config", sources.File}
		for _, setting := range append(settings, sources.Set...) {
			arguments = append(arguments, "-set", setting)
		}
		workers.Go(func() error { return supervise(ctx, name, arguments) })
	}
	return workers.Wait()
}

// supervise does what systemd or Kubernetes would.
func supervise(ctx context.Context, name string, arguments []string) error {
	program, err := os.Executable()
	if err != nil {
		return err
	}
	for ctx.Err() == nil {
		worker := exec.CommandContext(ctx, program, arguments...)
		worker.Stdout, worker.Stderr = os.Stdout, os.Stderr
		worker.Cancel = func() error { return worker.Process.Signal(os.Interrupt) }
		if err := worker.Start(); err != nil {
			return err
		}
		slog.Info("started", "worker", name, "pid", worker.Process.Pid)
		if err := worker.Wait(); worker.ProcessState.ExitCode() > 0 {
			return fmt.Errorf("%s: %w", name, err)
		}
		select {
		case <-time.After(2 * time.Second):
		case <-ctx.Done():
		}
	}
	return nil
}
