package task_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/bufpool"
	"github.com/reprise-stream/reprise/encoding"
	"github.com/reprise-stream/reprise/replay"
	"github.com/reprise-stream/reprise/task"
)

func TestRecordsOfEverySizeAroundABufferArriveWhole(t *testing.T) {
	r := start(t)
	var want []string
	for size := range 3*bufferBytes + 1 {
		data := strings.Repeat("0123456", size)[:size]
		want = append(want, data, "next")
		r.feed(0, record(data), record("next"))
		if size%3 == 0 {
			r.settle()
		}
	}
	assert.Equal(t, want, r.downstream())
	assert.Len(t, r.fed[0], r.consumed, "each delivery gives its credit back")
}

func TestARecordPastTheLimitFailsTheTask(t *testing.T) {
	r := start(t, onRecord(func(s *script, _ []byte) { s.out.Record(0, 0, make([]byte, task.MaxRecordBytes+1)) }))
	r.feed(0, record("a"))
	assert.ErrorContains(t, r.run(), "task map/0: a record of 67108865 bytes is over the limit of 67108864")
	assert.Empty(t, r.sent[0])
}

func TestBadElementsNameTheFrameAndItsSender(t *testing.T) {
	for name, c := range map[string]struct {
		kind    encoding.FrameKind
		payload []byte
	}{
		"header cut short":    {encoding.FrameElements, record("")[:11]},
		"data cut short":      {encoding.FrameElements, record("abc")[:14]},
		"part without header": {encoding.FrameFirstPart, []byte{1}},
		"part past the limit": {encoding.FrameFirstPart, append([]byte{0xFC, 0xFF, 0xFF, 0xFF}, make([]byte, 8)...)},
		"short barrier":       {encoding.FrameBarrier, make([]byte, 17)},
	} {
		r := start(t)
		r.feedFrame(1, c.kind, c.payload)
		assert.ErrorContains(t, r.run(), "task map/0: frame 0 from source/1: ", name)
	}
}

func TestTheWatermarkIsThatOfTheSlowestActiveChannel(t *testing.T) {
	r := start(t)
	var all []string
	for i, step := range []struct {
		channel int
		element []byte
		want    []string
	}{
		{0, watermark(10), nil},
		{1, watermark(5), []string{"watermark 5"}},
		{1, watermark(3), nil},
		{1, idle(), []string{"watermark 10"}},
		{0, idle(), []string{"idle true"}},
		{1, active(), []string{"idle false"}},
		{1, watermark(20), []string{"watermark 20"}},
		{0, active(), nil},
		{0, end(), nil},
		{1, end(), []string{fmt.Sprint("watermark ", task.MaxTime), "end"}},
	} {
		r.feed(step.channel, step.element)
		require.Equal(t, step.want, r.settle(), "step %d", i)
		all = append(all, step.want...)
	}
	assert.Equal(t, all, r.downstream())
}

func TestAChannelWaitsAtABarrierForTheOthers(t *testing.T) {
	r := start(t)
	r.feedBarrier(0, 1)
	r.feed(0, record("after"))
	r.feed(1, record("before"))
	assert.Equal(t, []string{"before"}, r.settle())
	assert.Empty(t, r.snapshots)

	r.feedBarrier(1, 1)
	assert.Equal(t, []string{"snapshot 1", "after"}, r.settle())
	require.Len(t, r.snapshots, 1)
	assert.Equal(t, []string{"before", "snapshot 1", "after"}, r.downstream())
}

func TestAnAbortedCheckpointFreesItsChannels(t *testing.T) {
	r := start(t)
	r.feedBarrier(0, 1)
	r.feed(0, record("held"))
	require.Empty(t, r.settle())

	r.Deliver(task.Mail{Kind: task.Decided, Aborted: 1})
	assert.Equal(t, []string{"held"}, r.settle())
	r.feedBarrier(1, 1)
	r.feed(1, record("not held by the late barrier"))
	assert.Equal(t, []string{"not held by the late barrier"}, r.settle())
	assert.Empty(t, r.snapshots)
}

func TestALaterBarrierEndsAnEarlierAlignment(t *testing.T) {
	r := start(t)
	r.feedBarrier(0, 1)
	r.feed(0, record("between"))
	r.feedBarrier(0, 3)
	require.Empty(t, r.settle())
	r.feedBarrier(1, 3)
	assert.Equal(t, []string{"between", "snapshot 3"}, r.settle())
}

