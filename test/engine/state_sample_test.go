package engine_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/internal/testutil/statetest"
	"github.com/reprise-stream/reprise/stream"
	"github.com/reprise-stream/reprise/stream/agg"
	"github.com/reprise-stream/reprise/table"
)

// Each folder in testdata/jobs is what a released version stored halfway through
// sampleJob. They are never rewritten: a new format gets a new folder.
var newSample = flag.String("new-sample", "", "add a sample of this name to testdata/jobs")

const sampleStop, sampleTotal = 45, 100

// sampleJob has steps with every kind of state. Its output does not depend on timing.
func sampleJob(feed *statetest.Feed, out *statetest.HeldLines) *stream.Job {
	job := stream.NewJob("sample")
	numbers := stream.From(job, "numbers", feed).EventTime(func(n int64) time.Time { return time.Unix(n, 0) }, 0)
	keyed := stream.KeyBy(numbers, func(n int64) int64 { return n % 8 })
	count := func(name string, windows stream.Windows) stream.Stream[string] {
		return statetest.Labelled(name, stream.Count(keyed.Window(windows), name))
	}
	stream.Union(
		statetest.Labelled("tally", statetest.Tally{Keys: 8}.Step(numbers, "tally")),
		statetest.Labelled("collections", collections(keyed)),
		statetest.Labelled("first", stream.Deduplicate(keyed, "first", stream.EventTTL(time.Hour))),
		count("tumbling", stream.Tumbling(30*time.Second)),
		count("hopping", stream.Hopping(30*time.Second, 10*time.Second)),
		count("sliding", stream.Sliding(20*time.Second)),
		count("session", stream.Session(10*time.Second)),
		count("counting", stream.Counting(4)),
		statetest.Labelled("join", stream.Join(keyed, keyed, "join", stream.Within(10*time.Second), func(l, r int64) [2]int64 { return [2]int64{l, r} })),
		statetest.Labelled("as of", table.LookupAsOf(keyed, table.Versions(keyed, "versions", time.Minute), "as of", func(n, version int64) int64 { return n + version })),
		statetest.Labelled("running", stream.Count(keyed.Running().EmitFinal(), "running")),
		statetest.Labelled("tables", table.Lookup(keyed, joinedSums(numbers), "look-up", func(n, sum int64) [2]int64 { return [2]int64{n, sum} }, table.AfterLoad())),
	).To("lines", out)
	return job
}

// joinedSums depends on rows, deletes and foreign keys from both sides of the stop.
func joinedSums(numbers stream.Stream[int64]) table.Table[int64, int64] {
	type change = table.Change[int64, int64]
	add := func(l, r int64) int64 { return l + r }
	rows := table.FromChanges(stream.Map(numbers, func(n int64) change { return change{Key: n / 2, Value: n, Deleted: n%5 == 4} }), "rows")
	foreign := table.ForeignJoin(rows, rows, "foreign", func(n int64) (int64, bool) { return n * 7 % (sampleTotal / 2), true }, add)
	return table.Aggregate(table.Join(foreign, rows, "both", add), "sums",
		func(key, _ int64) int64 { return key % 8 }, agg.Sum(func(n int64) int64 { return n }))
}

// collections writes what a key has seen, an hour after its first number.
func collections(keyed stream.Keyed[int64, int64]) stream.Stream[string] {
	list, squares := stream.NewListState[int64]("list"), stream.NewMapState[int64, int64]("squares")
	return stream.Process(keyed, "collections", func(c *stream.Context[int64, string], n int64) error {
		if n == c.Key() {
			c.SetTimer(c.Time().Add(time.Hour))
		}
		list.Append(c, n)
		squares.Put(c, n, n*n)
		return nil
	}, list, squares, stream.OnTimer(func(c *stream.Context[int64, string], _ stream.Timer) error {
		for n := range list.All(c) {
			square, _ := squares.Get(c, n)
			c.Emit(fmt.Sprint(n, square))
		}
		return nil
	}))
}

func writeSample(t *testing.T, root string) string {
	require.NoDirExists(t, root)
	f := jobFoldersIn(root)
	f.stopAt(t, sampleStop, f.config(2), func(feed *statetest.Feed, _ string) *stream.Job { return sampleJob(feed, &statetest.HeldLines{}) })
	require.NoError(t, os.Remove(filepath.Join(f.state, "lock")))
	return root
}

func TestJobsStoredByEveryVersionGoOn(t *testing.T) {
	if *newSample != "" {
		writeSample(t, filepath.Join("..", "..", "testdata", "jobs", *newSample))
	}
	samples, err := filepath.Glob(filepath.Join("..", "..", "testdata", "jobs", "*"))
	require.NoError(t, err)
	require.NotEmpty(t, samples)
	var unbroken statetest.HeldLines
	statetest.Finish(t, sampleJob(wholeFeed(sampleTotal), &unbroken), jobFoldersIn(t.TempDir()).config(1))

	for _, sample := range append(samples, writeSample(t, filepath.Join(t.TempDir(), "this build"))) {
		t.Run(filepath.Base(sample), func(t *testing.T) {
			f := jobFoldersIn(t.TempDir())
			require.NoError(t, os.CopyFS(f.root, os.DirFS(sample)))
			var resumed, restored statetest.HeldLines
			statetest.Finish(t, sampleJob(wholeFeed(sampleTotal), &resumed), f.config(2))
			require.ElementsMatch(t, unbroken.Committed, resumed.Committed)
			statetest.Finish(t, sampleJob(wholeFeed(sampleTotal), &restored), f.restoring(t, 3))
			require.ElementsMatch(t, unbroken.Committed, restored.Committed)
		})
	}
}
