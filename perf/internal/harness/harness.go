// Package harness is "perf run": it runs a Nexmark query on worker processes, kills or
// drains them on schedule, and reports what happened.
package harness

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"net/http"
	"os"
	"slices"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/reprise-stream/reprise"
	"github.com/reprise-stream/reprise/internal/storage/checkpoint"
	"github.com/reprise-stream/reprise/internal/storage/disk"
	"github.com/reprise-stream/reprise/internal/testutil/child"
	"github.com/reprise-stream/reprise/internal/testutil/cli"
	"github.com/reprise-stream/reprise/perf/internal/pace"
	"github.com/reprise-stream/reprise/perf/internal/profile"
)

// Run is the command.
func Run(ctx context.Context, args []string) error {
	h := &harness{args: args}
	err := h.parse(cli.NewFlags("run"), args)
	if err != nil {
		return err
	}
	if h.actions, err = h.schedule(); err != nil {
		return err
	}
	if h.cfg, err = h.config("harness"); err != nil {
		return err
	}
	// A path that cannot be written should not show only after a long run.
	if err := writeReport(h.report, nil); err != nil {
		return err
	}
	// Nor should a taken folder: by then the output has gone past the savepoint in it.
	if h.stops {
		if err := checkpoint.CheckVacant(checkpoint.Folder(disk.OS, h.savepoint)); err != nil {
			return fmt.Errorf("--savepoint: %w", err)
		}
	}
	measured, err := h.measure(ctx)
	if err != nil {
		return err
	}
	measured.summarize()
	return writeReport(h.report, measured)
}

// A harness runs one job. Its own process holds the coordinator, unless the workers elect one.
type harness struct {
	runFlags
	args []string
	cfg  reprise.Config
	// actions are those still to come.
	actions []action
	stopped bool

	pace    *pace.Pace
	fleet   *child.Fleet
	pages   http.Handler
	running runningJob
	// elected is that job, if it is wholly in the workers.
	elected *electedJob
}

// A runningJob is the harness's own part in a job, or what its workers tell of theirs.
type runningJob interface {
	Status() reprise.Status
	Stop(ctx context.Context, savepoint string) error
	Wait() error
	Close() error
}

func (h *harness) measure(ctx context.Context) (_ *Report, err error) {
	started, cpuBefore := time.Now(), profile.OwnCPU()
	stopProfile, err := profile.Start(h.profile, "harness")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, stopProfile()) }()
	temporary := h.cfg.StateDir == ""
	if temporary {
		if h.cfg.StateDir, err = os.MkdirTemp("", "reprise-perf-"); err != nil {
			return nil, err
		}
		defer func() { err = errors.Join(err, os.RemoveAll(h.cfg.StateDir)) }()
	}
	if h.pace, err = pace.New(h.rate); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, h.pace.Close()) }()
	var dashboard net.Listener
	if h.listen != "" {
		if dashboard, err = listen(h.listen); err != nil {
			return nil, err
		}
		defer func() { _ = dashboard.Close() }()
	}
	if err := h.start(ctx, temporary); err != nil {
		return nil, err
	}
	if dashboard != nil {
		go servePages(dashboard, h.pages)
		fmt.Fprintf(os.Stderr, "the dashboard is at http://%s/\n", dashboard.Addr())
	}

	err = h.supervise(ctx)
	ended := time.Now()
	h.fleet.Close()
	if err = errors.Join(err, h.running.Close()); err != nil {
		return nil, err
	}
	r := h.newReport()
	r.WallSeconds, r.CPUSeconds = time.Since(started).Seconds(), (profile.OwnCPU() - cpuBefore + h.fleet.CPU()).Seconds()
	if first, began := h.pace.Began(); began {
		r.StreamSeconds = ended.Sub(first).Seconds()
	}
	return r, nil
}