func TestACompletedCheckpointFreesTheInFlightLog(t *testing.T) {
	r := start(t, asSource(&letters{unread: "abc"}))
	r.settle()
	r.Deliver(task.Mail{Kind: task.Trigger, Epoch: 4})
	assert.Equal(t, []string{"snapshot 4"}, r.settle())
	assert.Positive(t, r.pool.Usage(bufpool.Send).Held)

	r.Deliver(task.Mail{Kind: task.Decided, Epoch: 4})
	r.settle()
	assert.Zero(t, r.pool.Usage(bufpool.Send).Held)
	assert.Equal(t, task.Epoch(4), r.Status().Committed)
}

func TestAThrottledSourceStillEmitsBarriers(t *testing.T) {
	r := start(t, asSource(&letters{unread: "a"}))
	r.Deliver(task.Mail{Kind: task.Throttled, On: true})
	r.Deliver(task.Mail{Kind: task.Trigger, Epoch: 1})
	assert.Equal(t, []string{"snapshot 1"}, r.settle())
	r.Deliver(task.Mail{Kind: task.Throttled})
	assert.Equal(t, []string{"a"}, r.settle())
}

// feedBuffers gives the task records that each take most of a buffer.
func (r *rig) feedBuffers(n int) (records []string) {
	for i := range n {
		records = append(records, fmt.Sprintf("%200d", i))
		r.feed(0, record(records[i]))
	}
	return records
}

func TestAReceiverWithoutCreditHoldsBackTheInput(t *testing.T) {
	r := start(t)
	r.open(0, replay.Claim{}, 0)
	want := r.feedBuffers(20)
	assert.Less(t, len(r.settle()), 6)
	assert.Empty(t, r.sent[0])

	for range want {
		r.Deliver(task.Mail{Kind: task.Credited, Credits: 1})
		before := len(r.sent[0])
		r.settle()
		require.Len(t, r.sent[0], before+1)
	}
	assert.Equal(t, want, r.downstream())
}

func TestAReceiverThatIsAwayHoldsBackNothing(t *testing.T) {
	r := start(t)
	r.settle()
	r.Deliver(task.Mail{Kind: task.Closed})
	want := r.feedBuffers(100)
	assert.Equal(t, want, r.settle())
	assert.Positive(t, r.SpilledBytes())

	r.open(0, replay.Claim{}, plenty)
	r.settle()
	assert.Equal(t, want, r.downstream())

	r.disk.Kill()
	r.open(0, replay.Claim{}, plenty)
	var lost *task.LostFramesError
	assert.ErrorAs(t, r.run(), &lost)
}

func TestATaskThatCannotSpillSaysSoAndLosesNothing(t *testing.T) {
	r := start(t)
	r.disk.Kill()
	want := r.feedBuffers(100)
	r.settle()
	assert.Error(t, r.Status().SpillErr)
	assert.Equal(t, want, r.downstream())
}

func TestUnderLoadAFrameWaitsNoLongerThanTheFlushDelay(t *testing.T) {
	r := start(t)
	r.settle()
	for range 10 {
		r.feed(0, record("a"))
	}
	r.step()
	r.step()
	assert.Empty(t, r.sent[0])
	r.host.now += 2 * time.Millisecond
	r.step()
	assert.Equal(t, []string{"a", "a"}, r.downstream())
}

func TestABusyTaskSendsFullBuffersTogetherButWithinTheFlushDelay(t *testing.T) {
	r := start(t, func(_ *rig, cfg *task.Config) { cfg.InFlight.Backlog = 4 })
	r.settle()
	want := r.feedBuffers(12)
	for len(r.sent[0]) == 0 {
		require.True(t, r.step())
	}
	require.Len(t, r.sent[0], 4)
	r.step()
	r.step()
	require.Len(t, r.sent[0], 4)
	r.host.now += 2 * time.Millisecond
	r.step()
	assert.Equal(t, r.chain.heard, r.downstream())
	r.settle()
	assert.Equal(t, want, r.downstream())
}

