//go:build integration

package e2e

import (
	"context"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/connector/postgres"
	"github.com/reprise-stream/reprise/stream"
)

const postgresVariable = "REPRISE_POSTGRES_URL"

// postgresTarget is read by plain SQL. Its table has no constraint to hide a repeat.
type postgresTarget struct{}

func openDatabase(t *testing.T) *pgx.Conn {
	connection, err := pgx.Connect(t.Context(), setting(t, postgresVariable))
	require.NoError(t, err)
	t.Cleanup(func() { _ = connection.Close(context.Background()) })
	return connection
}

func (postgresTarget) create(t *testing.T, r role) {
	_, err := openDatabase(t).Exec(t.Context(), "CREATE TABLE "+r.Name+" (place bigserial, id bigint, key bigint, previous text, drawn text)")
	require.NoError(t, err)
}

func (postgresTarget) sink(r role) stream.Sink[row] {
	return postgres.Append[row](os.Getenv(postgresVariable), r.Name)
}

func selectRows(ctx context.Context, connection *pgx.Conn, r role, see func(string, row)) error {
	var place string
	var found row
	rows, _ := connection.Query(ctx, "SELECT place::text, id, key, previous, drawn FROM "+r.Name) // ForEachRow gives the error.
	_, err := pgx.ForEachRow(rows, []any{&place, &found.ID, &found.Key, &found.Previous, &found.Drawn}, func() error {
		see(place, found)
		return nil
	})
	return err
}

func (postgresTarget) follow(t *testing.T, r role, see func(string, row)) {
	connection, ctx := openDatabase(t), t.Context()
	var polling sync.WaitGroup
	t.Cleanup(polling.Wait)
	polling.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(200 * time.Millisecond) {
			if err := selectRows(ctx, connection, r, see); err != nil && ctx.Err() == nil {
				t.Errorf("reading %s: %v", r.Name, err)
			}
		}
	})
}

func (postgresTarget) readAll(t *testing.T, r role) map[string]row {
	rows := make(map[string]row)
	require.NoError(t, selectRows(t.Context(), openDatabase(t), r, func(place string, found row) { rows[place] = found }))
	return rows
}
