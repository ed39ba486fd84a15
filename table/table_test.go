package table_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/reprisetest"
	"github.com/reprise-stream/reprise/stream"
	"github.com/reprise-stream/reprise/stream/agg"
	"github.com/reprise-stream/reprise/table"
)

// A rig builds a job with two tasks for each step.
type rig struct {
	*reprisetest.Driver
	job *stream.Job
}

func newRig(t *testing.T, options ...reprisetest.Option) rig {
	return rig{reprisetest.New(t, append(options, reprisetest.Parallelism(2))...), stream.NewJob("test")}
}

// input has only the watermarks that it is given, unless there are options.
func (r rig) input(name string, options ...stream.TimeOption) (*reprisetest.Input[write], stream.Stream[write]) {
	if options == nil {
		options = append(options, stream.SourceWatermarks())
	}
	in := reprisetest.NewInput[write](r.Driver)
	return in, stream.From(r.job, name+" input", in).EventTime(timeOf, 0, options...)
}

func (r rig) table(name string, options ...table.Option) (*reprisetest.Input[write], numbers) {
	in, writes := r.input(name)
	return in, table.FromChanges(changesOf(writes), name, options...)
}

func output[T any](r rig, name string, s stream.Stream[T]) *reprisetest.Output[T] {
	out := reprisetest.NewOutput[T](r.Driver)
	s.To(name, out)
	return out
}

// watch returns a function that lists a table's changes since it was last called.
func watch[K comparable, V any](r rig, t table.Table[K, V]) func() []string {
	out := output(r, "changes", t.Changes())
	return func() (lines []string) {
		for _, c := range out.Take() {
			if c.Deleted {
				lines = append(lines, fmt.Sprintf("%v deleted", c.Key))
			} else {
				lines = append(lines, fmt.Sprintf("%v=%v", c.Key, c.Value))
			}
		}
		return lines
	}
}

func itself(v int) int { return v }

func TestAnOlderRecordOverwritesNeitherARowNorADelete(t *testing.T) {
	r := newRig(t)
	var late stream.Stream[table.Change[int, int]]
	in, rows := r.table("rows", table.Grace(5*time.Second), table.Late(&late))
	changes, lateOut := watch(r, rows), output(r, "late", late)
	r.Start(r.job)
	in.Send(write{1, 7, 10}, write{1, 6, 9}, write{1, 8, 10}, write{1, 0, 12}, write{1, 9, 11})
	assert.Equal(t, []string{"1=7", "1=8", "1 deleted"}, changes())
	in.Send(write{2, 0, 12}, write{2, 5, 11})
	assert.Empty(t, changes(), "a delete counts even if it is ahead of its row")
	in.Watermark(at(16))
	in.Send(write{1, 9, 11})
	assert.EqualValues(t, 4, r.Counter("outdated-records"))

	in.Watermark(at(17))
	r.Rescale(3)
	in.Send(write{1, 9, 11}, write{1, 3, 13})
	assert.Equal(t, []string{"1=3"}, changes())
	assert.Equal(t, []table.Change[int, int]{{Key: 1, Value: 9}}, lateOut.Records())
	assert.EqualValues(t, 1, r.Counter("late-records"))
}

func TestWithoutEventTimeTheLastToArriveWins(t *testing.T) {
	r := newRig(t)
	in := reprisetest.NewInput[write](r.Driver)
	changes := watch(r, table.FromChanges(changesOf(stream.From(r.job, "in", in)), "rows"))
	r.Start(r.job)
	in.Send(write{1, 7, 10}, write{1, 0, 9}, write{1, 5, 8}, write{1, 0, 7})
	assert.Equal(t, []string{"1=7", "1 deleted", "1=5", "1 deleted"}, changes())
	assert.Zero(t, r.StateSize())
}

func TestAChangeWithinAGroupIsOneChangeOfItsResult(t *testing.T) {
	r := newRig(t, reprisetest.Faults())
	in, rows := r.table("rows")
	changes := watch(r, table.Aggregate(rows, "sums", func(_, v int) int { return v / 10 }, agg.Sum(itself)))
	r.Start(r.job)
	in.Send(write{1, 5, 0}, write{1, 7, 1})
	assert.Equal(t, []string{"0=5", "0=7"}, changes())
	in.Send(write{2, 1, 2}, write{2, 2, 3})
	assert.Equal(t, []string{"0=8", "0=9"}, changes())
	in.Send(write{1, 15, 4})
	assert.ElementsMatch(t, []string{"0=2", "1=15"}, changes())
	in.Send(write{2, 0, 5})
	assert.Equal(t, []string{"0 deleted"}, changes())
}

