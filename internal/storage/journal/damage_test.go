package journal

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/encoding"
	"github.com/reprise-stream/reprise/internal/storage/checkpoint"
	"github.com/reprise-stream/reprise/internal/storage/disk"
)

// crashed leaves a journal of three segments, as a killed writer does. Each has one entry,
// which goes on with the same log.
func crashed(t *testing.T) (objects checkpoint.Objects, segment func(int) string) {
	dir := t.TempDir()
	objects = checkpoint.Folder(disk.OS, dir)
	w := NewWriter(objects, someID, stillCurrent)
	t.Cleanup(func() { require.NoError(t, w.drop()) })
	for i, size := range []int{leastRoom, leastRoom, 1000} {
		data := make([]byte, size)
		data[size-1] = 1
		require.NoError(t, w.Append(encoding.AppendFlatDeltas(nil, []encoding.Delta{{Offset: uint64(i * leastRoom), Data: data}})))
		rotate(w)
	}
	return objects, func(n int) string { return filepath.Join(dir, someID.segment(n)) }
}

func from(offset uint64) Known { return Known{Start: func(_, _ int) uint64 { return offset }} }

func TestALossThatNoCrashCanCauseIsNamed(t *testing.T) {
	for name, c := range map[string]struct {
		remove    []int
		cut, size int
		known     Known
		left      int
	}{
		"the first segment":    {remove: []int{0}, known: from(0), left: 2},
		"a middle segment":     {remove: []int{1}, known: from(0), left: 2},
		"the last segment":     {remove: []int{2}, left: 2},
		"all segments":         {remove: []int{0, 1, 2}},
		"an older one is cut":  {cut: 1, size: 5000, left: 2},
		"the last one is cut":  {cut: 2, size: 500, left: 2},
		"only a header stays":  {cut: 2, size: len(header), left: 2},
		"not even that stays":  {cut: 2, size: 0, left: 2},
		"cut at a page's end":  {cut: 1, size: 4096, left: 2},
		"and the lease is too": {remove: []int{0, 1, 2, -1}, known: Known{Begun: true}},
	} {
		t.Run(name, func(t *testing.T) {
			objects, segment := crashed(t)
			for _, n := range c.remove {
				if n < 0 {
					require.NoError(t, objects.Delete(someID.file(leaseSuffix)))
				} else {
					require.NoError(t, os.Remove(segment(n)))
				}
			}
			if c.remove == nil {
				require.NoError(t, os.Truncate(segment(c.cut), int64(c.size)))
			}
			for range 2 {
				_, err := Seal(objects, someID, c.known)
				require.ErrorContains(t, err, objects.Locate(someID.file(segmentMark)))
			}
			damaged, err := Damaged(objects, someID, c.known)
			require.NoError(t, err)
			assert.True(t, damaged)

			require.NoError(t, Salvage(objects, someID))
			entries, err := Seal(objects, someID, c.known)
			require.NoError(t, err)
			assert.Len(t, entries, c.left)
		})
	}
}

func TestWhatLosesNothingIsNoDamage(t *testing.T) {
	objects, segment := crashed(t)
	require.NoError(t, os.Remove(segment(0)))
	require.NoError(t, os.Truncate(segment(2), 2000))
	entries, err := Seal(objects, someID, from(leastRoom))
	require.NoError(t, err)
	assert.Len(t, entries, 2)
}

func TestASegmentInABucketCannotBeTorn(t *testing.T) {
	objects := bucket{checkpoint.Folder(disk.OS, t.TempDir())}
	require.NoError(t, NewWriter(objects, someID, stillCurrent).Append([]byte("an entry")))
	require.NoError(t, os.Truncate(objects.Locate(someID.segment(0)), 25))
	_, err := Seal(objects, someID, Known{})
	assert.ErrorContains(t, err, "cut short at byte 25")
}
