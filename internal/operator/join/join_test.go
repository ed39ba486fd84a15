package join_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/reprisetest"
	"github.com/reprise-stream/reprise/stream"
)

// A rig is a running join of two inputs, whose watermarks have no delay.
type rig struct {
	*reprisetest.Driver
	lefts, rights *reprisetest.Input[event]
	out           *reprisetest.Output[pair]
}

func newRig(d *reprisetest.Driver, build func(job *stream.Job, l, r keyed) stream.Stream[pair]) rig {
	r, job := rig{d, reprisetest.NewInput[event](d), reprisetest.NewInput[event](d), reprisetest.NewOutput[pair](d)}, stream.NewJob("test")
	build(job,
		stream.KeyBy(stream.From(job, "lefts", r.lefts).EventTime(timeOf, 0), keyOf),
		stream.KeyBy(stream.From(job, "rights", r.rights).EventTime(timeOf, 0), keyOf),
	).To("out", r.out)
	d.Start(job)
	return r
}

func (k kind) start(t *testing.T, span stream.Span) rig {
	return newRig(reprisetest.New(t, reprisetest.Parallelism(2)), func(_ *stream.Job, l, r keyed) stream.Stream[pair] { return k.join(l, r, span) })
}

func (r rig) watermark(seconds int64) {
	r.lefts.Watermark(time.Unix(seconds, 0))
	r.rights.Watermark(time.Unix(seconds, 0))
}

func TestPartnersThatComeLaterLeaveNoUnmatchedRow(t *testing.T) {
	for _, k := range []kind{left, outer} {
		r := k.start(t, stream.Within(3*second))
		r.lefts.Send(event{ID: 1, Key: 1}, event{ID: 2, Key: 2})
		r.watermark(2)
		assert.Empty(t, r.out.Records())
		r.rights.Send(event{ID: 3, Key: 1, At: 2}, event{ID: 4, Key: 1, At: 2}, event{ID: 5, Key: 2, At: 2}, event{ID: 6, Key: 2, At: 2})
		assert.Equal(t, []pair{{1, 3}, {1, 4}, {2, 5}, {2, 6}}, r.out.Take())
		r.Finish()
		assert.Empty(t, r.out.Take())
	}
}

func TestAnUnmatchedRowComesOnceBothWatermarksRuleOutAPartner(t *testing.T) {
	r := left.start(t, stream.Within(3*second).Grace(2*second))
	r.lefts.Send(event{ID: 1, At: 10})
	r.lefts.Watermark(time.Unix(100, 0))
	r.rights.Watermark(time.Unix(15, 0))
	require.Empty(t, r.out.Take(), "a partner at 13 is still within the grace period")
	r.rights.Watermark(time.Unix(15, 1))
	assert.Equal(t, []pair{{Left: 1}}, r.out.Take())
	assert.EqualValues(t, 10, r.out.Times()[0].Unix())
}

func TestAPairIsDatedAsItsLaterRecordOrItsWindow(t *testing.T) {
	for want, span := range map[time.Time]stream.Span{
		time.Unix(7, 0):   stream.Within(time.Minute),
		time.Unix(10, -1): stream.SameWindow(stream.Tumbling(10 * second)),
	} {
		r := inner.start(t, span)
		r.rights.Send(event{ID: 2, At: 7})
		r.lefts.Send(event{ID: 1, At: 3})
		assert.Equal(t, []time.Time{want.UTC()}, r.out.Times())
	}
}

func TestTenTimesTheStreamLeavesTheSameState(t *testing.T) {
	// Times are indexed in blocks of a power of two nanoseconds, and how many of those
	// the kept records touch varies.
	const slack = 4
	for _, s := range spans() {
		r, sent := outer.start(t, s.Grace(second)), 0
		sizeAfter := func(records int) int {
			for ; sent < records; sent++ {
				r.lefts.Queue(event{ID: 1, At: sent}, event{ID: 1, Key: 1 + sent, At: sent})
				r.rights.Queue(event{ID: 2, At: sent}, event{ID: 2, Key: -1 - sent, At: sent})
			}
			r.Settle()
			return r.StateSize()
		}
		short := sizeAfter(210)
		assert.Positive(t, short, s.name)
		assert.InDelta(t, short, sizeAfter(2100), slack, s.name)
	}
}

func TestAPanicCostsOnePair(t *testing.T) {
	d := reprisetest.New(t)
	dead := reprisetest.NewOutput[stream.DeadLetter](d)
	r := newRig(d, func(job *stream.Job, l, r keyed) stream.Stream[pair] {
		job.DeadLetters("dead", dead)
		return stream.Join(l, r, "join", stream.Within(second), func(l, r event) pair {
			if l.ID+r.ID == 13 {
				panic("unlucky")
			}
			return pair{l.ID, r.ID}
		})
	})
	r.lefts.Send(event{ID: 3}, event{ID: 4})
	r.rights.Send(event{ID: 10})
	r.lefts.Send(event{ID: 5})
	r.Crash()
	assert.Equal(t, []pair{{4, 10}, {5, 10}}, r.out.Records())
	require.Len(t, dead.Records(), 1)
	assert.Regexp(t, `ID:\s?3\b.* with .*ID:\s?10\b`, dead.Records()[0].Record)
}

func TestMistakesAreReportedByStep(t *testing.T) {
	within := stream.Within(second)
	for want, build := range map[string]func(l, r, untimed keyed) stream.Stream[pair]{
		"needs a span":    func(l, r, _ keyed) stream.Stream[pair] { return inner.join(l, r, stream.Span{}) },
		"is empty":        func(l, r, _ keyed) stream.Stream[pair] { return inner.join(l, r, stream.Within(-second)) },
		"over 100 years":  func(l, r, _ keyed) stream.Stream[pair] { return inner.join(l, r, stream.Within(1<<62)) },
		"-1s is negative": func(l, r, _ keyed) stream.Stream[pair] { return inner.join(l, r, within.Grace(-second)) },
		"needs a positive size": func(l, r, _ keyed) stream.Stream[pair] {
			return inner.join(l, r, stream.SameWindow(stream.Tumbling(0)))
		},
		`not "session 1s"`: func(l, r, _ keyed) stream.Stream[pair] {
			return inner.join(l, r, stream.SameWindow(stream.Session(second)))
		},
		"may always yet come": func(l, r, _ keyed) stream.Stream[pair] { return left.join(l, r, stream.Forever()) },
		"need EventTime":      func(l, _, untimed keyed) stream.Stream[pair] { return inner.join(l, untimed, within) },
		"LateLeft was given": func(l, r, _ keyed) stream.Stream[pair] {
			return inner.join(l, r, within, stream.LateLeft(new(stream.Stream[string])))
		},
	} {
		d := reprisetest.New(nil)
		newRig(d, func(job *stream.Job, l, r keyed) stream.Stream[pair] {
			return build(l, r, stream.KeyBy(stream.From(job, "untimed", reprisetest.NewInput[event](d)), keyOf))
		})
		err := errors.Join(d.Err(), d.Close())
		assert.ErrorContains(t, err, `step "join"`)
		assert.ErrorContains(t, err, want)
	}
}