// Every row changes all the time, and stays in its group. A count that is ever
// below the one before it has seen a row taken out and not yet put back.
func TestNoGroupIsEverSeenWithoutOneOfItsRows(t *testing.T) {
	forSeeds(t, 0, func(t *trial) {
		rows := table.From(stream.KeyBy(stream.Union(t.streams[0], t.streams[1]), keyOf), "rows")
		sizes := table.Aggregate(rows, "sizes", func(key int, _ write) int { return key % 2 }, agg.Count[write]())
		out := reprisetest.NewOutput[table.Change[int, int64]](t.d)
		table.Aggregate(sizes, "size", func(int, int64) int { return 0 }, agg.Sum(func(n int64) int64 { return n })).Changes().To("out", out)
		t.play(0)
		var size int64
		for _, c := range out.Records() {
			require.False(t, c.Deleted)
			require.GreaterOrEqual(t, c.Value, size)
			size = c.Value
		}
		require.Positive(t, size)
	})
}

func TestAGroupThatComesBackIsNotDatedBeforeItsDelete(t *testing.T) {
	for _, watermark := range []int{0, 20} {
		r := newRig(t)
		in, rows := r.table("rows", table.Grace(time.Hour))
		out := output(r, "out", table.Aggregate(rows, "sum", func(_, _ int) int { return 0 }, agg.Sum(itself)).Changes())
		r.Start(r.job)
		in.Send(write{1, 5, 1}, write{1, 0, 10})
		in.Watermark(at(watermark))
		in.Send(write{2, 7, 5})
		assert.Equal(t, []time.Time{at(1), at(10), at(10)}, out.Times())
	}
}

func TestAForeignKeyThatComesAndGoesGivesOneRowAndOneDelete(t *testing.T) {
	const none, x = 6, 3
	r := newRig(t, reprisetest.Faults())
	leftIn, left := r.table("left")
	rightIn, right := r.table("right")
	changes := watch(r, table.ForeignJoin(left, right, "join", foreignKey, both))
	r.Start(r.job)
	rightIn.Send(write{x, 42, 0})
	leftIn.Send(write{1, none, 1}, write{1, x, 2}, write{1, none, 3}, write{1, none, 4})
	rightIn.Send(write{x, 43, 5})
	assert.Equal(t, []string{"1=342", "1 deleted"}, changes())
}

func TestRowsThatComeAndGoLeaveTheSameStateAfterTenTimesTheStream(t *testing.T) {
	// A step may keep a number for each key group, which the short stream must fill.
	const short = 5000
	r := newRig(t)
	in, writes := r.input("in")
	rows := table.FromChanges(changesOf(writes), "rows")
	table.ForeignJoin(rows, rows, "foreign", func(v int) (int, bool) { return v, true }, both)
	table.Aggregate(rows, "sums", func(key, _ int) int { return key }, agg.Sum(itself))
	table.LookupAsOf(stream.KeyBy(writes, keyOf), table.VersionsFromChanges(changesOf(writes), "versions", time.Second), "as of",
		func(write, int) int { return 0 })
	r.Start(r.job)
	sent := 0
	sizeAfter := func(keys int) int {
		for sent < keys {
			for _, deletes := range []bool{false, true} {
				for key := sent + 1; key <= sent+short; key++ {
					if deletes {
						in.Queue(write{key, 0, sent + 1})
					} else {
						in.Queue(write{key, key, sent})
					}
				}
				r.Settle()
			}
			sent += short
			in.Watermark(at(sent))
			r.Checkpoint()
		}
		return r.StateSize()
	}
	assert.InEpsilon(t, sizeAfter(short), sizeAfter(10*short), 0.01)
}

func lookUp(w write, row maybe) lookedUp { return lookedUp{w, row.Value} }

func TestALookupSeesTheRowOfItsMomentAndAQuietTableHoldsNothingBack(t *testing.T) {
	for _, broadcast := range []bool{false, true} {
		r := newRig(t)
		rowIn, rows := r.table("rows")
		if broadcast {
			rows = rows.Broadcast()
		}
		recordIn, records := r.input("records")
		found := table.LeftLookup(stream.KeyBy(records, keyOf), rows, "look-up", lookUp)
		seen := stream.Fold(found.Window(stream.Tumbling(10*time.Second)), "seen", func(rows []int, l lookedUp) []int { return append(rows, l.Row) })
		out := output(r, "out", seen)
		r.Start(r.job)
		for i, row := range []int{5, 7, 0} {
			rowIn.Send(write{1, row, i})
			r.Rescale(3 + i)
			recordIn.Send(write{Key: 1})
		}
		recordIn.Watermark(at(9))
		require.Empty(t, out.Records())
		recordIn.Watermark(at(10))
		require.Len(t, out.Records(), 1)
		assert.Equal(t, []int{5, 7, 0}, out.Records()[0].Value)
	}
}