func TestRecordsThatAreEncodedInPlaceMakeTheSameFrames(t *testing.T) {
	copied, inPlace := start(t), start(t, onRecord(func(s *script, data []byte) {
		tail := s.out.Tails()[0]
		if room, found := tail.Room(len(data)); found {
			tail.Add(0, len(append(room, data...)))
		} else {
			s.out.Record(0, 0, data)
		}
	}))
	for _, r := range []*rig{copied, inPlace} {
		for size := range bufferBytes + 20 {
			r.feed(0, record("first"), record(strings.Repeat("x", size)), record("last"))
			r.settle()
		}
	}
	assert.Equal(t, copied.sent, inPlace.sent)
	assert.Equal(t, copied.Status().Sent, inPlace.Status().Sent)
}

func TestOnlyABusyTaskLetsItsChainHoldBackAndNoLongerThanItsPatience(t *testing.T) {
	r := start(t)
	r.chain.hold = 5 * time.Millisecond
	r.settle()
	for range 10 {
		r.feed(0, record("a"))
	}
	r.chain.flushes = nil
	for range 4 {
		r.step()
		r.host.now += 2 * time.Millisecond
		r.step()
	}
	assert.Equal(t, []bool{false, false, true, false}, r.chain.flushes)
	assert.Len(t, r.downstream(), 4, "frames do not wait")

	r.chain.flushes = nil
	r.settle()
	assert.Equal(t, []bool{true}, r.chain.flushes, "once there is nothing else to do")
}

func TestAnIdleTaskLogsNothingUntilATimerIsDue(t *testing.T) {
	r := start(t)
	r.settle()
	logged := slices.Clone(r.log)
	r.chain.timer = int64(time.Minute)
	r.host.now = time.Minute - time.Millisecond
	assert.Equal(t, time.Millisecond, r.Turn().Wait)
	r.settle()
	assert.Equal(t, logged, r.log)

	r.host.now = time.Minute
	r.settle()
	assert.Equal(t, []string{"timer at 60000000000"}, r.downstream())
}

func TestTheClockNeverFalls(t *testing.T) {
	var seen []time.Duration
	r := start(t, onRecord(func(s *script, _ []byte) { seen = append(seen, time.Duration(s.env.Now())) }))
	for _, now := range []time.Duration{time.Minute, time.Minute + time.Millisecond, time.Second, time.Hour} {
		r.host.now = now
		r.feed(0, record("a"))
		r.settle()
	}
	assert.Equal(t, []time.Duration{time.Minute, time.Minute, time.Minute, time.Hour}, seen)
}

func TestAFailedStepHasNoEffects(t *testing.T) {
	for want, fail := range map[string]func(*script){
		"the script panicked: boom": func(*script) { panic("boom") },
		"first":                     func(s *script) { s.env.Fail(errors.New("first")); s.env.Fail(errors.New("second")) },
	} {
		r := start(t, onRecord(func(s *script, _ []byte) {
			s.out.Record(0, 0, make([]byte, 3*bufferBytes))
			fail(s)
		}))
		r.settle()
		logged := slices.Clone(r.log)
		r.feed(0, record("a"), watermark(1), record("never seen"))
		r.feed(0, record("left in the queue"))
		assert.EqualError(t, r.run(), want)
		assert.EqualError(t, r.run(), want)
		assert.Equal(t, []string{"a"}, r.chain.heard)
		assert.Equal(t, logged, r.log)
		assert.Empty(t, r.sent[0])
		require.NoError(t, r.Close())
		assert.True(t, r.chain.closed)
	}
}

func FuzzElements(f *testing.F) {
	f.Add(slices.Concat(record("a"), watermark(1), idle(), end()), uint8(0), uint8(0), uint8(3))
	f.Add(record("in two parts"), uint8(15), uint8(1), uint8(2))
	f.Add(make([]byte, 36), uint8(18), uint8(3), uint8(3))
	f.Fuzz(func(t *testing.T, payload []byte, cut, firstKind, secondKind uint8) {
		r, at := start(t), min(int(cut), len(payload))
		r.feedFrame(0, encoding.FrameElements+encoding.FrameKind(firstKind%4), payload[:at])
		r.feedFrame(0, encoding.FrameElements+encoding.FrameKind(secondKind%4), payload[at:])
		// Turn would turn a panic into an error too, but not into this one.
		if err := r.run(); err != nil {
			require.ErrorContains(t, err, " from source/0: ")
		}
	})
}
