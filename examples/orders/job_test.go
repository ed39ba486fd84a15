package main

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/reprise-stream/reprise"
	"github.com/reprise-stream/reprise/connector/host"
	"github.com/reprise-stream/reprise/connector/kafka"
	"github.com/reprise-stream/reprise/table"
)

func TestJoin(t *testing.T) {
	fake := kfake.MustCluster(kfake.NumBrokers(1))
	defer fake.Close()
	require.NoError(t, writeSample(t.Context(), fake.ListenAddrs()))

	rows := map[string]shipment{}
	sink := host.Callback(func(_ context.Context, _ string, change table.Change[string, shipment]) error {
		rows[change.Key] = change.Value
		if change.Deleted {
			delete(rows, change.Key)
		}
		return nil
	})
	require.NoError(t, reprise.Run(t.Context(), newJob(fake.ListenAddrs(), sink, kafka.Bounded())))
	assert.Equal(t, map[string]shipment{"o1": {"Ada", "Turin", 1250}, "o2": {"Bob", "Porto", 800}}, rows)
}
