package config_test

import (
	"bytes"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/reprise-stream/reprise"
	"github.com/reprise-stream/reprise/config"
)

func load(s config.Sources) (reprise.Config, error) { return s.Load(reprise.DefaultConfig()) }

// loadText calls the file r.yaml in errors.
func loadText(t *testing.T, text string) (cfg reprise.Config, problems string) {
	t.Helper()
	dir := t.TempDir() + string(filepath.Separator)
	require.NoError(t, os.WriteFile(dir+"r.yaml", []byte(text), 0o600))
	cfg, err := load(config.Sources{File: dir + "r.yaml"})
	if err != nil {
		problems = strings.ReplaceAll(err.Error(), dir, "")
	}
	return cfg, problems
}

func samples() map[string]reprise.Config {
	own, flat, nested := reprise.DefaultConfig(), reprise.DefaultConfig(), reprise.DefaultConfig()
	own.Parallelism, own.Memory, own.CheckpointInterval, own.CheckpointTimeout = 4, 1<<30, 250*time.Millisecond, 2*time.Minute
	own.StateDir, own.DropSteps, own.SpillTrigger = "/var/lib/card risk", []string{"old-sum", "old-join"}, 0.25
	own.Listen, own.Peers, own.Name = "127.0.0.1:7400", []string{"127.0.0.1:7400", "127.0.0.1:7401"}, "zürich-1"

	flat.Standbys, flat.SpillPolicy, flat.SpillTrigger, flat.SpillPoll = 2, reprise.SpillEagerly, 0.5, 250*time.Millisecond
	flat.Prefetch, flat.BuffersPerChannel, flat.BuffersPerGate = 20, 12, 500
	flat.CausalSteal, flat.CausalBufferSize, flat.CausalBuffers = 0.3, 16384, 2000
	flat.CausalPrune, flat.CausalEncoding = false, reprise.FlatDeltas

	nested.Standbys, nested.SpillPoll, nested.CausalBufferSize, nested.Memory = 2, 250*time.Millisecond, 16384, 1<<30
	return map[string]reprise.Config{"reprise.yaml": own, "flink-conf.yaml": flat, "config.yaml": nested}
}

func TestFilesLoadHoweverTheyWereSaved(t *testing.T) {
	for name, want := range samples() {
		data, err := os.ReadFile(filepath.Join("testdata", name))
		require.NoError(t, err)
		text := string(data)
		wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
		require.NoError(t, err)
		for how, saved := range map[string]string{
			"clean": text, "marked": "\uFEFF" + text, "UTF-16": wide, "Latin-1 comment": "# caf\xe9\n" + text,
			"CRLF": strings.ReplaceAll(text, "\n", "\r\n"), "CR": strings.ReplaceAll(text, "\n", "\r"),
			"trailing space": strings.ReplaceAll(text, "\n", " \n"), "unended": strings.TrimSpace(text), "fenced": "---\n" + text + "---\n",
		} {
			cfg, problems := loadText(t, saved)
			assert.Empty(t, problems, "%s, %s", name, how)
			assert.Equal(t, want, cfg, "%s, %s", name, how)
		}
	}
}

func TestAFlagBeatsAVariableBeatsTheFileBeatsTheProgram(t *testing.T) {
	t.Setenv("REPRISE_CONFIG", "not this one")
	t.Setenv("REPRISE_PARALLELISM", "5")
	t.Setenv("REPRISE_MEMORY", "2GiB")
	t.Setenv("REPRISE_STATE_DIR", "")
	flags := flag.NewFlagSet("host", flag.ContinueOnError)
	sources := config.Flags(flags)
	require.NoError(t, flags.Parse([]string{"--config", "testdata/reprise.yaml", "-set", "parallelism=6", "--set=worker.name=a=b"}))
	base := reprise.DefaultConfig()
	base.Standbys, base.CheckpointInterval = 3, time.Hour

	want := samples()["reprise.yaml"]
	want.Parallelism, want.Name, want.Memory, want.Standbys = 6, "a=b", 2<<30, 3
	cfg, err := sources.Load(base)
	require.NoError(t, err)
	assert.Equal(t, want, cfg)
}

func TestEverySettingHasAVariable(t *testing.T) {
	want := samples()["reprise.yaml"]
	var env []string
	for key, value := range want.All() {
		name := "REPRISE_" + strings.NewReplacer(".", "_", "-", "_").Replace(strings.ToUpper(key))
		env = append(env, name+"="+value)
		_, err := load(config.Sources{Env: []string{name + "=a\nb"}})
		assert.True(t, err != nil || key == "restore.drop-steps", "%s is not read", name)
	}
	for _, env := range [][]string{env, {"REPRISE_CONFIG=testdata/reprise.yaml"}} {
		cfg, err := load(config.Sources{Env: env})
		require.NoError(t, err)
		assert.Equal(t, want, cfg)
	}
}

