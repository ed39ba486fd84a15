package engine_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise"
	"github.com/reprise-stream/reprise/connector/host"
	"github.com/reprise-stream/reprise/internal/cluster/coordinator"
	"github.com/reprise-stream/reprise/internal/graph/plan"
	"github.com/reprise-stream/reprise/internal/storage/checkpoint"
	"github.com/reprise-stream/reprise/internal/storage/disk"
	"github.com/reprise-stream/reprise/stream"
)

// An appendTarget is a target that appends lines, and keeps marks.
type appendTarget struct {
	mu    sync.Mutex
	lines []string
	marks map[string]stream.Mark
}

func newAppendTarget() *appendTarget { return &appendTarget{marks: map[string]stream.Mark{}} }

func (l *appendTarget) Open(context.Context, stream.Instance) (stream.Writer[string], error) {
	return stream.Appending[string](l), nil
}

func (*appendTarget) Close() error { return nil }

func (*appendTarget) Encode(dst []byte, line *string, _ time.Time) ([]byte, error) {
	return append(dst, *line...), nil
}

func (l *appendTarget) Claim(lane string) (stream.Mark, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.marks[lane], nil
}

func (l *appendTarget) Append(t stream.Tranche) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.marks[t.Lane] != t.Previous {
		return errors.New("another has written")
	}
	for _, record := range t.Records {
		l.lines = append(l.lines, string(record))
	}
	l.marks[t.Lane] = t.Mark
	return nil
}

func (l *appendTarget) read() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.lines)
}

func (l *appendTarget) await(t *testing.T, lines int) {
	t.Helper()
	waitFor(t, fmt.Sprint(lines, " lines"), func() bool { return len(l.read()) >= lines })
}

func immediate(t *testing.T) reprise.Config {
	cfg := smallConfig(t)
	cfg.SinkCommit = reprise.CommitImmediately
	return cfg
}

func openSource(limit int64) *numberSource {
	numbers := &numberSource{}
	numbers.limit.Store(limit)
	return numbers
}

func spell(n int64) string { return fmt.Sprint(n) }

func spelling(numbers *numberSource, out *appendTarget) *stream.Job {
	job := stream.NewJob("spelling")
	stream.Map(stream.From(job, "numbers", numbers).Rebalance(), spell).To("out", out)
	return job
}

func spelled(limit int64) (lines []string) {
	for n := range limit {
		lines = append(lines, spell(n))
	}
	return lines
}

func TestLostJournalsStopTheJobUntilItIsToldToGoOn(t *testing.T) {
	out, cfg := newAppendTarget(), immediate(t)
	engine := launch(t, spelling(openSource(5), out), cfg)
	out.await(t, 5)
	waitFor(t, "a record that knows of the journal", func() bool {
		_, view, err := coordinator.ReadRecord(checkpoint.NewRepository(checkpoint.Folder(disk.OS, cfg.StateDir), &plan.Graph{}, nil))
		return err == nil && len(view.OutputCommit.Begun) > 0
	})
	require.NoError(t, engine.Close())
	journals, err := filepath.Glob(filepath.Join(cfg.StateDir, "journal-*"))
	require.NoError(t, err)
	for _, file := range journals {
		require.NoError(t, os.Remove(file))
	}

	err = launch(t, spelling(finiteSource(5), out), cfg).Wait()
	require.Error(t, err)
	assert.Regexp(t, `journal-\S+ is damaged: the journal's last segment is missing`, err.Error())
	assert.Equal(t, spelled(5), out.read())

	cfg.InDoubt = reprise.ContinueInDoubt
	require.NoError(t, launch(t, spelling(finiteSource(5), out), cfg).Wait())
	assert.Equal(t, slices.Repeat(spelled(5), 2), out.read())
}

func TestOutputThatComesOutDifferentlyIsInDoubtButPushesAreKept(t *testing.T) {
	var hidden atomic.Int64
	out, cfg := newAppendTarget(), immediate(t)
	job := stream.NewJob("careless")
	words := host.NewInput[string](job, "words")
	stream.Map(words.Stream(), func(word string) string { return fmt.Sprint(word, hidden.Add(1)) }).To("out", out)
	engine := launch(t, job, cfg)
	require.NoError(t, words.Push(t.Context(), "a"))
	out.await(t, 1)
	require.NoError(t, engine.Close())

	assert.ErrorContains(t, launch(t, job, cfg).Wait(), "has now made some of them differently")
	assert.Equal(t, []string{"a1"}, out.read())

	cfg.InDoubt = reprise.ContinueInDoubt
	engine = launch(t, job, cfg)
	require.NoError(t, words.End(t.Context()))
	require.NoError(t, engine.Wait())
	assert.Equal(t, []string{"a1", "a4"}, out.read())
}

