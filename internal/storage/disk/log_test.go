package disk

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestALogHasOnlyZerosAheadAndATellingSize(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log")
	created, err := OS.Create(path)
	require.NoError(t, err)
	file, err := ForLog(created, 2*roomStep)
	require.NoError(t, err)
	written, sizes := []byte{}, map[int]bool{}
	for n := range 100 {
		entry := bytes.Repeat([]byte{byte(n + 1)}, 5000)
		_, err := file.Write(entry)
		require.NoError(t, err)
		require.NoError(t, file.Sync())
		written = append(written, entry...)

		stored, err := os.ReadFile(path)
		require.NoError(t, err)
		require.Equal(t, written, bytes.TrimRight(stored, "\x00"))
		require.True(t, IsLogSize(len(stored)))
		sizes[len(stored)] = true
	}
	assert.Len(t, sizes, 3, "only two writes make the file longer")
	require.NoError(t, file.Close())
}
