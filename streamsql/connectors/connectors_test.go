package connectors_test

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/reprise-stream/reprise"
	"github.com/reprise-stream/reprise/connector/host"
	"github.com/reprise-stream/reprise/reprisetest"
	"github.com/reprise-stream/reprise/stream"
	"github.com/reprise-stream/reprise/streamsql"
	"github.com/reprise-stream/reprise/streamsql/connectors"
)

func build(name, script string) (*stream.Job, []streamsql.Result, error) {
	job := stream.NewJob(name)
	catalog := streamsql.NewCatalog(job)
	connectors.Add(catalog, nil)
	results, err := catalog.Script(script)
	return job, results, err
}

// run returns the final rows of a script's SELECT as JSON, and the dead letters.
func run(t *testing.T, script string) (rows, letters []string) {
	return runWith(t, script, func(letter stream.DeadLetter) string { return filepath.Base(letter.Place) + " " + letter.Cause })
}

func runWith(t *testing.T, script string, show func(stream.DeadLetter) string) (rows, letters []string) {
	job, results, err := build(fmt.Sprint("job-", len(script)), script)
	require.NoError(t, err)
	var mu sync.Mutex
	counts := map[string]int{}
	if results[0].Columns != nil {
		results[0].Rows.To("rows", host.Callback(func(_ context.Context, _ string, change streamsql.Change[streamsql.Row]) error {
			mu.Lock()
			defer mu.Unlock()
			counts[change.Row.JSON] += map[bool]int{false: 1, true: -1}[change.Deleted]
			return nil
		}))
	}
	job.DeadLetters("letters", host.Callback(func(_ context.Context, _ string, letter stream.DeadLetter) error {
		letters = append(letters, show(letter))
		return nil
	}))
	cfg := reprise.DefaultConfig()
	cfg.TemporaryState, cfg.Parallelism = true, 2
	require.NoError(t, reprise.Serve(t.Context(), job, cfg, nil))
	for _, row := range slices.Sorted(maps.Keys(counts)) {
		rows = append(rows, slices.Repeat([]string{row}, counts[row])...)
	}
	return rows, letters
}

func files(columns, path, format string, options ...string) string {
	return fmt.Sprintf("(%s) WITH ('connector' = 'filesystem', 'path' = '%s', 'format' = '%s'%s);\n", columns, path, format, strings.Join(append([]string{""}, options...), ", "))
}

func write(t *testing.T, path string, lines ...string) {
	require.NoError(t, os.WriteFile(path, []byte(strings.Join(lines, "\n")), 0o600))
}

func TestEveryTypeComesBackFromItsFiles(t *testing.T) {
	const flat = `TRUE, -1, 12.50, 1e300, 'a,"b"' || CAST(x'0a' AS STRING), x'00ff', DATE '2024-02-29', TIMESTAMP '2024-02-29 12:00:00.5'`
	const columns = "b BOOLEAN, n TINYINT, d DECIMAL(5, 2), f DOUBLE, s STRING, raw BYTES, day DATE, at TIMESTAMP(3)"
	const first, others = `{"b":true,"n":-1,"d":12.50,"f":1.0E300,"s":"a,\"b\"\u000a","raw":"AP8=","day":"2024-02-29","at":"2024-02-29 12:00:00.500"`,
		`{"b":null,"n":null,"d":null,"f":null,"s":%s,"raw":null,"day":null,"at":null`
	for format, nested := range map[string][4]string{
		"csv":     {},
		"json":    {", r ROW<m MAP<STRING, ARRAY<INT>>>", ", ROW(MAP['k', ARRAY[1, NULL]])", `,"r":{"m":{"k":[1,null]}}`, `,"r":null`},
		"parquet": {", r ROW<m MAP<STRING, ARRAY<INT>>>", ", ROW(MAP['k', ARRAY[1, NULL]])", `,"r":{"m":{"k":[1,null]}}`, `,"r":null`},
	} {
		t.Chdir(t.TempDir())
		table := "CREATE TABLE t " + files(columns+nested[0], "out", format)
		insert, want := "INSERT INTO t VALUES ("+flat+nested[1]+")", []string{first + nested[2] + "}"}
		for _, text := range []string{"", "=1+1", "'=1", "null"} {
			literal, quoted := "'"+strings.ReplaceAll(text, "'", "''")+"'", `"`+text+`"`
			if text == "null" {
				literal, quoted = text, text
			}
			insert += ", (NULL, NULL, NULL, NULL, " + literal + ", NULL, NULL, NULL" + strings.Repeat(", NULL", min(len(nested[0]), 1)) + ")"
			want = append(want, fmt.Sprintf(others, quoted)+nested[3]+"}")
		}
		run(t, table+insert)
		rows, letters := run(t, table+"SELECT * FROM t")
		assert.ElementsMatch(t, want, rows, format)
		assert.Empty(t, letters)
	}
}

