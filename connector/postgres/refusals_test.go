//go:build integration

package postgres_test

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise"
	"github.com/reprise-stream/reprise/connector/host"
	"github.com/reprise-stream/reprise/connector/postgres"
	"github.com/reprise-stream/reprise/stream"
)

// skipping claims the lane for a job that has dead letters.
func skipping[T any](t *testing.T, sink stream.Sink[T], incarnation uint64) *claimant[T] {
	c := claim(t, sink, incarnation)
	c.skips = true
	return c
}

func (c *claimant[T]) refusals(from uint64) []stream.Refusal {
	refusals, err := c.Appender.(stream.Refuser).Refusals(lane, from)
	require.NoError(c.t, err)
	return refusals
}

func (c *claimant[T]) refused(from uint64) (positions []uint64) {
	for _, refusal := range c.refusals(from) {
		positions = append(positions, refusal.Position)
	}
	return positions
}

func trigger(kind, timing, body string) string {
	return "; CREATE FUNCTION look() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN " + body + "; RETURN NEW; END $$" +
		"; CREATE " + kind + " ON items " + timing + " FOR EACH ROW EXECUTE FUNCTION look()"
}

func TestEveryKindOfRefusalLeavesOutJustItsRow(t *testing.T) {
	const (
		parents = "CREATE TABLE parents AS SELECT generate_series(0, 199)::bigint AS id EXCEPT VALUES (0), (70), (71), (199);" +
			"ALTER TABLE parents ADD PRIMARY KEY (id);"
		raise = "IF NEW.name NOT LIKE '1%' THEN RAISE 'no' USING ERRCODE = "
	)
	var noise string
	for range 400 {
		noise += rand.Text()
	}
	for name, c := range map[string]struct{ schema, bad, cause string }{
		"type":        {"CREATE TABLE items (id bigint PRIMARY KEY, name int)", "x", `column "name" of the row: ERROR: invalid input syntax`},
		"range":       {"CREATE TABLE items (id bigint PRIMARY KEY, name smallint)", "70000", "out of range"},
		"length":      {"CREATE TABLE items (id bigint PRIMARY KEY, name varchar(3))", "long", "too long"},
		"jsonb":       {"CREATE TABLE items (id bigint PRIMARY KEY, name jsonb)", `"cut \ud83d"`, "surrogate"},
		"syntax":      {"CREATE TABLE items (id bigint PRIMARY KEY, name tsquery)", "a & & b", "42601"},
		"index size":  {keyedItems + "; CREATE INDEX ON items (name)", noise, "54000"},
		"check":       {keyedItems + "; ALTER TABLE items ADD CHECK (name <> 'x')", "x", "23514"},
		"partition":   {"CREATE TABLE items (id bigint PRIMARY KEY, name text) PARTITION BY LIST (id); CREATE TABLE rest PARTITION OF items (CHECK (name <> 'x')) DEFAULT", "x", "23514"},
		"foreign key": {parents + "CREATE TABLE items (id bigint PRIMARY KEY REFERENCES parents, name text)", "x", "23503"},
		"deferred":    {parents + "CREATE TABLE items (id bigint PRIMARY KEY REFERENCES parents INITIALLY DEFERRED, name text)", "x", "23503"},
		"trigger":     {keyedItems + trigger("TRIGGER t BEFORE INSERT", "", raise+"'42501'; END IF"), "x", "ERROR: no"},
		"odd code":    {keyedItems + trigger("TRIGGER t BEFORE INSERT", "", raise+"'53400'; END IF"), "x", "ERROR: no"},
		"generated number": {
			"CREATE TABLE items (id bigint PRIMARY KEY, name numeric, cents bigint GENERATED ALWAYS AS ((name*100)::bigint) STORED)", "NaN", "0A000",
		},
		"generated query": {keyedItems + "; ALTER TABLE items ADD q tsquery GENERATED ALWAYS AS (to_tsquery('english', name)) STORED", "two words", "42601"},
		"trigger's query": {keyedItems + trigger("TRIGGER t BEFORE INSERT", "", "PERFORM to_tsquery(NEW.name)"), "two words", "42601"},
		"late trigger": {
			keyedItems + trigger("CONSTRAINT TRIGGER t AFTER INSERT", "INITIALLY DEFERRED", "PERFORM NEW.name::int"), "x", "22P02",
		},
	} {
		t.Run(name, func(t *testing.T) {
			d, bad := newDatabase(t, c.schema), []uint64{0, 70, 71, 199}
			var rows []item
			var good []int64
			for n := range int64(200) {
				rows = append(rows, item{n, "1"})
				if slices.Contains(bad, uint64(n)) {
					rows[n].Name = c.bad
				} else {
					good = append(good, n)
				}
			}
			for _, sink := range []stream.Sink[item]{postgres.Append[item](d.url, "items"), postgres.Upsert[item](d.url, "items")} {
				d.exec("TRUNCATE items", "DROP TABLE IF EXISTS reprise_marks, reprise_refusals")
				writer := skipping(t, sink, 1)
				writer.write(rows...)
				assert.Equal(t, good, column[int64](d, "SELECT id FROM items ORDER BY id"))
				require.Equal(t, bad, writer.refused(0))
				refusal := writer.refusals(70)[0]
				assert.Contains(t, refusal.Cause, c.cause)
				assert.Equal(t, fmt.Sprintf(`{id:"70" name:%q}`, c.bad), refusal.Record)
			}
		})
	}
}

