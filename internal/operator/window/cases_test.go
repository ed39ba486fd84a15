package window_test

import (
	"fmt"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/reprisetest"
	"github.com/reprise-stream/reprise/stream"
)

// A script counts the windows of one key. Its times are seconds, and its watermarks
// are only those that it is given.
type script struct {
	*reprisetest.Driver
	in  *reprisetest.Input[event]
	out *reprisetest.Output[stream.Result[string, int64]]
}

// runScript plays a script with and without combining, a shuffle and faults.
func runScript(t *testing.T, windows stream.Windows, adjust func(windowed) windowed, play func(*testing.T, script)) {
	for name, options := range map[string][]reprisetest.Option{
		"one task":    nil,
		"three tasks": {reprisetest.Parallelism(3)},
		"faults":      {reprisetest.Parallelism(2), reprisetest.Faults()},
	} {
		for _, keepLate := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s/late output=%t", name, keepLate), func(t *testing.T) {
				d, job := reprisetest.New(t, options...), stream.NewJob("test")
				s := script{d, reprisetest.NewInput[event](d), reprisetest.NewOutput[stream.Result[string, int64]](d)}
				w := stream.KeyBy(stream.From(job, "in", s.in).EventTime(timeOf, 0, stream.SourceWatermarks()), keyOf).Window(windows)
				if keepLate {
					w = w.Late(new(stream.Stream[event]))
				}
				stream.Count(adjust(w), "count").To("out", s.out)
				d.Start(job)
				play(t, s)
			})
		}
	}
}

func (s script) send(seconds ...time.Duration) {
	for _, at := range seconds {
		s.in.Send(event{Key: "k", At: at * second})
	}
}

func (s script) watermark(seconds time.Duration) { s.in.Watermark(moment(seconds * second)) }

func (s script) take() (lines []string) {
	for _, r := range s.out.Take() {
		line := fmt.Sprintf("[%d,%d) %d", r.Start.Unix(), r.End.Unix(), r.Value)
		if r.Retracted {
			line += " retracted"
		} else if !r.Final {
			line += " so far"
		}
		lines = append(lines, line)
	}
	return lines
}

func (s script) finish() []string {
	s.Finish()
	return s.take()
}

func (s script) late() int { return int(s.Counter("late-records")) }

func TestNegativeTimesAreAlignedToTheEpoch(t *testing.T) {
	runScript(t, stream.Tumbling(5*second), windowed.EmitFinal, func(t *testing.T, s script) {
		s.send(-7, -5, -1)
		assert.Equal(t, []string{"[-10,-5) 1", "[-5,0) 2"}, s.finish())
	})
}

func TestDaysFollowTheClocksOfTheirZone(t *testing.T) {
	zone, err := time.LoadLocation("America/Los_Angeles")
	require.NoError(t, err)
	runScript(t, stream.Days(zone), windowed.EmitFinal, func(t *testing.T, s script) {
		for _, day := range []struct {
			month       time.Month
			date, hours int
		}{{time.March, 14, 23}, {time.July, 1, 24}, {time.November, 7, 25}} {
			start := time.Date(2021, day.month, day.date, 0, 0, 0, 0, zone).Unix()
			end := start + int64(day.hours)*3600
			s.send(time.Duration(start), time.Duration(end-1))
			s.watermark(time.Duration(end - 1))
			assert.Empty(t, s.take())
			s.watermark(time.Duration(end))
			assert.Equal(t, []string{fmt.Sprintf("[%d,%d) 2", start, end)}, s.take())
		}
	})
}

func TestTheClockClosesADayAtMidnight(t *testing.T) {
	d, job := reprisetest.New(t), stream.NewJob("test")
	in, out := reprisetest.NewInput[event](d), reprisetest.NewOutput[stream.Result[struct{}, int64]](d)
	stream.Count(stream.From(job, "in", in).Window(stream.Days(time.FixedZone("east", 20*3600))).ProcessingTime(), "count").To("out", out)
	d.Start(job)
	in.Send(event{Key: "a"}, event{Key: "b"})
	d.Advance(4*time.Hour - second)
	require.Empty(t, out.Take())
	d.Advance(second)
	day := stream.Window{Start: d.Now().Add(-24 * time.Hour), End: d.Now()}
	assert.Equal(t, []stream.Result[struct{}, int64]{{Window: day, Value: 2, Final: true}}, out.Take())
}

func TestARecordOneGapAfterAnotherSharesItsSessionWhereverTheWatermarkFalls(t *testing.T) {
	runScript(t, stream.Session(2*second), windowed.EmitFinal, func(t *testing.T, s script) {
		s.send(1)
		s.watermark(3)
		s.send(3)
		assert.Equal(t, []string{"[1,5) 2"}, s.finish())
	})
	runScript(t, stream.Session(2*second), windowed.EmitFinal, func(t *testing.T, s script) {
		s.send(1, 3)
		s.watermark(3)
		assert.Equal(t, []string{"[1,5) 2"}, s.finish())
	})
}

func TestARecordOfAClosedSessionIsLate(t *testing.T) {
	runScript(t, stream.Session(5*second), windowed.EmitFinal, func(t *testing.T, s script) {
		s.send(1)
		s.watermark(20)
		s.send(2, 21)
		assert.Equal(t, []string{"[1,6) 1", "[21,26) 1"}, s.finish())
		assert.Equal(t, 1, s.late())
	})
}

