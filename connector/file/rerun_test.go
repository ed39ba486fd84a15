package file_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise"
	"github.com/reprise-stream/reprise/connector/file"
	"github.com/reprise-stream/reprise/reprisetest"
	"github.com/reprise-stream/reprise/stream"
)

// copyOnce runs a job that copies in/* to out, with its state in the working directory.
func copyOnce(t *testing.T) error {
	job, cfg := stream.NewJob("copy"), reprise.DefaultConfig()
	stream.From(job, "in", file.Source[note]("in/*")).To("out", file.Sink[note]("out"))
	cfg.StateDir, cfg.Parallelism, cfg.Memory = "state", 2, 32<<20
	x, err := reprise.Start(t.Context(), job, cfg)
	if err != nil {
		return err
	}
	return errors.Join(x.Wait(), x.Close())
}

func TestAFinishedJobNamesWhatItsInputHasGained(t *testing.T) {
	home := t.TempDir()
	t.Chdir(home)
	require.NoError(t, os.Mkdir("in", 0o700))
	require.NoError(t, os.WriteFile("in/a", []byte(lines(1)), 0o600))
	require.NoError(t, copyOnce(t))
	for _, path := range glob(t, "state", "*") {
		data, _ := os.ReadFile(path)
		assert.NotContains(t, string(data), home, path)
	}

	moved := filepath.Join(t.TempDir(), "moved")
	require.NoError(t, os.CopyFS(moved, os.DirFS(home)))
	t.Chdir(moved)
	require.NoError(t, copyOnce(t))

	require.NoError(t, os.WriteFile("in/b", []byte(lines(2)), 0o600))
	assert.ErrorContains(t, copyOnce(t), `split "in/b#0/1" is new`)
	require.NoError(t, os.Remove("in/b"))
	require.NoError(t, os.WriteFile("in/a", []byte(lines(1, 3)), 0o600))
	assert.ErrorContains(t, copyOnce(t), "in/a has changed since the job read it to its end")
	assert.Len(t, committed(t, "out"), 1)
}

func TestAnUnfinishedJobReadsANewFileAndKnowsTheOldByAnySpelling(t *testing.T) {
	w := newWatch(t)
	t.Chdir(w.dir)
	want, text := notes(300)
	w.put("a", text)
	w.spy.Source = file.Source[note](w.path("*"), hundredLinesASecond(w.Driver))
	w.out = startReading(w.Driver, w.spy)
	w.Checkpoint()
	w.put("b", lines(300))
	w.spy.Source = file.Source[note]("*")
	w.Crash()
	w.Finish()
	assert.Equal(t, append(want, note{ID: 300}), byID(w.out.Committed()))
}

func TestAnotherNumberOfStripesIsRefusedAfterAFileHasEnded(t *testing.T) {
	w := newWatch(t, reprisetest.MayFail())
	w.put("a", lines(1))
	w.start("*")
	w.use("*", file.Stripes(2))
	w.Rescale(2)
	assert.ErrorContains(t, w.Err(), "in 1 stripes, not 2")
}
