package task_test

import (
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/causallog"
	"github.com/reprise-stream/reprise/encoding"
	"github.com/reprise-stream/reprise/replay"
	"github.com/reprise-stream/reprise/task"
)

// stamping makes output depend on the order of input, the clock, the generator and a service.
func stamping(service func() []byte) option {
	return onRecord(func(s *script, data []byte) {
		s.env.Count("records", 1)
		s.sum = s.sum*31 + uint64(crc32.ChecksumIEEE(data)) + s.env.Rand() + uint64(s.env.Now())
		switch s.sum % 7 {
		case 0:
			s.sum += uint64(crc32.ChecksumIEEE(s.env.Logged(service)))
		case 1:
			s.timer = s.env.Now() + int64(8*time.Millisecond)
		case 2:
			s.env.Skipped()
			return
		}
		s.out.Record(int(s.sum>>8%2), s.env.Now(), fmt.Appendf(nil, "%s %d", data, s.sum))
	})
}

// liveAtRandom feeds a task unevenly, with checkpoints that complete and others that do not.
func liveAtRandom(t *testing.T, random *rand.Rand) *rig {
	r := start(t, stamping(func() []byte { return fmt.Append(nil, random.Int()) }))
	var barriers [2]task.Epoch
	for i := range 300 {
		channel := random.IntN(2)
		switch roll := random.IntN(100); {
		case roll < 30:
			r.feed(channel, record(fmt.Sprint(i)), record(strings.Repeat("x", random.IntN(3)*random.IntN(200))), watermark(int64(i)))
		case roll < 33:
			r.feed(channel, [][]byte{idle(), active()}[random.IntN(2)])
		case roll < 39:
			barriers[channel] = max(barriers[channel]+1, barriers[1-channel])
			r.feedBarrier(channel, barriers[channel])
		case roll < 40:
			r.Deliver(task.Mail{Kind: task.Decided, Aborted: max(barriers[0], barriers[1])})
		case roll < 55:
			r.host.now += time.Duration(random.IntN(6)) * time.Millisecond
		default:
			r.step()
		}
	}
	r.Deliver(task.Mail{Kind: task.Decided, Aborted: 1000})
	r.settle()
	r.host.now += time.Second // the last timer
	r.settle()
	return r
}

// framesBefore counts the frames up to and including the barrier of a snapshot.
func (r *rig) framesBefore(frames [][]byte, snapshot *task.Snapshot) int {
	return 1 + slices.IndexFunc(frames, func(frame []byte) bool {
		f := r.parse(frame)
		return snapshot != nil && f.Kind == encoding.FrameBarrier && task.Epoch(f.Payload[0]) == snapshot.Epoch
	})
}

func TestReplayMakesTheSameFramesByteForByte(t *testing.T) {
	for seed := range uint64(60) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			first := liveAtRandom(t, random)
			from := append(first.snapshots, nil)[random.IntN(len(first.snapshots)+1)]
			second, err := build(t, stamping(func() []byte { panic("the call was made again") }), replacing(from, first.log))
			require.NoError(t, err)

			var lacking, input [2][][]byte
			for i, claim := range second.Claims() {
				covered := first.framesBefore(first.fed[i], from)
				require.Equal(t, replay.Claim{Received: first.holding(first.fed[i][:covered]).Received, Consumed: uint64(len(first.fed[i]))}, claim)
				input[i] = first.fed[i][covered:]
			}
			for i, sent := range first.sent {
				held := first.framesBefore(sent, from)
				held += random.IntN(len(sent) - held + 1)
				second.open(i, first.holding(sent[:held]), plenty)
				lacking[i] = append(lacking[i], sent[held:]...)
			}
			for len(input[0])+len(input[1]) > 0 {
				if i := random.IntN(2); len(input[i]) > 0 {
					second.deliver(i, input[i][0])
					input[i] = input[i][1:]
				}
				second.step()
			}
			second.settle()

			assert.True(t, second.Status().Live)
			assert.Equal(t, lacking[:], second.sent)
			assert.Equal(t, first.chain.sum, second.chain.sum)
			assert.Equal(t, first.Counters(), second.Counters())
			assert.Empty(t, second.snapshots)
		})
	}
}

