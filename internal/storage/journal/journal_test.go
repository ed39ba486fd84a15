package journal

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/internal/storage/checkpoint"
	"github.com/reprise-stream/reprise/internal/storage/disk"
)

var someID = ID{Since: 7, Worker: 0xABC}

func stillCurrent() (bool, error) { return true, nil }

// bucket is a store whose files cannot grow.
type bucket struct{ checkpoint.Objects }

// onBothStores runs a test with a way to open the store for one process.
func onBothStores(t *testing.T, test func(t *testing.T, open func(disk.FS) checkpoint.Objects)) {
	folder := func(files disk.FS) checkpoint.Objects { return checkpoint.Folder(files, "/state") }
	t.Run("folder", func(t *testing.T) { test(t, folder) })
	t.Run("bucket", func(t *testing.T) { test(t, func(files disk.FS) checkpoint.Objects { return bucket{folder(files)} }) })
}

func numbered(n int) (entries [][]byte) {
	for i := range n {
		entries = append(entries, fmt.Append(nil, "entry ", i))
	}
	return entries
}

func TestEveryAcknowledgedEntryOutlivesAPowerLossAtAnyPoint(t *testing.T) {
	onBothStores(t, func(t *testing.T, open func(disk.FS) checkpoint.Objects) {
		entries := numbered(4)
		for ops, acknowledged := 0, 0; acknowledged < len(entries); ops++ {
			for seed := range uint64(8) {
				sim := disk.NewSim(seed)
				process := sim.Process()
				process.CrashAfter(ops, nil)
				w := NewWriter(open(process), someID, stillCurrent)
				for acknowledged = 0; acknowledged < len(entries) && w.Append(entries[acknowledged]) == nil; {
					acknowledged++
				}
				sim.PowerLoss()
				got, err := Seal(open(sim.Process()), someID, Known{})
				require.NoError(t, err)
				require.GreaterOrEqual(t, len(got), acknowledged)
				require.True(t, slices.EqualFunc(entries[:len(got)], got, bytes.Equal))
			}
		}
	})
}

func TestAWriterThatWakesChangesNothing(t *testing.T) {
	onBothStores(t, func(t *testing.T, open func(disk.FS) checkpoint.Objects) {
		objects, entries := open(disk.NewSim(1).Process()), numbered(2)
		w := NewWriter(objects, someID, stillCurrent)
		require.NoError(t, w.Append(entries[0]))
		for range 2 {
			got, err := Seal(objects, someID, Known{})
			require.NoError(t, err)
			assert.Equal(t, entries[:1], got)
			assert.ErrorIs(t, w.Append(entries[1]), ErrFenced)
		}
		require.NoError(t, Prune(objects, someID.Since, nil))
		assert.ErrorIs(t, w.Append(entries[1]), ErrFenced)

		late := NewWriter(objects, someID, func() (bool, error) { return false, nil })
		assert.ErrorIs(t, late.Append(entries[1]), ErrFenced)
	})
}

func TestAWriterGoesOnAfterAFullDisk(t *testing.T) {
	onBothStores(t, func(t *testing.T, open func(disk.FS) checkpoint.Objects) {
		sim, entries := disk.NewSim(1), numbered(2)
		objects := open(sim.Process())
		w := NewWriter(objects, someID, stillCurrent)
		require.NoError(t, w.Append(entries[0]))
		sim.SetFull(true)
		assert.ErrorIs(t, w.Append([]byte("torn")), syscall.ENOSPC)
		sim.SetFull(false)
		require.NoError(t, w.Append(entries[1]))
		got, err := Seal(objects, someID, Known{})
		require.NoError(t, err)
		assert.Equal(t, entries, got)
	})
}

func TestTrimAndPruneRemoveOnlyWhatTheyAreTold(t *testing.T) {
	onBothStores(t, func(t *testing.T, open func(disk.FS) checkpoint.Objects) {
		objects := open(disk.NewSim(1).Process())
		w := NewWriter(objects, someID, stillCurrent)
		require.NoError(t, w.Append(make([]byte, leastRoom)))
		rotate(w)
		require.NoError(t, w.Append([]byte("kept")))
		require.NoError(t, Trim(objects, someID, 0, w.Finished()))
		require.NoError(t, objects.Create("journal-of-my-own.txt", nil))
		require.NoError(t, Prune(objects, someID.Since-1, nil))
		require.NoError(t, Prune(objects, someID.Since, []ID{someID}))
		got, err := Seal(objects, someID, Known{})
		require.NoError(t, err)
		assert.Equal(t, [][]byte{[]byte("kept")}, got)

		require.NoError(t, Prune(objects, someID.Since, nil))
		left, err := objects.List("")
		require.NoError(t, err)
		assert.Equal(t, []string{"journal-of-my-own.txt"}, left)
	})
}

// The sample is what a release has stored. It is never rewritten.
func sample(t testing.TB, version int) []byte {
	data, err := os.ReadFile(fmt.Sprint("testdata/sealed-v", version))
	require.NoError(t, err)
	return data
}

func sealAs(name string, data []byte) ([][]byte, error) {
	objects := checkpoint.Folder(disk.NewSim(1).Process(), "/state")
	if err := objects.Create(name, data); err != nil {
		return nil, err
	}
	return Seal(objects, someID, Known{})
}

func TestTheSampleOpensAndAnyDamageToItIsNamed(t *testing.T) {
	checkSample(t, sample(t, 1))
	checkSample(t, sample(t, 2))
	assert.Equal(t, sample(t, 2), sealedFile(numbered(3)))
}

func checkSample(t *testing.T, whole []byte) {
	name := someID.file(sealedSuffix)
	got, err := sealAs(name, whole)
	require.NoError(t, err)
	assert.Equal(t, numbered(3), got)
	for at := range whole {
		flipped := bytes.Clone(whole)
		flipped[at] ^= 0x10
		for _, damaged := range [][]byte{flipped, whole[:at]} {
			_, err := sealAs(name, damaged)
			assert.ErrorContains(t, err, name+" is damaged")
		}
	}
}

func TestDamageBeforeTheLastEntryOfASegmentIsNoTornWrite(t *testing.T) {
	segment := sample(t, 1)
	segment = segment[:len(segment)-entryHeaderBytes]
	segment[len(header)+entryHeaderBytes] ^= 1
	_, err := sealAs(someID.segment(0), segment)
	assert.ErrorContains(t, err, "the entry at byte 8 fails its checksum")
}

func FuzzParse(f *testing.F) {
	f.Add(sample(f, 2))
	f.Fuzz(func(t *testing.T, file []byte) {
		c, _ := parse(file, "fuzzed")
		again, err := parseSealed(sealedFile(c.entries), "again")
		require.NoError(t, err)
		assert.Equal(t, c.entries, again)
	})
}
