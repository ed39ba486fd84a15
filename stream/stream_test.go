package stream_test

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/reprisetest"
	"github.com/reprise-stream/reprise/stream"
)

func TestStatelessStepsKeepOrderAndEventTime(t *testing.T) {
	whateverHappens(t, func(r *trial) {
		r.start(func(s notes) lines {
			words := stream.FlatMap(marked(s), func(n note, emit func(string)) {
				for word := range strings.FieldsSeq(n.Text) {
					emit(word)
				}
			})
			return stream.Map(words.Filter(func(word string) bool { return word != "the" }), strings.ToUpper)
		})
		r.send(note{Second: 7, Text: "the quick fox"}, note{Second: 8}, note{Second: -3, Text: "ran"})
		r.finish()
		r.expect("QUICK", "FOX", "RAN")
		require.Equal(r.t, []time.Time{unixSecond(7), unixSecond(7), unixSecond(-3)}, r.out.Times())
	})
}

func TestEveryReaderOfAStreamGetsEveryRecord(t *testing.T) {
	whateverHappens(t, func(r *trial) {
		r.start(func(s notes) lines {
			texts := stream.Map(s, noteText)
			return stream.Union(texts, texts, stream.Map(texts.Rebalance(), strings.ToUpper))
		})
		r.sendTexts("a", "b")
		r.finish()
		r.expectAnyOrder("a", "a", "A", "b", "b", "B")
	})
}

func TestAUnionHasTheLeastWatermarkOfItsStreams(t *testing.T) {
	whateverHappens(t, func(r *trial) {
		other := reprisetest.NewInput[note](r.Driver)
		r.start(func(s notes) lines {
			return alarms(stream.Union(marked(s), marked(stream.From(r.job, "other", other))))
		})
		r.send(note{Key: "a", Second: 5})
		other.Send(note{Key: "b", Second: 20})
		r.watermark(30)
		r.expect()
		other.Watermark(unixSecond(10))
		r.expect("a@5")
		other.End()
		r.expect("b@20")
	})
}

func TestRebalanceDealsInTurnAcrossFailures(t *testing.T) {
	whateverFails(t, func(r *trial) {
		// Each task's watermark shows that it had its turn: the least of them counts.
		r.start(func(s notes) lines {
			return alarms(s.Parallelism(1).Rebalance().EventTime(noteTime, 0).Parallelism(3))
		})
		r.send(notesAt(1, 2, 3, 4, 5)...)
		r.expect()
		r.send(notesAt(6)...)
		r.expect("k@1", "k@2", "k@3", "k@4")
		for second := int64(7); second <= 9; second++ {
			r.send(note{Key: "k", Second: second})
			r.expect("k@" + strconv.FormatInt(second-2, 10))
		}
	})
}

func TestBroadcastReachesEveryTask(t *testing.T) {
	whateverHappens(t, func(r *trial) {
		r.start(func(s notes) lines { return stream.Map(s.Broadcast(), noteText).Parallelism(4) })
		r.sendTexts("a")
		r.finish()
		r.expect("a", "a", "a", "a")
	})
}

func TestARecordLargerThanABufferCrossesTasks(t *testing.T) {
	large := strings.Repeat("0123456789", 2000)
	whateverFails(t, func(r *trial) {
		r.start(func(s notes) lines { return stream.Map(s.Rebalance(), noteText).Parallelism(1) })
		r.sendTexts("a", large, "b")
		r.expect("a", large, "b")
	})
}

func TestDeduplicateKeepsTheFirstRecordOfEachKey(t *testing.T) {
	whateverHappens(t, func(r *trial) {
		r.start(func(s notes) lines { return stream.Map(stream.Deduplicate(byNoteKey(s), "once"), noteText) })
		r.send(note{Key: "a", Text: "1"}, note{Key: "b", Text: "2"}, note{Key: "a", Text: "3"})
		r.wait(1000 * time.Hour)
		r.send(note{Key: "b", Text: "4"})
		r.expect("1", "2")
		require.EqualValues(r.t, 2, r.Counter("duplicates"))
	})
}

func TestDeduplicateForgetsAKeyAfterItsFirstRecord(t *testing.T) {
	whateverHappens(t, func(r *trial) {
		r.start(func(s notes) lines {
			return stream.Map(stream.Deduplicate(byNoteKey(s), "once", stream.TTL(time.Minute)), noteText)
		})
		r.sendTexts("first")
		r.wait(59 * time.Second)
		r.sendTexts("duplicate")
		r.wait(time.Second)
		require.Zero(r.t, r.StateSize())
		r.sendTexts("again")
		r.expect("first", "again")
	})
}

func TestDeduplicateInEventTimeDoesNotDependOnBatches(t *testing.T) {
	for _, batch := range []int{1, 2, 6} {
		r := newTrial(t)
		r.start(func(s notes) lines {
			once := stream.Deduplicate(byNoteKey(s.EventTime(noteTime, 0)), "once", stream.EventTTL(10*time.Second))
			return stream.Map(once, noteText)
		})
		for i, second := range []int64{0, 9, 10, 19, 25, 26} {
			r.in.Queue(note{Key: "k", Second: second, Text: strconv.FormatInt(second, 10)})
			if (i+1)%batch == 0 {
				r.Settle()
			}
		}
		r.expect("0", "10", "25")
		r.watermark(35)
		require.Zero(t, r.StateSize())
	}
}