func TestOtherVariablesDoNotBreakAStart(t *testing.T) {
	env := []string{"MEMORY=lots", "REPRISE_", "REPRISE_ADMIN_TOKEN=secret"}
	for _, service := range []string{"", "_WORKER", "_CLUSTER", "_STATE", "_TLS", "_CLUSTER_PEERS"} {
		for name := range strings.FieldsSeq("SERVICE_HOST SERVICE_PORT SERVICE_PORT_ADMIN PORT PORT_7400_TCP PORT_7400_TCP_ADDR") {
			env = append(env, "REPRISE"+service+"_"+name+"=tcp://x")
		}
	}
	for name := range strings.FieldsSeq(`ENDTOEND_ROLE HOST_TEST_STATE KAFKA_BROKER NEXMARK_SETS PERF_AS_PROGRAM
		POSTGRES_URL S3_SECRET_KEY TEST_CHILD TEST_PORT ETCD_URL`) {
		env = append(env, "REPRISE_"+name+"=x")
	}
	cfg, err := load(config.Sources{Env: env})
	require.NoError(t, err)
	assert.Equal(t, reprise.DefaultConfig(), cfg)
}

func TestTheLogNamesWhatWasIgnoredAndNoValue(t *testing.T) {
	var log bytes.Buffer
	base := reprise.DefaultConfig()
	base.Logger = slog.New(slog.NewTextHandler(&log, nil))
	_, err := (&config.Sources{File: "testdata/flink-conf.yaml", Env: []string{"REPRISE_WORKERS=p4ss"}}).Load(base)
	require.NoError(t, err)
	assert.Contains(t, log.String(), `place=testdata/flink-conf.yaml:5 name=parallelism.default reason="it is Flink's; Reprise has parallelism"`)
	assert.Contains(t, log.String(), "name=s3.secret-key")
	assert.Contains(t, log.String(), "REPRISE_CLUSTER_WORKERS")
	assert.NotContains(t, log.String(), "p4ss")
}

func TestAllMistakesAreReportedWithTheirPlaces(t *testing.T) {
	_, err := load(config.Sources{
		File: "testdata/absent.yaml", Env: []string{"REPRISE_PARALELISM=2", "REPRISE_STANDBYS=many"}, Set: []string{"memory", "memroy=1g"},
	})
	assert.ErrorIs(t, err, os.ErrNotExist)
	assert.EqualError(t, err, `read the settings: open testdata/absent.yaml: no such file or directory
REPRISE_PARALELISM: unknown setting; did you mean REPRISE_PARALLELISM?
REPRISE_STANDBYS: standbys: "many" is not a whole number
--set: "memory" is not key=value
--set: unknown setting "memroy"; did you mean "memory"?`)
}

