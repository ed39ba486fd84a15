package file_test

import (
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/connector/file"
	"github.com/reprise-stream/reprise/stream"
)

// A lane drives one appender as the engine would.
type lane[T any] struct {
	*testing.T
	stream.Appender[T]
	name        string
	incarnation uint64
	mark        stream.Mark
}

func claim[T any](t *testing.T, sink stream.Sink[T], name string, in stream.Instance) *lane[T] {
	in.Immediate = true
	w, err := sink.Open(t.Context(), in)
	require.NoError(t, err)
	l := &lane[T]{T: t, Appender: w.(stream.Appender[T]), name: name, incarnation: in.Incarnation}
	l.mark, err = l.Claim(name)
	require.NoError(t, err)
	return l
}

func (l *lane[T]) encode(records ...T) (encoded [][]byte) {
	for _, record := range records {
		data, err := l.Encode(nil, &record, time.Time{})
		require.NoError(l, err)
		encoded = append(encoded, data)
	}
	return encoded
}

func (l *lane[T]) append(encoded [][]byte) error {
	previous := l.mark
	l.mark = stream.Mark{Incarnation: l.incarnation, Position: previous.Position + uint64(len(encoded))}
	return l.Append(stream.Tranche{Lane: l.name, Previous: previous, Mark: l.mark, Records: encoded})
}

// inBothModes gives a test a way to commit records at once, into an empty folder.
func inBothModes[T any](t *testing.T, test func(t *testing.T, commit func(stream.Sink[T], []T))) {
	t.Run("checkpoint", func(t *testing.T) {
		test(t, func(sink stream.Sink[T], records []T) {
			w, err := sink.Open(t.Context(), instance(0, 1, 1, 0))
			require.NoError(t, err)
			for _, record := range records {
				require.NoError(t, w.Write(&record, time.Time{}))
			}
			prepared, err := w.Prepare(1)
			require.NoError(t, err)
			require.NoError(t, w.Commit(stream.Pending{Epoch: 1, Data: prepared.Data}))
		})
	})
	t.Run("immediate", func(t *testing.T) {
		test(t, func(sink stream.Sink[T], records []T) {
			l := claim(t, sink, "job/out/run-1/0", instance(0, 1, 1, 0))
			require.NoError(t, l.append(l.encode(records...)))
		})
	})
}

func TestFilesRollAtASizeAndSortInOrder(t *testing.T) {
	inBothModes(t, func(t *testing.T, commit func(stream.Sink[note], []note)) {
		want, clean := notes(6000)
		for extension, options := range map[string][]file.SinkOption{
			".jsonl":     {file.RollAt(50_000)},
			".jsonl.gz":  {file.RollAt(300_000), file.Compress(file.Gzip)},
			".csv.zst":   {file.RollAt(300_000), file.Compress(file.Zstd), file.WriteAs(file.CSV)},
			".jsonl.zst": {file.Compress(file.Zstd)},
		} {
			dir := t.TempDir()
			commit(file.Sink[note](dir, append(options, file.CommitGap(0))...), want)
			got, err := consume(dir, extension)
			require.NoError(t, err)
			require.Equal(t, want, got, extension)
			files := map[string]int{".jsonl": len(clean)/50_000 + 1, ".jsonl.gz": 3, ".csv.zst": 3, ".jsonl.zst": 1}[extension]
			assert.Len(t, glob(t, dir, "*"+extension), files, extension)
		}
	})
}

func TestAPartitionValueCannotLeaveTheFolder(t *testing.T) {
	inBothModes(t, func(t *testing.T, commit func(stream.Sink[string], []string)) {
		folders := map[string]string{
			"": "k=", "..": "k=%2E%2E", "/abs": "k=%2Fabs", "a/../../b": "k=a%2F%2E%2E%2F%2E%2E%2Fb", `..\c`: "k=%2E%2E%5Cc",
			"%2Fabs": "k=%252Fabs", "\x00\n": "k=%00%0A", "Zürich": "k=Zürich", "x.jsonl": "k=x%2Ejsonl",
		}
		root := t.TempDir()
		dir := filepath.Join(root, "out")
		var values, want, got []string
		for value, folder := range folders {
			values, want = append(values, value), append(want, filepath.Join(dir, folder, "%2E%2E=2024-01-02"))
		}
		sink := file.Sink[string](dir).PartitionBy("k", func(s string) string { return s }).
			PartitionBy("..", func(string) string { return "2024-01-02" })
		commit(sink, values)
		require.NoError(t, filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
			if strings.HasSuffix(path, ".jsonl") {
				got = append(got, filepath.Dir(path))
			}
			return err
		}))
		assert.ElementsMatch(t, want, got)
	})
}

func TestManyPartitionsStayWithinTheLimits(t *testing.T) {
	dir := t.TempDir()
	sink := file.Sink[string](dir).PartitionBy("k", strings.TrimSpace)
	writer, err := sink.Open(t.Context(), instance(0, 1, 1, 0))
	require.NoError(t, err)
	w := task{t, writer, 0}
	assert.ErrorContains(t, w.Write(new(strings.Repeat("/", 85)), time.Time{}), "257 bytes; the limit is 255")
	for i := range 200 {
		w.write(strconv.Itoa(i) + strings.Repeat(" ", 100_000))
	}
	assert.NotEmpty(t, glob(t, dir, "*.pending"), "20 MB are not all kept in memory")
	for i := range 10_000 {
		w.write(strconv.Itoa(i))
	}
	assert.ErrorContains(t, w.Write(new("more"), time.Time{}), "over 10000 files")
	require.NoError(t, w.Close())
	assert.Len(t, glob(t, dir, "*"), 2, "only the marker and the owner")
}

