package window_test

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/encoding"
	"github.com/reprise-stream/reprise/reprisetest"
	"github.com/reprise-stream/reprise/stream"
	"github.com/reprise-stream/reprise/stream/agg"
)

// start runs build on a stream with no delay in its watermarks.
func start[Out any](d *reprisetest.Driver, build func(stream.Keyed[string, event]) stream.Stream[Out]) (
	*reprisetest.Input[event], *reprisetest.Output[Out],
) {
	in, out, job := reprisetest.NewInput[event](d), reprisetest.NewOutput[Out](d), stream.NewJob("test")
	build(stream.KeyBy(stream.From(job, "in", in).EventTime(timeOf, 0), keyOf)).To("out", out)
	d.Start(job)
	return in, out
}

type count = stream.Result[string, int64]

func TestTenTimesTheStreamLeavesTheSameState(t *testing.T) {
	const period = 264 // a multiple of every shape's size
	for _, s := range shapes() {
		for name, policy := range map[string]func(windowed) windowed{
			"final": windowed.EmitFinal, "revisions": windowed.EmitRevisions,
			"intervals": func(w windowed) windowed { return w.EmitEvery(time.Minute) },
		} {
			t.Run(s.name+"/"+name, func(t *testing.T) {
				d := reprisetest.New(t, reprisetest.Parallelism(2))
				in, _ := start(d, func(k stream.Keyed[string, event]) stream.Stream[count] {
					return stream.Count(policy(k.Window(s.windows).Grace(2*s.unit)), "count")
				})
				sent := 0
				sizeAfter := func(records int) int {
					for ; sent < records*5; sent += 5 {
						// One key lasts, and the others come and go.
						at := time.Duration(sent) * s.unit
						in.Queue(event{Key: "steady", At: at}, event{Key: strconv.Itoa(sent / 10), At: at})
					}
					d.Settle()
					d.Advance(time.Minute)
					d.Checkpoint()
					return d.StateSize()
				}
				short := sizeAfter(period)
				assert.Positive(t, short)
				assert.Equal(t, short, sizeAfter(10*period))
			})
		}
	}
}

// counted is agg.Count, with a tally of the calls that it gets.
func counted(adds, merges *int) agg.Aggregator[event, int64, int64] {
	a := agg.Count[event]()
	a.Add = func(n int64, _ event) int64 { *adds++; return n + 1 }
	a.Merge = func(n, m int64) int64 { *merges++; return n + m }
	return a
}

func TestTheWorkOfOverlappingWindowsDoesNotGrowWithTheOverlap(t *testing.T) {
	const records = 3000
	for _, overlap := range []time.Duration{2, 30, 1000} {
		for _, windows := range []stream.Windows{stream.Hopping(overlap*second, second), stream.Sliding(overlap * second)} {
			var adds, merges int
			d := reprisetest.New(t)
			in, out := start(d, func(k stream.Keyed[string, event]) stream.Stream[count] {
				return stream.Aggregate(k.Window(windows), "count", counted(&adds, &merges))
			})
			for at := range time.Duration(records) {
				in.Queue(event{At: at * second})
			}
			d.Finish()
			assert.Equal(t, records, adds)
			assert.LessOrEqual(t, merges, 3*records+2*len(out.Records()), "%v", windows)
		}
	}
}

func TestARecordCausesNoAllocation(t *testing.T) {
	const records = 5000
	for _, s := range shapes() {
		for name, policy := range map[string]func(windowed) windowed{"final": windowed.EmitFinal, "revisions": windowed.EmitRevisions} {
			d, sent := reprisetest.New(t), 0
			in, _ := start(d, func(k stream.Keyed[string, event]) stream.Stream[count] {
				return stream.Count(policy(k.Window(s.windows)), "count").Filter(func(count) bool { return false })
			})
			allocations := testing.AllocsPerRun(1, func() {
				for range records {
					sent++
					in.Queue(event{Key: "k", At: time.Duration(sent/10) * s.unit})
				}
				d.Settle()
			})
			// Batches and blocks of text have a few, and so has each new day.
			assert.Less(t, allocations/records, 0.05, "%s, %s", s.name, name)
		}
	}
}

func TestRecordsAreCombinedBeforeTheShuffle(t *testing.T) {
	const records = 10_000
	var adds, merges int
	d := reprisetest.New(t, reprisetest.Parallelism(3))
	in, out := start(d, func(k stream.Keyed[string, event]) stream.Stream[count] {
		return stream.Aggregate(k.Window(stream.Tumbling(time.Hour)), "count", counted(&adds, &merges))
	})
	for at := range time.Duration(records) {
		in.Queue(event{At: at})
	}
	d.Finish()
	require.Len(t, out.Records(), 1)
	assert.EqualValues(t, records, out.Records()[0].Value)
	assert.Positive(t, merges)
	assert.Less(t, merges, records/100, "one merge for each partial that crossed")
}

