package task_test

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/bufpool"
	"github.com/reprise-stream/reprise/encoding"
	"github.com/reprise-stream/reprise/inflight"
	"github.com/reprise-stream/reprise/internal/storage/disk"
	"github.com/reprise-stream/reprise/internal/storage/spill"
	"github.com/reprise-stream/reprise/replay"
	"github.com/reprise-stream/reprise/task"
)

const (
	bufferBytes = 256
	plenty      = 1 << 30 // credits
)

type fakeHost struct {
	now    time.Duration
	random *rand.Rand
}

func (h *fakeHost) Wall() int64            { return int64(h.now) }
func (h *fakeHost) Elapsed() time.Duration { return h.now }
func (h *fakeHost) Entropy() uint64        { return h.random.Uint64() }
func (*fakeHost) Go(work func())           { work() }
func (*fakeHost) Wake()                    {}

// A script is a chain that notes what it is told, and passes it on.
type script struct {
	env task.Env
	out task.Output
	// onRecord replaces the copying of each record to channel 0.
	onRecord func(s *script, data []byte)
	inlets   []task.Inlet
	heard    []string
	// sum is the state that a snapshot holds, with timer.
	sum       uint64
	timer     int64
	completed task.Epoch
	closed    bool
	hold      time.Duration
	flushes   []bool
}

func (s *script) note(format string, args ...any) {
	s.heard = append(s.heard, fmt.Sprintf(format, args...))
}

func (s *script) Records(_ int, times []int64, records [][]byte) {
	for i, data := range records {
		s.record(times[i], data)
	}
}

func (s *script) record(at int64, data []byte) {
	s.heard = append(s.heard, string(data))
	if s.onRecord == nil {
		s.out.Record(0, at, data)
	} else {
		s.onRecord(s, data)
	}
}

func (s *script) Watermark(w int64) {
	s.note("watermark %d", w)
	s.out.Watermark(w)
}

func (s *script) Idle(idle bool) {
	s.note("idle %t", idle)
	s.out.Idle(idle)
}

func (s *script) End() {
	s.note("end")
	s.out.End()
}

func (s *script) Tick(now int64) {
	if now >= s.timer {
		s.timer = task.MaxTime
		s.out.Record(0, now, fmt.Append(nil, "timer at ", now))
	}
}

func (s *script) Snapshot(epoch task.Epoch) task.ChainSnapshot {
	s.note("snapshot %d", epoch)
	return task.ChainSnapshot{Steps: map[string][]byte{"script": fmt.Append(nil, s.sum, s.timer)}}
}

func (s *script) HoldFor(busy bool) time.Duration {
	if busy {
		return s.hold
	}
	return 0
}

func (s *script) Flush(all bool) { s.flushes = append(s.flushes, all) }

func (s *script) Close() error {
	s.closed = true
	return nil
}

func (*script) Loaded()                       {}
func (*script) WriteBack(bool)                {}
func (*script) Busy() bool                    { return false }
func (*script) Ended() bool                   { return false }
func (*script) Blame(recovered any) error     { return fmt.Errorf("the script panicked: %v", recovered) }
func (s *script) NextTimer() int64            { return s.timer }
func (s *script) Inlets() []task.Inlet        { return s.inlets }
func (s *script) Completed(epoch task.Epoch)  { s.completed = epoch }
func (*script) AppendMarks(dst []byte) []byte { return dst }
func (*script) CheckMarks([]byte)             {}
func (*script) Releasing() bool               { return false }
func (*script) Behind() bool                  { return false }
func (s *script) Committed() task.Epoch       { return s.completed }

// A letters inlet is a source whose events are the records themselves.
type letters struct {
	script   *script
	unread   string
	fetching bool
}

func (*letters) Reads() bool { return true }

func (l *letters) Poll(dst []byte) ([]byte, time.Duration) {
	return append(dst, l.unread[:min(len(l.unread), 1)]...), 0
}

func (l *letters) Apply(event []byte) bool {
	if !l.fetching {
		l.unread = l.unread[min(len(l.unread), 1):]
		l.script.record(0, event)
	}
	return !l.fetching
}

// A rig drives one task as a worker would, and keeps all its effects.
type rig struct {
	*task.Task
	t     testing.TB
	host  *fakeHost
	pool  *bufpool.Pool
	disk  *disk.SimProcess
	chain *script

	fed       [][][]byte // each input channel's frames
	sent      [][][]byte // each output channel's frames
	log       []byte
	snapshots []*task.Snapshot
	consumed  int
	err       error
}

type option func(*rig, *task.Config)

func onRecord(f func(s *script, data []byte)) option {
	return func(r *rig, _ *task.Config) { r.chain.onRecord = f }
}

func asSource(inlet *letters) option {
	return func(r *rig, cfg *task.Config) {
		inlet.script, r.chain.inlets, cfg.Inputs = r.chain, []task.Inlet{inlet}, nil
	}
}

// replacing restores from a snapshot, or from the start if that is nil, and replays a log.
func replacing(from *task.Snapshot, log []byte) option {
	return func(r *rig, cfg *task.Config) {
		r.host.now, r.host.random = time.Hour, rand.New(rand.NewPCG(2, 2))
		cfg.Log, cfg.Aborted = log, 1000
		if from != nil {
			cfg.Epoch, cfg.Engine, cfg.LogOffset, cfg.Log = from.Epoch, from.Engine, from.LogOffset, log[from.LogOffset:]
			_, err := fmt.Sscan(string(from.Steps["script"]), &r.chain.sum, &r.chain.timer)
			require.NoError(r.t, err)
		}
	}
}

