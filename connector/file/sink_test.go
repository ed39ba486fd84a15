package file_test

import (
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/connector/file"
	"github.com/reprise-stream/reprise/stream"
)

// A task drives one writer as the engine would.
type task struct {
	*testing.T
	stream.Writer[string]
	subtask int
}

func instance(subtask, parallelism int, incarnation, restored uint64) stream.Instance {
	return stream.Instance{
		Subtask: subtask, Parallelism: parallelism, Incarnation: incarnation, Restored: restored,
		Logger: slog.New(slog.DiscardHandler),
	}
}

func open(t *testing.T, dir string, in stream.Instance) task {
	writer, err := file.Sink[string](dir).Open(t.Context(), in)
	require.NoError(t, err)
	return task{t, writer, in.Subtask}
}

func (t task) write(records ...string) {
	for _, record := range records {
		require.NoError(t, t.Write(&record, time.Time{}))
	}
}

func (t task) prepare(epoch uint64, records ...string) stream.Pending {
	t.write(records...)
	prepared, err := t.Prepare(epoch)
	require.NoError(t, err)
	if prepared.Persist != nil {
		require.NoError(t, prepared.Persist())
	}
	return stream.Pending{Epoch: epoch, Subtask: t.subtask, Data: prepared.Data}
}

func (t task) commit(pending ...stream.Pending) {
	for _, p := range pending {
		require.NoError(t, t.Commit(p))
	}
}

func (t task) restore(pending ...stream.Pending) task {
	t.commit(pending...)
	require.NoError(t, t.Discard())
	return t
}

func glob(t testing.TB, dir, pattern string) []string {
	paths, err := filepath.Glob(filepath.Join(dir, pattern))
	require.NoError(t, err)
	return paths
}

// committed returns a folder's lines, in the order of its files' names.
func committed(t testing.TB, dir string) (lines []string) {
	for _, path := range glob(t, dir, "*.jsonl") {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		for line := range strings.Lines(string(text)) {
			require.True(t, strings.HasSuffix(line, "\n"))
			lines = append(lines, strings.Trim(line, "\"\n"))
		}
	}
	return lines
}

func TestOutputAppearsOnlyAtItsCommit(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new", "folder")
	w := open(t, dir, instance(0, 1, 1, 0)).restore()
	long := strings.Repeat("<", 1<<20)
	first, empty, third := w.prepare(1, "a", long), w.prepare(2), w.prepare(3, "b")
	w.write(long)
	assert.Empty(t, committed(t, dir))
	w.commit(first, empty)
	assert.Equal(t, []string{"a", long}, committed(t, dir))
	w.commit(third, first, third)
	require.NoError(t, w.Close())
	assert.Equal(t, []string{"a", long, "b"}, committed(t, dir))
	assert.Len(t, glob(t, dir, "*"), 4, "two parts, the marker and the owner")
}

func TestARestartCommitsWhatTheCheckpointHoldsAndDropsTheRest(t *testing.T) {
	dir := t.TempDir()
	old := open(t, dir, instance(0, 2, 1, 0)).restore()
	sibling := open(t, dir, instance(1, 2, 1, 0)).restore()
	held, siblings := old.prepare(1, "held"), sibling.prepare(1, "sibling")
	old.prepare(2, "abandoned")

	next := open(t, dir, instance(0, 2, 2, 1)).restore(held)
	next.commit(next.prepare(2, "replayed"))
	sibling.commit(siblings)
	assert.Equal(t, []string{"held", "sibling", "replayed"}, committed(t, dir))
	assert.Empty(t, glob(t, dir, "*.pending"))
}

func TestAPausedPredecessorThatWakesChangesNothing(t *testing.T) {
	dir := t.TempDir()
	paused := open(t, dir, instance(0, 1, 1, 0))
	held, abandoned := paused.prepare(1, "held"), paused.prepare(2, "stale")

	next := open(t, dir, instance(0, 1, 2, 1)).restore(held)
	second := next.prepare(2, "fresh")

	paused.restore(held)
	paused.prepare(3, "staler")
	assert.Error(t, paused.Commit(abandoned))
	require.NoError(t, paused.Close())

	next.commit(second)
	require.NoError(t, next.Close())
	assert.Equal(t, []string{"held", "fresh"}, committed(t, dir))
	assert.Empty(t, glob(t, dir, "*.pending"))
}

func TestNameOrderIsCommitOrderAcrossRescaling(t *testing.T) {
	dir := t.TempDir()
	var want []string
	var held []stream.Pending
	var restored uint64
	for run, epoch := range []uint64{9, 10, 99_999, 100_000, math.MaxUint64} {
		parallelism := []int{12, 2, 5, 1, 3}[run]
		var tasks []task
		for subtask := range parallelism {
			in := instance(subtask, parallelism, uint64(run+1), restored)
			tasks = append(tasks, open(t, dir, in))
			for _, pending := range held {
				if in.Owns(pending.Subtask) {
					tasks[subtask].commit(pending)
				}
			}
			tasks[subtask].restore()
		}
		want = append(want, "revision "+strconv.Itoa(run))
		held, restored = []stream.Pending{tasks[parallelism-1].prepare(epoch, want[run])}, epoch
	}
	open(t, dir, instance(0, 1, 9, restored)).restore(held...)
	assert.Equal(t, want, committed(t, dir))
}

