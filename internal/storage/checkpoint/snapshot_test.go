package checkpoint

import (
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/internal/graph/plan"
	"github.com/reprise-stream/reprise/internal/state"
	"github.com/reprise-stream/reprise/internal/storage/disk"
)

// interrupted lets others work between a file's last byte and its appearing.
type interrupted struct {
	Objects
	meanwhile func()
}

func (o *interrupted) Put(name string, write func(io.Writer) error) error {
	return o.Objects.Put(name, func(to io.Writer) error {
		defer o.meanwhile()
		return write(to)
	})
}

func TestASnapshotWhoseDraftIsPrunedSaysThatItWasDiscarded(t *testing.T) {
	objects := &interrupted{Objects: Folder(disk.OS, t.TempDir())}
	graph := &plan.Graph{Vertices: []plan.Vertex{{Name: "only", Parallelism: 1}}}
	repository := NewRepository(objects, graph, state.MemoryBackend(state.NewBudget(1<<20)))
	replica := repository.Replica(0, 0)
	require.NoError(t, replica.Advance(0))
	snapshot := replica.Capture(1, []byte{1}, nil)
	objects.meanwhile = func() {
		snapshot.Discard()
		require.NoError(t, repository.Prune(nil, 1))
	}
	assert.ErrorIs(t, snapshot.Write(), ErrDiscarded)
	assert.NoError(t, replica.Close())
}
