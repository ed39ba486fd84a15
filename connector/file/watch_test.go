package file_test

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/connector/file"
	"github.com/reprise-stream/reprise/reprisetest"
	"github.com/reprise-stream/reprise/stream"
)

// A watch is a folder, and a job that looks at it every second.
type watch struct {
	*reprisetest.Driver
	t   *testing.T
	dir string
	out *reprisetest.Output[note]
	spy *spy
}

// A spy is a source that shows a test what its tasks know.
type spy struct {
	stream.Source[note]
	known map[int]func() []stream.Progress
	// unpositioned hides where splits ended, which checkpoints of position version 1 do not hold.
	unpositioned bool
	log          strings.Builder
}

func (s *spy) Open(ctx context.Context, instance stream.Instance) (stream.Reader[note], error) {
	known := instance.Known
	instance.Logger = slog.New(slog.NewTextHandler(&s.log, nil))
	s.known[instance.Subtask], instance.Known = known, func() []stream.Progress {
		splits := known()
		for i, split := range splits {
			if s.unpositioned && split.Ended && !strings.Contains(string(split.Position), "/") {
				splits[i].Position = nil
			}
		}
		return splits
	}
	return s.Source.Open(ctx, instance)
}

func newWatch(t *testing.T, options ...reprisetest.Option) *watch {
	w := &watch{Driver: reprisetest.New(t, options...), t: t, dir: filepath.Join(t.TempDir(), "in")}
	require.NoError(t, os.Mkdir(w.dir, 0o700))
	w.spy = &spy{known: map[int]func() []stream.Progress{}}
	return w
}

func (w *watch) use(pattern string, options ...file.SourceOption) {
	w.spy.Source = file.Source[note](w.path(pattern), append(options, file.Watch(time.Second))...)
}

func (w *watch) start(pattern string, options ...file.SourceOption) *watch {
	w.use(pattern, options...)
	w.out = startReading(w.Driver, w.spy)
	return w
}

func (w *watch) path(name string) string { return filepath.Join(w.dir, name) }

func (w *watch) put(name, text string) {
	require.NoError(w.t, os.WriteFile(w.path(name), []byte(text), 0o600))
}