func TestAChangedJobNeedsAStopWithNothingReleasedAfterIt(t *testing.T) {
	out, cfg := newAppendTarget(), immediate(t)
	engine := launch(t, spelling(openSource(100), out), cfg)
	out.await(t, 100)
	require.NoError(t, engine.Close())

	wider := cfg
	wider.Parallelism = 3
	_, err := reprise.Start(t.Context(), spelling(finiteSource(100), out), wider)
	require.ErrorContains(t, err, "run it as it was and close it")

	numbers := openSource(1 << 40)
	engine = launch(t, spelling(numbers, out), cfg)
	out.await(t, 1000)
	require.NoError(t, engine.Stop(t.Context(), t.TempDir()))
	total := int64(len(out.read()) + 100)
	require.NoError(t, launch(t, spelling(finiteSource(total), out), wider).Wait())
	assert.Equal(t, slices.Sorted(slices.Values(spelled(total))), slices.Sorted(slices.Values(out.read())))
}

func TestTheSameSavepointRestoredTwiceRepeatsNothing(t *testing.T) {
	for _, mode := range []reprise.SinkCommit{reprise.CommitAtCheckpoints, reprise.CommitImmediately} {
		out, cfg, savepoint := newAppendTarget(), smallConfig(t), t.TempDir()
		cfg.SinkCommit = mode
		engine := launch(t, spelling(openSource(50), out), cfg)
		waitFor(t, "the input", func() bool { return engine.Status().Records == 50 })
		require.NoError(t, engine.Stop(t.Context(), savepoint))
		for range 2 {
			cfg.StateDir, cfg.Restore = t.TempDir(), savepoint
			require.NoError(t, launch(t, spelling(finiteSource(50), out), cfg).Wait())
		}
		assert.Equal(t, spelled(50), out.read(), mode)
	}
}

func TestASavepointThatTheOutputHasOutrunIsInDoubt(t *testing.T) {
	numbers, out, cfg, savepoint := openSource(5), newAppendTarget(), immediate(t), t.TempDir()
	engine := launch(t, spelling(numbers, out), cfg)
	out.await(t, 5)
	require.NoError(t, engine.Savepoint(t.Context(), savepoint))
	numbers.limit.Store(8)
	out.await(t, 8)
	require.NoError(t, engine.Close())

	cfg.StateDir, cfg.Restore = t.TempDir(), savepoint
	assert.ErrorContains(t, launch(t, spelling(finiteSource(8), out), cfg).Wait(), "records 5 to 7 of the output")
}

func TestCheckpointsTruncateTheJournal(t *testing.T) {
	cfg, job, out := immediate(t), stream.NewJob("large"), newAppendTarget()
	texts := host.NewInput[string](job, "texts")
	stream.Map(texts.Stream(), func(text string) string { return text[:1] }).To("out", out)
	// An early checkpoint would let output go before the journal has served its request. That
	// could then journal determinants from after the savepoint, whose segment has to stay.
	cfg.Memory, cfg.CausalBuffers = 1<<30, 4096
	engine := launch(t, job, cfg)
	journalBytes := func() (total int64) {
		files, _ := filepath.Glob(filepath.Join(cfg.StateDir, "journal-*"))
		for _, file := range files {
			if info, err := os.Stat(file); err == nil {
				total += info.Size()
			}
		}
		return total
	}
	for range 40 {
		require.NoError(t, texts.Push(t.Context(), strings.Repeat("x", 1<<20)))
	}
	out.await(t, 40)
	require.Greater(t, journalBytes(), int64(40<<20))
	require.NoError(t, engine.Savepoint(t.Context(), t.TempDir()))
	waitFor(t, "a journal of one segment", func() bool { return journalBytes() < 6<<20 })
}

func TestASinkThatCannotCommitImmediatelySaysSo(t *testing.T) {
	out := &countingSink[int64]{}
	err := launch(t, shuffled(finiteSource(1), same, out), immediate(t)).Wait()
	assert.ErrorContains(t, err, `step "out": it can commit only at checkpoints`)

	job := stream.NewJob("mixed")
	stream.From(job, "numbers", finiteSource(1)).To("out", out).CommitAtCheckpoints()
	require.NoError(t, launch(t, job, immediate(t)).Wait())
	assert.Equal(t, int64(1), out.committed())
}
