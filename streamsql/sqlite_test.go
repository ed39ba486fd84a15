package streamsql_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/reprisetest"
	"github.com/reprise-stream/reprise/stream"
	"github.com/reprise-stream/reprise/streamsql"
	"github.com/reprise-stream/reprise/table"
)

var (
	queries   = flag.Int("queries", 300, "how many random queries to compare with SQLite")
	firstSeed = flag.Uint64("seed", 1, "the seed of the first of them")
)

type values struct {
	A, B stream.Maybe[int64]
	S    stream.Maybe[string]
}

// String is as SQLite's mode quote prints a row.
func (v values) String() string {
	cells := []string{"NULL", "NULL", "NULL"}
	for i, n := range []stream.Maybe[int64]{v.A, v.B} {
		if n.OK {
			cells[i] = fmt.Sprint(n.Value)
		}
	}
	if v.S.OK {
		cells[2] = "'" + v.S.Value + "'"
	}
	return strings.Join(cells, ",")
}

// A trial is a query and its input: two streams, and a table whose rows are replaced and deleted.
type trial struct {
	seed           uint64
	query          string
	events, others []values
	accounts       []table.Change[int64, values]
}

func newTrial(seed uint64) trial {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0))}
	random := func() (v values) {
		for _, n := range []*stream.Maybe[int64]{&v.A, &v.B} {
			if !g.oneIn(6) {
				*n = stream.Maybe[int64]{Value: g.Int64N(5) - 1, OK: true}
			}
		}
		if !g.oneIn(6) {
			v.S = stream.Maybe[string]{Value: g.pick("", "a", "b", "ab", "B", " a"), OK: true}
		}
		return v
	}
	tr := trial{seed: seed, query: g.statement()}
	for range 4 + g.IntN(8) {
		tr.events = append(tr.events, random())
	}
	for range g.IntN(8) {
		tr.others = append(tr.others, random())
	}
	for range 6 + g.IntN(18) {
		tr.accounts = append(tr.accounts, table.Change[int64, values]{Key: g.Int64N(7), Value: random(), Deleted: g.oneIn(4)})
	}
	return tr
}

func (tr trial) script() string {
	final := map[int64]values{}
	for _, change := range tr.accounts {
		final[change.Key] = change.Value
		if change.Deleted {
			delete(final, change.Key)
		}
	}
	var text strings.Builder
	for name, rows := range map[string][]values{"events": tr.events, "others": tr.others, "accounts": slices.Collect(maps.Values(final))} {
		fmt.Fprintf(&text, "CREATE TABLE %s (a INTEGER, b INTEGER, s TEXT);\n", name)
		for _, v := range rows {
			fmt.Fprintf(&text, "INSERT INTO %s VALUES (%s);\n", name, v)
		}
	}
	return text.String() + tr.query + ";\n"
}

// askSQLite returns the sorted rows of each script's last line. Python's standard library has SQLite.
func askSQLite(t *testing.T, scripts []string) (results [][]string) {
	const program = `
import sqlite3, sys
assert sqlite3.sqlite_version_info >= (3, 39), "FULL JOIN needs SQLite 3.39"
for script in sys.stdin.read().split("\0"):
    setup, query = script.strip().rsplit("\n", 1)
    db = sqlite3.connect(":memory:")
    db.executescript("PRAGMA case_sensitive_like = ON;" + setup)
    for row in db.execute(query):
        print(",".join("NULL" if v is None else repr(v) for v in row))
    print("end")
`
	python := exec.CommandContext(t.Context(), "python3", "-c", program)
	python.Stdin, python.Stderr = strings.NewReader(strings.Join(scripts, "\x00")), t.Output()
	output, err := python.Output()
	require.NoError(t, err)
	for _, rows := range strings.Split(string(output), "end\n")[:len(scripts)] {
		results = append(results, slices.Sorted(strings.Lines(rows)))
	}
	return results
}

