package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise"
	"github.com/reprise-stream/reprise/stream"
	"github.com/reprise-stream/reprise/streamsql"
	"github.com/reprise-stream/reprise/streamsql/connectors"
)

const paymentsTable = `CREATE TABLE payments (card STRING NOT NULL, cents BIGINT) WITH ('connector' = 'filesystem', 'path' = 'payments.jsonl', 'format' = 'json');
`

// withScript moves to a new folder with payments and a script, and returns the command that runs that.
func withScript(t *testing.T, script string) []string {
	t.Chdir(t.TempDir())
	payments := `{"card":"ada","cents":600}` + "\n" + `{"card":"bob\u001b[2J"}` + "\n" + `{"card":"ada","cents":900}` + "\n"
	require.NoError(t, os.WriteFile("payments.jsonl", []byte(payments), 0o600))
	require.NoError(t, os.WriteFile("totals.sql", []byte(script), 0o600))
	return []string{"sql", "totals.sql"}
}

func TestSQLPrintsTheFinalTable(t *testing.T) {
	s, args := shell{t: t}, withScript(t, paymentsTable+"SELECT card, SUM(cents) AS total FROM payments GROUP BY card ORDER BY COUNT(*)")
	assert.Equal(t, "card        total\nbob\\x1b[2J  NULL\nada         1500\n(2 rows)\n", s.ok(args...))
	assert.Equal(t, []string{`{"card":"bob\u001b[2J","total":null}`, `{"card":"ada","total":1500}`}, strings.Fields(s.ok(append(args, "--json", "--set", "parallelism=3")...)))
	left, err := os.ReadDir(".")
	require.NoError(t, err)
	assert.Len(t, left, 2, "a SELECT keeps no state")
	s.fails(exitFailed, "cannot go on from stored state", append(args, "--set", "state.dir=state")...)
	s.fails(exitFailed, "or run in a cluster", append(args, "--set", "cluster.listen=127.0.0.1:0")...)
}

func TestSQLNamesThePlaceOfAMistake(t *testing.T) {
	s := shell{t: t}
	s.fails(exitFailed, "totals.sql: line 2, column 8: there is no column cent among (card, cents)", withScript(t, paymentsTable+"SELECT cent FROM payments")...)
	s.fails(exitFailed, "no such file", "sql", "absent.sql")
	args := withScript(t, paymentsTable+"SELECT 1 / (cents - 900) AS x FROM payments WHERE cents > 0")
	s.fails(exitFailed, `payments.jsonl:3 on record {card:"ada" cents:900}: division by zero`, args...)
	assert.Equal(t, "x\n0\n(1 row)\n", s.ok(append(args, "--dead-letters", "bad")...))
	letters, _ := filepath.Glob("bad/*.jsonl")
	assert.Len(t, letters, 1)
}

func TestSQLExplainsWithoutRunning(t *testing.T) {
	args := withScript(t, paymentsTable+"EXPLAIN SELECT DISTINCT card FROM payments")
	require.NoError(t, os.Remove("payments.jsonl"))
	assert.Equal(t, "aggregate () by (card)\n  scan payments (card)\n", shell{t: t}.ok(args...))
}

// An interrupter ends a context once it has been given some lines.
type interrupter struct {
	bytes.Buffer
	lines     int
	interrupt func()
}

func (w *interrupter) Write(text []byte) (int, error) {
	if strings.Count(w.String()+string(text), "\n") >= w.lines {
		w.interrupt()
	}
	return w.Buffer.Write(text)
}

func interrupted(t *testing.T, lines int, args ...string) []string {
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	stdout := &interrupter{lines: lines, interrupt: interrupt}
	var stderr bytes.Buffer
	require.Equal(t, exitInterrupted, (&app{stdout: stdout, stderr: &stderr}).run(ctx, args), stderr.String())
	return strings.Split(strings.TrimSpace(stdout.String()), "\n")
}

const numbersTable = `CREATE TABLE numbers (n INT) WITH ('connector' = 'datagen', 'rows-per-second' = '200', 'fields.n.min' = '1', 'fields.n.max' = '1');
`

