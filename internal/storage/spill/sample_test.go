package spill

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSampleBlocksOpen(t *testing.T) {
	var codec blockCodec
	defer codec.close()
	for _, compression := range []Compression{NoCompression, S2, Zstd} {
		sample, err := os.ReadFile("testdata/block-" + compression.String() + "-v1")
		require.NoError(t, err)
		require.Equal(t, compression, Compression(sample[5]))
		plain := make([]byte, 240)
		require.NoError(t, codec.decode(plain, sample))
		assert.Equal(t, spillText(240), plain)
	}
}