func TestAFaultOfTheTableIsNoRowsFault(t *testing.T) {
	for want, schema := range map[string]string{
		"no unique or exclusion constraint": plainItems,
		`relation "gone" does not exist`:    keyedItems + trigger("TRIGGER t BEFORE INSERT", "", "INSERT INTO gone VALUES (1)"),
		"function gone() does not exist":    keyedItems + trigger("TRIGGER t BEFORE INSERT", "", "PERFORM gone()"),
		`has no field "gone"`:               keyedItems + trigger("TRIGGER t BEFORE INSERT", "", "NEW.name := NEW.gone"),
	} {
		d := newDatabase(t, schema)
		err := skipping(t, postgres.Upsert[item](d.url, "items"), 1).try(itemOf(1))
		assert.ErrorContains(t, err, want)
		assert.True(t, isPermanent(err))
	}
}

func TestAStatementThatNoLongerFitsItsTableIsNoRowsFault(t *testing.T) {
	d := newDatabase(t, plainItems)
	c := skipping(t, postgres.Append[item](d.url, "items"), 1)
	c.write(itemOf(1))
	d.exec("ALTER TABLE items DROP name, ADD name text GENERATED ALWAYS AS ('x') STORED")
	err := c.try(itemOf(2))
	assert.ErrorContains(t, err, "428C9")
	assert.True(t, isPermanent(err))
}

func TestRowsThatNeedLaterOnesOutlastABadNeighbour(t *testing.T) {
	type node struct{ ID, Parent int }
	for name, bad := range map[string]node{"refused at once": {-1, 100}, "refused at the end": {500, 999}} {
		t.Run(name, func(t *testing.T) {
			d := newDatabase(t, "CREATE TABLE nodes (id int PRIMARY KEY CHECK (id >= 0), parent int REFERENCES nodes INITIALLY DEFERRED)")
			var rows []node
			for n := range 101 {
				rows = append(rows, node{n, min(n+1, 100)})
			}
			c := skipping(t, postgres.Append[node](d.url, "nodes"), 1)
			c.write(slices.Insert(rows, 30, bad)...)
			assert.Equal(t, []uint64{30}, c.refused(0))
			assert.Len(t, d.rows("nodes"), 101)
		})
	}
}

func TestARefusedChangeLeavesTheOneBeforeIt(t *testing.T) {
	d := newDatabase(t, "CREATE TABLE items (id bigint PRIMARY KEY, name varchar(3))")
	c := skipping(t, postgres.Upsert[item](d.url, "items"), 1)
	c.write(item{1, "a"}, item{1, "b"}, item{1, "long"})
	d.requireItems([]item{{1, "b"}})
	assert.Equal(t, []uint64{2}, c.refused(0))
}

