//go:build integration

package postgres_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/big"
	"net"
	"net/netip"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise"
	"github.com/reprise-stream/reprise/connector/host"
	"github.com/reprise-stream/reprise/connector/postgres"
	"github.com/reprise-stream/reprise/internal/operator"
	"github.com/reprise-stream/reprise/stream"
	"github.com/reprise-stream/reprise/table"
)

func isPermanent(err error) bool { return errors.As(err, new(operator.PermanentError)) }

type cell[V any] struct{ V V }

// stores requires that the server holds a value as it would an SQL expression.
func stores[V any](d *database, value V, columnType, expression string) {
	d.t.Helper()
	d.exec("CREATE TABLE cells (v " + columnType + ")")
	c := claim(d.t, postgres.Append[cell[V]](d.url+"&timezone=Asia/Tokyo&datestyle=German", "cells"), 1)
	c.write(cell[V]{value})
	assert.Equal(d.t, column[string](d, fmt.Sprintf("SELECT ROW((%s)::%s)::text", expression, columnType)), d.rows("cells"), "%T into %s", value, columnType)
	require.NoError(d.t, c.Close())
	d.exec("DROP TABLE cells")
}

func TestTypes(t *testing.T) {
	d := newDatabase(t, "CREATE TYPE mood AS ENUM ('calm', 'busy')", "CREATE DOMAIN positive AS int CHECK (VALUE > 0)")
	moment := time.Date(2024, time.February, 29, 23, 59, 59, 999999999, time.FixedZone("", -3*3600))
	stores(d, true, "boolean", "true")
	stores(d, int16(math.MinInt16), "smallint", "-32768")
	stores(d, int64(math.MinInt64), "bigint", "-9223372036854775808")
	stores(d, uint64(math.MaxUint64), "numeric", "18446744073709551615")
	stores(d, 7, "positive", "7")
	stores(d, float32(0.1), "real", "0.1")
	stores(d, 12e6, "bigint", "12000000")
	stores(d, 19.99, "numeric(6, 2)", "19.99")
	stores(d, []float64{math.Inf(1), math.Inf(-1), math.NaN(), 5e-324, math.MaxFloat64}, "float8[]", "'{inf,-inf,nan,5e-324,1.7976931348623157e308}'")
	stores(d, "", "text", "''")
	stores(d, "busy", "mood", "'busy'")
	stores(d, "0189f7ea-ae2c-7809-8aeb-b819cf5e9e7f", "uuid", "'0189f7ea-ae2c-7809-8aeb-b819cf5e9e7f'")
	stores(d, []byte{0, '\\', 255}, "bytea", "decode('005cff', 'hex')")
	stores(d, []byte{}, "bytea", "''")
	stores(d, [2]byte{1, 2}, "bytea", "decode('0102', 'hex')")
	stores(d, moment, "timestamptz", "'2024-03-01T02:59:59.999999Z'")
	stores(d, moment, "timestamp", "'2024-03-01T02:59:59.999999'")
	stores(d, moment, "date", "'2024-03-01'")
	stores(d, time.Time{}, "timestamptz", "'0001-01-01T00:00:00Z'")
	stores(d, time.Date(12345, 1, 2, 0, 0, 0, 0, time.UTC), "timestamptz", "'12345-01-02 00:00:00+00'")
	stores(d, -1000*time.Hour-time.Millisecond, "interval", "'-1000:00:00.001'")
	stores(d, json.RawMessage(`{"a": [1, "\\u0000"]}`), "jsonb", `'{"a":[1,"\\u0000"]}'`)
	stores(d, netip.MustParseAddr("192.0.2.1"), "inet", "'192.0.2.1'")
	stores(d, new(big.Int).Lsh(big.NewInt(1), 100), "numeric", "1267650600228229401496703205376")
	stores(d, []*string{new("NULL"), nil, new(`a"\,{}`), new("")}, "text[]", `ARRAY['NULL', NULL, 'a"\,{}', '']`)
	stores(d, [][]byte{{0}, nil}, "bytea[]", "ARRAY[decode('00', 'hex'), NULL]")
	stores(d, []int32{}, "int[]", "'{}'")
	stores(d, sql.NullString{String: "x", Valid: true}, "text", "'x'")
	stores(d, stream.Maybe[int]{Value: 3, OK: true}, "int", "3")
	stores(d, stream.Maybe[int]{}, "int", "NULL")
	stores(d, sql.NullTime{}, "timestamptz", "NULL")
	stores(d, (*string)(nil), "text", "NULL")
	stores(d, []byte(nil), "bytea", "NULL")
	stores(d, []int(nil), "int[]", "NULL")
}