// build makes a task with two inputs and two outputs, which have no receiver yet.
// When the test ends it checks that closing gives everything back.
func build(t testing.TB, options ...option) (*rig, error) {
	pool, err := bufpool.New(bufpool.Config{Bytes: 32 * bufferBytes, BufferBytes: bufferBytes, LowFraction: 0.4})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, pool.Close()) })
	r := &rig{
		t: t, pool: pool, disk: disk.NewSim(1).Process(), chain: &script{timer: task.MaxTime},
		host: &fakeHost{now: time.Second, random: rand.New(rand.NewPCG(1, 1))},
		fed:  make([][][]byte, 2), sent: make([][][]byte, 2),
	}
	cfg := task.Config{
		Name: "map/0", Host: r.host,
		Open: func(env task.Env) (task.Chain, error) {
			r.chain.env, r.chain.out = env, env.Output(0)
			return r.chain, nil
		},
		Inputs:  []task.Input{{Sender: "source/0"}, {Sender: "source/1"}},
		Outputs: [][]string{{"sink/0", "sink/1"}},
		InFlight: inflight.Config{
			Pool: pool, Share: 4, Backlog: 2, Prefetch: 2,
			Scratch: func() (spill.File, error) { return r.disk.Scratch() },
		},
		SpillPoll: time.Second, FlushDelay: 2 * time.Millisecond, Granularity: 5 * time.Millisecond,
		Recovery: task.Recovery{Logs: true, Shared: true, Exact: true, Retains: true},
	}
	for _, apply := range options {
		apply(r, &cfg)
	}
	if r.Task, err = task.New(cfg); err == nil {
		t.Cleanup(func() { assert.NoError(t, r.Close()) })
	}
	return r, err
}

// start makes a task whose receivers hold nothing and have plenty of credit.
func start(t testing.TB, options ...option) *rig {
	r, err := build(t, options...)
	require.NoError(t, err)
	r.open(0, replay.Claim{}, plenty)
	r.open(1, replay.Claim{}, plenty)
	return r
}

func (r *rig) open(channel int, claim replay.Claim, credits int) {
	r.Deliver(task.Mail{Kind: task.Opened, Channel: channel, Claim: claim, Credits: credits})
}

// turn reports whether the task wants another turn at once.
func (r *rig) step() bool {
	fx := r.Turn()
	r.log, r.consumed, r.err = append(r.log, fx.Determinants...), r.consumed+len(fx.Consumed), fx.Err
	for _, send := range fx.Sends {
		for rest := send.Frames.Data; len(rest) > 0; {
			size := encoding.FrameHeaderBytes + len(r.parse(rest).Payload)
			r.sent[send.Channel], rest = append(r.sent[send.Channel], slices.Clone(rest[:size])), rest[size:]
		}
		require.NoError(r.t, encoding.VerifyFrames(send.Frames.Data))
		send.Frames.Release()
	}
	if fx.Snapshot != nil {
		r.snapshots = append(r.snapshots, fx.Snapshot)
	}
	return fx.Err == nil && fx.Wait == 0
}

// run turns until the task waits or fails.
func (r *rig) run() error {
	for steps := 0; r.step(); steps++ {
		require.Less(r.t, steps, 100_000, "the task never comes to rest")
	}
	return r.err
}

// settle runs the task, and returns what its chain has heard since the last time.
func (r *rig) settle() []string {
	r.t.Helper()
	require.NoError(r.t, r.run())
	heard := r.chain.heard
	r.chain.heard = nil
	return heard
}

func (r *rig) parse(frame []byte) encoding.Frame {
	parsed, _, err := encoding.NextFrame(frame)
	require.NoError(r.t, err)
	return parsed
}

// holding returns the claim of a receiver that has these frames.
func (r *rig) holding(frames [][]byte) (claim replay.Claim) {
	for _, frame := range frames {
		claim.Received = claim.Received.After(r.parse(frame))
	}
	return claim
}

func (r *rig) deliver(channel int, frames ...[]byte) {
	for _, frame := range frames {
		r.fed[channel] = append(r.fed[channel], frame)
		r.Deliver(task.Mail{Kind: task.Frames, Channel: channel, Frames: bufpool.Slice{Buffer: r.pool.Take(bufpool.Receive), Data: frame}})
	}
}

func (r *rig) feedFrame(channel int, kind encoding.FrameKind, payload []byte) {
	frame := append(make([]byte, encoding.FrameHeaderBytes), payload...)
	encoding.SealFrame(frame, kind, uint64(len(r.fed[channel])))
	r.deliver(channel, frame)
}

func (r *rig) feed(channel int, elements ...[]byte) {
	r.feedFrame(channel, encoding.FrameElements, slices.Concat(elements...))
}

func (r *rig) feedBarrier(channel int, epoch task.Epoch) {
	payload := binary.LittleEndian.AppendUint64(nil, uint64(epoch))
	r.feedFrame(channel, encoding.FrameBarrier, append(binary.LittleEndian.AppendUint64(payload, 1<<63), 0, 0))
}

// downstream returns what a receiver hears of the frames sent on channel 0.
func (r *rig) downstream() []string {
	receiver := start(r.t, onRecord(func(*script, []byte) {}), func(_ *rig, cfg *task.Config) { cfg.Inputs = cfg.Inputs[:1] })
	receiver.deliver(0, r.sent[0]...)
	return receiver.settle()
}

// Elements are spelled out here, so that a change to their format fails the tests.
func element(tag uint32, at int64, data string) []byte {
	header := binary.LittleEndian.AppendUint32(nil, uint32(len(data))<<2|tag)
	return append(binary.LittleEndian.AppendUint64(header, uint64(at)), data...)
}

func record(data string) []byte { return element(0, 0, data) }
func watermark(w int64) []byte  { return element(1, w, "") }
func idle() []byte              { return element(2, 1, "") }
func active() []byte            { return element(2, 0, "") }
func end() []byte               { return element(3, 0, "") }