func TestPartitionsAreFoldersAndNoCellIsAFormula(t *testing.T) {
	t.Chdir(t.TempDir())
	run(t, `CREATE TABLE t (day STRING, n INT, s STRING) PARTITIONED BY (day) WITH ('connector' = 'filesystem', 'path' = 'out', 'format' = 'csv');
		INSERT INTO t (s, n, day) VALUES ('=1+1', -1, '../x')`)
	paths, _ := filepath.Glob("out/day=%2E%2E%2Fx/part-*.csv")
	require.Len(t, paths, 1)
	text, err := os.ReadFile(paths[0])
	require.NoError(t, err)
	assert.Equal(t, "-1,'=1+1\n", string(text))
}

func TestBadRecordsNameTheirPlace(t *testing.T) {
	t.Chdir(t.TempDir())
	const columns = "id INT NOT NULL, ms BIGINT, at AS TO_TIMESTAMP_LTZ(ms, 3), WATERMARK FOR at AS at"
	write(t, "in.jsonl", `{"ID":1.0,"ms":"5","other":[]}`, `{"id":1.5}`, `{"ms":1}`, `{"id":2}`, `{"key":2}`, `{"id":}`, `[1]`, `{"id":`+strings.Repeat("[", 1e5)+`}`)
	rows, letters := run(t, "CREATE TABLE t "+files(columns, "in.jsonl", "json")+"SELECT id, at FROM t")
	assert.Equal(t, []string{`{"id":1,"at":"1970-01-01 00:00:00.005"}`}, rows)
	assert.Equal(t, []string{
		`in.jsonl:2 id: "1.5" is no value of INT`, "in.jsonl:3 id must not be NULL", "in.jsonl:4 its event time at is NULL",
		`in.jsonl:5 none of its keys, such as "key", names a column`, "in.jsonl:6 invalid character '}' looking for beginning of value", "in.jsonl:7 it is no JSON object",
		"in.jsonl:8 invalid character '[' exceeded max depth",
	}, letters)

	write(t, "in.csv", "\uFEFFid;text\r", "1;\"a\r", "b\"\r", "", "2;5\" wide", "3", "4;a;b", `5;"a"b`, "x;a", `6;"open`)
	rows, letters = run(t, "CREATE TABLE t "+files("id INT, s STRING", "in.csv", "csv", "'csv.field-delimiter' = ';'", "'csv.ignore-first-line' = 'true'")+"SELECT * FROM t")
	assert.Equal(t, []string{`{"id":1,"s":"a\u000d\u000ab"}`, `{"id":2,"s":"5\" wide"}`}, rows)
	assert.Equal(t, []string{
		"in.csv:6 it does not have 2 cells with ';' between them", "in.csv:7 it does not have 2 cells with ';' between them",
		"in.csv:8 a cell goes on after its closing quote", `in.csv:9 id: "x" is no value of INT`, "in.csv:10 a quote is never closed",
	}, letters)
}