func TestATaskCanBeReplacedTwice(t *testing.T) {
	service := stamping(func() []byte { return []byte("answer") })
	first := start(t, service)
	first.feed(0, record("a"))
	first.settle()

	second := start(t, service, replacing(nil, first.log))
	second.deliver(0, first.fed[0]...)
	second.feedBarrier(0, 1001)
	second.feedBarrier(1, 1001)
	second.feed(1, record("b"), record("c"), record("d"))
	second.settle()
	require.Len(t, second.snapshots, 1)

	third, err := build(t, service, replacing(second.snapshots[0], slices.Concat(first.log, second.log)))
	require.NoError(t, err)
	for i, sent := range second.sent {
		third.open(i, second.holding(sent), plenty)
	}
	third.deliver(1, second.fed[1][1])
	assert.Equal(t, []string{"b", "c", "d"}, third.settle())
	assert.Equal(t, second.chain.sum, third.chain.sum)
	assert.True(t, third.Status().Live)
}

func TestAReplayWaitsForItsReceiversAndItsSourceButNotForCredit(t *testing.T) {
	large := onRecord(func(s *script, _ []byte) { s.out.Record(0, 0, make([]byte, 5*bufferBytes)) })
	first := start(t, large, asSource(&letters{unread: "abc"}))
	first.settle()

	source := &letters{}
	second, err := build(t, large, asSource(source), replacing(nil, first.log))
	require.NoError(t, err)
	second.open(0, replay.Claim{}, 0)
	require.Empty(t, second.settle())
	second.open(1, replay.Claim{}, 0)
	source.fetching = true
	require.Empty(t, second.settle())
	require.False(t, second.Status().Live)

	source.fetching = false
	assert.Equal(t, []string{"a", "b", "c"}, second.settle())
	assert.True(t, second.Status().Live)
	second.Deliver(task.Mail{Kind: task.Credited, Credits: plenty})
	second.settle()
	assert.Equal(t, first.sent, second.sent)
}

func TestCodeThatIsNotDeterministicIsCaught(t *testing.T) {
	emit := func(text string) func(*script, []byte) {
		return func(s *script, _ []byte) { s.out.Record(0, 0, []byte(text)) }
	}
	call := func(s *script, _ []byte) { s.env.Logged(func() []byte { return nil }) }
	draw := func(s *script, _ []byte) { s.env.Rand() }
	nothing := func(*script, []byte) {}
	for want, c := range map[string]struct{ before, after func(*script, []byte) }{
		"its frames before number 1 differ from those that sink/0 holds": {emit("a"), emit("b")},
		"it made fewer frames than sink/0 holds":                         {emit("a"), nothing},
		"the log has a Result that the code did not ask for":             {call, nothing},
		"the log has a Result, but the code asked for a Seed":            {call, draw},
		"the log has a Flush, but the code asked for a Result":           {nothing, call},
	} {
		first := start(t, onRecord(c.before))
		first.feed(0, record("x"))
		first.settle()

		second := start(t, onRecord(c.after), replacing(nil, first.log))
		second.open(0, first.holding(first.sent[0]), plenty)
		second.deliver(0, first.fed[0]...)
		var diverged *replay.DivergedError
		require.ErrorAs(t, second.run(), &diverged, want)
		assert.Equal(t, "map/0", diverged.Task)
		assert.Contains(t, diverged.Evidence, want)
		assert.Empty(t, second.sent[0])
	}
}

func TestAnInputThatDiffersInReplayBlamesItsSender(t *testing.T) {
	first := start(t)
	first.feed(1, record("before"))
	first.settle()

	second := start(t, replacing(nil, first.log))
	second.feed(1, record("after"))
	var diverged *replay.DivergedError
	require.ErrorAs(t, second.run(), &diverged)
	assert.Equal(t, "source/1", diverged.Task)
	assert.Empty(t, second.chain.heard)
}