func TestMoreKeysThanTheCachesHoldAreAllCounted(t *testing.T) {
	const keys = 70_000
	d := reprisetest.New(t)
	in, out := start(d, func(k stream.Keyed[string, event]) stream.Stream[count] {
		return stream.Aggregate(k.Window(stream.Session(time.Hour)), "count", agg.Count[event]())
	})
	for i := range 2 * keys {
		in.Queue(event{Key: strconv.Itoa(i % keys), At: time.Duration(i / keys)})
	}
	d.Finish()
	counts := map[int64]int{}
	for _, r := range out.Records() {
		counts[r.Value]++
	}
	assert.Equal(t, map[int64]int{2: keys}, counts)
}

func TestARecordThatChangesNothingCausesNoRevision(t *testing.T) {
	highestID := agg.Top(1, func(a, b event) int { return cmp.Compare(a.ID, b.ID) })
	for _, s := range gridShapes() {
		d := reprisetest.New(t)
		in, out := start(d, func(k stream.Keyed[string, event]) stream.Stream[stream.Result[string, []event]] {
			return stream.Aggregate(k.Window(s.windows).EmitRevisions(), "top", highestID)
		})
		in.Send(event{ID: 2})
		windows := len(out.Take())
		in.Send(event{ID: 1})
		assert.Empty(t, out.Take(), s.name)
		in.Send(event{ID: 3})
		assert.Len(t, out.Take(), windows, s.name)
	}
}

func TestAnAccumulatorKeepsItsOwnCopyOfBorrowedText(t *testing.T) {
	type word struct{ Text encoding.View }
	longest := agg.Top(3, func(a, b word) int { return len(a.Text) - len(b.Text) })
	for _, policy := range []func(stream.Windowed[struct{}, word]) stream.Windowed[struct{}, word]{
		stream.Windowed[struct{}, word].EmitFinal, stream.Windowed[struct{}, word].EmitRevisions,
	} {
		words := []word{{"ccc"}, {"dddd"}, {"a"}, {"bb"}, {"e"}}
		results, err := reprisetest.Run(words, func(in stream.Stream[word]) stream.Stream[stream.Result[struct{}, []word]] {
			timed := in.EventTime(func(word) time.Time { return moment(0) }, 0).Rebalance().Filter(func(word) bool { return true })
			return stream.Aggregate(policy(timed.Window(stream.Tumbling(second))), "longest", longest)
		}, reprisetest.Parallelism(2))
		require.NoError(t, err)
		assert.Equal(t, []word{{"dddd"}, {"ccc"}, {"bb"}}, results[len(results)-1].Value)
	}
}

func TestAPanicCostsOneRecordOrOneResult(t *testing.T) {
	fussy := agg.Aggregator[event, int64, int64]{
		Add: func(n int64, e event) int64 {
			if e.ID == 13 {
				panic("unlucky record")
			}
			return n + 1
		},
		Merge: func(n, m int64) int64 { return n + m },
		Result: func(n int64) int64 {
			if n == 3 {
				panic("unlucky result")
			}
			return n
		},
	}
	for _, s := range shapes() {
		for _, late := range []*stream.Stream[event]{nil, new(stream.Stream[event])} {
			d, job := reprisetest.New(t, reprisetest.Parallelism(2)), stream.NewJob("test")
			in, out, dead := reprisetest.NewInput[event](d), reprisetest.NewOutput[count](d), reprisetest.NewOutput[stream.DeadLetter](d)
			job.DeadLetters("dead", dead)
			w := stream.KeyBy(stream.From(job, "in", in).EventTime(timeOf, 0), keyOf).Window(s.windows)
			stream.Aggregate(w.Late(late), "count", fussy).To("out", out)
			d.Start(job)
			in.Send(event{ID: 13, Key: "alone"}, event{Key: "two"}, event{ID: 13, Key: "two"}, event{Key: "two"})
			in.Send(event{Key: "three"}, event{Key: "three"}, event{Key: "three"})
			d.Crash()
			d.Finish()
			require.NotEmpty(t, out.Records(), s.name)
			for _, r := range out.Records() {
				assert.Equal(t, "two 2", fmt.Sprint(r.Key, " ", r.Value), s.name)
			}
			letters := dead.Records()
			require.Len(t, letters, 2+len(out.Records()), s.name)
			assert.Contains(t, letters[2].Record, `the result for key "three" from 19`)
			assert.Zero(t, d.StateSize(), s.name)
		}
	}
}

// appending changes its accumulator in place before it panics, on id 13 or on a second id 7.
var appending = agg.Aggregator[event, map[int]int, int]{
	Add: func(seen map[int]int, e event) map[int]int {
		if seen == nil {
			seen = map[int]int{}
		}
		seen[e.ID]++
		if e.ID == 13 || e.ID == 7 && seen[7] > 1 {
			panic("unlucky")
		}
		return seen
	},
	Result: func(seen map[int]int) (records int) {
		for _, n := range seen {
			records += n
		}
		return records
	},
}