func TestADeadLetterShowsTheRecordOfItsFile(t *testing.T) {
	t.Chdir(t.TempDir())
	for format, want := range map[string]string{"json": `{"id":null,"n":7,"s":"a,b"}`, "csv": `,7,"a,b"`, "parquet": `{id:NULL s:"a,b"}`} {
		table := func(id string) string {
			return fmt.Sprintf("CREATE TABLE t (day STRING, id %s, n INT, s STRING) PARTITIONED BY (day) WITH ('connector' = 'filesystem', 'path' = '%s', 'format' = '%[2]s');", id, format)
		}
		run(t, table("INT")+"INSERT INTO t VALUES ('monday', NULL, 7, 'a,b')")
		_, letters := runWith(t, table("INT NOT NULL")+"SELECT s FROM t", func(letter stream.DeadLetter) string { return letter.Record })
		assert.Equal(t, []string{want}, letters)
	}
}

func TestAnEventTimeOutOfRangeShowsItsRecord(t *testing.T) {
	t.Chdir(t.TempDir())
	show := func(letter stream.DeadLetter) string { return letter.Record + " " + letter.Cause }
	write(t, "in.jsonl", `{"at":"9999-12-31 00:00:00"}`, `{"at":"0001-01-01 00:00:00"}`, `{"at":"2261-12-31 23:59:59"}`)
	rows, letters := runWith(t, "CREATE TABLE t "+files("at TIMESTAMP(0), WATERMARK FOR at AS at", "in.jsonl", "json")+"SELECT * FROM t", show)
	assert.Len(t, rows, 1)
	assert.Equal(t, []string{
		`{"at":"9999-12-31 00:00:00"} its event time at is 9999-12-31 00:00:00, outside the years 1678 to 2261`,
		`{"at":"0001-01-01 00:00:00"} its event time at is 0001-01-01 00:00:00, outside the years 1678 to 2261`,
	}, letters)

	_, letters = runWith(t, `CREATE TABLE t (n BIGINT, at AS TO_TIMESTAMP_LTZ(n, 0), WATERMARK FOR at AS at) WITH ('connector' = 'datagen',
		'number-of-rows' = '1', 'fields.n.min' = '9214646400', 'fields.n.max' = '9214646400'); SELECT * FROM t`, show)
	assert.Equal(t, []string{"{n:9214646400} its event time at is 2262-01-01 00:00:00.000, outside the years 1678 to 2261"}, letters)
}

func TestAnIntegerInJSONMayHaveAnExponent(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "in.jsonl", `{"n":1e3}`, `{"n":-1.0E7}`, `{"n":1e+16}`, `{"n":15e-1}`, `{"n":1.2345678901234568e+17}`, `{"n":1e19}`, `{"n":true}`)
	rows, letters := run(t, "CREATE TABLE t "+files("n BIGINT", "in.jsonl", "json")+"SELECT n FROM t")
	assert.ElementsMatch(t, []string{`{"n":1000}`, `{"n":-10000000}`, `{"n":10000000000000000}`}, rows)
	assert.Len(t, letters, 4)
}

// With one watermark for the task, the file of the later hour would make the other's rows late.
func TestEachFileHasAWatermarkAndReplays(t *testing.T) {
	t.Chdir(t.TempDir())
	for hour := range 3 {
		var lines []string
		for second := range 1500 {
			lines = append(lines, fmt.Sprint(3600*hour+second))
		}
		write(t, fmt.Sprint(hour, ".csv"), lines...)
	}
	for seed := range uint64(5) {
		job, results, err := build("hours", "CREATE TABLE t "+files("s BIGINT, at AS TO_TIMESTAMP_LTZ(s, 0), WATERMARK FOR at AS at", "*.csv", "csv")+
			"SELECT COUNT(*) FROM t GROUP BY TUMBLE(at, INTERVAL '5' MINUTE)")
		require.NoError(t, err)
		d := reprisetest.New(t, reprisetest.Faults(), reprisetest.Seed(seed))
		out := reprisetest.NewOutput[streamsql.Change[streamsql.Row]](d)
		results[0].Rows.To("out", out)
		d.Start(job)
		d.Finish()
		require.Len(t, out.Committed(), 15)
		for _, change := range out.Committed() {
			assert.Equal(t, []string{"300"}, change.Row.Cells)
		}
	}
}

