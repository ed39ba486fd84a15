package trials

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/reprise-stream/reprise/internal/testutil/child"
	"github.com/reprise-stream/reprise/perf/internal/compare"
	"github.com/reprise-stream/reprise/perf/internal/harness"
)

// The paper's experiments that vary one of our settings.

// spill runs a query that shuffles every whole bid, under each policy and pool.
func (b *bench) spill(ctx context.Context) error {
	var variants []string
	for _, pool := range []string{"16MiB", "64MiB", "256MiB"} {
		for _, policy := range []string{"inflight.spill.policy=availability", "inflight.spill.policy=eager", "inflight.type=inmemory"} {
			variants = append(variants, "memory="+pool+" "+policy)
		}
	}
	return b.sweep("spill", variants, b.atFullSpeed(ctx, 2_000_000))
}

// granularity runs the query whose windows go by the clock.
func (b *bench) granularity(ctx context.Context) error {
	variants := []string{"time.granularity=1us", "time.granularity=1ms", "time.granularity=5ms", "time.granularity=50ms"}
	return b.sweep("granularity", variants, b.atFullSpeed(ctx, 8_000_000))
}

// figures are those of one run, by their names in the report.
type figures map[string]float64

// sweep measures each variant, which is settings between spaces, in turns with the others.
func (b *bench) sweep(experiment string, variants []string, measure func(settings []string) (figures, error)) error {
	var sides []func() (figures, error)
	for _, variant := range variants {
		sides = append(sides, func() (figures, error) { return measure(strings.Fields(variant)) })
	}
	runs, err := compare.Alternate(b.Runs, sides...)
	if err != nil {
		return err
	}
	for i, variant := range variants {
		item, medians := map[string]compare.Sample{}, ""
		for _, name := range slices.Sorted(maps.Keys(runs[i][0])) {
			item[name] = compare.SampleOf(runs[i], func(run figures) float64 { return run[name] })
			medians += fmt.Sprintf(" %s=%.0f", name, item[name].Median)
		}
		b.Logf("%s with %s:%s", b.queries[0], variant, medians)
		if err := compare.Put(b.Report, experiment, variant, item); err != nil {
			return err
		}
	}
	return nil
}

// atFullSpeed measures the experiment's query with "perf run".
func (b *bench) atFullSpeed(ctx context.Context, eventsPerSecond float64) func(settings []string) (figures, error) {
	path, events := filepath.Join(b.Scratch, "run.json"), int64(eventsPerSecond*b.Duration.Seconds())
	return func(settings []string) (figures, error) {
		args := []string{"run", "--query", b.queries[0], "--events", fmt.Sprint(events), "--workers", fmt.Sprint(b.Workers), "--report", path}
		for _, setting := range slices.Concat(b.Settings, settings) {
			args = append(args, "--set", setting)
		}
		if output, err := exec.CommandContext(ctx, child.Self().Path, args...).CombinedOutput(); err != nil {
			return nil, fmt.Errorf("perf %s: %w\n%s", strings.Join(args, " "), err, output)
		}
		var r harness.Report
		text, err := os.ReadFile(path)
		if err == nil {
			err = json.Unmarshal(text, &r)
		}
		return figures{
			"events_per_cpu_second": float64(r.Events) / r.CPUSeconds,
			"events_per_second":     float64(r.Events) / r.StreamSeconds,
			"checkpoints":           float64(r.Checkpoints),
			"spilled_bytes":         float64(r.SpilledBytes),
			"determinant_bytes":     float64(r.DeterminantBytes),
		}, err
	}
}

// encoding counts the bytes that the synthetic job's workers write for each event, with
// full sharing in either encoding and with no causal logs. The differences are the logs'.
func (b *bench) encoding(ctx context.Context) error {
	a, err := workload{Query: synthetic, Rate: syntheticRate, Keys: 1000}.solve(b.durations(1))
	if err != nil {
		return err
	}
	variants := []string{"failover=full", "causal.encoding=flat", "causal.encoding=hierarchical"}
	return b.sweep("encoding", variants, func(settings []string) (measured figures, err error) {
		// A checkpoint's files would count too.
		e := b.newOurs(append([]string{"causal.depth=full", "checkpoint.interval=1h"}, settings...)...)
		_, err = b.play(ctx, e, a, syntheticParallelism, syntheticParallelism, func(ctx context.Context, r *run) (time.Duration, error) {
			before, err := compare.Total(e.workers, bytesWritten)
			if err == nil {
				err = sleepUntil(ctx, r.origin.Add(b.durations(1)))
			}
			if err != nil {
				return 0, err
			}
			after, err := compare.Total(e.workers, bytesWritten)
			measured = figures{"bytes_per_event": float64(after-before) / float64(a.positionAt(time.Since(r.origin)))}
			return b.durations(1), err
		})
		return measured, err
	})
}

// bytesWritten returns what a process has passed to system calls that write.
func bytesWritten(p *compare.Process) (int64, error) { return child.ProcNumber(p.PID(), "io", "wchar") }