// run returns the final rows.
func (tr trial) run(t *testing.T) (rows []string) {
	d := reprisetest.New(t, reprisetest.Faults(), reprisetest.Seed(tr.seed), reprisetest.Parallelism(1+int(tr.seed%3)))
	events, others := reprisetest.NewSplitInput[values](d, 2), reprisetest.NewInput[values](d)
	accounts, out := reprisetest.NewInput[table.Change[int64, values]](d), reprisetest.NewOutput[streamsql.Change[values]](d)
	job := stream.NewJob("trial")
	c := streamsql.NewCatalog(job)
	require.NoError(t, streamsql.AddStream(c, "events", stream.From(job, "events", events)))
	require.NoError(t, streamsql.AddStream(c, "others", stream.From(job, "others", others).Parallelism(1)))
	require.NoError(t, streamsql.AddTable(c, "keyed", table.FromChanges(stream.From(job, "changes", accounts), "accounts")))
	require.NoError(t, c.Exec("CREATE VIEW accounts AS SELECT a, b, s FROM keyed"))
	changes, err := streamsql.QueryChanges[values](c, "q", tr.query)
	require.NoError(t, err)
	changes.To("out", out)
	d.Start(job)
	for half := range 2 {
		events.Queue(halfOf(tr.events, half)...)
		others.Queue(halfOf(tr.others, half)...)
		accounts.Queue(halfOf(tr.accounts, half)...)
		d.Settle()
		if half == 0 && tr.seed%5 == 0 {
			d.Rescale(1 + int(tr.seed%4))
		} else if half == 0 {
			d.Crash()
		}
	}
	d.Finish()
	counts := map[string]int{}
	for _, change := range out.Committed() {
		counts[change.Row.String()+"\n"]++
		if change.Deleted {
			counts[change.Row.String()+"\n"] -= 2
		}
	}
	for text, count := range counts {
		require.GreaterOrEqual(t, count, 0, "%s was deleted more often than inserted", text)
		rows = append(rows, slices.Repeat([]string{text}, count)...)
	}
	slices.Sort(rows)
	return rows
}

func halfOf[T any](all []T, half int) []T {
	return all[half*(len(all)/2) : max(len(all)/2, half*len(all))]
}

// Each query runs at a parallelism of 1 to 4, with checkpoints and crashes at random points.
func TestRandomQueriesEndAsInSQLite(t *testing.T) {
	var trials []trial
	var scripts []string
	for seed := range uint64(*queries) {
		trials = append(trials, newTrial(*firstSeed+seed))
		scripts = append(scripts, trials[seed].script())
	}
	withRows := 0
	for i, want := range askSQLite(t, scripts) {
		withRows += min(len(want), 1)
		t.Run(fmt.Sprint("seed=", trials[i].seed), func(t *testing.T) {
			defer func() {
				if t.Failed() {
					t.Log(trials[i].script())
				}
			}()
			assert.Equal(t, want, trials[i].run(t))
		})
	}
	assert.GreaterOrEqual(t, withRows, len(trials)/3, "too few queries have a result to show a fault")
}

// These have rows enough for whole batches, and for combiners that fill up.
func TestLargeInputsEndAsInSQLite(t *testing.T) {
	var trials []trial
	var scripts []string
	for i, query := range []string{
		"SELECT a % 50 AS a, COUNT(DISTINCT b) + SUM(DISTINCT a) FILTER (WHERE b > 9) * 1000 + COUNT(DISTINCT s) FILTER (WHERE b < 5) AS b, MAX(s) AS s FROM events GROUP BY a % 50",
		"SELECT n AS a, SUM(total) AS b, MIN(s) AS s FROM (SELECT COUNT(*) AS n, SUM(b) + MIN(b) AS total, s FROM events GROUP BY a, s) AS t GROUP BY n",
		"SELECT n AS a, COUNT(*) + SUM(total) AS b, '' AS s FROM (SELECT COUNT(*) AS n, MAX(b) AS total FROM events GROUP BY a, b % 2) AS t GROUP BY n",
		"SELECT a, b + n AS b, s FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY a / 3 ORDER BY b DESC NULLS LAST, s, a) AS n FROM events) AS t WHERE n <= 2",
		// Of these sets the first shares a mask between 16 neighbours, and the second between 64, its sign bit included.
		"SELECT COUNT(DISTINCT a - 900) FILTER (WHERE b = 3) + MIN(DISTINCT a - 900) * 100000 AS a, " +
			"SUM(DISTINCT a - 900) FILTER (WHERE b < 2) + SUM(DISTINCT a * b - 99) AS b, s FROM events GROUP BY s",
		// Some of these rankings are small enough to be stored whole, and others outgrow that.
		"SELECT a, b + n AS b, s FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY a / 900 ORDER BY a DESC, b, s) AS n FROM events WHERE a >= 0) AS t WHERE n <= 600",
		"SELECT l.a AS a, r.b AS b, l.s || r.s AS s FROM events AS l JOIN events AS r ON l.a = r.a AND l.b > r.b + 15",
	} {
		tr, random := trial{seed: *firstSeed + uint64(i), query: query}, rand.New(rand.NewPCG(*firstSeed, uint64(i)))
		for range 40_000 {
			tr.events = append(tr.events, values{
				stream.Maybe[int64]{Value: random.Int64N(30_000), OK: random.IntN(1000) > 0}, stream.Maybe[int64]{Value: random.Int64N(20), OK: random.IntN(10) > 0},
				stream.Maybe[string]{Value: strconv.Itoa(random.IntN(7)), OK: random.IntN(10) > 0},
			})
		}
		trials, scripts = append(trials, tr), append(scripts, tr.script())
	}
	for i, want := range askSQLite(t, scripts) {
		require.NotEmpty(t, want)
		assert.True(t, slices.Equal(want, trials[i].run(t)), trials[i].query)
	}
}