// A blob is a driver.Valuer that returns bytes.
type blob string

func (b blob) Value() (driver.Value, error) { return []byte(b), nil }

func TestValuesAreSentAsTheirColumnsTypes(t *testing.T) {
	d := newDatabase(t, "CREATE DOMAIN octets AS bytea", "CREATE DOMAIN document AS jsonb")
	d.url += "&keepalives=1&keepalives_idle=30"
	for _, columnType := range []string{"text", "varchar(9)", "json", "jsonb", "document"} {
		stores(d, blob(`{"a":"b"}`), columnType, `'{"a":"b"}'`)
		stores(d, []byte(`[1]`), columnType, "'[1]'")
	}
	stores(d, blob(""), "text", "''")
	stores(d, blob("1.50"), "numeric", "1.50")
	stores(d, blob("{a,b}"), "text[]", "'{a,b}'")
	stores(d, blob("\x00\\"), "bytea", "decode('005c', 'hex')")
	stores(d, blob("\x00\\"), "octets", "decode('005c', 'hex')")
	stores(d, []blob{"\x00"}, "octets[]", "ARRAY[decode('00', 'hex')]")
	stores(d, []*blob{new(blob(`{"a":"\\"}`)), nil}, "jsonb[]", `ARRAY['{"a":"\\"}', NULL]`)
	stores(d, sql.NullString{String: `\x41`, Valid: true}, "text", `'\x41'`)
	stores(d, []sql.NullString{{String: `\x41`, Valid: true}}, "text[]", `ARRAY['\x41']`)
	stores(d, `\x41`, "text", `'\x41'`)
	stores(d, [16]byte{0: 1, 15: 255}, "uuid", "'01000000-0000-0000-0000-0000000000ff'")
	stores(d, blob("01000000-0000-0000-0000-0000000000ff"), "uuid", "'01000000-0000-0000-0000-0000000000ff'")
	stores(d, net.HardwareAddr{8, 0, 43, 1, 2, 3}, "macaddr", "'08:00:2b:01:02:03'")
	stores(d, json.RawMessage(`"\n"`), "bytea", "decode('225c6e22', 'hex')")
	stores(d, 5*time.Microsecond, "bigint", "5000")
	stores(d, []time.Duration{0, -time.Second}, "numeric[]", "'{0,-1000000000}'")
	stores(d, []time.Duration{36 * time.Minute, math.MaxInt64}, "interval[]", "'{00:36:00,2562047:47:16.854775}'")
}

// deletes requires that a key deletes the row that it has written, and no other.
func deletes[K comparable](d *database, key K, columnType string, others ...K) {
	d.t.Helper()
	type change = table.Change[K, struct{}]
	d.exec("CREATE TABLE keys (key " + columnType + " PRIMARY KEY)")
	c := claim(d.t, postgres.Changes[K, struct{}](d.url, "keys"), 1)
	c.write(change{Key: key})
	for _, other := range others {
		c.write(change{Key: other, Deleted: true})
	}
	assert.Len(d.t, d.rows("keys"), 1, columnType)
	c.write(change{Key: key, Deleted: true})
	assert.Empty(d.t, d.rows("keys"), columnType)
	require.NoError(d.t, c.Close())
	d.exec("DROP TABLE keys")
}

func TestAKeyDeletesWhatItsColumnMadeOfIt(t *testing.T) {
	d := newDatabase(t, `CREATE DOMAIN "odd; name" AS timestamptz(3)`)
	moment := time.Date(2024, time.March, 4, 10, 15, 0, 123456000, time.UTC)
	for _, columnType := range []string{"timestamptz(3)", "timestamp(0)", "date", `"odd; name"`} {
		deletes(d, moment, columnType, moment.Add(24*time.Hour))
	}
	deletes(d, 1.005, "numeric(5, 2)", 1.02)
	deletes(d, 0.1, "real", 0.2)
	deletes(d, 1500*time.Millisecond, "interval(0)", time.Second)
	deletes(d, "abc  ", "varchar(3)", "abcd")
	deletes(d, "ab", "char(3)", "ab c")
	deletes(d, "101", "bit(3)", "1011")
	deletes(d, [16]byte{1}, "uuid", [16]byte{2})
	deletes(d, blob("k"), "text", blob("l"))
}