func TestASessionCannotGrowBackIntoOneThatWasClosedAndForgotten(t *testing.T) {
	runScript(t, stream.Session(5*second), windowed.EmitFinal, func(t *testing.T, s script) {
		s.send(1)
		s.watermark(20)
		s.send(15, 10, 5)
		assert.Equal(t, []string{"[1,6) 1", "[15,20) 1"}, s.finish())
		assert.Equal(t, 2, s.late())
	})
}

func TestARecordFarBehindTheWatermarkStillJoinsAnOpenSession(t *testing.T) {
	runScript(t, stream.Session(5*second), windowed.EmitFinal, func(t *testing.T, s script) {
		s.send(5, 10, 15, 20)
		s.watermark(20)
		s.send(7, 1)
		assert.Equal(t, []string{"[1,25) 6"}, s.finish())
	})
}

func TestSessionsThatMergeAreRetracted(t *testing.T) {
	runScript(t, stream.Session(5*second), windowed.EmitRevisions, func(t *testing.T, s script) {
		s.send(0, 8)
		assert.Equal(t, []string{"[0,5) 1 so far", "[8,13) 1 so far"}, s.take())
		s.send(4)
		assert.Equal(t, []string{"[0,5) 0 retracted", "[8,13) 0 retracted", "[0,13) 3 so far"}, s.take())
		assert.Equal(t, []string{"[0,13) 3"}, s.finish())
	})
}

func TestAClosedWindowStaysClosedAfterARestart(t *testing.T) {
	for name, windows := range map[string]stream.Windows{
		"tumbling": stream.Tumbling(10 * second), "hopping": stream.Hopping(10*second, 10*second),
		"sliding": stream.Sliding(3 * second), "session": stream.Session(4 * second),
	} {
		for how, restart := range map[string]func(script){
			"replay":     func(s script) { s.Crash() },
			"checkpoint": func(s script) { s.Checkpoint(); s.Crash() },
			"rescale":    func(s script) { s.Rescale(4) },
		} {
			t.Run(name+"/"+how, func(t *testing.T) {
				runScript(t, windows, windowed.EmitFinal, func(t *testing.T, s script) {
					s.send(1)
					s.watermark(10)
					require.Len(t, s.take(), 1)
					restart(s)
					s.send(5)
					assert.Empty(t, s.finish())
					assert.Equal(t, 1, s.late())
				})
			})
		}
	}
}

func TestAWindowClosesWhenTheWatermarkReachesItsEndPlusGrace(t *testing.T) {
	runScript(t, stream.Tumbling(10*second), func(w windowed) windowed { return w.Grace(3 * second) }, func(t *testing.T, s script) {
		s.watermark(12)
		s.send(0)
		assert.Empty(t, s.take())
		s.watermark(13)
		assert.Equal(t, []string{"[0,10) 1"}, s.take())
		s.send(9, 10)
		assert.Equal(t, []string{"[10,20) 1"}, s.finish())
		assert.Equal(t, 1, s.late())
	})
}

func TestEmitEveryGivesAWindowAtMostOneRevisionAnInterval(t *testing.T) {
	everyMinute := func(w windowed) windowed { return w.EmitEvery(time.Minute) }
	runScript(t, stream.Hopping(10*second, 5*second), everyMinute, func(t *testing.T, s script) {
		s.send(1, 6, 2)
		s.Advance(time.Minute - second)
		assert.Empty(t, s.take())
		s.Advance(second)
		assert.Equal(t, []string{"[-5,5) 2 so far", "[0,10) 3 so far", "[5,15) 1 so far"}, s.take())
		s.Advance(time.Minute)
		assert.Empty(t, s.take(), "nothing has changed")
		s.send(11)
		s.Advance(time.Minute)
		assert.Equal(t, []string{"[5,15) 2 so far", "[10,20) 1 so far"}, s.take())
	})
}

func TestAClockThatJumpsBackMakesNoRecordLate(t *testing.T) {
	d, job := reprisetest.New(t, reprisetest.Parallelism(2)), stream.NewJob("test")
	in, out := reprisetest.NewInput[event](d), reprisetest.NewOutput[stream.Result[string, int64]](d)
	stream.Count(stream.KeyBy(stream.From(job, "in", in), keyOf).Window(stream.Tumbling(second)).ProcessingTime(), "count").To("out", out)
	d.Start(job)
	in.Send(event{})
	d.Advance(second)
	d.SetClock(d.Now().Add(-time.Hour))
	d.Rescale(3)
	in.Send(event{})
	d.Finish()
	results := out.Records()
	require.Len(t, results, 2)
	assert.Equal(t, results[0].End, results[1].Start)
	assert.Zero(t, d.Counter("late-records"))
}

func TestTimesAtTheEndsOfTheRangeAreCounted(t *testing.T) {
	for _, s := range shapes() {
		for _, at := range []time.Time{time.Date(1678, 1, 1, 0, 0, 0, 0, time.UTC), time.Date(2261, 12, 31, 23, 59, 59, 0, time.UTC)} {
			results, err := reprisetest.Run([]time.Time{at}, func(in stream.Stream[time.Time]) stream.Stream[stream.Result[struct{}, int64]] {
				timed := in.EventTime(func(at time.Time) time.Time { return at }, second)
				return stream.Count(timed.Window(s.windows).Grace(time.Hour).EmitRevisions(), "count")
			})
			require.NoError(t, err, "%s at %v", s.name, at)
			require.NotEmpty(t, results, "%s at %v", s.name, at)
			assert.True(t, results[len(results)-1].Final, "%s at %v", s.name, at)
		}
	}
}
