package checkpoint

import (
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/internal/state"
)

func TestALargePartIsWrittenThroughASmallBuffer(t *testing.T) {
	w := &partWriter{blocks: newBlockWriter(io.Discard, partMagic)}
	key, value := make([]byte, 10), make([]byte, 8)
	room, allocatedBytes := 0, 0
	for range 100_000 {
		require.NoError(t, w.add(state.Run{Name: "t", Op: state.Put}, key, value))
		if cap(w.blocks.buf) != room {
			room = cap(w.blocks.buf)
			allocatedBytes += room
		}
	}
	assert.Less(t, allocatedBytes, 4*runBytes)
}
