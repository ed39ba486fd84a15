package journal

import (
	"bytes"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/internal/storage/checkpoint"
	"github.com/reprise-stream/reprise/internal/storage/disk"
)

// rotate moves on to a new segment, if one is due.
func rotate(w *Writer) {
	if next := w.Rotate(0); next != nil {
		next.room = leastRoom
		next.Make()
		w.Rotate(0)
	}
}

func TestEntriesGoOnWhileTheNextSegmentIsMade(t *testing.T) {
	for name, c := range map[string]struct {
		between  func(w *Writer, next *Segment)
		finished int
	}{
		"never made":         {func(*Writer, *Segment) {}, 0},
		"made, and not used": {func(_ *Writer, next *Segment) { next.Make() }, 0},
		"made and used":      {func(w *Writer, next *Segment) { next.Make(); w.Rotate(time.Second) }, 1},
		"made after a write has failed": {func(w *Writer, next *Segment) {
			require.NoError(t, w.drop())
			require.NoError(t, w.Append([]byte("again")))
			next.Make()
			w.Rotate(time.Second)
			assert.Error(t, next.file.Close(), "it is closed already")
		}, 2},
	} {
		t.Run(name, func(t *testing.T) {
			objects := checkpoint.Folder(disk.OS, t.TempDir())
			w := NewWriter(objects, someID, stillCurrent)
			t.Cleanup(func() { assert.NoError(t, w.Close()) })
			require.NoError(t, w.Append(bytes.Repeat([]byte{1}, leastRoom/2)))
			require.Nil(t, w.Rotate(time.Second))
			require.NoError(t, w.Append(bytes.Repeat([]byte{2}, leastRoom/4)))
			next := w.Rotate(time.Second)
			require.NotNil(t, next)
			require.NoError(t, w.Append([]byte("meanwhile")))
			require.Nil(t, w.Rotate(time.Second), "one is enough")

			c.between(w, next)
			require.NoError(t, w.Append([]byte("last")))
			assert.Equal(t, c.finished, w.Finished())
			entries, err := Seal(objects, someID, Known{Begun: true})
			require.NoError(t, err)
			assert.Equal(t, "meanwhile", string(entries[2]))
			assert.Equal(t, "last", string(entries[len(entries)-1]))
			assert.ErrorIs(t, w.Confirm(), ErrFenced)
		})
	}
}
