package trials

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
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
	return b.sweep(ctx, "spill", "q18", 2_000_000, variants)
}

// granularity runs the query whose windows go by the clock.
func (b *bench) granularity(ctx context.Context) error {
	return b.sweep(ctx, "granularity", "q12", 8_000_000,
		[]string{"time.granularity=1us", "time.granularity=1ms", "time.granularity=5ms", "time.granularity=50ms"})
}

// sweep runs a query at full speed under each variant, which is settings between spaces.
func (b *bench) sweep(ctx context.Context, experiment, query string, eventsPerSecond float64, variants []string) error {
	if len(b.Chosen(query)) == 0 {
		return nil
	}
	var sides []func() (harness.Report, error)
	for _, variant := range variants {
		sides = append(sides, func() (harness.Report, error) {
			return b.runQuery(ctx, query, int64(eventsPerSecond*b.Duration.Seconds()), strings.Fields(variant))
		})
	}
	runs, err := compare.Alternate(b.Runs, sides...)
	if err != nil {
		return err
	}
	for i, variant := range variants {
		item := map[string]compare.Sample{}
		for name, figure := range map[string]func(harness.Report) float64{
			"events_per_cpu_second": func(r harness.Report) float64 { return float64(r.Events) / r.CPUSeconds },
			"events_per_second":     func(r harness.Report) float64 { return float64(r.Events) / r.StreamSeconds },
			"checkpoints":           func(r harness.Report) float64 { return float64(r.Checkpoints) },
			"spilled_bytes":         func(r harness.Report) float64 { return float64(r.SpilledBytes) },
			"determinant_bytes":     func(r harness.Report) float64 { return float64(r.DeterminantBytes) },
		} {
			item[name] = compare.SampleOf(runs[i], figure)
		}
		b.Logf("%s with %s: %.0f events a second, %.0f bytes spilled, %.0f bytes of determinants",
			query, variant, item["events_per_second"].Median, item["spilled_bytes"].Median, item["determinant_bytes"].Median)
		if err := compare.Put(b.Report, experiment, variant, item); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) runQuery(ctx context.Context, query string, events int64, settings []string) (report harness.Report, err error) {
	path := filepath.Join(b.Scratch, "run.json")
	args := []string{"run", "--query", query, "--events", fmt.Sprint(events), "--workers", fmt.Sprint(b.Workers), "--report", path}
	for _, setting := range slices.Concat(b.Settings, settings) {
		args = append(args, "--set", setting)
	}
	if output, err := exec.CommandContext(ctx, child.Self().Path, args...).CombinedOutput(); err != nil {
		return report, fmt.Errorf("perf %s: %w\n%s", strings.Join(args, " "), err, output)
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return report, err
	}
	return report, json.Unmarshal(text, &report)
}

// encoding counts the bytes that the synthetic job's workers write for each event, with
// full sharing in either encoding and with no causal logs. The differences are the logs'.
func (b *bench) encoding(ctx context.Context) error {
	if len(b.Chosen(synthetic)) == 0 {
		return nil
	}
	a, err := workload{Query: synthetic, Rate: syntheticRate, Keys: 1000}.solve(b.durations(1))
	if err != nil {
		return err
	}
	variants := []string{"failover=full", "causal.encoding=flat", "causal.encoding=hierarchical"}
	var sides []func() (float64, error)
	for _, variant := range variants {
		// A checkpoint's files would count too.
		e := b.newOurs("causal.depth=full", "checkpoint.interval=1h", variant)
		sides = append(sides, func() (perEvent float64, err error) {
			_, err = b.play(ctx, e, a, syntheticParallelism, syntheticParallelism, func(ctx context.Context, r *run) (time.Duration, error) {
				before, err := bytesWritten(e.workers)
				if err == nil {
					err = sleepUntil(ctx, r.origin.Add(b.durations(1)))
				}
				if err != nil {
					return 0, err
				}
				after, err := bytesWritten(e.workers)
				perEvent = float64(after-before) / float64(a.positionAt(time.Since(r.origin)))
				return b.durations(1), err
			})
			return perEvent, err
		})
	}
	runs, err := compare.Alternate(b.Runs, sides...)
	if err != nil {
		return err
	}
	for i, variant := range variants {
		written := compare.Summarize(runs[i])
		b.Logf("%s: %.0f bytes written for each event", variant, written.Median)
		if err := compare.Put(b.Report, "encoding", variant, map[string]compare.Sample{"bytes_per_event": written}); err != nil {
			return err
		}
	}
	return nil
}

// bytesWritten adds up what processes have passed to system calls that write.
func bytesWritten(group compare.Group) (sum int64, err error) {
	for _, p := range group {
		text, err := os.ReadFile(fmt.Sprintf("/proc/%d/io", p.PID()))
		if err != nil {
			return 0, err
		}
		_, rest, _ := strings.Cut(string(text), "wchar: ")
		number, _, _ := strings.Cut(rest, "\n")
		written, err := strconv.ParseInt(number, 10, 64)
		if err != nil {
			return 0, fmt.Errorf("/proc/%d/io has no count of bytes written: %w", p.PID(), err)
		}
		sum += written
	}
	return sum, nil
}