func (h *harness) start(ctx context.Context, temporary bool) error {
	job, err := h.job(h.pace.Wait)
	if err != nil {
		return err
	}
	h.holdInput()
	// place tells a worker where it stands in the cluster.
	var place func(worker int, cmd *child.Command)
	if h.etcd != "" || slices.ContainsFunc(h.actions, action.hitsCoordinator) {
		if h.elected, err = newElectedJob(ctx, h.workers, h.etcd, h.cfg.StateDir, temporary); err != nil {
			return err
		}
		h.running, h.pages, place = h.elected, proxyTo(h.elected.dashboards), h.elected.place
	} else {
		h.cfg.CoordinatorOnly = h.workers > 0
		execution, err := reprise.Start(ctx, job, h.cfg)
		if err != nil {
			return err
		}
		h.running, h.pages = execution, pagesOf(execution.Engine())
		place = func(_ int, cmd *child.Command) {
			cmd.Args = append(cmd.Args, "--coordinator", execution.Engine().Addr())
		}
	}
	h.fleet, err = child.StartFleet(h.workers, func(worker int) child.Command {
		cmd := child.Self(workerCommand, "--name", workerName(worker), "--checkpoints", h.cfg.StateDir)
		place(worker, &cmd)
		cmd.Args, cmd.Stderr, cmd.ExtraFiles = append(cmd.Args, h.args...), os.Stderr, []*os.File{h.pace.File()}
		return cmd
	}, os.Stderr)
	if err != nil {
		return errors.Join(err, h.running.Close())
	}
	if h.elected != nil {
		h.elected.fleet = h.fleet
	}
	return nil
}

// supervise shows progress and runs the actions, until the job ends.
func (h *harness) supervise(ctx context.Context) error {
	ended := make(chan error, 1)
	go func() { ended <- h.running.Wait() }()
	progress := time.NewTicker(time.Second)
	defer progress.Stop()
	for {
		select {
		case err := <-ended:
			if err == nil {
				for _, missed := range h.actions {
					fmt.Fprintf(os.Stderr, "the job ended before %s; --rate slows it down\n", missed.flag)
				}
			}
			return err
		case err := <-h.fleet.Failed():
			return err
		case <-progress.C:
			h.showProgress()
		case <-time.After(h.untilNextAction()):
			if err := h.runDueActions(ctx); err != nil {
				return err
			}
		}
	}
}

// untilNextAction returns the time until the next action can be due.
func (h *harness) untilNextAction() time.Duration {
	if len(h.actions) == 0 {
		return math.MaxInt64
	}
	first, began := h.pace.Began()
	if !began {
		return 2 * time.Millisecond
	}
	return h.actions[0].at - time.Since(first)
}

func (h *harness) runDueActions(ctx context.Context) error {
	for h.untilNextAction() <= 0 {
		next := h.actions[0]
		if next.victims == nil {
			h.actions, h.stopped = nil, true
			return h.running.Stop(ctx, h.savepoint)
		}
		if i := slices.Index(next.victims, theCoordinator); i >= 0 {
			var running bool
			next.victims[i], running = h.elected.awaitCoordinator()
			if !running {
				return h.running.Wait()
			}
		}
		h.actions = h.actions[1:]
		if err := h.fleet.Signal(next.signal, next.victims...); err != nil {
			return fmt.Errorf("%s: %w", next.flag, err)
		}
		h.holdInput()
	}
	return nil
}

// holdInput keeps a paced input from passing the next action, so that the action falls
// in the same place even if a busy machine lets the harness run it late.
func (h *harness) holdInput() {
	if len(h.actions) == 0 {
		h.pace.Hold(math.MaxInt64)
	} else {
		h.pace.Hold(h.actions[0].at)
	}
}

func (h *harness) showProgress() {
	s := h.running.Status()
	first, began := h.pace.Began()
	if !began {
		fmt.Fprintf(os.Stderr, "starting, with %d of %d workers\n", len(s.Workers), max(h.workers, 1))
		return
	}
	fmt.Fprintf(os.Stderr, "%5.1f s %12d events, %s, %s\n", time.Since(first).Seconds(), s.Records,
		english.Plural(int(s.Checkpoints), "checkpoint", ""), english.Plural(len(s.Recoveries), "recovery", "recoveries"))
}
