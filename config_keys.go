package reprise

import (
	"fmt"
	"iter"
	"strconv"
	"strings"
	"time"

	"github.com/reprise-stream/reprise/internal/settings/keyname"
	"github.com/reprise-stream/reprise/internal/state"
)

// A setting ties a key to a field of one Config.
type setting struct {
	key string
	value
	aliases []string // the keys of Clonos
}

// table lists every setting. It drives Set, Validate and the test of the manual.
func (c *Config) table() []setting {
	const (
		day     = 24 * time.Hour
		million = 1_000_000
	)
	row := func(key string, v value) setting { return setting{key, v, keyname.Clonos(key)} }
	return []setting{
		row("parallelism", count(&c.Parallelism, 0, state.Groups)),
		row("guarantee", choice(&c.Guarantee, ExactlyOnce, AtLeastOnce, AtMostOnce)),
		row("failover", choice(&c.Failover, StandbyFailover, FullFailover).reading("standbytask", "standby")),
		row("standbys", count(&c.Standbys, 0, 16)),

		row("sink.commit", choice(&c.SinkCommit, CommitAtCheckpoints, CommitImmediately)),
		row("sink.stability", choice(&c.SinkStability, Journalled, Replicated).reading("journaled", "journalled")),
		row("sink.in-doubt", choice(&c.InDoubt, StopInDoubt, ContinueInDoubt)),

		row("memory", size(&c.Memory, 4<<10, 1<<40)),
		row("network.buffer-size", size(&c.BufferSize, 256, 1<<20)),
		row("network.flush-delay", duration(&c.FlushDelay, 0, time.Minute)),
		row("time.granularity", duration(&c.TimeGranularity, time.Microsecond, time.Hour)),

		row("checkpoint.interval", duration(&c.CheckpointInterval, time.Millisecond, 365*day)),
		row("checkpoint.timeout", duration(&c.CheckpointTimeout, time.Millisecond, 365*day)),
		row("checkpoint.patience", duration(&c.CheckpointPatience, time.Millisecond, 365*day)),
		row("close.timeout", duration(&c.CloseTimeout, 0, day)),
		row("failure.timeout", duration(&c.FailureTimeout, 10*time.Millisecond, day)),
		row("restart.limit", count(&c.RestartLimit, 0, million)),
		row("restart.backoff", duration(&c.RestartBackoff, time.Millisecond, 30*time.Second)),

		row("state.dir", text(&c.StateDir)),
		row("state.temporary", toggle(&c.TemporaryState)),
		row("state.memory", size(&c.StateMemory, 64<<10, 64<<40)),
		row("restore.from", text(&c.Restore)),
		row("restore.drop-steps", list(&c.DropSteps)),
		row("restore.fall-back", toggle(&c.FallBack)),
		row("restore.former-name", text(&c.FormerName)),

		row("inflight.type", choice(&c.InflightType, Spillable, InMemory)),
		row("spill.dir", text(&c.SpillDir)),
		row("inflight.spill.policy", choice(&c.SpillPolicy, SpillOnAvailability, SpillEagerly)),
		row("inflight.spill.trigger", fraction(&c.SpillTrigger, 1)),
		row("inflight.spill.poll", duration(&c.SpillPoll, time.Millisecond, time.Hour)),
		row("inflight.spill.compression", choice(&c.SpillCompression, SpillUncompressed, SpillS2, SpillZstd)),
		row("inflight.prefetch", count(&c.Prefetch, 1, million)),
		row("inflight.buffers-per-channel", count(&c.BuffersPerChannel, 0, million)),
		row("inflight.buffers-per-gate", count(&c.BuffersPerGate, 0, million)),

		row("causal.depth", count(&c.CausalDepth, -1, 64).reading("full", "-1")),
		row("causal.memory-steal", fraction(&c.CausalSteal, 0.9)),
		row("causal.buffer-size", size(&c.CausalBufferSize, 64, 16<<20)),
		row("causal.buffers-per-job", count(&c.CausalBuffers, 1, million)),
		row("causal.prune", toggle(&c.CausalPrune)),
		row("causal.encoding", choice(&c.CausalEncoding, HierarchicalDeltas, FlatDeltas)),

		row("worker.name", text(&c.Name)),
		row("worker.zone", text(&c.Zone)),
		row("cluster.listen", address(&c.Listen, 0)),
		row("cluster.advertise", address(&c.Advertise, 1)),
		row("cluster.name", text(&c.ClusterName)),
		row("cluster.peers", addresses(&c.Peers)),
		row("cluster.coordinator", address(&c.Coordinator, 1)),
		row("cluster.workers", count(&c.Workers, 0, state.Groups)),
		row("cluster.coordinator-only", toggle(&c.CoordinatorOnly)),
		row("cluster.insecure", toggle(&c.Insecure)),
		row("tls.cert", text(&c.TLSCert)),
		row("tls.key", text(&c.TLSKey)),
		row("tls.ca", text(&c.TLSCA)),
	}
}

// Set changes one setting, given as text, and changes nothing if it fails.
//
// The key is the one in the field's comment, or that of Clonos, under which a
// duration without a unit is in milliseconds. Letter case, surrounding space and
// quotes around a value are ignored, and so is the difference between ".", "-" and
// "_" in a key. Sizes are written like 16MiB or 16mb, which are the same, and
// durations like 250ms.
func (c *Config) Set(key, value string) error {
	key, value = strings.TrimSpace(strings.TrimPrefix(key, byteOrderMark)), unquote(strings.TrimSpace(value))
	changed := *c
	table := changed.table()
	s, isAlias, found := lookUp(table, key)
	if !found {
		return keyname.Of(keysOf(table)).Unknown(key)
	}
	if _, err := strconv.ParseInt(value, 10, 64); err == nil && isAlias && s.isDuration {
		value += "ms"
	}
	err := s.parse(value)
	if err == nil {
		err = s.check()
	}
	if err != nil {
		return fmt.Errorf("%s: %w", key, err)
	}
	*c = changed
	return nil
}

// All yields the key and the value of every setting, as [Config.Set] takes them.
func (c Config) All() iter.Seq2[string, string] {
	return func(yield func(key, value string) bool) {
		for _, s := range c.table() {
			if !yield(s.key, s.format()) {
				return
			}
		}
	}
}

// byteOrderMark precedes the first key of a file that some editors saved.
const byteOrderMark = "\uFEFF"

// unquote removes quotes that no shell has seen, as in a container's file of
// variables. Left in, they would make a path relative without any error.
func unquote(value string) string {
	for _, quote := range []string{`"`, "'"} {
		if strings.Count(value, quote) == 2 && strings.HasPrefix(value, quote) && strings.HasSuffix(value, quote) {
			return value[1 : len(value)-1]
		}
	}
	return value
}

func lookUp(table []setting, key string) (s setting, isAlias, found bool) {
	key = keyname.Fold(key)
	for _, s := range table {
		for i, name := range s.names() {
			if keyname.Fold(name) == key {
				return s, i > 0, true
			}
		}
	}
	return setting{}, false, false
}

func (s setting) names() []string { return append([]string{s.key}, s.aliases...) }

func keysOf(table []setting) (keys []string) {
	for _, s := range table {
		keys = append(keys, s.key)
	}
	return keys
}
