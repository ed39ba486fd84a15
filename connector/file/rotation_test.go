package file_test

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/reprisetest"
	"github.com/reprise-stream/reprise/stream"
)

func upTo(n int) (ids []int) {
	for id := range n {
		ids = append(ids, id)
	}
	return ids
}

func TestFilesThatWereRotatedUnseenAreRead(t *testing.T) {
	for _, tasks := range []int{2, 3} {
		w := newWatch(t, reprisetest.Parallelism(3))
		w.put("app.log.9", lines(99))
		require.NoError(t, os.Chtimes(w.path("app.log.9"), time.Time{}, time.Now().Add(-time.Hour)))
		w.put("app.log", lines(0, 1))
		w.start("app.log").wait(1)
		w.Checkpoint()
		w.add("app.log", lines(2))
		w.rename("app.log", "app.log.5")
		w.rename("app.log.9", "app.log.10")
		for id, name := range []string{"app.log.1", "app.log.2", "app.log.3", "app.log-20240304", "app.log"} {
			w.put(name, lines(3+id))
		}
		w.put("app.log.4.gz", gzipped(t, lines(8)))
		w.put("app.log.6", w.text("app.log.5"))
		w.put("app.log.bak", lines(98))
		w.put("app.log.1.bak", lines(97))
		w.Crash()
		if tasks != 3 {
			w.Rescale(tasks)
		}
		w.wait(30)
		w.Crash()
		w.expect(upTo(9)...)
	}
}

func TestAFileThatWasRotatedEmptyIsRead(t *testing.T) {
	w := newWatch(t, reprisetest.Parallelism(2))
	w.put("app.log", "")
	w.start("app.log").wait(2)
	w.rename("app.log", "app.log.1")
	w.put("app.log", lines(2))
	w.wait(2)
	w.add("app.log.1", lines(1))
	w.wait(2)
	w.expect(1, 2)
}

func TestTheCutoffForRotatedFilesLeavesEventTimeAlone(t *testing.T) {
	w := newWatch(t, reprisetest.Parallelism(2))
	w.use("*.log")
	job, out := stream.NewJob("count"), reprisetest.NewOutput[stream.Result[struct{}, int64]](w.Driver)
	in := stream.From(job, "in", w.spy).EventTime(func(n note) time.Time { return time.Unix(n.ID, 0) }, 0)
	stream.Count(in.Window(stream.Tumbling(10*time.Second)), "count").To("out", out)
	w.Start(job)
	w.wait(5)
	w.put("a.log", lines(1, 2, 25))
	w.wait(15)
	require.Len(t, out.Records(), 1)
	assert.EqualValues(t, 2, out.Records()[0].Value)
}

func TestAFileThatIsGoneAfterARestartIsOneWarning(t *testing.T) {
	w := newWatch(t).start("*")
	w.put("a", lines(1))
	w.wait(12)
	w.remove("a")
	for range 2 {
		w.Rescale(2)
		w.wait(5)
		assert.Equal(t, 1, strings.Count(w.spy.log.String(), "a followed file is gone"))
	}
}

func TestANewFileThatBeginsWithAGoneOnesOnlyLineIsReadWhole(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("inodes are known only on Linux")
	}
	w := newWatch(t).start("*")
	w.put("a", lines(1))
	w.put("c", lines(5))
	w.wait(2)
	w.remove("a")
	w.put("b", lines(1, 2))
	w.add("c", lines(6))
	w.rename("c", "d")
	w.Rescale(2)
	w.wait(15)
	w.expect(1, 1, 2, 5, 6)
}

func TestAFileThatComesBackIsReadOn(t *testing.T) {
	w := newWatch(t).start("*")
	w.put("a", lines(1, 2))
	w.wait(13)
	w.rename("a", "../a")
	w.wait(500)
	w.Rescale(2)
	w.rename("../a", "a")
	w.wait(2)
	w.add("a", lines(3))
	w.wait(2)
	w.expect(1, 2, 3)
}

func TestOnlySoManyGoneFilesAreRemembered(t *testing.T) {
	w := newWatch(t, reprisetest.Parallelism(1)).start("*")
	for id := range 1010 {
		w.put(fmt.Sprint(id), lines(id))
	}
	w.wait(12)
	for id := range 1010 {
		w.remove(fmt.Sprint(id))
	}
	w.wait(3)
	assert.Equal(t, 1000, w.splits())
}

func TestAReplacementIsReadAgainOnlyIfItsLinesDiffer(t *testing.T) {
	text := lines(upTo(2000)...)
	edited := strings.Replace(text, ":500}", ":-50}", 1)
	for replacement, want := range map[string]int{edited: 4000, edited + lines(2000): 4001, text: 2000, text + lines(2000): 2001} {
		for _, quiet := range []int{2, 12} {
			w := newWatch(t, reprisetest.Parallelism(2)).start("*")
			w.put("a", text)
			w.wait(quiet)
			w.put(".new", replacement)
			w.rename(".new", "a")
			w.wait(25)
			w.Rescale(3)
			w.add("a", lines(3000))
			w.wait(15)
			assert.Len(t, w.out.Records(), want+1)
		}
	}
}

func TestTheHoleThatATruncationLeavesIsSkipped(t *testing.T) {
	w := newWatch(t).start("app.log*")
	writer, err := os.Create(w.path("app.log"))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, writer.Close()) })
	ids := upTo(24_000)
	for round := range 6 {
		_, err := writer.WriteString(lines(ids[4000*round:][:4000]...))
		require.NoError(t, err)
		w.wait(2)
		w.Rescale(1 + round%2)
		switch round {
		case 1:
			w.put("app.log.1", w.text("app.log"))
			w.put("app.log", "")
		case 3:
			_, err := writer.WriteString(lines(24_000))
			require.NoError(t, err)
			w.put("app.log.2.gz", gzipped(t, w.text("app.log")))
			w.put("app.log", "")
		}
	}
	w.wait(15)
	w.expect(upTo(24_001)...)
}

func TestACompressionThatStallsIsWaitedFor(t *testing.T) {
	text := lines(upTo(5000)...)
	packed := gzipped(t, text)
	for _, cut := range []int{5, 15, len(packed) / 2} {
		for _, rotation := range []bool{false, true} {
			w := newWatch(t).start("*")
			if rotation {
				w.put("a", text)
				w.wait(2)
			}
			w.put("a.gz", packed[:cut])
			w.wait(30)
			w.Crash()
			w.add("a.gz", packed[cut:])
			if rotation {
				w.remove("a")
			} else {
				assert.Contains(t, w.spy.log.String(), "cut short")
			}
			w.wait(15)
			w.expect(upTo(5000)...)
		}
	}
}
