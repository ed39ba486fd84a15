package settings_test

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/internal/settings"
	"github.com/reprise-stream/reprise/test/sim"
)

// An effect is a measure that must be higher with one value of a setting than with another.
type effect struct {
	key, less, more string
	measure         sim.Count
	// given is the other settings under which it shows.
	given string
}

const (
	prefetched sim.Count = "buffers read ahead"

	smallPool = "memory=96KiB\ncausal.memory-steal=0.7"
	eagerly   = "inflight.spill.policy=eager"
)

func effects() []effect {
	return []effect{
		{"failover", "standby", "full", sim.FullFailovers, ""},
		{"failover", "full", "standby", sim.LocalRecoveries, ""},
		{"standbys", "0", "1", sim.StandbysPromoted, ""},
		{"standbys", "1", "0", sim.ColdRestarts, ""},
		{"inflight.type", "inmemory", "spillable", sim.BytesSpilled, smallPool},
		{"inflight.spill.policy", "availability", "eager", sim.BytesSpilled, ""},
		{"inflight.spill.trigger", "0.05", "0.9", sim.BytesSpilled, smallPool},
		{"inflight.spill.poll", "100ms", "1ms", sim.TimedSteps, ""},
		{"inflight.spill.compression", "s2", "none", sim.BytesSpilled, eagerly},
		{"inflight.spill.compression", "zstd", "none", sim.BytesSpilled, eagerly},
		{"inflight.prefetch", "1", "20", prefetched, eagerly},
		{"inflight.buffers-per-channel", "10", "0", sim.BytesSpilled, smallPool + "\ninflight.buffers-per-gate=0"},
		{"inflight.buffers-per-gate", "200", "0", sim.BytesSpilled, smallPool + "\ninflight.buffers-per-channel=0"},
		// Causal logs ask for a checkpoint when their share is half full.
		{"causal.memory-steal", "0.2", "0.002", sim.Checkpoints, ""},
		{"causal.buffer-size", "1024", "64", sim.Checkpoints, "causal.buffers-per-job=64"},
		{"causal.buffers-per-job", "100", "2", sim.Checkpoints, ""},
		{"causal.prune", "true", "false", sim.DeltaBytes, "causal.depth=-1"},
		{"causal.encoding", "hierarchical", "flat", sim.DeltaBytes, "causal.depth=-1\ncausal.prune=false\nparallelism=6"},
		{"causal.depth", "1", "-1", sim.DeltaBytes, ""},
		{"causal.depth", "1", "0", sim.Rollbacks, ""},
		{"time.granularity", "20ms", "1ms", sim.ClockReadings, ""},
		{"memory", "1MiB", "96KiB", sim.BytesSpilled, "causal.memory-steal=0.7"},
		{"checkpoint.interval", "1s", "20ms", sim.Checkpoints, ""},
		{"sink.commit", "checkpoint", "immediate", sim.RowsImmediate, ""},
		{"guarantee", "exactly-once", "at-least-once", sim.RowsRepeated, ""},
		{"guarantee", "exactly-once", "at-most-once", sim.RowsLost, ""},
		{"guarantee", "at-least-once", "exactly-once", sim.DeltaBytes, ""},
		{"guarantee", "at-most-once", "at-least-once", sim.BytesSpilled, eagerly},
	}
}

// simulations remembers runs, since the same settings always give the same one.
type simulations map[string]sim.Counts

// run runs a job on three workers, kills one, and measures what happens.
func (done simulations) run(t *testing.T, given, key, value string) sim.Counts {
	config := settings.Default()
	for line := range strings.FieldsSeq("memory=1MiB\nnetwork.buffer-size=256\ncausal.buffer-size=1024\nfailure.timeout=100ms\n" + given + "\n" + key + "=" + value) {
		key, value, _ := strings.Cut(line, "=")
		require.NoError(t, config.Set(key, value))
	}
	require.NoError(t, config.Validate())
	if tally := done[fmt.Sprint(config)]; tally != nil {
		return tally
	}
	result := sim.Run(sim.Scenario{
		Seed: 1, Settings: config, Workers: 3, Parallelism: cmp.Or(config.Parallelism, 3), CoordinatorOnly: true,
		Stages: []sim.Stage{sim.Stamp, sim.Stamp}, Sources: 1, Records: 300, Span: 200 * time.Millisecond,
		Latency: 100 * time.Microsecond, DiskDelay: time.Millisecond,
		Faults: []sim.Fault{{Kind: sim.Kill, At: 80 * time.Millisecond, Slot: 1, Duration: time.Millisecond}},
	}, nil)
	require.NoError(t, result.Violation)
	result.Counts[prefetched] = int64(result.Prefetched)
	done[fmt.Sprint(config)] = result.Counts
	return result.Counts
}

func TestEachSettingHasItsEffectUnderAllItsNames(t *testing.T) {
	names, tested, done := map[string][]string{}, map[string]bool{}, simulations{}
	for _, name := range settings.Names() {
		names[name.Key] = append(names[name.Key], name.Spelling)
	}
	for _, e := range effects() {
		tested[e.key] = true
		for _, name := range names[e.key] {
			t.Run(fmt.Sprintf("%s=%s", name, e.more), func(t *testing.T) {
				less, more := done.run(t, e.given, name, e.less), done.run(t, e.given, name, e.more)
				assert.Less(t, less[e.measure], more[e.measure], "%s, with %s and with %s", e.measure, e.less, e.more)
			})
		}
	}
	for key, all := range names {
		assert.True(t, tested[key] || len(all) == 1, "no test sees the effect of %s", key)
	}
}
