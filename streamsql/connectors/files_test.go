package connectors_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise"
)

func partitioned(columns, by, path, format string, options ...string) string {
	return strings.Replace(files(columns, path, format, options...), ") WITH (", ") PARTITIONED BY ("+by+") WITH (", 1)
}

func glob(t *testing.T, pattern string) []string {
	paths, err := filepath.Glob(pattern)
	require.NoError(t, err)
	return paths
}

// failure returns what ends the job of a script that inserts.
func failure(t *testing.T, script string) error {
	job, _, err := build("failing", script)
	require.NoError(t, err)
	cfg := reprise.DefaultConfig()
	cfg.TemporaryState = true
	return reprise.Serve(t.Context(), job, cfg, nil)
}

func TestPartitionsComeBackAsColumns(t *testing.T) {
	for _, format := range []string{"csv", "json", "parquet"} {
		t.Chdir(t.TempDir())
		table := "CREATE TABLE t " + partitioned("city STRING, n INT, day DATE, s STRING", "day, city", "out", format)
		run(t, table+"INSERT INTO t VALUES ('a/b=%41 é', 1, DATE '2024-02-29', 'x'), (NULL, 2, NULL, 'y'), ('', 3, DATE '2024-03-01', NULL)")
		rows, letters := run(t, table+"SELECT * FROM t")
		assert.ElementsMatch(t, []string{
			`{"city":"a/b=%41 é","n":1,"day":"2024-02-29","s":"x"}`, `{"city":null,"n":2,"day":null,"s":"y"}`, `{"city":"","n":3,"day":"2024-03-01","s":null}`,
		}, rows, format)
		assert.Empty(t, letters)

		write(t, "out/stray."+format, "1,x")
		assert.ErrorContains(t, failure(t, table+"CREATE TABLE b (n INT) WITH ('connector' = 'blackhole'); INSERT INTO b SELECT n FROM t"), "it is in no folder day=")
	}
}

func TestParquetColumnsGoByNameAndMustFit(t *testing.T) {
	t.Chdir(t.TempDir())
	run(t, "CREATE TABLE t "+files("order_id BIGINT, price DECIMAL(6, 3), s STRING", "out", "parquet", "'parquet.compression' = 'zstd'")+
		"INSERT INTO t VALUES (1, 1.5, 'a'), (300, 1, 'b'), (2, 1.005, 'c')")
	rows, letters := run(t, "CREATE TABLE t "+files("price DECIMAL(20, 2), added INT, OrderId TINYINT", "out", "parquet")+"SELECT * FROM t")
	assert.Equal(t, []string{`{"price":1.50,"added":null,"OrderId":1}`}, rows)
	require.Len(t, letters, 2)
	assert.Contains(t, strings.Join(letters, "\n"), "order_id: 300 is not from -128 to 127")
	assert.Contains(t, strings.Join(letters, "\n"), "price: 1.005 does not fit into 20 digits with 2 after the point")
	for columns, want := range map[string]string{"s INT": "its column s is STRING, which cannot be read as INT", "other INT": "none of its columns, such as order_id,"} {
		assert.ErrorContains(t, failure(t, "CREATE TABLE t "+files(columns, "out", "parquet")+"CREATE TABLE b (n INT) WITH ('connector' = 'blackhole'); INSERT INTO b SELECT * FROM t"), want)
	}
}

// A column's page is damaged, so a query that reads it gets a dead letter.
func TestAQueryReadsOnlyTheParquetColumnsThatItNeeds(t *testing.T) {
	t.Chdir(t.TempDir())
	table := "CREATE TABLE t " + partitioned("a INT, p INT, b INT, c ARRAY<INT>", "p", "out", "parquet", "'sink.parallelism' = '1'")
	run(t, table+"INSERT INTO t VALUES (1, 7, 2, ARRAY[3])")
	path := glob(t, "out/*/*.parquet")[0]
	whole, err := os.ReadFile(path)
	require.NoError(t, err)
	opened, err := parquet.OpenFile(bytes.NewReader(whole), int64(len(whole)))
	require.NoError(t, err)
	chunks := opened.Metadata().RowGroups[0].Columns
	require.Len(t, chunks, 3)

	for _, chunk := range chunks {
		column, damaged := chunk.MetaData.PathInSchema[0], bytes.Clone(whole)
		clear(damaged[chunk.MetaData.DataPageOffset:][:8])
		require.NoError(t, os.WriteFile(path, damaged, 0o600))
		for _, query := range []struct{ text, reads, want string }{
			{"SELECT b FROM t", "b", `{"b":2}`},
			{"SELECT p, c FROM t WHERE a = 1", "ac", `{"p":7,"c":[3]}`},
			{"SELECT a FROM (SELECT * FROM t)", "a", `{"a":1}`},
			{"SELECT p, COUNT(*) AS n FROM t GROUP BY p", "", `{"p":7,"n":1}`},
			{"SELECT x.p FROM t x JOIN t y ON x.a + 1 = y.b", "ab", `{"p":7}`},
		} {
			rows, letters := run(t, table+query.text)
			if strings.Contains(query.reads, column) {
				assert.Empty(t, rows, "%s without %s", query.text, column)
				assert.Contains(t, strings.Join(letters, "\n"), "column "+column, query.text)
			} else {
				assert.Equal(t, []string{query.want}, rows, "%s without %s", query.text, column)
				assert.Empty(t, letters, "%s without %s", query.text, column)
			}
		}
	}
}

