package logs_test

import (
	"log/slog"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/bufpool"
	"github.com/reprise-stream/reprise/causallog"
	"github.com/reprise-stream/reprise/internal/cluster/peers"
	"github.com/reprise-stream/reprise/internal/sched"
	"github.com/reprise-stream/reprise/internal/storage/disk"
	"github.com/reprise-stream/reprise/internal/storage/spill"
	"github.com/reprise-stream/reprise/internal/testutil/peertest"
	"github.com/reprise-stream/reprise/internal/worker/logs"
	"github.com/reprise-stream/reprise/netio"
)

// A side is one worker's replicas of the log of a single task, with a link to the other side.
type side struct {
	*logs.Replicas
	link    *peers.Link
	conn    *peertest.Conn
	disk    *disk.SimProcess
	runtime *sched.Goroutines
	spilled chan int
	lost    chan error
}

func newSide(t *testing.T) *side {
	pool, err := bufpool.New(bufpool.Config{Bytes: 4096, BufferBytes: 64, CausalFraction: 0.5, CausalBuffers: 2})
	require.NoError(t, err)
	s := &side{disk: disk.NewSim(1).Process(), runtime: sched.NewGoroutines(nil, func(err error) { t.Error(err) })}
	s.spilled, s.lost = make(chan int, 8), make(chan error, 8)
	s.Replicas = logs.New(logs.Config{
		Config: causallog.Config{
			Pool: pool, Scratch: func() (spill.File, error) { return s.disk.Scratch() }, Parallelism: []int{1}, Depth: 1,
			Past: func(int) *roaring.Bitmap { return roaring.BitmapOf(0) },
		},
		Runtime: s.runtime, Logger: slog.New(slog.DiscardHandler), Spilled: func(bytes int) { s.spilled <- bytes },
		Lost: func(_ *peers.Link, err error) { s.lost <- err },
	})
	s.connect()
	t.Cleanup(func() {
		s.Close()
		s.runtime.Wait()
		assert.Empty(t, s.lost)
		assert.NoError(t, pool.Close())
	})
	return s
}

func (s *side) connect() {
	s.link, s.conn = peertest.Connect(peertest.NewTable(), 2, peertest.View(1, 1, 2))
	s.SetLinks([]*peers.Link{s.link})
}

// send logs a turn, and returns the deltas that go with its frame.
func (s *side) send(t *testing.T, step string) []byte {
	s.Own(0)
	s.Append(0, []byte(step))
	s.Peer(2).SendFrames(0, netio.Head{Signal: netio.Data}, bufpool.Slice{}, false)
	heads := s.conn.Heads()
	require.Len(t, heads, 1)
	_, deltas, err := netio.ParseHead(heads[0])
	require.NoError(t, err)
	return deltas
}

func (s *side) log(t *testing.T) string {
	log, err := s.Since(nil, 0, 0)
	require.NoError(t, err)
	return string(log)
}

func TestAPeerGetsWhatItLacksAndAllAgainOnANewLink(t *testing.T) {
	s := newSide(t)
	assert.Contains(t, string(s.send(t, "first")), "first")
	assert.NotContains(t, string(s.send(t, "second")), "first")
	s.connect()
	assert.Contains(t, string(s.send(t, "third")), "firstsecondthird")
}

func TestNothingOfAFencedPeerGetsIntoALog(t *testing.T) {
	sender, receiver := newSide(t), newSide(t)
	from := receiver.From(receiver.link)
	merged, err := from.Merge(sender.send(t, "first"))
	require.NoError(t, err)
	require.True(t, merged)

	receiver.SetLinks(nil)
	merged, err = from.Merge(sender.send(t, "second")) // An event loop had it in hand.
	require.NoError(t, err)
	assert.False(t, merged)
	assert.Nil(t, receiver.From(receiver.link))
	assert.Equal(t, "first", receiver.log(t))
}

func TestAPeerGetsNothingMoreOnceItsDeterminantsAreLost(t *testing.T) {
	s := newSide(t)
	s.Own(0)
	s.Append(0, make([]byte, 1000))
	s.Spill()
	require.Positive(t, <-s.spilled)
	s.disk.Kill()
	for range 2 {
		s.Peer(2).SendFrames(0, netio.Head{Signal: netio.Data}, bufpool.Slice{}, false)
	}
	assert.Empty(t, s.conn.Heads())
	assert.ErrorIs(t, <-s.lost, disk.ErrCrashed)
}
