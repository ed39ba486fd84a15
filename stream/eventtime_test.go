package stream_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/reprisetest"
	"github.com/reprise-stream/reprise/stream"
)

// countByTens emits start:count for each window of ten seconds.
func countByTens(s notes) lines {
	counts := stream.Count(byNoteKey(s).Window(stream.Tumbling(10*time.Second)), "count")
	return stream.Map(counts, func(w stream.Result[string, int64]) string { return fmt.Sprint(w.Start.Unix(), ":", w.Value) })
}

func (r *trial) useSplits(splits int) { r.in = reprisetest.NewSplitInput[note](r.Driver, splits) }

func (r *trial) sendTo(split int, seconds ...int64) {
	r.t.Helper()
	for _, n := range notesAt(seconds...) {
		r.in.Split(split).Send(n)
		r.moved()
	}
}

func TestTheWatermarkTrailsTheLatestRecord(t *testing.T) {
	whateverHappens(t, func(r *trial) {
		r.start(func(s notes) lines { return alarms(s.EventTime(noteTime, 5*time.Second)) })
		r.send(notesAt(10, 14, 11)...)
		r.expect()
		r.send(notesAt(15)...)
		r.expect("k@10")
	})
}

func TestTheSlowestSplitSetsTheWatermarkUntilItEnds(t *testing.T) {
	whateverHappens(t, func(r *trial) {
		r.useSplits(2)
		r.start(func(s notes) lines { return countByTens(s.EventTime(noteTime, 0)) })
		r.sendTo(0, 1, 15, 99)
		r.wait(time.Hour)
		r.expect()
		r.sendTo(1, 2, 12)
		r.expect("0:2")
		r.in.Split(1).End()
		r.expect("10:2")
		require.Zero(r.t, r.Counter("late-records"))
	})
}

func TestAnIdleSplitStopsHoldingTheWatermark(t *testing.T) {
	script := func(r *trial) {
		r.useSplits(2)
		r.start(func(s notes) lines { return countByTens(s.EventTime(noteTime, 0, stream.IdleAfter(time.Minute))) })
		r.sendTo(0, 1, 2, 15)
		r.wait(time.Second)
		r.expect()
		r.wait(time.Hour)
		r.expect("0:2")
		r.wait(time.Hour)
		r.expect()

		// A split that wakes up counts again.
		r.sendTo(1, 16)
		r.sendTo(0, 50)
		r.expect()
		r.sendTo(1, 20)
		r.expect("10:2")
	}
	whateverFails(t, script)
	disturbed(t, "more readers than splits", script, func(*trial) {}, reprisetest.Parallelism(4))
}

func TestIdleAdvanceClosesTheLastWindowOnce(t *testing.T) {
	whateverHappens(t, func(r *trial) {
		r.useSplits(2)
		r.start(func(s notes) lines {
			return countByTens(s.EventTime(noteTime, 0, stream.IdleAfter(time.Second), stream.IdleAdvance()))
		})
		r.sendTo(0, 1)
		r.wait(8 * time.Second)
		r.expect()
		r.wait(40 * time.Second)
		r.expect("0:1")
		r.wait(10 * time.Second)
		r.finish()
		r.expect()
	})
}

func TestARecordFromTheFutureMakesNoOtherLate(t *testing.T) {
	places := map[string]func(notes) notes{
		"in the source": func(s notes) notes { return s },
		"in mid-stream": func(s notes) notes { return s.Filter(func(note) bool { return true }) },
	}
	for name, place := range places {
		t.Run(name, func(t *testing.T) {
			whateverHappens(t, func(r *trial) {
				now := r.Now().Unix()
				r.start(func(s notes) lines {
					var strays notes
					counts := countByTens(place(s).EventTime(noteTime, 0, stream.MaxSkew(time.Hour, &strays)))
					return stream.Union(counts, stream.Map(strays, noteText))
				})
				r.send(note{Key: "k", Second: now + 24*3600, Text: "stray"})
				for i := range int64(10) {
					r.in.Send(notesAt(now + i)...)
				}
				r.finish()
				r.expect("stray", fmt.Sprint(now, ":10"))
				require.EqualValues(r.t, 1, r.Counter("future-records"))
			})
		})
	}
}

func TestEventTimeInMidStreamReplacesThatOfTheInput(t *testing.T) {
	whateverFails(t, func(r *trial) {
		r.start(func(s notes) lines {
			return alarms(s.EventTime(noteTime, 0).EventTime(func(n note) time.Time { return unixSecond(n.Second - 100) }, time.Second))
		})
		r.send(notesAt(101)...)
		r.expect()
		r.send(notesAt(102)...)
		r.expect("k@1")
	})
}

func TestMaxDriftKeepsAFastSplitNearTheSlowest(t *testing.T) {
	const records, drift, step, read = 16000, 100, 4, 256
	lead := func(tasks int, options ...stream.TimeOption) (most int64) {
		r := newTrial(t, reprisetest.Parallelism(tasks))
		r.useSplits(2)
		for i := range int64(records) {
			r.in.Split(0).Queue(note{Key: "fast", Second: i * step})
			r.in.Split(1).Queue(note{Key: "slow", Second: i})
		}
		latest := map[string]int64{}
		r.start(func(s notes) lines {
			return stream.Map(s.EventTime(noteTime, 0, options...), func(n note) string {
				latest[n.Key] = n.Second
				if latest["slow"] < records-1 {
					most = max(most, latest["fast"]-latest["slow"])
				}
				return n.Key
			})
		})
		assert.Len(t, r.out.Records(), 2*records, "a split that has caught up holds no other back")
		return most
	}
	for _, tasks := range []int{1, 2, 3} {
		assert.Greater(t, lead(tasks), int64(2*records))
		assert.LessOrEqual(t, lead(tasks, stream.MaxDrift(drift*time.Second)), int64(drift+read*step), "%d tasks", tasks)
	}
}

func TestAlignedSplitsGetOnWhateverFails(t *testing.T) {
	whateverHappens(t, func(r *trial) {
		r.useSplits(3)
		r.start(func(s notes) lines {
			return stream.Map(s.EventTime(noteTime, 0, stream.MaxDrift(time.Second)), noteText)
		})
		for round := range int64(2) {
			for i := range int64(900) {
				r.in.Queue(note{Second: (round*900 + i) * (1 + i%3)})
			}
			r.wait(time.Second)
			require.Len(r.t, r.out.Take(), 900)
		}
	})
}