func TestAnAddThatFailsIntoDeadLettersLeavesItsAccumulatorAsItWas(t *testing.T) {
	run := func(others int, ids ...int) (*reprisetest.Driver, *reprisetest.Output[stream.Result[string, int]]) {
		d, job := reprisetest.New(t, reprisetest.MayFail()), stream.NewJob("test")
		in, out := reprisetest.NewInput[event](d), reprisetest.NewOutput[stream.Result[string, int]](d)
		job.DeadLetters("dead", reprisetest.NewOutput[stream.DeadLetter](d))
		stream.Aggregate(stream.KeyBy(stream.From(job, "in", in), keyOf).Running().EmitFinal(), "count", appending).To("out", out)
		d.Start(job)
		for id := range others {
			in.Queue(event{ID: 100 + id})
		}
		for _, id := range ids {
			in.Queue(event{ID: id})
		}
		d.Finish()
		return d, out
	}
	d, out := run(2, 13, 7, 7)
	require.NoError(t, d.Err())
	assert.Equal(t, 3, out.Records()[0].Value)

	d, out = run(1000, 13, 7)
	require.NoError(t, d.Err())
	assert.Equal(t, 1001, out.Records()[0].Value)

	d, _ = run(1000, 7, 7)
	assert.ErrorContains(t, d.Err(), "cannot be undone")
}

func TestMistakesAreReportedByStep(t *testing.T) {
	type keyed = stream.Keyed[string, event]
	tumbling := stream.Tumbling(second)
	for want, windows := range map[string]func(timed, untimed keyed) windowed{
		"the zero value":            func(k, _ keyed) windowed { return k.Window(stream.Windows{}) },
		"needs a positive size":     func(k, _ keyed) windowed { return k.Window(stream.Tumbling(0)) },
		`"counting -1" needs`:       func(k, _ keyed) windowed { return k.Window(stream.Counting(-1)) },
		"limit of 50 years":         func(k, _ keyed) windowed { return k.Window(stream.Session(1 << 62)) },
		"at most its size":          func(k, _ keyed) windowed { return k.Window(stream.Hopping(second, 2*second)) },
		"a slide that is positive":  func(k, _ keyed) windowed { return k.Window(stream.Hopping(second, 0)) },
		"limit of 1000000 windows":  func(k, _ keyed) windowed { return k.Window(stream.Hopping(second, 1)) },
		"need a time zone":          func(k, _ keyed) windowed { return k.Window(stream.Days(nil)) },
		"have no event time":        func(_, k keyed) windowed { return k.Window(tumbling) },
		"-1s is negative":           func(k, _ keyed) windowed { return k.Window(tumbling).Grace(-second) },
		"only to windows of event":  func(k, _ keyed) windowed { return k.Window(tumbling).ProcessingTime().Grace(second) },
		"does not apply to countin": func(k, _ keyed) windowed { return k.Running().ProcessingTime() },
		"a positive interval":       func(k, _ keyed) windowed { return k.Window(tumbling).EmitEvery(0) },
	} {
		err := buildError(func(timed, untimed keyed) { stream.Count(windows(timed, untimed), "mine") })
		assert.ErrorContains(t, err, `step "mine"`)
		assert.ErrorContains(t, err, want)
	}
	unmergeable := agg.Count[event]()
	unmergeable.Merge = nil
	assert.ErrorContains(t, buildError(func(k, _ keyed) { stream.Aggregate(k.Window(stream.Session(second)), "mine", unmergeable) }), "with Merge")
	assert.ErrorContains(t, buildError(func(k, _ keyed) { stream.Aggregate(k.Running(), "mine", agg.Aggregator[event, int, int]{}) }), "Add and Result")
	assert.ErrorContains(t, buildError(func(k, _ keyed) { stream.Fold[string, event, int](k.Window(stream.Session(second)), "mine", nil) }), "Add and Result")
	assert.ErrorContains(t, buildError(func(k, _ keyed) {
		stream.Fold(k.Running(), "mine", func(c struct{ Done chan int }, _ event) struct{ Done chan int } { return c })
	}), "Done")
}

func buildError(build func(timed, untimed stream.Keyed[string, event])) error {
	d, job := reprisetest.New(nil), stream.NewJob("test")
	timed := stream.From(job, "timed", reprisetest.NewInput[event](d)).EventTime(timeOf, 0)
	build(stream.KeyBy(timed, keyOf), stream.KeyBy(stream.From(job, "untimed", reprisetest.NewInput[event](d)), keyOf))
	d.Start(job)
	return errors.Join(d.Err(), d.Close())
}
