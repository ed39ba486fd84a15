package stream_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/reprisetest"
	"github.com/reprise-stream/reprise/stream"
)

const (
	daySeconds = 24 * 3600
	in2024     = 1_709_547_300
	in2204     = in2024 + 180*365*daySeconds
)

func inSourceAndMidStream(t *testing.T, test func(t *testing.T, place func(notes) notes)) {
	t.Run("in the source", func(t *testing.T) { test(t, func(s notes) notes { return s }) })
	t.Run("in mid-stream", func(t *testing.T) { test(t, func(s notes) notes { return s.Filter(func(note) bool { return true }) }) })
}

func (r *trial) causes() (causes []string) {
	for _, letter := range r.letters.Take() {
		causes = append(causes, letter.Record+": "+letter.Cause)
	}
	return causes
}

func TestOneWrongDateMakesNoOtherRecordLate(t *testing.T) {
	const records = 1000
	inSourceAndMidStream(t, func(t *testing.T, place func(notes) notes) {
		for seed := range uint64(24) {
			random := rand.New(rand.NewPCG(seed, 0))
			gap, wrongAt := []int64{1, 7 * daySeconds}[seed%2], []int64{0, 1, 10, records - 1}[seed/2%4]
			r := newTrial(t, reprisetest.Faults(), reprisetest.Seed(seed))
			r.start(func(s notes) lines { return countByTens(place(s).EventTime(noteTime, 0)) })
			windows := map[int64]int{}
			for i := range int64(records) {
				second := in2024 + i*gap
				if i == wrongAt {
					second = []int64{in2204, second + 2*daySeconds + 3*gap, in2024 + 25*365*daySeconds}[seed/8]
				}
				windows[second-second%10]++
				r.in.Queue(notesAt(second)...)
				if random.IntN(100) == 0 || i < 12 && random.IntN(2) == 0 {
					r.Settle()
				}
			}
			r.Settle()
			require.Greater(t, len(r.out.Records()), len(windows)-5, "seed %d: windows close on the way", seed)
			r.finish()
			var want []string
			for start, count := range windows {
				want = append(want, fmt.Sprint(start, ":", count))
			}
			require.Equal(t, slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(r.out.Records())), "seed %d", seed)
		}
	})
}

func TestALeapCountsOnceTheNextRecordAgrees(t *testing.T) {
	script := func(place func(notes) notes) func(*trial) {
		return func(r *trial) {
			r.start(func(s notes) lines { return countByTens(place(s).EventTime(noteTime, 0)) })
			r.send(notesAt(1, 2, in2204, 3, in2204+1, 4, in2024)...)
			r.expect()
			r.send(notesAt(in2024 + 10)...)
			r.expect("0:4", fmt.Sprint(in2024, ":1"))
		}
	}
	t.Run("in the source", func(t *testing.T) { whateverHappens(t, script(func(s notes) notes { return s })) })
	whateverFails(t, script(func(s notes) notes { return s.Filter(func(note) bool { return true }) }))
}

func TestARepeatOfAWrongDateIsNoAgreement(t *testing.T) {
	inSourceAndMidStream(t, func(t *testing.T, place func(notes) notes) {
		r := newTrial(t, reprisetest.Faults())
		r.start(func(s notes) lines { return countByTens(place(s).EventTime(noteTime, 0)) })
		r.send(notesAt(1, 2, in2204, in2204, in2204, 3, 11)...)
		r.expect("0:3")
	})
}

func TestSplitsOfOneRecordAgreeWithEachOther(t *testing.T) {
	for saved := range 4 {
		r := newTrial(t)
		r.useSplits(5)
		r.start(func(s notes) lines { return countByTens(s.EventTime(noteTime, 0, stream.IdleAfter(time.Second))) })
		for split, second := range []int64{in2204, 1, 12, 13} {
			r.sendTo(split, second)
			r.in.Split(split).End()
			if split == saved {
				r.Checkpoint()
			}
			r.Crash()
			r.wait(time.Minute)
		}
		r.expect("0:1")
		assert.Zero(t, r.Counter("late-records"))
	}
}

func TestSilenceDoesNotAgreeWithAFirstDateAheadOfTheClock(t *testing.T) {
	r := newTrial(t)
	r.start(func(s notes) lines {
		return countByTens(s.EventTime(noteTime, 0, stream.IdleAfter(time.Second), stream.IdleAdvance()))
	})
	r.send(notesAt(in2204)...)
	r.wait(time.Minute)
	r.send(notesAt(in2024)...)
	r.wait(time.Minute)
	r.expect(fmt.Sprint(in2024, ":1"))
}

func TestAWrongFirstDateDoesNotStopAPeriodicCallback(t *testing.T) {
	r := newTrial(t)
	r.start(func(s notes) lines {
		return stream.Process(byNoteKey(s.EventTime(noteTime, 0)), "beat", func(*noteContext, note) error { return nil },
			stream.Every(10*time.Second, func(c *noteContext, at time.Time) error { return emitf(c, "%d", at.Unix()) }))
	})
	r.send(notesAt(in2204, 1, 12, 21)...)
	r.expect("10", "20")
}