func TestAnIdleStreamDoesNotTakeTheWatermarkOfItsTable(t *testing.T) {
	r := newRig(t)
	_, rows := r.table("rows")
	recordIn, records := r.input("records", stream.IdleAfter(time.Second))
	found := table.LeftLookup(stream.KeyBy(records, keyOf), rows, "look-up", lookUp)
	out := output(r, "out", stream.Count(found.Window(stream.Tumbling(10*time.Second)), "count"))
	r.Start(r.job)
	recordIn.Send(write{At: 1})
	r.Advance(time.Minute)
	recordIn.Send(write{At: 2}, write{At: 10})
	require.Len(t, out.Records(), 1)
	assert.EqualValues(t, 2, out.Records()[0].Value)
}

func TestATableThatHasGoneIdleIsLoadedForGood(t *testing.T) {
	for _, parallelism := range []int{1, 3} {
		r := rig{reprisetest.New(t, reprisetest.Parallelism(parallelism)), stream.NewJob("test")}
		rowIn, writes := r.input("rows", stream.IdleAfter(time.Second))
		rows := table.FromChanges(changesOf(writes), "rows")
		endedIn := reprisetest.NewInput[write](r.Driver)
		ended := output(r, "ended out", table.LeftLookup(stream.KeyBy(stream.From(r.job, "ended", endedIn), keyOf), rows, "of ended", lookUp, table.AfterLoad()))
		recordIn, records := r.input("records")
		found := table.LeftLookup(stream.KeyBy(records, keyOf), rows, "look-up", lookUp, table.AfterLoad())
		counts := output(r, "counts", stream.Count(found.Window(stream.Tumbling(10*time.Second)), "count"))
		r.Start(r.job)
		endedIn.Send(write{Key: 1})
		endedIn.End()
		recordIn.Send(write{Key: 1, At: 1})
		rowIn.Send(write{1, 5, 0})
		require.Empty(t, ended.Records())
		r.Advance(2 * time.Second)
		assert.Equal(t, []lookedUp{{write{Key: 1}, 5}}, ended.Records(), "a stream that has ended is let through")

		rowIn.Send(write{1, 6, 1})
		r.Rescale(2)
		recordIn.Watermark(at(10))
		assert.Len(t, counts.Records(), 1, "a table that wakes up holds nothing back")
	}
}

func TestALookupAsOfWaitsForBothWatermarksAndHasItsHistory(t *testing.T) {
	r := newRig(t)
	versionIn, writes := r.input("versions")
	recordIn, records := r.input("records")
	var lateVersions, lateRecords stream.Stream[write]
	versions := table.Versions(stream.KeyBy(writes, keyOf), "versions", 10*time.Second, table.Late(&lateVersions))
	out := output(r, "out", table.LookupAsOf(stream.KeyBy(records, keyOf), versions, "as of",
		func(_, version write) int { return version.Value }, table.Late(&lateRecords)))
	late := output(r, "late", stream.Union(lateVersions, lateRecords))
	r.Start(r.job)
	recordIn.Send(write{At: 5})
	recordIn.Watermark(at(100))
	versionIn.Send(write{0, 1, 1}, write{0, 3, 25})
	versionIn.Watermark(at(5))
	versionIn.Send(write{0, 2, 5})
	require.Empty(t, out.Take())
	versionIn.Watermark(at(30))
	assert.Equal(t, []int{2}, out.Take())

	recordIn.Send(write{At: 25}, write{At: 20}, write{At: 19})
	assert.Equal(t, []int{3, 2}, out.Take())
	versionIn.Send(write{0, 9, 4}, write{0, 4, 6})
	recordIn.Send(write{At: 20})
	assert.Equal(t, []int{4}, out.Take(), "an old version that is in force within the history is taken")
	assert.Equal(t, []write{{At: 19}, {0, 9, 4}}, late.Records())
	assert.EqualValues(t, 2, r.Counter("late-records"))
}

func TestATableOfWindowsFollowsRevisionsRetractionsAndRetention(t *testing.T) {
	r := newRig(t)
	in, writes := r.input("in")
	counts := stream.Count(stream.KeyBy(writes, keyOf).Window(stream.Session(5*time.Second)).EmitRevisions(), "count")
	out := output(r, "out", table.FromWindows(counts, "windows", table.Retain(time.Minute)).Changes())
	latest := watch(r, table.FromResults(counts, "latest"))
	r.Start(r.job)
	in.Send(write{At: 0}, write{At: 8}, write{At: 4})
	want := map[table.WindowKey[int]]int64{{Window: stream.Window{Start: at(0), End: at(13)}}: 3}
	assert.Equal(t, want, apply(t, out.Records()))
	assert.Equal(t, []string{"0=1", "0=1", "0=3"}, latest())
	in.Watermark(at(73))
	assert.Equal(t, want, apply(t, out.Records()))
	in.Watermark(at(74))
	assert.Empty(t, apply(t, out.Records()))
}