func (w *watch) add(name, text string) {
	f, err := os.OpenFile(w.path(name), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	require.NoError(w.t, err)
	_, err = f.WriteString(text)
	require.NoError(w.t, err)
	require.NoError(w.t, f.Close())
}

func (w *watch) text(name string) string {
	data, err := os.ReadFile(w.path(name))
	require.NoError(w.t, err)
	return string(data)
}

func (w *watch) rename(from, to string) { require.NoError(w.t, os.Rename(w.path(from), w.path(to))) }
func (w *watch) remove(name string)     { require.NoError(w.t, os.Remove(w.path(name))) }
func (w *watch) wait(seconds int)       { w.Advance(time.Duration(seconds) * time.Second) }

func (w *watch) expect(ids ...int) {
	w.t.Helper()
	var got []int
	for _, n := range w.out.Records() {
		got = append(got, int(n.ID))
	}
	slices.Sort(got)
	require.Equal(w.t, ids, got)
}

func (w *watch) splits() (n int) {
	for _, known := range w.spy.known {
		n += len(known())
	}
	return n
}

func lines(ids ...int) (text string) {
	for _, id := range ids {
		text += fmt.Sprintf("{\"id\":%d}\n", id)
	}
	return text
}

func TestEachLineIsReadOnceThroughARotation(t *testing.T) {
	for name, rotate := range map[string]func(w *watch){
		"rename":          func(w *watch) { w.rename("app.log", "app.log.1") },
		"copy and cut":    func(w *watch) { w.put("app.log.1", w.text("app.log")); w.put("app.log", "") },
		"compress":        func(w *watch) { w.put("app.log.1.gz", gzipped(w.t, w.text("app.log"))); w.remove("app.log") },
		"copy, look, cut": func(w *watch) { w.put("app.log.1", w.text("app.log")); w.wait(3); w.put("app.log", "") },
	} {
		for _, pattern := range []string{"*", "app.log"} {
			for _, down := range []bool{false, true} {
				t.Run(fmt.Sprint(name, pattern, down), func(t *testing.T) {
					w := newWatch(t, reprisetest.Parallelism(3))
					w.add("app.log", lines(1, 2))
					w.start(pattern)
					w.expect(1, 2)
					w.add("app.log", lines(3))
					rotate(w)
					w.add("app.log", lines(4))
					w.Crash()
					if down {
						w.Rescale(2)
					}
					w.wait(30)
					w.Crash()
					w.expect(1, 2, 3, 4)
				})
			}
		}
	}
}

func TestRandomWritesRotationsAndFailuresGiveEachLineOnce(t *testing.T) {
	for seed := range uint64(6) {
		random, name := rand.New(rand.NewPCG(seed, 0)), []string{"app.log", "app.csv"}[seed%2]
		w := newWatch(t, reprisetest.Parallelism(2), reprisetest.Faults(), reprisetest.Seed(seed))
		var want []int
		header, format := []string{"", "id,text\n"}[seed%2], []string{"{\"id\":%d,\"text\":%q}\n", "%d,%q\n"}[seed%2]
		w.put(name, header)
		w.start([]string{"*", name, "app*"}[seed%3], file.Stripes(1+int(seed/2%3)))
		for step := range 25 {
			text := ""
			for range 1 + random.IntN(30) {
				want, text = append(want, len(want)), text+fmt.Sprintf(format, len(want), strings.Repeat("x", random.IntN(1000)))
			}
			cut := random.IntN(len(text))
			w.add(name, text[:cut])
			w.wait(random.IntN(3))
			w.add(name, text[cut:])
			w.wait(1 + random.IntN(2)*random.IntN(12))
			switch old := fmt.Sprint(name, ".", step); random.IntN(10) {
			case 0:
				w.rename(name, old)
				w.put(name, header)
			case 1:
				w.put(old, w.text(name))
				w.put(name, header)
			case 2:
				w.put(old+".gz", gzipped(t, w.text(name)))
				w.put(name, header)
			case 3:
				w.Rescale(1 + random.IntN(4))
			case 4:
				w.Checkpoint()
			case 5, 6:
				w.Crash()
			}
		}
		w.wait(30)
		w.expect(want...)
	}
}

func TestAFileThatGrowsWhileTheJobIsDownIsReadOn(t *testing.T) {
	w := newWatch(t).start("")
	w.put("a.jsonl", lines(1))
	w.put("b.jsonl.gz", gzipped(t, lines(2)))
	w.put(".hidden.jsonl", lines(9))
	w.wait(20)
	w.add("a.jsonl", lines(3))
	w.add("b.jsonl.gz", gzipped(t, lines(4)))
	w.Rescale(2)
	w.expect(1, 2, 3, 4)
}

func TestALastLineWaitsForItsEnd(t *testing.T) {
	w := newWatch(t).start("*")
	w.put("a.csv", "text,id\na,1\nb,12")
	w.put("b.csv", "text,id\nc,67")
	w.wait(10)
	w.expect(1)
	w.add("a.csv", "345")
	w.add("b.csv", "89")
	w.wait(10)
	w.expect(1)
	w.wait(1)
	w.expect(1, 6789, 12345)
	w.Rescale(2)
	w.wait(30)
	w.add("a.csv", "\nd,2")
	w.add("b.csv", "\r\n")
	w.wait(30)
	w.expect(1, 2, 6789, 12345)
}

func TestCompressedDataWaitsForItsEnd(t *testing.T) {
	want, text := notes(2000)
	for _, packed := range []string{gzipped(t, text), zstandard(t, text)} {
		w := newWatch(t).start("*")
		for piece := range slices.Chunk([]byte(packed), len(packed)/3) {
			w.add("a", string(piece))
			w.wait(5)
		}
		w.wait(10)
		w.Crash()
		assert.Equal(t, want, w.out.Records())
	}
}

func TestTheRestOfALineThatWasTakenIsABadRecord(t *testing.T) {
	w := newWatch(t)
	w.use("*")
	out, letters := startWithLetters(w.Driver, w.spy)
	w.out = out
	w.put("a.csv", "id,text\n1,a\n2,b")
	w.wait(11)
	w.add("a.csv", "3,")
	w.wait(1)
	w.add("a.csv", "c\n4,d\n")
	w.wait(1)
	w.Crash()
	w.expect(1, 2, 4)
	require.Len(t, letters.Records(), 1)
	assert.Equal(t, w.path("a.csv:3"), letters.Records()[0].Place)
	assert.Contains(t, letters.Records()[0].Cause, "the rest of a line")
}

func TestOtherFilesAreNotTakenForOneThatWasRead(t *testing.T) {
	w := newWatch(t, reprisetest.Parallelism(2)).start("*")
	w.put("a", lines(1, 2))
	w.wait(1)
	w.put("a", lines(3, 4, 5)) // the same inode
	w.wait(3)
	w.remove("a")
	w.put("a", lines(3, 6, 7, 8)) // the same first line
	w.wait(3)
	w.expect(1, 2, 3, 3, 4, 5, 6, 7, 8)

	w = newWatch(t, reprisetest.Parallelism(2)).start("*")
	w.put("a", lines(1))
	w.put("twin", lines(1))
	require.NoError(t, os.Symlink("a", w.path("link")))
	w.wait(12)
	w.expect(1, 1)
	w.remove("twin")
	w.put("later", lines(1))
	require.NoError(t, os.Chtimes(w.path("later"), time.Time{}, time.Now().Add(time.Minute)))
	w.wait(12)
	w.expect(1, 1, 1)
}

func TestAFileThatLeavesTheFolderIsReadToItsEndAndForgotten(t *testing.T) {
	w := newWatch(t, reprisetest.Parallelism(2)).start("*")
	w.put("a", lines(1))
	w.put("b", lines(2))
	w.put("c", lines(3))
	w.wait(1)
	w.Rescale(3)
	w.wait(1)
	assert.Equal(t, 3, w.splits())
	w.add("a", lines(4))
	w.rename("a", "../a")
	w.remove("b")
	w.wait(1)
	w.add("../a", lines(5))
	w.wait(15)
	w.expect(1, 2, 3, 4, 5)
	assert.Equal(t, 3, w.splits())
	w.wait(600)
	assert.Equal(t, 1, w.splits())
	assert.Empty(t, w.spy.log.String())
}

func TestACopyAndCutDuringAReadLosesNothing(t *testing.T) {
	want, text := notes(4000)
	w := newWatch(t)
	w.put("app.log", text)
	w.start("app.log", hundredLinesASecond(w.Driver))
	w.put("app.log.1", text)
	w.put("app.log", strings.Repeat("\n", len(text)))
	w.wait(45)
	assert.Equal(t, want, w.out.Records())
}

func TestWhatCannotBeFollowedIsAnError(t *testing.T) {
	for want, harm := range map[string]func(w *watch){
		"a begins as it did, but lines that were read have been cut off": func(w *watch) { w.put("a", lines(1, 2)) },
		"b.csv: its first record was read without":                       func(w *watch) { w.add("b.csv", "5\n") },
		"c: it is a zip archive":                                         func(w *watch) { w.put("c", "PK\x03\x04") },
	} {
		for _, down := range []bool{false, true} {
			w := newWatch(t, reprisetest.MayFail()).start("*")
			w.put("a", lines(1, 2, 3))
			w.put("b.csv", "text,id\na,4")
			w.wait(11)
			harm(w)
			if down {
				w.Rescale(2)
			}
			w.wait(11)
			assert.ErrorContains(t, w.Err(), want)
		}
	}
	for _, pattern := range []string{"misspelt", "misspelt/*/*.csv"} {
		_, err := read(t, filepath.Join(t.TempDir(), pattern), file.Watch(time.Second))
		assert.ErrorContains(t, err, "misspelt: no such file")
	}
}

func TestLostLinesEndTheJobOnceACheckpointKnowsOfThem(t *testing.T) {
	lose := func(options ...file.SourceOption) *watch {
		w := newWatch(t, reprisetest.MayFail())
		t.Chdir(w.dir)
		w.dir = "."
		w.start("*", options...)
		w.put("a", lines(1)+`{"id":2}`)
		w.wait(1)
		w.put("a", "")
		w.wait(5)
		require.NoError(t, w.Err())
		return w
	}
	w := lose()
	w.Checkpoint()
	w.wait(1)
	assert.ErrorContains(t, w.Err(), "a was removed, cut or overwritten before all of its 17 bytes were read")

	w = lose(file.SkipLost("a"))
	w.Checkpoint()
	w.put("a", lines(3))
	w.wait(5)
	require.NoError(t, w.Err())
	w.expect(1, 3)
}

func TestFilesThatWereListedByNameAreFollowedFromWhereTheyWere(t *testing.T) {
	for _, unpositioned := range []bool{false, true} {
		w := newWatch(t, reprisetest.Parallelism(3))
		_, text := notes(300)
		w.put("slow", text)
		w.put("a", lines(1001))
		w.put("b", `{"id":1002}`)
		w.spy.Source = file.Source[note](w.path("*"), file.Stripes(2), hundredLinesASecond(w.Driver))
		w.out = startReading(w.Driver, w.spy)

		w.use("*", file.Stripes(2))
		w.spy.unpositioned = unpositioned
		w.Rescale(2)
		w.wait(1)
		w.add("a", lines(1003))
		w.add("slow", lines(1004))
		w.rename("a", "c")
		w.Rescale(4)
		w.wait(30)
		var want []int
		for id := range 300 {
			want = append(want, id)
		}
		w.expect(append(want, 1001, 1002, 1003, 1004)...)
	}
}

func TestOnlyAFileThatGrowsHoldsEventTimeBack(t *testing.T) {
	w := newWatch(t)
	w.use("*")
	job, out := stream.NewJob("count"), reprisetest.NewOutput[stream.Result[struct{}, int64]](w.Driver)
	in := stream.From(job, "in", w.spy).EventTime(func(n note) time.Time { return time.Unix(n.ID, 0) }, 0)
	stream.Count(in.Window(stream.Tumbling(10*time.Second)), "count").To("out", out)
	w.put("old", lines(1))
	w.put("slow", lines(2))
	w.Start(job)
	w.add("slow", lines(3))
	w.put("fast", lines(4, 25))
	w.wait(5)
	w.add("slow", lines(5))
	w.wait(5)
	assert.Empty(t, out.Records())
	w.wait(10)
	require.Len(t, out.Records(), 1)
	assert.EqualValues(t, 5, out.Records()[0].Value)
}

func TestASlowLookLeavesTimeToRead(t *testing.T) {
	var now time.Duration
	in := instance(0, 1, 1, 0)
	in.Elapsed = func() time.Duration { now += time.Second; return now }
	r, err := file.Source[note](t.TempDir(), file.Watch(time.Second)).Open(t.Context(), in)
	require.NoError(t, err)
	began := now
	listing, err := r.Splits()
	require.NoError(t, err)
	assert.Greater(t, listing.Retry, now-began)
	require.NoError(t, r.Close())
}