func TestATimeThatIsMissingOrCannotBeHeldMakesABadRecord(t *testing.T) {
	bad := notesAt(time.Time{}.Unix(), time.Date(1677, 12, 31, 0, 0, 0, 0, time.UTC).Unix(), time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC).Unix())
	inSourceAndMidStream(t, func(t *testing.T, place func(notes) notes) {
		build := func(s notes) lines { return countByTens(place(s).EventTime(noteTime, 0)) }
		r := newTrial(t)
		r.keepDeadLetters()
		r.start(build)
		r.in.Queue(slices.Concat(notesAt(1), bad, notesAt(2))...)
		r.finish()
		r.expect("0:2")
		assert.Regexp(t, "its event time is missing.*1677-12-31T00:00:00Z is outside the years.*9999-01-01T00:00:00Z is outside", fmt.Sprint(r.causes()))

		r = newTrial(t, reprisetest.MayFail())
		r.start(build)
		r.in.Send(bad[0])
		assert.Regexp(t, "in/0:1.*its event time is missing", r.Err())
	})
}

func TestARecordWhoseWindowCannotBeHeldIsBad(t *testing.T) {
	const decades = 40 * 365 * 24 * time.Hour
	for _, policy := range []func(stream.Windowed[string, note]) stream.Windowed[string, note]{
		stream.Windowed[string, note].EmitFinal, stream.Windowed[string, note].EmitRevisions,
	} {
		r := newTrial(t, reprisetest.MayFail())
		r.start(func(s notes) lines {
			stream.Count(policy(byNoteKey(marked(s)).Window(stream.Tumbling(decades))), "count")
			return stream.Map(s, noteText)
		})
		r.in.Send(notesAt(in2204)...)
		assert.ErrorContains(t, r.Err(), "would reach beyond the years that can be held")
	}
}

func TestLateRecordsGoToDeadLettersUnlessAStepReadsThem(t *testing.T) {
	tens, texts := stream.Tumbling(10*time.Second), func(l, r note) string { return l.Text + r.Text }
	for name, test := range map[string]struct {
		build   func(k stream.Keyed[string, note])
		letters int
	}{
		"combined":  {func(k stream.Keyed[string, note]) { stream.Count(k.Window(tens), "step") }, 1},
		"sessions":  {func(k stream.Keyed[string, note]) { stream.Count(k.Window(stream.Session(time.Second)), "step") }, 1},
		"revisions": {func(k stream.Keyed[string, note]) { stream.Count(k.Window(tens).EmitRevisions(), "step") }, 1},
		"unread":    {func(k stream.Keyed[string, note]) { stream.Count(k.Window(tens).Late(new(notes)), "step") }, 1},
		"join":      {func(k stream.Keyed[string, note]) { stream.Join(k, k, "step", stream.Within(time.Second), texts) }, 2},
		"read": {func(k stream.Keyed[string, note]) {
			var late notes
			stream.Count(k.Window(tens).Late(&late), "step")
			stream.Map(late, noteText)
		}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			r := newTrial(t, reprisetest.Parallelism(2), reprisetest.Faults())
			r.keepDeadLetters()
			r.start(func(s notes) lines {
				test.build(byNoteKey(marked(s)))
				return stream.Map(s, noteText)
			})
			r.watermark(30)
			r.in.Queue(note{"k", 31, "early"}, note{"k", 5, "straggler"}, note{"k", 32, "early"})
			r.finish()
			require.Len(t, r.letters.Committed(), test.letters)
			for _, letter := range r.letters.Committed() {
				assert.Equal(t, []string{"step", `{Key:"k" Second:5 Text:"straggler"}`}, []string{letter.Step, letter.Record})
				assert.Contains(t, letter.Cause, "it is late")
			}
			assert.EqualValues(t, max(test.letters, 1), r.Counter("late-records"))
		})
	}
}

// The task of the second split does not know how far the windows have come meanwhile.
func TestLateRecordsOfATaskThatWasIdleAreNotCombined(t *testing.T) {
	r := newTrial(t, reprisetest.Parallelism(2))
	r.useSplits(2)
	r.keepDeadLetters()
	r.start(func(s notes) lines { return countByTens(s.EventTime(noteTime, 0, stream.IdleAfter(time.Second))) })
	r.sendTo(0, 50, 51)
	r.wait(time.Minute)
	r.Checkpoint()
	r.Crash()
	r.in.Split(1).Queue(note{"k", 1, "a"}, note{"k", 2, "b"})
	r.Settle()
	assert.Equal(t, []string{
		`{Key:"k" Second:1 Text:"a"}: it is late: its windows have closed`, `{Key:"k" Second:2 Text:"b"}: it is late: its windows have closed`,
	}, r.causes())
}

func TestStraysThatNobodyReadsGoToDeadLetters(t *testing.T) {
	r := newTrial(t)
	r.keepDeadLetters()
	r.start(func(s notes) lines {
		return countByTens(s.EventTime(noteTime, 0, stream.MaxSkew[note](time.Hour, nil)))
	})
	r.send(notesAt(in2204)...)
	assert.Regexp(t, "more than 1h0m0s ahead of the clock", r.causes())
	assert.EqualValues(t, 1, r.Counter("future-records"))
}
