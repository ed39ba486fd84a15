package main

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// hostile would retitle a terminal, clear it, forge a row and turn text around.
const hostile = "a\x1b]0;x\a\u009b2J\n\tb\u202e"

// A shell runs the command with its own variables.
type shell struct {
	t   *testing.T
	env []string
}

type outcome struct {
	code           int
	stdout, stderr string
}

// run also holds all output of all tests to being plain text.
func (s shell) run(args ...string) outcome {
	s.t.Helper()
	var stdout, stderr bytes.Buffer
	code := (&app{env: s.env, stdout: &stdout, stderr: &stderr}).run(s.t.Context(), args)
	all := stdout.String() + stderr.String()
	assert.False(s.t, strings.ContainsFunc(all, func(r rune) bool { return r != '\n' && r != '\t' && !unicode.IsPrint(r) }), "%q", all)
	return outcome{code, stdout.String(), stderr.String()}
}

func (s shell) ok(args ...string) string {
	s.t.Helper()
	o := s.run(args...)
	require.Equal(s.t, outcome{stdout: o.stdout}, o, "%q", args)
	return o.stdout
}

func (s shell) fails(code int, message string, args ...string) {
	s.t.Helper()
	o := s.run(args...)
	assert.Equal(s.t, code, o.code, "%q: %s", args, o.stderr)
	assert.Contains(s.t, o.stderr, message, "%q", args)
}

// answers runs a command with --json, and returns the values that it printed.
func answers[T any](s shell, args ...string) (values []T) {
	s.t.Helper()
	for decoder := json.NewDecoder(strings.NewReader(s.ok(append(args, "--json")...))); decoder.More(); {
		var value T
		require.NoError(s.t, decoder.Decode(&value))
		values = append(values, value)
	}
	return values
}

func fileOf(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestAWrongCommandLineSaysWhatIsWrong(t *testing.T) {
	for line, message := range map[string]string{
		"statsu":                   "Did you mean this?\n  status",
		"status":                   "--url or REPRISE_ADMIN_URL",
		"status --url ftp://x":     "must be like",
		"status now":               `unexpected argument "now"`,
		"status --\x1b[2J":         `unknown flag: --\x1b[2J`,
		"savepoint":                "FOLDER is missing\nSee 'reprise savepoint --help'.",
		"rescale 0":                "from 1 to 1024",
		"rescale many":             "from 1 to 1024",
		"inspect keys":             "PLACE is missing",
		"inspect . --memory lots":  "--memory",
		"config chekc":             "unknown command",
		"rescale 1025 --json":      `"exit_code":2}`,
		"inspect journal . --step": "unknown flag",
	} {
		shell{t: t}.fails(exitUsage, message, strings.Fields(line)...)
	}
}

func TestTheManualHasEveryCommandAndFlag(t *testing.T) {
	manual, err := os.ReadFile("../../docs/operations/command-line.md")
	require.NoError(t, err)
	var visit func(*cobra.Command)
	visit = func(command *cobra.Command) {
		assert.Contains(t, shell{t: t}.ok(append(strings.Fields(command.CommandPath())[1:], "--help")...), "Usage:")
		names := []string{command.CommandPath()}
		command.LocalFlags().VisitAll(func(flag *pflag.Flag) { names = append(names, "--"+flag.Name) })
		for _, name := range names {
			assert.True(t, bytes.Contains(manual, []byte(name)), "the manual lacks %s", name)
		}
		for _, below := range command.Commands() {
			visit(below)
		}
	}
	visit(new(app).root())
}

func TestCompletion(t *testing.T) {
	s := shell{t: t}
	for _, name := range []string{"bash", "zsh", "fish"} {
		assert.Contains(t, s.ok("completion", name), "__complete")
	}
	assert.Contains(t, s.run("__complete", "config", "check", "--set", "checkpoint.i").stdout, "checkpoint.interval=\n")
}

func TestConfigCheck(t *testing.T) {
	file := fileOf(t, "memory: 1g\nstandbys: 2\nworker.name: \"\\e[2J\"\n")
	s := shell{t, []string{"REPRISE_STANDBYS=3", "REPRISE_FLAVOUR=mint"}}
	v := answers[checkResult](s, "config", "check", file, "--set", "restore.drop-steps=a,b")[0]
	assert.True(t, v.Valid)
	assert.Equal(t, []setting{
		{"standbys", "3", "REPRISE_STANDBYS"}, {"memory", "1GiB", file + ":1"}, {"restore.drop-steps", "a,b", "--set"}, {"worker.name", "\x1b[2J", file + ":3"},
	}, v.Settings)
	text := s.ok("config", "check", file, "--all")
	assert.Regexp(t, `checkpoint.interval +1s +default`, text)
	assert.Regexp(t, `REPRISE_FLAVOUR +environment +it is no setting`, text)

	file = fileOf(t, "memroy: 1g\nstandbys: x\n")
	assert.Equal(t, outcome{code: exitFailed, stdout: file + `:1: unknown setting "memroy"; did you mean "memory"?` + "\n" +
		file + `:2: standbys: "x" is not a whole number` + "\n"}, s.run("config", "check", file))

	for _, key := range []string{"-----BEGIN KEY-----\ns3cret", "-----BEGIN KEY----- s3cret"} {
		o := s.run("config", "check", "--json", "--set", "tls.key="+key)
		assert.Equal(t, exitFailed, o.code)
		assert.NotContains(t, o.stdout, "s3cret")
	}

	worker := []string{"config", "check", "--set", "cluster.listen=127.0.0.1:7400", "--with-etcd"}
	assert.Contains(t, s.run(worker...).stdout, "state.dir: ")
	s.ok(append(worker, "--with-s3")...)
}

func TestOutputThatCannotBeWrittenIsAFailure(t *testing.T) {
	closed, err := os.Open(fileOf(t, ""))
	require.NoError(t, err)
	require.NoError(t, closed.Close())
	var stderr bytes.Buffer
	assert.Equal(t, exitFailed, (&app{stdout: closed, stderr: &stderr}).run(context.Background(), []string{"config", "check"}))
	assert.Contains(t, stderr.String(), "closed")
}