func TestAFolderWithOtherOutputIsRefused(t *testing.T) {
	used, foreign := t.TempDir(), t.TempDir()
	w := open(t, used, instance(0, 1, 1, 0))
	w.commit(w.prepare(5, "a"))
	require.NoError(t, os.WriteFile(filepath.Join(foreign, "mine.jsonl"), nil, 0o600))
	for _, c := range []struct {
		dir      string
		restored uint64
		want     string
	}{
		{used, 0, "which this run did not write; choose an empty folder"},
		{used, 4, "is not output of checkpoint 4"},
		{foreign, 9, "already holds mine.jsonl"},
		{filepath.Join(foreign, "mine.jsonl"), 0, "not a directory"},
		{"", 0, "no folder"},
	} {
		_, err := file.Sink[string](c.dir).Open(t.Context(), instance(0, 1, 2, c.restored))
		assert.ErrorContains(t, err, c.want)
	}
}

func TestTwoSinksCannotOverwriteEachOther(t *testing.T) {
	dir := t.TempDir()
	one, other := open(t, dir, instance(0, 1, 1, 0)), open(t, dir, instance(0, 1, 1, 0))
	one.commit(one.prepare(1, "one"))
	assert.ErrorContains(t, other.Commit(other.prepare(1, "other")), "give each a folder of its own")
	assert.Equal(t, []string{"one"}, committed(t, dir))
}

func TestARestoreIntoAnotherFolderLeavesOldOutputWhereItWas(t *testing.T) {
	before, after := t.TempDir(), t.TempDir()
	held := open(t, before, instance(0, 1, 1, 0)).prepare(1, "old")
	w := open(t, after, instance(0, 1, 2, 1)).restore(held)
	w.commit(w.prepare(2, "new"))
	assert.Equal(t, []string{"old"}, committed(t, before))
	assert.Equal(t, []string{"new"}, committed(t, after))
}

func TestConsumersMayTakeFilesButNotTheFolder(t *testing.T) {
	dir := t.TempDir()
	w := open(t, dir, instance(0, 1, 1, 0))
	held := w.prepare(1, "a")
	w.commit(held)
	require.NoError(t, os.Remove(glob(t, dir, "*.jsonl")[0]))
	open(t, dir, instance(0, 1, 2, 1)).restore(held)

	require.NoError(t, os.RemoveAll(dir))
	assert.ErrorContains(t, open(t, dir, instance(0, 1, 3, 1)).Commit(held), "was deleted or replaced after checkpoint 1")
}

func TestARecordThatCannotBeEncodedLeavesNoTrace(t *testing.T) {
	for _, dir := range []string{t.TempDir(), os.DevNull} {
		w, err := file.Sink[[]float64](dir).Open(t.Context(), instance(0, 1, 1, 0))
		require.NoError(t, err)
		require.ErrorContains(t, w.Write(&[]float64{1, math.NaN()}, time.Time{}), "NaN")
		require.NoError(t, w.Write(&[]float64{2}, time.Time{}))
		prepared, err := w.Prepare(1)
		require.NoError(t, err)
		if dir != os.DevNull {
			require.NoError(t, w.Commit(stream.Pending{Epoch: 1, Data: prepared.Data}))
			assert.Equal(t, []string{"[2]"}, committed(t, dir))
		}
	}
}

func jobInstance(job string, incarnation, restored uint64) stream.Instance {
	in := instance(0, 1, incarnation, restored)
	in.Job = job
	return in
}

func TestAFolderKnowsItsJob(t *testing.T) {
	dir := t.TempDir()
	a := open(t, dir, jobInstance("a", 1, 0)).restore()
	held := a.prepare(1, "a")
	before := glob(t, dir, "*")
	for _, immediate := range []bool{false, true} {
		b := jobInstance("b", 9, 5)
		b.Immediate, b.FormerJob = immediate, "c"
		_, err := file.Sink[string](dir).Open(t.Context(), b)
		assert.ErrorContains(t, err, `belongs to the job "a", not to "b"`)
	}
	assert.Equal(t, before, glob(t, dir, "*"))

	renamed := jobInstance("b", 2, 1)
	renamed.FormerJob = "a"
	open(t, dir, renamed).restore(held)
	open(t, dir, jobInstance("b", 3, 1)).restore(held)
	assert.Equal(t, []string{"a"}, committed(t, dir))
	_, err := file.Sink[string](dir).Open(t.Context(), jobInstance("a", 4, 1))
	assert.ErrorContains(t, err, `belongs to the job "b", not to "a"`)
}

func TestAFolderWithoutAnOwnerGoesToTheJobWhoseCheckpointWroteIt(t *testing.T) {
	dir := t.TempDir()
	a := open(t, dir, jobInstance("a", 1, 0))
	a.commit(a.prepare(1, "first"))
	held, foreign := a.prepare(2, "second"), open(t, t.TempDir(), jobInstance("b", 1, 0)).prepare(7)
	require.NoError(t, os.Remove(filepath.Join(dir, ".reprise-job")))

	b := open(t, dir, jobInstance("b", 9, 7))
	require.ErrorContains(t, b.Commit(foreign), "choose an empty folder")
	require.NoError(t, b.Close())
	open(t, dir, jobInstance("a", 2, 2)).restore(held)
	assert.Equal(t, []string{"first", "second"}, committed(t, dir))
	_, err := file.Sink[string](dir).Open(t.Context(), jobInstance("b", 9, 7))
	assert.ErrorContains(t, err, `belongs to the job "a"`)
}

type spelt string

func (s spelt) AppendJSON(dst []byte) []byte { return append(dst, s...) }

func TestARecordThatIsNotOneLineIsRejected(t *testing.T) {
	w, err := file.Sink[spelt](os.DevNull).Open(t.Context(), instance(0, 1, 1, 0))
	require.NoError(t, err)
	assert.NoError(t, w.Write(new(spelt("{}")), time.Time{}))
	assert.ErrorContains(t, w.Write(new(spelt("{\n}")), time.Time{}), "no line break")
	assert.ErrorContains(t, w.Write(new(spelt("")), time.Time{}), "one JSON value")
}