func TestChangesThatNeedTheirOrderKeepIt(t *testing.T) {
	d := newDatabase(t, "CREATE TABLE items (id bigint PRIMARY KEY, name text UNIQUE)")
	c := claim(t, postgres.Upsert[item](d.url, "items"), 1)
	c.write(item{1, "A"}, item{2, "B"})
	c.write(item{1, "C"}, item{2, "A"}, item{1, "D"})
	d.requireItems([]item{{1, "D"}, {2, "A"}})
}

func TestHostileNamesAndValuesStayText(t *testing.T) {
	type hostile struct {
		Key   string `db:"a\"; DROP TABLE bystander; --,key"`
		Value string `db:"$1 %s ünï"`
		Gone  bool   `db:",deleted"`
	}
	d := newDatabase(t, "CREATE TABLE bystander (n int)")
	schema, marks := d.schema+`".x`, `m"); DROP TABLE bystander; --`
	d.exec("CREATE SCHEMA " + pgx.Identifier{schema}.Sanitize())
	defer d.exec("DROP SCHEMA " + pgx.Identifier{schema}.Sanitize() + " CASCADE")
	values := []string{`'); DROP TABLE bystander; --`, `\.`, `\N`, "NULL", "$2", "\t\r\n", `"\`, "🙂", ""}
	for i, name := range []string{`t" (x) VALUES (1); DROP TABLE bystander; --`, "public.Order", "excluded", "target"} {
		qualified := pgx.Identifier{schema, name}.Sanitize()
		d.exec("CREATE TABLE " + qualified + ` ("a""; DROP TABLE bystander; --" text PRIMARY KEY, "$1 %s ünï" text)`)
		c := claim(t, postgres.Upsert[hostile](d.url, name, postgres.Schema(schema), postgres.MarksTable(marks)), uint64(1+i))
		for _, v := range values {
			c.write(hostile{Key: v, Value: "first"}, hostile{Key: v + "x"})
			c.write(hostile{Key: v, Value: v}, hostile{Key: v + "x", Gone: true})
		}
		assert.ElementsMatch(t, values, column[string](d, "SELECT k FROM "+qualified+" t (k, v) WHERE k = v"))
		assert.Len(t, d.rows(qualified), len(values))
	}
	assert.Empty(t, d.rows("bystander"))
}

func TestAppendKeepsOrderAndRepeats(t *testing.T) {
	d := newDatabase(t, "CREATE TABLE items (n serial, id bigint, name text)")
	want := append(items(0, 200), itemOf(0))
	claim(t, postgres.Append[item](d.url, "items"), 1).write(want...)
	ids := column[int64](d, "SELECT id FROM items ORDER BY n")
	require.Len(t, ids, len(want))
	for i, id := range ids {
		assert.Equal(t, want[i].ID, id)
	}
}

func TestTheLastChangeOfAKeyCounts(t *testing.T) {
	type change = table.Change[string, int]
	d := newDatabase(t, "CREATE TABLE counts (key numeric PRIMARY KEY, value int, note text DEFAULT 'new')")
	c := claim(t, postgres.Changes[string, int](d.url, "counts"), 1)
	c.write(change{Key: "1", Value: 1}, change{Key: "2", Value: 1}, change{Key: "3", Value: 1}, change{Key: "9", Deleted: true})
	d.exec("UPDATE counts SET note = 'kept'")
	c.write(
		change{Key: "1", Deleted: true}, change{Key: "1", Value: 2},
		change{Key: "2", Value: 2}, change{Key: "2", Deleted: true},
		// The server takes these for one key.
		change{Key: "3", Value: 2}, change{Key: "3.0", Value: 3}, change{Key: "3", Value: 4},
	)
	assert.Equal(t, []string{"(1,2,kept)", "(3,4,kept)"}, d.rows("counts"))
}

func TestATableOfKeysAlone(t *testing.T) {
	type pair struct{ A, B int }
	type change = table.Change[pair, struct{}]
	d := newDatabase(t, "CREATE TABLE pairs (a int, b int, PRIMARY KEY (b, a))")
	c := claim(t, postgres.Changes[pair, struct{}](d.url, "pairs"), 1)
	c.write(change{Key: pair{1, 1}}, change{Key: pair{1, 2}})
	c.write(change{Key: pair{1, 1}}, change{Key: pair{1, 2}, Deleted: true})
	assert.Equal(t, []string{"(1,1)"}, d.rows("pairs"))
}

