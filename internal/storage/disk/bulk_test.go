package disk_test

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/internal/storage/disk"
	"github.com/reprise-stream/reprise/internal/testutil/storetest"
)

const mebibyte = 1 << 20

func writeInBulk(t *testing.T, data []byte, pieceBytes int) (path string) {
	t.Helper()
	path = filepath.Join(t.TempDir(), "part")
	file, err := disk.OS.Create(path)
	require.NoError(t, err)
	file = disk.ForBulk(file)
	for piece := range slices.Chunk(data, pieceBytes) {
		n, err := file.Write(piece)
		require.NoError(t, err)
		require.Len(t, piece, n)
	}
	require.NoError(t, file.Sync())
	require.NoError(t, file.Close())
	return path
}

func openInBulk(t *testing.T, path string) io.Reader {
	t.Helper()
	file, err := disk.OS.Open(path)
	require.NoError(t, err)
	file = disk.InBulk(file)
	t.Cleanup(func() { assert.NoError(t, file.Close()) })
	return file
}

func TestABulkFileHoldsWhatWasWritten(t *testing.T) {
	for _, size := range []int{0, 1, 70_000, mebibyte - 1, mebibyte, mebibyte + 1, 3*mebibyte + 4097} {
		for _, pieceBytes := range []int{999, 2*mebibyte + 5} {
			t.Run(fmt.Sprint(size, " in pieces of ", pieceBytes), func(t *testing.T) {
				data := storetest.Noise(size)
				path := writeInBulk(t, data, pieceBytes)
				plain, err := os.ReadFile(path)
				require.NoError(t, err)
				assert.True(t, bytes.Equal(data, plain))
				inBulk, err := io.ReadAll(openInBulk(t, path))
				require.NoError(t, err)
				assert.True(t, bytes.Equal(data, inBulk))
			})
		}
	}
}

func TestARefusedDirectReadGoesThroughThePageCache(t *testing.T) {
	data := storetest.Noise(3 * mebibyte)
	file, read := openInBulk(t, writeInBulk(t, data, 999)), make([]byte, 1+len(data))[1:] // at an odd address
	for piece := range slices.Chunk(read, mebibyte) {
		_, err := io.ReadFull(file, piece)
		require.NoError(t, err)
	}
	assert.True(t, bytes.Equal(data, read))
}

func TestAFailedBulkWriteNamesItsFile(t *testing.T) {
	path := writeInBulk(t, nil, 1)
	for _, size := range []int{1, mebibyte} {
		readOnly, err := os.Open(path)
		require.NoError(t, err)
		file := disk.ForBulk(readOnly)
		_, err = file.Write(storetest.Noise(size))
		if err == nil {
			err = file.Sync()
		}
		require.ErrorContains(t, err, path)
		require.NoError(t, file.Close())
	}
}
