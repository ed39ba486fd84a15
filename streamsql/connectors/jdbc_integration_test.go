//go:build integration

package connectors_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/url"
	"os"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/stream"
)

func TestPostgreSQLTakesNamesAndValuesAsData(t *testing.T) {
	address, err := url.Parse(os.Getenv("REPRISE_POSTGRES_URL"))
	require.NoError(t, err)
	require.NotEmpty(t, address.Host, "REPRISE_POSTGRES_URL is not set; run scripts/test-integration")
	conn, err := pgx.Connect(t.Context(), address.String())
	require.NoError(t, err)
	schema := fmt.Sprintf("test_%x", rand.Text()[:8])
	_, err = conn.Exec(t.Context(), fmt.Sprintf(`SET TIME ZONE 'UTC'; CREATE SCHEMA %s; SET search_path = %[1]s;
		CREATE TABLE "sums"" (a); --" ("to""tal" bigint, rest int PRIMARY KEY);
		CREATE TABLE log (b boolean, d numeric, f float8, s text, raw bytea, day date, at timestamptz)`, schema))
	require.NoError(t, err)
	t.Cleanup(func() {
		_, err := conn.Exec(context.Background(), "DROP SCHEMA "+schema+" CASCADE")
		assert.NoError(t, err)
		assert.NoError(t, conn.Close(context.Background()))
	})
	password, _ := address.User.Password()
	with := fmt.Sprintf("WITH ('connector' = 'jdbc', 'url' = 'jdbc:postgresql://%s%s?%s&timezone=Asia/Tokyo', 'username' = '%s', 'password' = '%s', 'table-name' = '%s.",
		address.Host, address.Path, address.RawQuery, address.User.Username(), password, schema)

	_, letters := run(t, "CREATE TABLE sums (`to\"tal` BIGINT, rest INT, PRIMARY KEY (rest) NOT ENFORCED) "+with+`sums" (a); --');
		CREATE TABLE log (b BOOLEAN, d DECIMAL(5, 2), f DOUBLE, s STRING, raw BYTES, day DATE, at TIMESTAMP(3)) `+with+`log');
		INSERT INTO sums SELECT SUM(n), n % 3 FROM (VALUES 1, 2, 3, 4, 5, 6, 7) AS t(n) GROUP BY n % 3 HAVING COUNT(*) < 3;
		INSERT INTO log VALUES (TRUE, 12.5, 1e7, '''); SELECT 1; --', x'00ff', DATE '2024-02-29', TIMESTAMP '2024-02-29 12:00:00.5'),
			(NULL, NULL, NULL, '', NULL, NULL, NULL)`)
	assert.Empty(t, letters)
	for table, want := range map[string][]string{
		`"sums"" (a); --"`: {"(7,2)", "(9,0)"},
		"log":              {`(t,12.50,10000000,"'); SELECT 1; --","\\x00ff",2024-02-29,"2024-02-29 12:00:00.5+00")`, `(,,,"",,,)`},
	} {
		rows, _ := conn.Query(t.Context(), "SELECT t::text FROM "+table+" t")
		got, err := pgx.CollectRows(rows, pgx.RowTo[string])
		require.NoError(t, err)
		assert.ElementsMatch(t, want, got)
	}

	_, letters = runWith(t, "CREATE TABLE log (b BOOLEAN, s INT) "+with+"log'); SELECT * FROM log", func(letter stream.DeadLetter) string { return letter.Record })
	assert.ElementsMatch(t, []string{`{b:"t" s:"'); SELECT 1; --"}`, `{b:NULL s:""}`}, letters)
}