// assertRises checks a sum's first row and its update. Rows that come together are combined, so a sum may skip values.
func assertRises(t *testing.T, layout string, lines []string) {
	t.Helper()
	var first, retracted, second int
	_, err := fmt.Sscanf(strings.Join(lines, "\n"), layout, &first, &retracted, &second)
	require.NoError(t, err, lines)
	assert.Positive(t, first)
	assert.Equal(t, first, retracted)
	assert.Greater(t, second, first)
}

func TestSQLPrintsTheChangesOfAnEndlessInput(t *testing.T) {
	args := withScript(t, numbersTable+"SELECT SUM(n) AS total FROM numbers")
	lines := interrupted(t, 4, args...)
	assert.Equal(t, "total", lines[0])
	assertRises(t, "+ %d\n- %d\n+ %d", lines[1:])
	assert.Regexp(t, `^{"op":"\+","row":{"total":\d+}}$`, interrupted(t, 1, append(args, "--json")...)[0])
}

func TestThePromptOutlastsAnInterruptAndAMistake(t *testing.T) {
	t.Chdir(t.TempDir())
	lines := []string{"", numbersTable, "SELECT n FROM numbers;", "SELEC;", "SELECT 'a;", "b' AS x /* ;", "*/; -- it's done", "EXPLAIN SELECT n FROM numbers;", "Quit;", "SELECT 1;"}
	stdout := &interrupter{lines: 2, interrupt: sync.OnceFunc(func() {
		self, err := os.FindProcess(os.Getpid())
		assert.NoError(t, err)
		assert.NoError(t, self.Signal(os.Interrupt))
	})}
	var stderr, prompts bytes.Buffer
	r := &sqlRun{app: &app{stderr: &stderr, out: newPrinter(stdout)}, cfg: reprise.DefaultConfig()}
	r.cfg.Logger, r.display = slog.New(slog.DiscardHandler), &display{out: r.out}
	catalog := streamsql.NewCatalog(stream.NewJob("sql"))
	connectors.Add(catalog, nil)
	require.NoError(t, r.prompt(t.Context(), catalog, func(prompt string) (line string, _ error) {
		prompts.WriteString(prompt)
		line, lines = lines[0], lines[1:]
		return line, nil
	}))
	assert.Equal(t, "sql> sql> sql> sql> sql> ...> ...> sql> sql> ", prompts.String())
	assert.Equal(t, "interrupted\nline 1, column 1: unexpected SELEC; expected a query\n", stderr.String())
	assert.Contains(t, stdout.String(), "(1 row)\nscan numbers (n)\n")
}

func TestCtrlCDropsAStatementAndUpRecallsAWholeOne(t *testing.T) {
	const ctrlC, up = "\x03", "\x1b[A"
	e := newEditor(strings.NewReader("SELECT 'é--' -- one\rAS x;\r"+"SELECT 2\rFROM"+ctrlC+up+"\r"), io.Discard)
	for _, want := range []string{"SELECT 'é--' -- one\nAS x;\n", "SELECT 'é--'   AS x;\n"} {
		script, err := readStatement(e.readLine)
		require.NoError(t, err)
		assert.Equal(t, want, script)
	}
	_, err := readStatement(e.readLine)
	assert.ErrorIs(t, err, io.EOF)
}

func TestSQLGoesOnFromItsStateAfterAHarmlessEditOnly(t *testing.T) {
	const script = numbersTable + "CREATE TABLE shown (total INT) WITH ('connector' = 'print'); INSERT INTO shown SELECT SUM(n) FROM numbers"
	args := append(withScript(t, script), "--set", "state.dir=state", "--set", "checkpoint.interval=20ms")
	before := interrupted(t, 3, args...)
	assertRises(t, "+I[%d]\n-U[%d]\n+U[%d]", before)

	require.NoError(t, os.WriteFile("totals.sql", []byte(script+" AS x WHERE x.n > 0"), 0o600))
	assert.Equal(t, "-"+before[len(before)-1][1:], interrupted(t, 1, args...)[0])

	require.NoError(t, os.WriteFile("totals.sql", []byte(strings.Replace(script, "SUM", "MAX", 1)), 0o600))
	shell{t: t}.fails(exitFailed, `cannot restore step "shown/aggregate": it was "sql3 aggregate (SUM(numbers.n))`, args...)
}