// The options are those of Nexmark's q10.
func TestAPartitionIsMarkedWhenTheWatermarkHasPassedIt(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.Mkdir("in", 0o700))
	job, _, err := build("q10", "CREATE TABLE bid "+files("at TIMESTAMP(3), WATERMARK FOR at AS at", "in", "json", "'source.monitor-interval' = '5 ms'")+
		"CREATE TABLE q10 "+partitioned("at TIMESTAMP(3), dt STRING, hm STRING", "dt, hm", "out", "csv",
		"'sink.partition-commit.trigger' = 'partition-time'", "'sink.partition-commit.delay' = '1 min'", "'sink.partition-commit.policy.kind' = 'success-file'",
		"'partition.time-extractor.timestamp-pattern' = '$dt $hm:00'", "'sink.rolling-policy.rollover-interval' = '1min'", "'sink.rolling-policy.check-interval' = '1min'")+
		"INSERT INTO q10 SELECT at, DATE_FORMAT(at, 'yyyy-MM-dd'), DATE_FORMAT(at, 'HH:mm') FROM bid")
	require.NoError(t, err)
	var lines []string
	for _, clock := range []string{"00:10", "00:50", "01:30", "02:00", "02:59"} {
		lines = append(lines, `{"at":"2024-02-29 12:`+clock+`"}`)
	}
	write(t, "in/a.jsonl", append(lines, "")...)
	cfg := reprise.DefaultConfig()
	cfg.TemporaryState, cfg.CheckpointInterval, cfg.Parallelism = true, 10*time.Millisecond, 1
	execution, err := reprise.Start(t.Context(), job, cfg)
	require.NoError(t, err)
	const folder = "out/dt=2024-02-29/hm=12%3A0"
	require.Eventually(t, func() bool { return len(glob(t, "out/*/*/_SUCCESS")) >= 2 && len(glob(t, folder+"2/*.csv")) > 0 }, 30*time.Second, time.Millisecond)
	require.NoError(t, execution.Close())
	assert.Equal(t, []string{folder + "0/_SUCCESS", folder + "1/_SUCCESS"}, glob(t, "out/*/*/_SUCCESS"))
}

func TestTheEndOfTheInputMarksEveryPartition(t *testing.T) {
	t.Chdir(t.TempDir())
	table := "CREATE TABLE t " + partitioned("n INT, p INT", "p", "out", "parquet", "'sink.partition-commit.policy.kind' = 'success-file'",
		"'sink.partition-commit.delay' = '1 h'", "'sink.partition-commit.success-file.name' = '_DONE'", "'sink.rolling-policy.file-size' = '2KB'", "'sink.parallelism' = '3'")
	run(t, table+`CREATE TABLE counter (n INT) WITH ('connector' = 'datagen', 'fields.n.kind' = 'sequence', 'fields.n.start' = '1', 'fields.n.end' = '600');
		INSERT INTO t SELECT n, n % 3 FROM counter`)
	assert.Equal(t, []string{"out/p=0/_DONE", "out/p=1/_DONE", "out/p=2/_DONE"}, glob(t, "out/*/_*"))
	assert.Greater(t, len(glob(t, "out/p=0/*.parquet")), 1)
	rows, _ := run(t, table+"SELECT COUNT(*) AS rows_read, SUM(n - p) AS total FROM t")
	assert.Equal(t, []string{fmt.Sprintf(`{"rows_read":600,"total":%d}`, 600*601/2-600)}, rows)
}

func TestAHeaderThatWouldBeMisreadIsRefused(t *testing.T) {
	t.Chdir(t.TempDir())
	const copying = "CREATE TABLE b (a STRING, b STRING) WITH ('connector' = 'blackhole'); INSERT INTO b SELECT * FROM t"
	write(t, "in.csv", `"Last Name",first_name`, "a,b")
	assert.ErrorContains(t, failure(t, "CREATE TABLE t "+files("firstName STRING, lastName STRING", "in.csv", "csv", "'csv.ignore-first-line' = 'true'")+copying),
		`in.csv: line 1: its header has "Last Name" as cell 1, but that is column 2 of the table`)
	assert.ErrorContains(t, failure(t, "CREATE TABLE t "+files("lastName STRING, firstName STRING", "in.csv", "csv")+copying), "set 'csv.ignore-first-line' = 'true'")
}