func TestKafkaCarriesAppendsAndUpserts(t *testing.T) {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(2, "numbers", "sums"))
	require.NoError(t, err)
	defer cluster.Close()
	options := fmt.Sprintf("'properties.bootstrap.servers' = '%s', 'scan.bounded.mode' = 'latest-offset'", cluster.ListenAddrs()[0])
	tables := `
		CREATE TABLE counter (n INT) WITH ('connector' = 'datagen', 'fields.n.kind' = 'sequence', 'fields.n.start' = '1', 'fields.n.end' = '10');
		CREATE TABLE numbers (n INT) WITH ('connector' = 'kafka', 'topic' = 'numbers', 'format' = 'csv', ` + options + `);
		CREATE TABLE sums (total INT, rest INT PRIMARY KEY NOT ENFORCED, at AS TO_TIMESTAMP_LTZ(total, 0), WATERMARK FOR at AS at)
		WITH ('connector' = 'upsert-kafka', 'topic' = 'sums', 'key.format' = 'json', 'value.format' = 'json', 'value.fields-include' = 'EXCEPT_KEY', ` + options + `);
		CREATE TABLE nowhere (n BIGINT) WITH ('connector' = 'blackhole');`
	run(t, tables+"EXECUTE STATEMENT SET BEGIN INSERT INTO numbers SELECT n FROM counter; INSERT INTO nowhere SELECT COUNT(*) FROM counter; END;")
	run(t, tables+"INSERT INTO sums SELECT SUM(n), n % 3 FROM numbers GROUP BY n % 3 HAVING COUNT(*) < 4")
	rows, letters := run(t, tables+"SELECT rest, total FROM sums")
	assert.Equal(t, []string{`{"rest":0,"total":18}`, `{"rest":2,"total":15}`}, rows)
	assert.Empty(t, letters)
}

func TestNoOptionIsIgnored(t *testing.T) {
	file := "CREATE TABLE t " + files("n INT", "out", "json")
	for script, want := range map[string]string{
		"CREATE TABLE t (n INT) WITH ('connector' = 'hive')":                                "column 30: 'connector' = 'hive' is not supported; expected one of blackhole, datagen,",
		"CREATE TABLE t (n INT) WITH ('connector' = 'filesystem')":                          "t needs the option 'path'",
		"CREATE TABLE t (n INT) WITH ('connector' = 'blackhole', 'path' = 'a')":             "column 57: the option 'path' is not supported here",
		"CREATE TABLE t (n INT) WITH ('connector' = 'blackhole', 'connector' = 'datagen')":  "the option 'connector' is given twice",
		"CREATE TABLE t (n INT) PARTITIONED BY (n) WITH ('connector' = 'blackhole')":        "PARTITIONED BY is not supported",
		"CREATE TABLE t (n INT) WITH ('connector' = 'blackhole'); SELECT n FROM t":          "t cannot be read: its connector only writes",
		"CREATE TABLE t (n INT) WITH ('connector' = 'datagen', 'fields.n.max' = '1e10')":    "expected a whole number from",
		"CREATE TABLE t " + files("n INT", "gs://bucket/a", "json"):                         "expected a path on this machine",
		"CREATE TABLE t " + files("n INT", "a", "avro"):                                     "expected json, csv or parquet",
		"CREATE TABLE t " + files("n ARRAY<INT>", "a", "csv"):                               "column n: ARRAY<INT> is not supported in CSV",
		"CREATE TABLE t " + files("n INT", "a", "json", "'json.ignore-parse-errors' = 'x'"): "the option 'json.ignore-parse-errors' is not supported",
		file + "INSERT INTO t SELECT MAX(n) FROM t":                                         "line 2, column 15: the result updates its rows, because of the aggregate here, so it cannot go into t",
		"CREATE TABLE t (n INT) WITH ('connector' = 'jdbc', 'url' = 'jdbc:mysql://a:b@c')":  "this 'url' is not supported",
		file + "INSERT INTO t SELECT 1, 2":                                                  "t takes 1 columns, but the query has 2",
		file + "INSERT INTO t SELECT 'a'":                                                   "n takes INT, but the query gives STRING",
		file + "INSERT INTO t SELECT 1; INSERT INTO t SELECT 2":                             "a second INSERT INTO t is not supported",
	} {
		_, _, err := build("refused", script)
		assert.ErrorContains(t, err, want)
	}
}
