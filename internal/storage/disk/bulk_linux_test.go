package disk_test

import (
	"io"
	"os"
	"testing"

	"github.com/reprise-stream/reprise/internal/testutil/storetest"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func TestABulkFileStaysOutOfThePageCache(t *testing.T) {
	const size = 8 * mebibyte
	path := writeInBulk(t, storetest.Noise(size), 999)
	var where unix.Statfs_t
	require.NoError(t, unix.Statfs(path, &where))
	if where.Type != unix.EXT4_SUPER_MAGIC && where.Type != unix.XFS_SUPER_MAGIC {
		t.Skip("other file systems may cache direct transfers")
	}
	read, err := io.Copy(io.Discard, openInBulk(t, path))
	require.NoError(t, err)
	require.EqualValues(t, size, read)

	file, err := os.Open(path)
	require.NoError(t, err)
	defer func() { assert.NoError(t, file.Close()) }()
	var pages unix.Cachestat_t
	if err := unix.Cachestat(uint(file.Fd()), &unix.CachestatRange{}, &pages, 0); err != nil {
		t.Skip("the kernel does not tell what it has cached: ", err)
	}
	assert.Zero(t, pages.Cache)
}