func TestASpreadsheetsSpacesAndEmptyRowsAreNoValues(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "in.csv", "id, s\r,\r1, \"a, b\"\r  \r2,  c\r\x1A")
	rows, letters := run(t, "CREATE TABLE t "+files("id INT, s STRING", "in.csv", "csv", "'csv.ignore-first-line' = 'true'")+"SELECT * FROM t")
	assert.Equal(t, []string{`{"id":1,"s":"a, b"}`, `{"id":2,"s":" c"}`}, rows)
	assert.Empty(t, letters)
}

func TestNoOptionOfFilesIsIgnored(t *testing.T) {
	t.Setenv("AWS_ACCESS_KEY_ID", "")
	table := func(format string, options ...string) string {
		return "CREATE TABLE t " + partitioned("at TIMESTAMP(6), day STRING", "day", "out", format, options...)
	}
	const marks = "'sink.partition-commit.policy.kind' = 'success-file', 'sink.partition-commit.trigger' = 'partition-time'"
	for script, want := range map[string]string{
		table("csv", "'sink.partition-commit.policy.kind' = 'metastore'"):             "expected one of success-file",
		table("csv", "'sink.partition-commit.delay' = '1 h'"):                         "needs the option 'sink.partition-commit.policy.kind'",
		table("csv", marks, "'partition.time-extractor.timestamp-pattern' = '$hour'"): "expected a time made of the columns of PARTITIONED BY",
		table("csv", marks) + "INSERT INTO t VALUES (NULL, 'a')":                      "so its rows need event time",
		table("csv", "'sink.rolling-policy.file-size' = 'large'"):                     "expected a size such as 64MB",
		table("csv", "'parquet.compression' = 'GZIP'"):                                "the option 'parquet.compression' is not supported here",
		table("parquet", "'parquet.compression' = 'LZO'"):                             "expected one of SNAPPY, ZSTD",
		table("parquet", "'parquet.write.int64.timestamp' = 'false'"):                 "expected one of true",
		table("parquet", "'parquet.timestamp.time.unit' = 'millis'"):                  "expected a unit that keeps the digits of TIMESTAMP(6)",
		"CREATE TABLE t " + files("n INT", "out", "csv", marks):                       "is not supported here",
		"CREATE TABLE t " + files("n INT", "s3://bucket/a", "csv"):                    "needs the options 's3.access-key' and 's3.secret-key'",
	} {
		_, _, err := build("refused", script)
		assert.ErrorContains(t, err, want)
	}
}

func TestALoneNullInCSVComesBackOrIsRefused(t *testing.T) {
	t.Chdir(t.TempDir())
	numbers, texts := "CREATE TABLE t "+files("n INT", "numbers", "csv"), "CREATE TABLE t "+files("s STRING", "texts", "csv", "'csv.null-literal' = 'NULL'")
	for table, want := range map[string]string{numbers: `{"n":null}`, texts: `{"s":null}`} {
		run(t, table+"INSERT INTO t VALUES (NULL)")
		rows, _ := run(t, table+"SELECT * FROM t")
		assert.Equal(t, []string{want}, rows)
	}
	assert.ErrorContains(t, failure(t, "CREATE TABLE t "+files("s STRING", "lost", "csv")+"INSERT INTO t VALUES (NULL)"), "s is NULL, which alone")
}

func TestALookUpFindsTheLatestVersion(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "rates.csv", "a,1,2025-01-01 00:00:01", "a,3,2025-01-01 00:00:03", "a,2,2025-01-01 00:00:02", "b,1,2025-01-01 00:00:04")
	write(t, "orders.csv", "a", "b", "c")
	script := "CREATE TABLE rates " + files("k STRING, n INT, at TIMESTAMP(3), WATERMARK FOR at AS at - INTERVAL '5' SECOND, PRIMARY KEY (k) NOT ENFORCED", "rates.csv", "csv") +
		"CREATE TABLE orders " + files("k STRING, now AS PROCTIME()", "orders.csv", "csv") +
		"SELECT o.k, n FROM orders o LEFT JOIN rates FOR SYSTEM_TIME AS OF o.now AS r ON o.k = r.k"
	rows, _ := run(t, script)
	assert.Equal(t, []string{`{"k":"a","n":3}`, `{"k":"b","n":1}`, `{"k":"c","n":null}`}, rows)
	rows, _ = run(t, script+" AND n < 3")
	assert.Equal(t, []string{`{"k":"a","n":null}`, `{"k":"b","n":1}`, `{"k":"c","n":null}`}, rows)
}