func TestALogThatEndsTooEarlyLeavesAnOrphan(t *testing.T) {
	first := start(t, asSource(&letters{unread: "a"}))
	first.settle()

	second := start(t, asSource(&letters{}), replacing(nil, first.log))
	second.open(0, replay.Claim{Consumed: 3}, plenty)
	assert.Equal(t, &replay.OrphanError{Task: "map/0", Orphan: "sink/0", Missing: 2}, second.run())
}

func TestALogFromAnotherGraphIsAnError(t *testing.T) {
	for _, d := range []causallog.Determinant{{Kind: causallog.Input, Index: 2}, {Kind: causallog.Read}} {
		assert.ErrorContains(t, start(t, replacing(nil, d.Append(nil))).run(), "which the task lacks")
	}
}

func TestAtMostOnceDropsWhatAPredecessorMayHaveEmitted(t *testing.T) {
	r := start(t, func(_ *rig, cfg *task.Config) { cfg.Recovery = task.Recovery{SkipLogged: true} })
	r.feed(0, record("perhaps seen"))
	r.feedBarrier(0, 1)
	r.feedBarrier(1, 1)
	r.feed(0, record("new"))
	r.settle()
	assert.Equal(t, []string{"snapshot 1", "new"}, r.downstream())
	assert.Empty(t, r.log)
}

func sampleEngine(t testing.TB) []byte {
	r := start(t, stamping(func() []byte { return nil }))
	for channel := range 2 {
		r.feed(channel, record("a"), watermark(5))
		r.feedBarrier(channel, 1)
	}
	r.settle()
	return r.snapshots[0].Engine
}

func restoring(engine []byte) option {
	return func(_ *rig, cfg *task.Config) { cfg.Epoch, cfg.Engine = 1, engine }
}

func TestADamagedSnapshotIsRefused(t *testing.T) {
	engine := sampleEngine(t)
	for n := range engine {
		_, err := build(t, restoring(engine[:n]))
		require.ErrorContains(t, err, "task map/0: restoring checkpoint 1: ", "%d bytes", n)
	}
	_, err := build(t, restoring(append([]byte{9}, engine[1:]...)))
	assert.ErrorContains(t, err, "version 9 is unknown")
	_, err = build(t, restoring(engine), asSource(&letters{}))
	assert.ErrorContains(t, err, "other channels")
}

func TestAfterAChangeOfShapeTheClockCarriesOver(t *testing.T) {
	r := start(t, asSource(&letters{}), func(r *rig, cfg *task.Config) {
		r.host.now, cfg.FormerEngines = 0, [][]byte{sampleEngine(t)}
	})
	r.settle()
	assert.Equal(t, int64(time.Second), r.chain.env.Now())
}

func FuzzSnapshot(f *testing.F) {
	f.Add(sampleEngine(f))
	f.Fuzz(func(t *testing.T, engine []byte) {
		r, err := build(t, restoring(engine), func(_ *rig, cfg *task.Config) { cfg.Recovery.Exact = false })
		if err != nil {
			return
		}
		for channel := range 2 {
			r.open(channel, replay.Claim{}, plenty)
			r.feed(channel, record("a"), watermark(9))
			r.feedBarrier(channel, 2)
		}
		r.settle()
		require.Len(t, r.snapshots, 1)
	})
}

func TestTheClaimOfAReceiverThatDiedCountsForNothing(t *testing.T) {
	r := start(t)
	r.open(0, replay.Claim{Received: encoding.Position{Next: 3}}, plenty)
	r.Deliver(task.Mail{Kind: task.Closed})
	require.NoError(t, r.run())
	assert.False(t, r.Status().Live, "its successor has yet to say what it is owed")

	r.open(0, replay.Claim{}, plenty)
	require.NoError(t, r.run())
	assert.True(t, r.Status().Live)
}
