package inspect_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise"
	"github.com/reprise-stream/reprise/cmd/reprise/internal/inspect"
	"github.com/reprise-stream/reprise/internal/storage/checkpoint"
	"github.com/reprise-stream/reprise/internal/storage/disk"
	"github.com/reprise-stream/reprise/internal/storage/journal"
	"github.com/reprise-stream/reprise/internal/testutil/statetest"
)

func TestACheckpointThatIsRemovedWhileReadIsNoDamage(t *testing.T) {
	cfg := reprise.DefaultConfig()
	cfg.StateDir, cfg.Memory, cfg.CheckpointInterval = t.TempDir(), 8<<20, 5*time.Millisecond
	cfg.CloseTimeout = 0 // Close stands in for a crash.
	feed := statetest.NewFeed(8, 16)
	x := statetest.Start(t, statetest.Tally{Keys: 4}.Job(feed, t.TempDir()), cfg)
	statetest.Await(t, x, feed.Drained)
	statetest.AwaitCheckpoints(t, x, 3)

	source, tries := inspect.New(checkpoint.Folder(disk.OS, cfg.StateDir), 1<<30), 0
	source.Progress = func(done, _ int) {
		if done > 0 {
			return
		}
		tries++
		if tries > 1 {
			return
		}
		// The newest part holds no change, so it goes with its checkpoint, as do those before it.
		parts, err := filepath.Glob(filepath.Join(cfg.StateDir, "*.part"))
		require.NoError(t, err)
		statetest.Await(t, x, func() bool {
			require.NoError(t, x.Savepoint(t.Context(), t.TempDir())) // An idle job stores no other checkpoints.
			_, err := os.Stat(parts[len(parts)-1])
			return err != nil
		})
		require.NoError(t, x.Close())
	}
	summary, err := source.Summarize(t.Context(), 0)
	require.NoError(t, err)
	assert.Greater(t, tries, 1)
	assert.EqualValues(t, 4, summary.Steps[1].States[0].Entries)
}

func TestASealedJournalReadsAsItDidBefore(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS("../../../../connector/host/testdata/v1/state")))
	objects := checkpoint.Folder(disk.OS, dir)
	read := func(state string) (all []inspect.Determinant) {
		require.NoError(t, inspect.New(objects, 1<<30).Determinants(t.Context(), func(d inspect.Determinant) error {
			assert.Equal(t, state, d.State)
			d.State = ""
			all = append(all, d)
			return nil
		}))
		return all
	}
	open := read("open")
	assert.Equal(t, `found the splits ["pushed"], and no more will come`, open[1].Says)
	assert.Equal(t, "numbers", open[1].Chain)

	listed, err := journal.List(objects)
	require.NoError(t, err)
	_, err = journal.Seal(objects, listed[0].ID, journal.Known{})
	require.NoError(t, err)
	assert.Equal(t, open, read("sealed"))
}
