package settings

import (
	"errors"
	"fmt"
	"log/slog"
	"math"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestDefaultConfigIsValid(t *testing.T) {
	require.NoError(t, Default().Validate())
}

func TestAConfigWithoutDefaultsPointsAtDefaultConfig(t *testing.T) {
	for _, c := range []Settings{{}, {Parallelism: 4, Memory: 1 << 30, Logger: slog.Default()}} {
		assert.ErrorContains(t, c.Validate(), "DefaultConfig")
	}
}

func configOf(t *testing.T, lines string) Settings {
	t.Helper()
	c := Default()
	for line := range strings.FieldsSeq(lines) {
		key, value, _ := strings.Cut(line, "=")
		require.NoError(t, c.Set(key, value))
	}
	return c
}

func TestEveryKeyReachesItsOwnField(t *testing.T) {
	c := configOf(t, `parallelism=3 guarantee=at-most-once failover=full standbys=2 memory=16MiB
		network.buffer-size=1KiB network.flush-delay=1ms time.granularity=2ms checkpoint.interval=3ms
		checkpoint.timeout=4ms checkpoint.patience=5ms close.timeout=9ms failure.timeout=6s restart.limit=4 restart.backoff=7ms
		state.dir=State state.memory=1GiB restore.from=Save restore.drop-steps=A,b restore.fall-back=true
		inflight.type=inmemory spill.dir=Spill inflight.spill.policy=eager inflight.spill.trigger=0.5
		inflight.spill.poll=8ms inflight.spill.compression=zstd inflight.prefetch=5 inflight.buffers-per-channel=6
		inflight.buffers-per-gate=7 causal.depth=8 causal.memory-steal=0.3 causal.buffer-size=512
		causal.buffers-per-job=9 causal.prune=false causal.encoding=flat worker.name=W cluster.listen=127.0.0.1:0
		cluster.coordinator=[::1]:7400 cluster.workers=11 cpu.share=0.7`)
	require.NoError(t, c.Validate())
	const ms = time.Millisecond
	assert.Equal(t, Settings{
		CPUShare:    0.7,
		Parallelism: 3, Guarantee: AtMostOnce, Failover: FullFailover, Standbys: 2, Memory: 16 << 20, BufferSize: 1024,
		SinkCommit: CommitAtCheckpoints, SinkStability: Journalled, InDoubt: StopInDoubt,
		InflightType: InMemory, SpillPolicy: SpillEagerly, SpillTrigger: 0.5, SpillPoll: 8 * ms, SpillCompression: SpillZstd,
		SpillDir: "Spill", Prefetch: 5, BuffersPerChannel: 6, BuffersPerGate: 7,
		CausalSteal: 0.3, CausalBufferSize: 512, CausalBuffers: 9, CausalEncoding: FlatDeltas, CausalDepth: 8,
		TimeGranularity: 2 * ms, FlushDelay: ms, CheckpointInterval: 3 * ms, CheckpointTimeout: 4 * ms,
		CheckpointPatience: 5 * ms, CloseTimeout: 9 * ms, FailureTimeout: 6 * time.Second, RestartLimit: 4, RestartBackoff: 7 * ms,
		StateDir: "State", StateMemory: 1 << 30, Restore: "Save", DropSteps: []string{"A", "b"}, FallBack: true,
		Name: "W", Listen: "127.0.0.1:0", ClusterName: "reprise", Coordinator: "[::1]:7400", Workers: 11,
	}, c)
	assert.True(t, configOf(t, "cluster.coordinator-only=true").CoordinatorOnly)
	assert.Equal(t, AtLeastOnce, configOf(t, "guarantee=at-least-once").Guarantee)
}

func TestEveryPlainFieldHasAKey(t *testing.T) {
	plain := 0
	for f := range reflect.TypeFor[Settings]().Fields() {
		if kind := f.Type.Kind(); f.IsExported() && kind != reflect.Pointer && kind != reflect.Func && kind != reflect.Interface {
			plain++
		}
	}
	require.Len(t, new(Settings).table(), plain)
}

func TestClonosKeysKeepTheirUnitsAndValues(t *testing.T) {
	for clonos, ours := range map[string]string{
		"jobmanager.execution.failover-strategy=full":                         "failover=full",
		"failover=full jobmanager.execution.failover-strategy=standbytask":    "failover=standby",
		"jobmanager.execution.num-standby-tasks=2":                            "standbys=2",
		"taskmanager.inflight.type=inmemory":                                  "inflight.type=inmemory",
		"taskmanager.inflight.spill.policy=eager":                             "inflight.spill.policy=eager",
		"taskmanager.inflight.spill.availability-trigger=0.3":                 "inflight.spill.trigger=0.3",
		"taskmanager.infight.spill.availability-trigger=0.3":                  "inflight.spill.trigger=0.3",
		"taskmanager.inflight.spill.sleep=50":                                 "inflight.spill.poll=50ms",
		"taskmanager.inflight.spill.sleep=2s":                                 "inflight.spill.poll=2s",
		"taskmanager.inflight.num-prefetch-buffers=3":                         "inflight.prefetch=3",
		"taskmanager.network.memory.sender-extra-buffers-per-channel=3":       "inflight.buffers-per-channel=3",
		"taskmanager.network.memory.sender-extra-buffers-per-gate=3":          "inflight.buffers-per-gate=3",
		"taskmanager.inflight.spill.num-prefetch-buffers=3":                   "inflight.prefetch=3",
		"taskmanager.network.memory.sender-extra-floating-buffers-per-gate=3": "inflight.buffers-per-gate=3",
		"taskmanager.network.netty.determinantMemorySteal=0.5":                "causal.memory-steal=0.5",
		"taskmanager.network.netty.determinantBufferSize=16384":               "causal.buffer-size=16KiB",
		"taskmanager.network.netty.determinantBuffersPerJob=3":                "causal.buffers-per-job=3",
		"taskmanager.network.netty.enableDeltaSharingOptimizations=false":     "causal.prune=false",
		"taskmanager.network.netty.determinantDeltaEncodingStrategy=FLAT":     "causal.encoding=flat",
		"setDeterminantSharingDepth=-1":                                       "causal.depth=full",
		"setAutoTimeSetterInterval=10":                                        "time.granularity=10ms",
	} {
		assert.Equal(t, configOf(t, ours), configOf(t, clonos), clonos)
	}
}

func TestSetReadsWhatPeopleType(t *testing.T) {
	for _, row := range [][3]string{
		{"memory", "16mb", "16MiB"}, {"memory", " 16 M ", "16MiB"}, {"memory", "16Mi", "16MiB"},
		{"memory", "1.5GiB", "1536MiB"}, {"memory", "65536 bytes", "64KiB"}, {"memory", "5000", "5000B"},
		{" Memory\t", "1g\r", "1GiB"}, {"\uFEFFmemory", "1t", "1TiB"},
		{"CHECKPOINT_INTERVAL", "30 S", "30s"}, {"checkpoint.interval", "10 min", "10m"},
		{"checkpoint.interval", "1h 30m", "1h30m"}, {"checkpoint.interval", "2 days", "48h"},
		{"checkpoint.interval", "0.25s", "250ms"}, {"network.flush-delay", "0", "0s"},
		{"guarantee", "AT_LEAST_ONCE", "at-least-once"}, {"inflight.type", "In-Memory", "inmemory"},
		{"causal.prune", "Off", "false"}, {"restore.fall-back", "YES", "true"},
		{"inflight.spill.trigger", "25 %", "0.25"}, {"causal.depth", "Full", "-1"},
		{"restore.drop-steps", " old Sum , b,", "old Sum,b"}, {"state.dir", " /My State ", "/My State"},
		{"memory", `"64MiB"`, "64MiB"}, {"state.dir", ` '/My State' `, "/My State"}, {"state.dir", `""`, ""},
		{"worker.name", `"a" or "b"`, `"a" or "b"`}, {"worker.name", `"`, `"`},
	} {
		c := Default()
		require.NoError(t, c.Set(row[0], row[1]))
		name, _ := Names().Find(strings.Trim(row[0], "\uFEFF \t"))
		assert.Equal(t, row[2], c.row(name.Key).format(), "%q", row)
	}
}

func TestSetNamesTheKeyAndChangesNothing(t *testing.T) {
	for _, row := range [][3]string{
		{"memory", "lots", "is not a size"}, {"memory", "", "is not a size"}, {"memory", "16MX", "is not a size"},
		{"memory", "-1MiB", "is not a size"}, {"memory", "99999999999t", "outside the range"},
		{"memory", "1,5g", "is not a size"},
		{"network.buffer-size", "255", "from 256B to 1MiB"}, {"network.buffer-size", "2m", "from 256B to 1MiB"},
		{"checkpoint.interval", "1000", "with a unit"}, {"checkpoint.interval", "0s", "outside the range"},
		{"checkpoint.interval", "213504 days", "with a unit"},
		{"parallelism", "1025", "from 0 to 1024"}, {"parallelism", "2.5", "whole number"},
		{"inflight.spill.trigger", "NaN", "outside the range"}, {"causal.depth", "-2", "outside the range"},
		{"failover", "region", "not one of standby, full"}, {"causal.prune", "maybe", "neither true nor false"},
		{"taskmanager.inflight.spill.sleep", "-5", "outside the range"},
		{"cluster.listen", "7400", "not an address"}, {"cluster.listen", "a:70000", "not an address"},
		{"cluster.coordinator", "http://a:1", "not an address"}, {"cluster.coordinator", "a:0", "not an address"},
		{"worker.name", "a\nb", "line break"}, {"state.dir", strings.Repeat("x", 5000), "longer than"},
	} {
		c := Default()
		err := c.Set(row[0], row[1])
		assert.ErrorContains(t, err, row[0]+": ")
		assert.ErrorContains(t, err, row[2])
		assert.Equal(t, Default(), c)
	}
}

func TestAnUnknownKeyGetsASuggestion(t *testing.T) {
	c := Default()
	for typed, meant := range map[string]string{
		"paralelism":                "parallelism",
		"checkpoints.intervall":     "checkpoint.interval",
		"standby":                   "standbys",
		"compression":               "inflight.spill.compression",
		"taskmanager.inflight.typo": "taskmanager.inflight.type",
	} {
		assert.EqualError(t, c.Set(typed, "1"), fmt.Sprintf("unknown setting %q; did you mean %q?", typed, meant))
	}
	assert.EqualError(t, c.Set("flavour", "1"), `unknown setting "flavour"`)
	assert.EqualError(t, c.Set("", "1"), `unknown setting ""`)
}

func TestValidateReportsEveryProblem(t *testing.T) {
	c := Default()
	c.Guarantee, c.CausalBufferSize, c.SpillTrigger, c.SpillCompression = "twice", 0, math.NaN(), "gzip"
	c.DropSteps, c.Workers = []string{""}, 3
	err := c.Validate()
	require.Error(t, err)
	var keys []string
	for line := range strings.Lines(err.Error()) {
		key, _, _ := strings.Cut(line, ": ")
		keys = append(keys, key)
	}
	assert.ElementsMatch(t, []string{
		"guarantee", "causal.buffer-size", "inflight.spill.trigger", "inflight.spill.compression",
		"restore.drop-steps", "cluster.workers",
	}, keys)
}

func TestValidateReportsConflicts(t *testing.T) {
	for lines, want := range map[string]string{
		"memory=4MiB network.buffer-size=1MiB":                                  "memory: 4MiB, less the share of causal logs, holds fewer than 8 buffers",
		"causal.memory-steal=0":                                                 "is less than one causal.buffer-size",
		"cluster.coordinator=a:1":                                               "also needs cluster.listen",
		"cluster.coordinator-only=on":                                           "without cluster.listen",
		"cluster.listen=:1 cluster.coordinator=a:1 cluster.insecure=on":         "must name its own host",
		"cluster.listen=0.0.0.0:1 cluster.coordinator=a:1":                      "must name its own host",
		"cluster.listen=[::]:1 cluster.coordinator=a:1":                         "must name its own host",
		"cluster.listen=a:1 cluster.coordinator=a:1":                            "equals cluster.listen",
		"cluster.listen=:0 cluster.coordinator=a:1 cluster.coordinator-only=on": "another process is the coordinator",
	} {
		assert.ErrorContains(t, configOf(t, lines).Validate(), want)
	}
	for _, lines := range []string{
		"memory=1MiB", "causal.memory-steal=0 guarantee=at-least-once", "causal.memory-steal=0 failover=full",
		"cluster.listen=:0 cluster.workers=3 cluster.coordinator-only=on",
	} {
		assert.NoError(t, configOf(t, lines).Validate(), lines)
	}
}

func TestTheManualListsEveryKeyWithItsDefault(t *testing.T) {
	page, err := os.ReadFile("../../docs/operations/configuration.md")
	require.NoError(t, err)
	manual := string(page)
	c, rows := Default(), 0
	for _, s := range c.table() {
		row := fmt.Sprintf("\n| `%s` | `%s` | ", s.key, s.format())
		if s.format() == "" {
			row = fmt.Sprintf("\n| `%s` | | ", s.key)
		}
		_, rest, found := strings.Cut(manual, row)
		require.True(t, found, "no row starts with %q", row)
		if values, _, _ := strings.Cut(rest, " |"); strings.Contains(values, " to ") {
			assert.ErrorContains(t, outOfRange(s.key), "from "+values, s.key)
		}
		for _, alias := range s.aliases {
			assert.True(t, strings.Contains(manual, fmt.Sprintf("\n| `%s` | `%s` |", alias, s.key)), alias) //nolint:testifylint // Contains would print the page
		}
		rows += 1 + len(s.aliases)
	}
	assert.Equal(t, rows, strings.Count(manual, "\n| `"), "the manual lists a key that does not exist")
}

// outOfRange returns the error that states the range of a setting.
func outOfRange(key string) error {
	c := Default()
	return errors.Join(c.Set(key, "-9"), c.Set(key, "-9s"), c.Set(key, "1B"))
}

func FuzzConfigSet(f *testing.F) {
	c := Default()
	for _, s := range c.table() {
		f.Add(s.key, s.format())
	}
	f.Fuzz(func(t *testing.T, key, value string) {
		c := Default()
		if c.Set(key, value) != nil {
			require.Equal(t, Default(), c)
			return
		}
		again := Default()
		for key, value := range c.All() {
			require.NoError(t, again.Set(key, value))
		}
		require.Equal(t, c, again)
		require.Equal(t, c.Validate(), again.Validate())
	})
}