func TestMistakesInAFileNameTheirLine(t *testing.T) {
	const flink, notYAML = "jobmanager.rpc.port: 6123\n", "jobmanager.x: *y: z\n"
	for text, want := range map[string]string{
		"memory: 1g\ncheckpoint:\n  intervall: 1s":     `r.yaml:3: unknown setting "checkpoint.intervall"; did you mean "checkpoint.interval"?`,
		"\nflavour: mint":                              `r.yaml:2: unknown setting "flavour"`,
		"execution.checkpointing.interval: 1s":         `r.yaml:1: "execution.checkpointing.interval" is a setting of Flink; did you mean "checkpoint.interval"?`,
		"memory:\nstandbys: 99":                        "r.yaml:2: standbys: 99 is outside the range",
		"checkpoint.interval: 1000":                    `r.yaml:1: checkpoint.interval: "1000" is not a duration with a unit`,
		"state.dir: a\nstate:\n  dir: b":               "r.yaml:3: state.dir is set a second time; the first is at r.yaml:1",
		"state.dir: [a, b]":                            "r.yaml:1: state.dir: it takes one value, not a list",
		"restore.drop-steps:\n- a\n- 'b,c'":            "the item on line 3 must be one value",
		"state.dir: /caf\xe9":                          "r.yaml:1: state.dir: the value is not valid text",
		"state.dir: “/a”":                              "typographic quotes",
		"memory: 1g\n---\nmemory: 2g":                  "r.yaml:3: a second YAML document",
		"memory=1g":                                    `r.yaml:1: expected settings as "key: value"`,
		"memory: 1g\nstate:\n    dir: a\n  memory: 1g": "r.yaml:4: this is not valid YAML",
		"memory: 1g\n\nstate.dir: *home\nstandbys: 1":  "r.yaml:3: this is not valid YAML: unknown anchor",
		"memory: 1g\nstate.dir: \"/a\n\nstandbys: 1":   "from line 2",
		"memory: 1g\n\nstate.dir: a\x01\n":             "r.yaml:3: this is not valid YAML: control characters",
		"state:\n\tdir: a":                             "indent with spaces",
		"standbys: 1\nmemory:1g\nparallelism: 2":       "lacks a space after its colon",
		"standbys: 1\nmemory:\u00a01g\nparallelism: 2": "no-break space",
		"standbys: 1\ncluster.workers: 3":              "r.yaml:2: cluster.workers: more than one worker needs cluster.listen",
		"network.buffer-size: 1MiB\nmemory: 4MiB":      "r.yaml:2: memory: 4MiB, less the share",

		flink + "paralelism: 2":                                  `r.yaml:2: unknown setting "paralelism"; did you mean "parallelism"?`,
		flink + "jobmanager.execution.num-standby-task: 2":       `did you mean "jobmanager.execution.num-standby-tasks"?`,
		flink + "taskmanager.inflight.spilling.policy: eager":    `did you mean "taskmanager.inflight.spill.policy"?`,
		flink + "jobmanager.execution.failover-strategy: stndby": "is not one of standby, full",
		notYAML + "taskmanager.inflight.tpye: inmemory":          `r.yaml:2: unknown setting "taskmanager.inflight.tpye"; did you mean`,
		notYAML + "taskmanager.inflight.type:inmemory":           "r.yaml:2: taskmanager.inflight.type: expected settings as",
		notYAML + `state.dir: "/a`:                               "r.yaml:2: state.dir: this is not valid YAML",
		notYAML + "taskmanager:\n  inflight.type: inmemory":      "r.yaml:1: this is not valid YAML",
	} {
		_, problems := loadText(t, text)
		assert.Contains(t, problems, want, "%q", text)
	}
}

func TestConflictsCountTheFieldsWithoutKeys(t *testing.T) {
	sources := config.Sources{Set: []string{"cluster.listen=127.0.0.1:7400"}}
	base := reprise.DefaultConfig()
	base.Cluster = new(reprise.Cluster)
	_, err := sources.Load(base)
	require.ErrorContains(t, err, "state.dir: ")
	base.Checkpoints = new(reprise.CheckpointStore)
	_, err = sources.Load(base)
	require.NoError(t, err)
}

func TestYAMLsOtherFormsLoad(t *testing.T) {
	want := reprise.DefaultConfig()
	want.StateDir, want.SpillDir = "/data", "/data"
	for _, text := range []string{
		`{"state": {"dir": "/data"}, "spill.dir": "/data"}`,
		"state.dir: &d /data\nspill.dir: *d\ncheckpoint:\n  # interval: 2s\nworker.name: ~",
		"jobmanager: &base {dir: /other}\nstate: {dir: /data, <<: *base}\nspill: {<<: {dir: /data}}",
	} {
		cfg, problems := loadText(t, text)
		assert.Empty(t, problems, text)
		assert.Equal(t, want, cfg, text)
	}
}

func TestLimitsRefuseQuickly(t *testing.T) {
	doubling := "a0: &a0 {x: 1}\n"
	for i := range 25 {
		doubling += fmt.Sprintf("a%d: &a%[1]d {x: *a%d, y: *a%[2]d}\n", i+1, i)
	}
	for want, text := range map[string]string{
		"larger than 1 MiB":      strings.Repeat("#", 1<<20+1),
		"nested more than 32":    strings.Repeat("{a: ", 40) + "1" + strings.Repeat("}", 40),
		"more than 32 deep":      "a: &a {b: *a}",
		"exceeded max depth":     strings.Repeat("[", 100_000),
		"more than 20000 values": doubling,
		"longer than 1000":       strings.Repeat("k", 1001) + ": 1",
		"and 50 more problems":   strings.Repeat("flavour: mint\n", 100),
	} {
		_, problems := loadText(t, text)
		assert.Contains(t, problems, want)
	}
}

func FuzzLoad(f *testing.F) {
	for name := range samples() {
		data, err := os.ReadFile(filepath.Join("testdata", name))
		require.NoError(f, err)
		f.Add(string(data))
	}
	f.Fuzz(func(t *testing.T, text string) {
		if cfg, problems := loadText(t, text); problems == "" {
			require.NoError(t, cfg.Validate())
		}
	})
}
