//go:build integration

package main

import (
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise"
)

func TestRealServers(t *testing.T) {
	broker, database := os.Getenv("REPRISE_KAFKA_BROKER"), os.Getenv("REPRISE_POSTGRES_URL")
	require.True(t, broker != "" && database != "", "run scripts/test-integration ./examples/orders")

	require.NoError(t, run(t.Context(), []string{broker}, database, true, reprise.DefaultConfig()))
	rows, err := query(t.Context(), database, "SELECT * FROM shipments ORDER BY order_id")
	require.NoError(t, err)
	assert.Equal(t, "[[o1 Ada Turin 1250] [o2 Bob Porto 800]]", fmt.Sprintf("%s", rows))
}