func TestRefusalsLastUntilTheyAreReported(t *testing.T) {
	d := newDatabase(t, "CREATE TABLE items (id bigint CHECK (id % 10 <> 0), name text)")
	r := newRelay(t, d.url)
	c := skipping(t, postgres.Append[item](r.url, "items"), 1)
	hook, cut := cutAt("COMMIT")
	r.fromServer.Store(hook)
	c.write(items(0, 25)...)
	requireClosed(t, cut)
	assert.Equal(t, []uint64{0, 10, 20}, c.refused(0))
	assert.Len(t, d.rows("items"), 22)

	heir := skipping(t, postgres.Append[item](r.url, "items"), 2)
	assert.Equal(t, []uint64{10, 20}, heir.refused(1))
	heir.reported = 20
	heir.write(itemOf(25))
	assert.Equal(t, []uint64{20}, heir.refused(0))
	before := r.trips.Load()
	heir.reported = 26
	heir.write(itemOf(26))
	assert.Empty(t, heir.refused(26))
	assert.EqualValues(t, 1, r.trips.Load()-before)
	assert.Empty(t, d.rows("reprise_refusals"))
}

// The commit takes longer than the patience, but no part of it does.
func TestManyRefusalsDoNotExhaustThePatience(t *testing.T) {
	d := newDatabase(t, plainItems+trigger("TRIGGER t BEFORE INSERT", "", "PERFORM pg_sleep(0.05); RAISE 'no'"))
	c := skipping(t, postgres.Append[item](d.url, "items", postgres.Patience(2*time.Second)), 1)
	c.write(items(0, 45)...)
	assert.Len(t, c.refused(0), 45)
}

func TestAddingDeadLettersCuresARefusedRow(t *testing.T) {
	type document struct {
		ID   int
		Body json.RawMessage
	}
	for _, mode := range []reprise.SinkCommit{reprise.CommitAtCheckpoints, reprise.CommitImmediately} {
		t.Run(string(mode), func(t *testing.T) {
			d := newDatabase(t, "CREATE TABLE documents (id int, body jsonb)", "CREATE TABLE letters (step text, cause text, record text, place text)")
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			defer cancel()
			cfg := reprise.DefaultConfig()
			cfg.StateDir, cfg.SinkCommit, cfg.CheckpointInterval = t.TempDir(), mode, 20*time.Millisecond
			run := func(letters bool, bodies ...string) error {
				job := stream.NewJob("documents")
				input := host.NewInput[document](job, "input")
				input.Stream().To("documents", postgres.Append[document](d.url, "documents"))
				if letters {
					job.DeadLetters("letters", postgres.Append[stream.DeadLetter](d.url, "letters"))
				}
				engine, err := reprise.Start(ctx, job, cfg)
				require.NoError(t, err)
				defer func() { assert.NoError(t, engine.Close()) }()
				for i, body := range bodies {
					// The first run may end before it acknowledges, so the second pushes all again.
					if err := input.Producer("p").Push(ctx, uint64(1+i), document{i, json.RawMessage(body)}); letters {
						require.NoError(t, err)
					}
				}
				if letters {
					require.NoError(t, input.End(ctx))
				}
				return engine.Wait()
			}
			require.ErrorContains(t, run(false, "0", `"cut \ud83d"`), `{id:"1" body:`)
			require.NoError(t, run(true, "0", `"cut \ud83d"`, "2", `"\ud83d again"`))
			assert.Equal(t, []string{"(0,0)", "(2,2)"}, d.rows("documents"))
			assert.Equal(t, []string{`{id:"1" body:"\"cut \\ud83d\""}`, `{id:"3" body:"\"\\ud83d again\""}`},
				column[string](d, "SELECT record FROM letters WHERE step = 'documents' ORDER BY record"))
		})
	}
}
