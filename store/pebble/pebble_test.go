package pebble

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/internal/state"
	"github.com/reprise-stream/reprise/internal/storage/checkpoint"
	"github.com/reprise-stream/reprise/internal/storage/disk"
	"github.com/reprise-stream/reprise/internal/testutil/storetest"
)

func start(t *testing.T, dir string) state.Backend {
	backend, stop, err := state.Start(New(Options{Dir: dir}), "", 4<<20)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, stop()) })
	return backend
}

func newFolder(*testing.T) checkpoint.Objects {
	return checkpoint.Folder(disk.NewSim(1).Process(), "/state")
}

func names(t *testing.T, dir string) []string {
	list, err := disk.OS.List(dir)
	require.NoError(t, err)
	return list
}

func TestStore(t *testing.T) { storetest.Backend(t, start(t, t.TempDir())) }

func TestCheckpoints(t *testing.T) { storetest.Checkpoints(t, newFolder, start(t, t.TempDir()), 3) }

func TestAJobCanChangeItsStore(t *testing.T) {
	objects, onDisk, random := newFolder(t), start(t, t.TempDir()), rand.New(rand.NewPCG(1, 1))
	job := storetest.Restore(t, objects, state.MemoryBackend(nil), 2, 0, nil)
	job.Change(random, 1000, 300)
	job = storetest.Restore(t, objects, onDisk, 2, 1, job.Checkpoint(1))
	job.Change(random, 1000, 300)
	storetest.Restore(t, objects, state.MemoryBackend(nil), 2, 2, job.Checkpoint(2))
}

func TestOnlyTheFoldersOfDeadWorkersAreRemoved(t *testing.T) {
	dir := t.TempDir()
	living, err := start(t, dir).Open()
	require.NoError(t, err)
	require.NoError(t, os.Mkdir(filepath.Join(dir, folderPrefix+"notes"), 0o750))
	before := names(t, dir)
	dead, err := claimFolder(dir)
	require.NoError(t, err)
	require.NoError(t, dead.unlock())

	backend, stop, err := state.Start(New(Options{}), dir, 4<<20)
	require.NoError(t, err)
	store, err := backend.Open()
	require.NoError(t, err)
	assert.NoDirExists(t, dead.path)

	require.NoError(t, stop())
	store.Table("t").Put(storetest.Key(1), nil)
	assert.NoError(t, store.Freeze(1, state.Sweep{}).Each(func(state.Run, []byte, []byte) error { return nil }),
		"a snapshot may still be written when its worker stops")
	require.NoError(t, store.Close())
	assert.Equal(t, before, names(t, dir))
	require.NoError(t, living.Close())
}

func TestAFolderThatCannotBeMadeIsNamed(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(file, nil, 0o600))
	_, err := start(t, file).Open()
	assert.ErrorContains(t, err, file)
}

// The first error can come so late that the memtables are full by then.
func TestNoWriteWaitsInsidePebbleForADiskThatHasFailed(t *testing.T) {
	failing, stop, err := state.Start(New(Options{Dir: t.TempDir()}), "", 4<<20)
	require.NoError(t, err)
	store, err := failing.Open()
	require.NoError(t, err)
	b := failing.(*backend)
	require.NoError(t, os.RemoveAll(b.folder.path))
	for n := range 4 * mostMemTables * int(b.memTableBytes()) / 1000 {
		require.NoError(t, b.db.Set(storetest.Key(n), make([]byte, 1000), pebble.NoSync))
	}
	b.awaitRoom()
	assert.Error(t, store.Err())
	assert.NoError(t, errors.Join(store.Close(), stop()))
}

func TestADiskThatFailsFailsTheStore(t *testing.T) {
	dir := t.TempDir()
	failing, stop, err := state.Start(New(Options{Dir: dir}), "", 4<<20)
	require.NoError(t, err)
	store, err := failing.Open()
	require.NoError(t, err)
	require.NoError(t, os.RemoveAll(failing.(*backend).folder.path))
	for n := 0; store.Err() == nil; n++ {
		store.Table("t").Put(storetest.Key(n), bytes.Repeat([]byte{1}, 1000))
	}
	assert.ErrorContains(t, store.Err(), dir)
	assert.NoError(t, store.Close())
	assert.NoError(t, stop())
}