func TestARowOnWhichAFunctionPanicsCountsAsAbsent(t *testing.T) {
	fussy := func(v int) int {
		if v == 13 {
			panic("unlucky")
		}
		return v
	}
	for name, derive := range map[string]func(numbers) numbers{
		"map": func(t numbers) numbers { return table.Map(t, func(_, v int) int { return fussy(v) }) },
		"group": func(t numbers) numbers {
			return table.Aggregate(t, "sum", func(k, v int) int { fussy(v); return k }, agg.Sum(itself))
		},
		"foreign key": func(t numbers) numbers {
			return table.ForeignJoin(t, t, "join", func(v int) (int, bool) { fussy(v); return 1, true }, func(l, _ int) int { return l })
		},
	} {
		r := newRig(t)
		dead := reprisetest.NewOutput[stream.DeadLetter](r.Driver)
		r.job.DeadLetters("dead", dead)
		in, rows := r.table("rows")
		out := output(r, "out", derive(rows).Changes())
		r.Start(r.job)
		in.Send(write{1, 5, 0}, write{1, 13, 1})
		assert.Empty(t, apply(t, out.Records()), name)
		in.Send(write{1, 7, 2})
		assert.Equal(t, map[int]int{1: 7}, apply(t, out.Records()), name)
		assert.Len(t, dead.Records(), 1, name)
	}
}

func TestAPanicInAnAggregatorEndsAJobWithDeadLetters(t *testing.T) {
	r := newRig(t, reprisetest.MayFail())
	r.job.DeadLetters("dead", reprisetest.NewOutput[stream.DeadLetter](r.Driver))
	in, rows := r.table("rows")
	table.Aggregate(rows, "sums", func(_, _ int) string { return "all" }, agg.Sum(func(int) int { panic("unlucky") }))
	r.Start(r.job)
	in.Send(write{1, 5, 0})
	assert.ErrorContains(t, r.Err(), `step "sums": revising group "all": panic: unlucky`)
}

func TestMistakesAreReportedBeforeTheJobRuns(t *testing.T) {
	type keyed = stream.Keyed[int, write]
	value := func(w write) int { return w.Value }
	for want, build := range map[string]func(timed, untimed keyed){
		"does not take the option Retain": func(k, _ keyed) { table.From(k, "mine", table.Retain(time.Hour)) },
		"Grace of -1s is negative":        func(k, _ keyed) { table.From(k, "mine", table.Grace(-time.Second)) },
		"Late was given":                  func(k, _ keyed) { table.From(k, "mine", table.Late(new(stream.Stream[int]))) },
		"history of -1s is negative":      func(k, _ keyed) { table.Versions(k, "mine", -time.Second) },
		"its input needs EventTime":       func(_, k keyed) { table.Versions(k, "mine", 0) },
		"its stream needs EventTime": func(timed, k keyed) {
			table.LookupAsOf(k, table.Versions(timed, "versions", 0), "mine", func(w, _ write) write { return w })
		},
		"needs Add, Subtract and Result": func(k, _ keyed) {
			table.Aggregate(table.From(k, "rows"), "mine", func(int, write) int { return 0 }, agg.Max(value))
		},
		"Retain needs results with event time": func(_, k keyed) {
			table.FromWindows(stream.Count(k.Running(), "count"), "mine", table.Retain(time.Hour))
		},
		"call Store on it first": func(k, _ keyed) { table.From(k, "rows").Filter(func(int, write) bool { return true }).View() },
		"more than one OrderedView": func(k, _ keyed) {
			rows := table.From(k, "mine")
			rows.OrderedView(func(a, b int) int { return a - b })
			rows.OrderedView(func(a, b int) int { return b - a })
		},
		"with keys of type string to view": func(k, _ keyed) {
			state := stream.NewValueState[int]("state")
			table.ViewState[string](stream.Process(k, "mine", func(*stream.Context[int, int], write) error { return nil }, state), state)
		},
		"as Process returned it": func(k, _ keyed) {
			table.ViewState[int](stream.Count(k.Running(), "mine"), stream.NewValueState[int]("state"))
		},
	} {
		r := rig{reprisetest.New(nil), stream.NewJob("test")}
		_, timed := r.input("timed")
		build(stream.KeyBy(timed, keyOf), stream.KeyBy(stream.From(r.job, "untimed", reprisetest.NewInput[write](r.Driver)), keyOf))
		r.Start(r.job)
		assert.ErrorContains(t, errors.Join(r.Err(), r.Close()), want)
	}
}