func TestWhatTheSinkWritesTheSourceReads(t *testing.T) {
	type row struct {
		A, B string
		F    *float64
	}
	want := []row{{}, {"A", "B", nil}, {" a", "b\r\n" + strings.Repeat("\r.", 20), new(1e-9)}, {"\uFEFF", "\"", new(math.Inf(1))}, {"=1+1", "x\ty,z;\x1A", new(1e6)}}
	inBothModes(t, func(t *testing.T, commit func(stream.Sink[row], []row)) {
		for _, format := range []file.Format{file.CSV, file.TSV} {
			dir := t.TempDir()
			commit(file.Sink[row](dir, file.WriteAs(format), file.CommitGap(0)), want)
			got, err := readAll[row](t, filepath.Join(dir, "*"))
			require.NoError(t, err)
			assert.Equal(t, want, got)
		}
	})
}

func TestSmallImmediateCommitsKeepTheirGap(t *testing.T) {
	dir := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		l, began := claim(t, file.Sink[string](dir), "job/out/run-1/0", instance(0, 1, 1, 0)), time.Now()
		go func() {
			synctest.Wait()
			assert.Len(t, glob(t, dir, "*.jsonl"), 1, "the first does not wait")
		}()
		for range 10 {
			require.NoError(t, l.append(l.encode("small")))
		}
		require.NoError(t, l.append(l.encode(strings.Repeat("large", 1<<20))))
		assert.Equal(t, time.Second, time.Since(began))
	})
}

// One task finishes an old lane from the checkpoint, after another has begun its new one.
func TestWhatACheckpointHoldsSortsBeforeWhatFollowsIt(t *testing.T) {
	dir := t.TempDir()
	sink := file.Sink[string](dir, file.CommitGap(0))
	old := claim(t, sink, "job/out/run-1/1", instance(1, 2, 9, 3))
	require.NoError(t, old.append(old.encode("first")))
	held := old.encode("second")

	next := claim(t, sink, "job/out/other-1/0", instance(0, 2, 1, 5))
	require.NoError(t, next.append(next.encode("third")))
	require.NoError(t, claim(t, sink, old.name, instance(1, 2, 10, 5)).append(held))
	held = next.encode("fourth")
	require.NoError(t, claim(t, sink, next.name, instance(0, 2, 2, 5)).append(held))

	afterDoubt := claim(t, sink, "job/out/other-3/0", instance(0, 2, 3, 5))
	require.NoError(t, afterDoubt.append(afterDoubt.encode("fifth")))
	w := open(t, dir, instance(0, 1, 7, 6))
	w.commit(w.prepare(7, "sixth"))
	assert.Equal(t, []string{"first", "second", "third", "fourth", "fifth", "sixth"}, committed(t, dir))
}

func TestAnotherRunsImmediateOutputIsRefused(t *testing.T) {
	dir := t.TempDir()
	sink := file.Sink[string](dir, file.CommitGap(0)).PartitionBy("k", func(s string) string { return s })
	first := claim(t, sink, "job/out/run-1/0", instance(0, 1, 1, 0))
	require.NoError(t, first.append(first.encode("a")))
	second := claim(t, sink, "job/out/other-1/1", instance(1, 2, 5, 0))
	assert.ErrorContains(t, second.append(second.encode("b")), "already holds k=a/part-")
	_, err := open(t, dir, instance(0, 1, 1, 0)).Prepare(1)
	assert.ErrorContains(t, err, "already holds k=a/part-")
}

func TestHeldRecordsAreNotWrittenUnderAnotherHeader(t *testing.T) {
	held := claim(t, file.Sink[note](t.TempDir()), "lane", instance(0, 1, 1, 0)).encode(note{})
	l := claim(t, file.Sink[note](t.TempDir(), file.WriteAs(file.CSV)), "lane", instance(0, 1, 2, 1))
	assert.ErrorContains(t, l.append(held), "another format or other columns")
}

func TestADamagedLedgerIsNotTakenForAnEmptyOne(t *testing.T) {
	dir := t.TempDir()
	l := claim(t, file.Sink[string](dir, file.CommitGap(0)), "lane", instance(0, 1, 1, 0))
	require.NoError(t, l.append(l.encode("a")))
	require.NoError(t, os.WriteFile(glob(t, dir, ".reprise-lanes/*/*.entry")[0], []byte("nonsense"), 0o600))
	_, err := l.Claim("lane")
	assert.ErrorContains(t, err, ".entry is damaged")
	require.NoError(t, os.Remove(glob(t, dir, ".reprise-lanes/*/*.head")[0]))
	_, err = l.Claim("lane")
	assert.ErrorContains(t, err, "files in it were deleted")
}

func TestASinkWithSenselessOptionsIsRefused(t *testing.T) {
	for want, sink := range map[string]stream.Sink[note]{
		"file.RollAt is 0":      file.Sink[note](os.DevNull, file.RollAt(0)),
		"file.CommitGap is -1s": file.Sink[note](os.DevNull, file.CommitGap(-time.Second)),
		"file.Compress is 9":    file.Sink[note](os.DevNull, file.Compress(9)),
		`the format is "xml"`:   file.Sink[note](os.DevNull, file.WriteAs("xml")),
		"a name and a function": file.Sink[note](os.DevNull).PartitionBy("k", nil),
	} {
		_, err := sink.Open(t.Context(), instance(0, 1, 1, 0))
		assert.ErrorContains(t, err, want)
	}
}
