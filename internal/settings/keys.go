package settings

import (
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/reprise-stream/reprise/internal/settings/keyname"
	"github.com/reprise-stream/reprise/internal/state"
)

// A setting ties a key to a field of one Settings.
type setting struct {
	key string
	value
	// aliases are the keys of Clonos. Where it has two, one is in its manual and the
	// other in its own files.
	aliases []string
}

// table lists every setting. It drives Set, Validate and the test of the manual.
func (s *Settings) table() []setting {
	const (
		day     = 24 * time.Hour
		million = 1_000_000

		execution = "jobmanager.execution."
		inflight  = "taskmanager.inflight."
		sender    = "taskmanager.network.memory.sender-extra-"
		netty     = "taskmanager.network.netty."
	)
	row := func(key string, v value, aliases ...string) setting { return setting{key, v, aliases} }
	return []setting{
		row("parallelism", count(&s.Parallelism, 0, state.Groups)),
		row("guarantee", choice(&s.Guarantee, ExactlyOnce, AtLeastOnce, AtMostOnce)),
		row("failover", choice(&s.Failover, StandbyFailover, FullFailover).reading("standbytask", "standby"),
			execution+"failover-strategy"),
		row("standbys", count(&s.Standbys, 0, 16), execution+"num-standby-tasks"),

		row("sink.commit", choice(&s.SinkCommit, CommitAtCheckpoints, CommitImmediately)),
		row("sink.stability", choice(&s.SinkStability, Journalled, Replicated).reading("journaled", "journalled")),
		row("sink.in-doubt", choice(&s.InDoubt, StopInDoubt, ContinueInDoubt)),

		row("memory", size(&s.Memory, 4<<10, 1<<40)),
		row("network.buffer-size", size(&s.BufferSize, 256, 1<<20)),
		row("network.flush-delay", duration(&s.FlushDelay, 0, time.Minute)),
		row("time.granularity", duration(&s.TimeGranularity, time.Microsecond, time.Hour), "setAutoTimeSetterInterval"),

		row("checkpoint.interval", duration(&s.CheckpointInterval, time.Millisecond, 365*day)),
		row("checkpoint.timeout", duration(&s.CheckpointTimeout, time.Millisecond, 365*day)),
		row("checkpoint.patience", duration(&s.CheckpointPatience, time.Millisecond, 365*day)),
		row("close.timeout", duration(&s.CloseTimeout, 0, day)),
		row("failure.timeout", duration(&s.FailureTimeout, 10*time.Millisecond, day)),
		row("restart.limit", count(&s.RestartLimit, 0, million)),
		row("restart.backoff", duration(&s.RestartBackoff, time.Millisecond, 30*time.Second)),

		row("state.dir", text(&s.StateDir)),
		row("state.temporary", toggle(&s.TemporaryState)),
		row("state.memory", size(&s.StateMemory, 64<<10, 64<<40)),
		row("restore.from", text(&s.Restore)),
		row("restore.drop-steps", list(&s.DropSteps)),
		row("restore.fall-back", toggle(&s.FallBack)),
		row("restore.former-name", text(&s.FormerName)),

		row("inflight.type", choice(&s.InflightType, Spillable, InMemory), inflight+"type"),
		row("spill.dir", text(&s.SpillDir)),
		row("inflight.spill.policy", choice(&s.SpillPolicy, SpillOnAvailability, SpillEagerly), inflight+"spill.policy"),
		row("inflight.spill.trigger", fraction(&s.SpillTrigger, 0, 1),
			inflight+"spill.availability-trigger", "taskmanager.infight.spill.availability-trigger"),
		row("inflight.spill.poll", duration(&s.SpillPoll, time.Millisecond, time.Hour), inflight+"spill.sleep"),
		row("inflight.spill.compression", choice(&s.SpillCompression, SpillUncompressed, SpillS2, SpillZstd)),
		row("inflight.prefetch", count(&s.Prefetch, 1, million),
			inflight+"num-prefetch-buffers", inflight+"spill.num-prefetch-buffers"),
		row("inflight.buffers-per-channel", count(&s.BuffersPerChannel, 0, million), sender+"buffers-per-channel"),
		row("inflight.buffers-per-gate", count(&s.BuffersPerGate, 0, million),
			sender+"buffers-per-gate", sender+"floating-buffers-per-gate"),

		row("causal.depth", count(&s.CausalDepth, -1, 64).reading("full", "-1"), "setDeterminantSharingDepth"),
		row("causal.memory-steal", fraction(&s.CausalSteal, 0, 0.9), netty+"determinantMemorySteal"),
		row("causal.buffer-size", size(&s.CausalBufferSize, 64, 16<<20), netty+"determinantBufferSize"),
		row("causal.buffers-per-job", count(&s.CausalBuffers, 1, million), netty+"determinantBuffersPerJob"),
		row("causal.prune", toggle(&s.CausalPrune), netty+"enableDeltaSharingOptimizations"),
		row("causal.encoding", choice(&s.CausalEncoding, HierarchicalDeltas, FlatDeltas), netty+"determinantDeltaEncodingStrategy"),

		row("cpu.share", fraction(&s.CPUShare, 0.01, 1)),

		row("worker.name", text(&s.Name)),
		row("worker.zone", text(&s.Zone)),
		row("cluster.listen", address(&s.Listen, 0)),
		row("cluster.advertise", address(&s.Advertise, 1)),
		row("cluster.name", text(&s.ClusterName)),
		row("cluster.peers", addresses(&s.Peers)),
		row("cluster.coordinator", address(&s.Coordinator, 1)),
		row("cluster.workers", count(&s.Workers, 0, state.Groups)),
		row("cluster.coordinator-only", toggle(&s.CoordinatorOnly)),
		row("cluster.insecure", toggle(&s.Insecure)),
		row("tls.cert", text(&s.TLSCert)),
		row("tls.key", text(&s.TLSKey)),
		row("tls.ca", text(&s.TLSCA)),
	}
}

// Set is reprise.Config.Set.
func (s *Settings) Set(key, value string) error {
	key, value = strings.TrimSpace(strings.TrimPrefix(key, byteOrderMark)), unquote(strings.TrimSpace(value))
	changed := *s
	name, found := Names().Find(key)
	if !found {
		return Names().Unknown(key)
	}
	row := changed.row(name.Key)
	if _, err := strconv.ParseInt(value, 10, 64); err == nil && name.IsClonos() && row.isDuration {
		value += "ms"
	}
	err := row.parse(value)
	if err == nil {
		err = row.check()
	}
	if err != nil {
		return fmt.Errorf("%s: %w", key, err)
	}
	*s = changed
	return nil
}

// All yields the key and the value of every setting, as Set takes them.
func (s Settings) All() iter.Seq2[string, string] {
	return func(yield func(key, value string) bool) {
		for _, row := range s.table() {
			if !yield(row.key, row.format()) {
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

// row panics if there is no such key.
func (s *Settings) row(key string) setting {
	table := s.table()
	return table[slices.IndexFunc(table, func(row setting) bool { return row.key == key })]
}

// TakesList reports whether the setting with that key holds several values.
func TakesList(key string) bool { return new(Settings).row(key).isList }

// Names returns every key, and then what Clonos calls them.
func Names() keyname.Names {
	var keys, aliases keyname.Names
	for _, row := range new(Settings).table() {
		keys = append(keys, keyname.Name{Spelling: row.key, Key: row.key})
		for _, alias := range row.aliases {
			aliases = append(aliases, keyname.Name{Spelling: alias, Key: row.key})
		}
	}
	return append(keys, aliases...)
}
