package task

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/encoding"
)

// storedSample is what testdata/snapshot-v1 holds. That file is never rewritten.
func storedSample() stored {
	return stored{
		Clock: 1, Counters: map[string]int64{"late": 2}, Merged: progress{Watermark: 3},
		Inputs:  []channelState{{encoding.Position{Next: 4, Sum: 5}, progress{Watermark: 6, Idle: true}}},
		Edges:   []progress{{Watermark: 7, Ended: true}},
		Outputs: []encoding.Position{{Next: 8, Sum: 9}},
	}
}

func TestASnapshotKeepsItsFormat(t *testing.T) {
	sample, err := os.ReadFile("testdata/snapshot-v1")
	require.NoError(t, err)
	decoded, err := decodeEngine(sample)
	require.NoError(t, err)
	want := storedSample()
	assert.Equal(t, want, decoded)

	sample, err = os.ReadFile("testdata/snapshot-v2")
	require.NoError(t, err)
	decoded, err = decodeEngine(sample)
	require.NoError(t, err)
	want.Inputs[0].Progress.Loaded = FirstStart
	assert.Equal(t, want, decoded)
}
