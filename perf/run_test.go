package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/internal/testutil/child/childtest"
	"github.com/reprise-stream/reprise/internal/testutil/cli"
)

func TestAMistakeOnTheCommandLineIsNamed(t *testing.T) {
	const good = "run --query q0 --events 10 "
	for line, want := range map[string]string{
		"":                                       "name a command",
		"walk":                                   `"walk"`,
		"worker --query q0 --events 1":           "perf run",
		"run --events 10":                        "--query",
		"run --query q24 --events 10":            `"q24"`,
		"run --query q0":                         "--input FILE or --events N",
		good + "--input a.jsonl":                 "--input FILE or --events N",
		good + "--events -1":                     "--events is -1",
		good + "--events 9000000000000":          "--events",
		good + "--events many":                   "--events",
		good + "--colour red":                    "--colour",
		good + "stray":                           `"stray"`,
		good + "--workers -1":                    "--workers is -1",
		good + "--workers 1000":                  "--workers is 1000",
		good + "--parallelism -2":                "--parallelism",
		good + "--rate -5":                       "--rate is -5",
		good + "--rate NaN":                      "--rate is NaN",
		good + "--store rocks":                   `--store is "rocks"`,
		good + "--set memory":                    "--set memory: write it as KEY=VALUE",
		good + "--set memry=1GiB":                "memry",
		good + "--set memory=lots":               "memory",
		good + "--set memory=8KiB":               "memory",
		good + "--set causal.depth=-2":           "causal.depth",
		good + "--set cluster.workers=3":         "cluster.workers",
		good + "--kill worker0@1s":               "--workers",
		good + "--workers 2 --kill worker2@1s":   `"worker2" is not one of worker0 to worker1`,
		good + "--workers 2 --kill worker0+@1s":  `"" is not one of`,
		good + "--workers 2 --kill worker1":      "worker1@2s",
		good + "--workers 2 --kill worker1@2":    "worker1@2s",
		good + "--workers 2 --drain leader@1s":   `--drain leader@1s: "leader" is not one of`,
		good + "--etcd http://127.0.0.1:1":       "--workers",
		good + "--workers 2 --etcd ftp://host":   "--etcd",
		good + "--listen nowhere":                "--listen",
		good + "--set cluster.peers=127.0.0.1:1": "cluster.peers",
		"demo --duration 0s":                     "--duration",
		good + "--stop-at 1s":                    "--savepoint",
		good + "--savepoint dir":                 "--stop-at",
		good + "--stop-at -1s --savepoint dir":   "--stop-at is -1s",
	} {
		err := cli.Dispatch(t.Context(), commands, strings.Fields(line))
		assert.ErrorAs(t, err, new(cli.UsageError), line)
		assert.ErrorContains(t, err, want, line)
	}
}

const goodLine = `{"type":"bid","auction":1,"bidder":2,"price":3,"channel":"c","url":"u","dateTime":4,"extra":""}` + "\n"

func TestTheReportDoesNotOverwriteTheInput(t *testing.T) {
	input := filepath.Join(t.TempDir(), "events.jsonl")
	require.NoError(t, os.WriteFile(input, []byte(goodLine), 0o600))
	err := cli.Dispatch(t.Context(), commands, []string{"run", "--query=q0", "--input", input, "--report", input})
	require.ErrorContains(t, err, "would overwrite the input")
	kept, err := os.ReadFile(input)
	require.NoError(t, err)
	assert.JSONEq(t, goodLine, string(kept))
}

func TestARunThatCannotWorkSaysWhyAndWhere(t *testing.T) {
	each(t, []string{"--workers=2", "--workers=0", "--workers=2 --kill=coordinator@1h"}, func(t *testing.T, layout string) {
		dir := t.TempDir()
		in := func(name string) string { return filepath.Join(dir, name) }
		require.NoError(t, os.WriteFile(in("bad.jsonl"), []byte(strings.Repeat(goodLine, 1000)+goodLine[:40]+"\n"+goodLine), 0o600))
		for want, flags := range map[string][]string{
			in("bad.jsonl") + ":1001 ": {"--input", in("bad.jsonl")},
			in("absent.jsonl"):         {"--input", in("absent.jsonl")},
			"already holds bad.jsonl":  {"--events=10", "--output", dir},
			"--report: ":               {"--events=10", "--report", in("absent/report.json")},
			in("no-savepoint"):         {"--events=10", "--restore", in("no-savepoint")},
			"state.memory":             {"--events=100000", "--query=q20", "--set=state.memory=64KiB"},
		} {
			p := childtest.StartProgram(t, slices.Concat([]string{"run", "--query=q1", "--set=memory=16MiB"}, strings.Fields(layout), flags)...)
			assert.Equal(t, 1, p.ExitCode(), want)
			assert.Equal(t, 1, strings.Count(p.Stderr.String(), "perf: "), "it is said once")
			assert.Contains(t, p.Stderr.String(), want)
		}
	})
}

func TestASecondRunOnTheSameStateIsRefused(t *testing.T) {
	t.Parallel()
	run, state := newQueryRun(t, "q1", smallSet(t)), t.TempDir()
	first := run.launch("--rate=10", "--state", state)
	first.Await("the first commit", func() bool { return run.committedFiles() > 0 })
	second := run.launch("--state", state)
	assert.Equal(t, 1, second.ExitCode())
	assert.Contains(t, second.Stderr.String(), state)
}

func TestATakenSavepointFolderIsRefusedBeforeAnyOutput(t *testing.T) {
	t.Parallel()
	run, dir := newQueryRun(t, "q1", smallSet(t)), t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "savepoint"), nil, 0o600))
	p := run.launch("--stop-at=1h", "--savepoint", dir)
	assert.Equal(t, 1, p.ExitCode())
	assert.Contains(t, p.Stderr.String(), "--savepoint: a savepoint needs a folder of its own: "+dir)
	assert.Zero(t, run.committedFiles())
}

func TestAKillThatComesTooLateIsMentioned(t *testing.T) {
	t.Parallel()
	p := childtest.StartProgram(t, "run", "--query=q5", "--events=0", "--workers=1", "--set=memory=16MiB", "--kill=worker0@1h")
	require.Zero(t, p.ExitCode())
	assert.Contains(t, p.Stderr.String(), "the job ended before --kill worker0@1h")
}