func TestResultsReplaceAndRetract(t *testing.T) {
	type result = stream.Result[string, int64]
	window := func(from, to int64) stream.Window {
		return stream.Window{Start: time.Unix(from, 0), End: time.Unix(to, 0)}
	}
	d := newDatabase(t, "CREATE TABLE visits (who text, window_start timestamptz, window_end timestamptz, value bigint, final bool, PRIMARY KEY (who, window_start, window_end))")
	c := claim(t, postgres.Results[string, int64](d.url, "visits", postgres.Rename("key", "who")), 1)
	c.write(result{Key: "a", Window: window(0, 10), Value: 1}, result{Key: "b", Window: window(0, 10), Value: 1})
	c.write(result{Key: "a", Window: window(0, 10), Retracted: true}, result{Key: "a", Window: window(0, 15), Value: 2})
	c.write(result{Key: "b", Window: window(0, 10), Value: 5, Final: true})
	assert.Equal(t, []string{"a 15 2 f", "b 10 5 t"},
		column[string](d, "SELECT concat_ws(' ', who, extract(epoch FROM window_end)::int, value, final) FROM visits ORDER BY who"))
}

func TestARefusedRowNamesTheTableAndTheCause(t *testing.T) {
	for _, c := range []struct{ name, table, want string }{
		{"check", "(id bigint CHECK (id <> 130), name text)", `record job/sink/0/130, {id:"130" name:"item 130"}: ERROR: new row for relation "items" violates check constraint`},
		{"in a group", "(id bigint CHECK (id <> 70), name text)", "record job/sink/0/70,"},
		{"type", "(id bigint, name int)", `column "name" of record job/sink/0/0, {id:"0" name:"item 0"}: ERROR: invalid input syntax for type integer`},
		{"too long", "(id bigint, name varchar(7))", "value too long for type character varying(7)"},
		{"division", "(id bigint CHECK (1 / (id - 130) < 5), name text)", `record job/sink/0/130, {id:"130" name:"item 130"}: ERROR: division by zero`},
		{"not null", "(id bigint, name text, other int NOT NULL)", `null value in column "other"`},
		{"deferred", "(id bigint, name text, other int DEFAULT 1 UNIQUE INITIALLY DEFERRED)", "record job/sink/0/1,"},
	} {
		t.Run(c.name, func(t *testing.T) {
			d := newDatabase(t, "CREATE TABLE items "+c.table)
			sink := postgres.Append[item](d.url, "items")
			err := claim(t, sink, 1).try(items(0, 140)...)
			require.ErrorContains(t, err, `postgres table "items": the server refuses`)
			assert.ErrorContains(t, err, c.want)
			assert.ErrorAs(t, err, new(*pgconn.PgError))
			assert.True(t, isPermanent(err))
			assert.Empty(t, d.rows("items"))
			assert.Zero(t, claim(t, sink, 2).mark)
		})
	}
}

func TestAWrongTableIsPermanent(t *testing.T) {
	d := newDatabase(t, plainItems, "CREATE TABLE narrow (id bigint)")
	for name, want := range map[string]string{"missing": `relation "missing" does not exist`, "narrow": `column "name" of relation "narrow" does not exist`} {
		_, err := open(t, postgres.Append[item](d.url, name), 1).Claim(lane)
		assert.ErrorContains(t, err, want)
		assert.True(t, isPermanent(err))
	}
	err := claim(t, postgres.Upsert[item](d.url, "items"), 1).try(itemOf(1))
	assert.ErrorContains(t, err, "no unique or exclusion constraint")
	assert.True(t, isPermanent(err))
}

func TestARefusedRowEndsTheJobAndIsNotLost(t *testing.T) {
	for _, mode := range []reprise.SinkCommit{reprise.CommitAtCheckpoints, reprise.CommitImmediately} {
		t.Run(string(mode), func(t *testing.T) {
			d := newDatabase(t, "CREATE TABLE items (id bigint CONSTRAINT small CHECK (id < 5), name text)")
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			defer cancel()
			cfg := reprise.DefaultConfig()
			cfg.StateDir, cfg.SinkCommit, cfg.CheckpointInterval = t.TempDir(), mode, 20*time.Millisecond
			start := func() (*reprise.Execution, *host.Input[item]) {
				job := stream.NewJob("refused")
				input := host.NewInput[item](job, "input")
				input.Stream().To("items", postgres.Append[item](d.url, "items"))
				engine, err := reprise.Start(ctx, job, cfg)
				require.NoError(t, err)
				return engine, input
			}
			engine, input := start()
			require.NoError(t, input.Push(ctx, itemOf(1)))
			pushed := input.Producer("p").Push(ctx, 1, itemOf(7))
			assert.ErrorContains(t, engine.Wait(), `violates check constraint "small"`)
			assert.Empty(t, engine.Status().Recoveries)

			d.exec("ALTER TABLE items DROP CONSTRAINT small")
			engine, input = start()
			if pushed != nil { // the job ended before it could acknowledge
				require.NoError(t, input.Producer("p").Push(ctx, 1, itemOf(7)))
			}
			require.NoError(t, input.End(ctx))
			require.NoError(t, engine.Wait())
			assert.Equal(t, []string{`(1,"item 1")`, `(7,"item 7")`}, d.rows("items"))
		})
	}
}

func TestARoleNeedsNoRightToCreate(t *testing.T) {
	d := newDatabase(t, plainItems)
	role := d.schema
	d.exec("CREATE ROLE "+role+" LOGIN PASSWORD 'role-secret'", "GRANT USAGE ON SCHEMA "+role+" TO "+role, "GRANT INSERT ON items TO "+role)
	defer d.exec("DROP OWNED BY "+role, "DROP ROLE "+role)
	_, address, _ := strings.Cut(d.url, "@")
	sink := postgres.Append[item]("postgres://"+role+":role-secret@"+address, "items")
	_, err := open(t, sink, 1).Claim(lane)
	assert.ErrorContains(t, err, "its table of marks: ERROR: permission denied")
	assert.True(t, isPermanent(err))

	claim(t, postgres.Append[item](d.url, "items"), 1)
	d.exec("GRANT SELECT, INSERT, UPDATE ON reprise_marks TO " + role)
	claim(t, sink, 2).write(itemOf(1))
	c := claim(t, sink, 3)
	c.write(itemOf(2))
	assert.Len(t, d.rows("items"), 2)

	d.exec("ALTER TABLE items ENABLE ROW LEVEL SECURITY", "CREATE POLICY small ON items WITH CHECK (id < 4)")
	c.skips = true
	err = c.try(items(3, 5)...)
	assert.ErrorContains(t, err, `needs SELECT, INSERT and DELETE on the table "reprise_refusals": ERROR: permission denied`)
	assert.True(t, isPermanent(err))
	manual, err := os.ReadFile("../../docs/connectors/postgres.md")
	require.NoError(t, err)
	d.exec(regexp.MustCompile(`CREATE TABLE reprise_refusals[^;]*`).FindString(string(manual)), "GRANT SELECT, INSERT, DELETE ON reprise_refusals TO "+role)
	c.write(items(3, 5)...)
	assert.Equal(t, []uint64{3}, c.refused(0), "a policy refuses one row")
	assert.Len(t, d.rows("items"), 3)

	d.exec("REVOKE INSERT ON items FROM " + role)
	assert.ErrorContains(t, c.try(itemOf(0)), "permission denied for table items", "a missing right is no row's fault")
}

func TestExamples(t *testing.T) {
	source, err := os.ReadFile("example_test.go")
	require.NoError(t, err)
	d := newDatabase(t, regexp.MustCompile(`CREATE TABLE .*`).FindAllString(string(source), -1)...)
	d.exec("SET timezone = 'UTC'")
	t.Setenv("DATABASE_URL", d.url)
	ExampleAppend()
	assert.Equal(t, []string{
		`(1,a,500,"2024-03-01 10:00:05+00",)`, `(2,b,120,"2024-03-01 10:00:40+00",SPRING)`, `(3,a,990,"2024-03-01 10:00:50+00",)`,
	}, d.rows("payments"))
	ExampleUpsert()
	assert.Equal(t, []string{`(a,"2024-03-01 10:00:50+00")`, `(b,"2024-03-01 10:00:40+00")`}, d.rows("last_use"))
	ExampleChanges()
	assert.Equal(t, []string{"(a,3,990)", "(b,2,120)"}, d.rows("latest"))
	ExampleResults()
	assert.Equal(t, []string{`(a,"2024-03-01 10:00:00+00",2)`, `(b,"2024-03-01 10:00:00+00",1)`}, d.rows("per_minute"))
}
