package inflight_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/bufpool"
	"github.com/reprise-stream/reprise/encoding"
	"github.com/reprise-stream/reprise/inflight"
	"github.com/reprise-stream/reprise/internal/storage/disk"
	"github.com/reprise-stream/reprise/internal/storage/spill"
)

const (
	bufferBytes = 256
	poolBuffers = 20
	lowBuffers  = 8
)

// A sender is a log with a small pool, a simulated disk and a copy of every frame.
type sender struct {
	*inflight.Log
	t        *testing.T
	pool     *bufpool.Pool
	disk     *disk.Sim
	channels []channel
	epoch    uint64

	openFiles, reads int
	corrupt          bool
}

type channel struct {
	frames [][]byte
	tail   []byte
	used   int
}

type watchedFile struct {
	spill.File
	*sender
}

func (f watchedFile) ReadAt(p []byte, offset int64) (int, error) {
	n, err := f.File.ReadAt(p, offset)
	f.reads++
	if f.corrupt {
		p[n/2] ^= 1
	}
	return n, err
}

func (f watchedFile) Close() error {
	f.openFiles--
	return f.File.Close()
}

// newSender checks, when the test ends, that closing gives everything back.
func newSender(t *testing.T, cfg inflight.Config) *sender {
	pool, err := bufpool.New(bufpool.Config{Bytes: poolBuffers * bufferBytes, BufferBytes: bufferBytes, LowFraction: float64(lowBuffers) / poolBuffers})
	require.NoError(t, err)
	cfg.Pool, cfg.Channels = pool, max(cfg.Channels, 1)
	s := &sender{t: t, pool: pool, disk: disk.NewSim(1), channels: make([]channel, cfg.Channels)}
	cfg.Scratch = func() (spill.File, error) {
		file, err := s.disk.Process().Scratch()
		s.openFiles++
		return watchedFile{file, s}, err
	}
	s.Log = inflight.New(cfg)
	t.Cleanup(func() {
		assert.NoError(t, s.Close())
		assert.Zero(t, s.openFiles)
		assert.NoError(t, pool.Close())
	})
	return s
}

func (s *sender) write(index, frameBytes int) {
	c := &s.channels[index]
	if c.used+frameBytes > len(c.tail) {
		c.tail, c.used = s.Channel(index).Begin(s.epoch), 0
	}
	frame, sequence := c.tail[c.used:c.used+frameBytes], uint64(len(c.frames))
	copy(frame, bytes.Repeat([]byte{byte(index), byte(sequence)}, frameBytes))
	encoding.SealFrame(frame, encoding.FrameElements, sequence)
	c.used += frameBytes
	c.frames = append(c.frames, bytes.Clone(frame))
	s.Channel(index).Extend(c.used, sequence)
}

// fill writes sealed buffers of one frame each.
func (s *sender) fill(index, buffers int) {
	for range buffers {
		s.write(index, bufferBytes)
	}
	s.Channel(index).Seal()
}

// barrier returns, for each channel, the number of the first frame after it.
func (s *sender) barrier() (next []int) {
	for i := range s.channels {
		s.write(i, encoding.FrameHeaderBytes)
		s.Channel(i).Seal()
		s.channels[i].tail = nil
		next = append(next, len(s.channels[i].frames))
	}
	s.epoch++
	return next
}

// receive spends one credit, demands the frames from next on, and returns their end.
func (s *sender) receive(index, next int) int {
	s.t.Helper()
	sent, err := s.Channel(index).Next()
	require.NoError(s.t, err)
	defer sent.Release()
	for rest := sent.Data; len(rest) > 0; next++ {
		want := s.channels[index].frames[next]
		require.True(s.t, bytes.HasPrefix(rest, want), "frame %d of channel %d", next, index)
		rest = rest[len(want):]
	}
	return next
}

// receiveAll demands every frame from next on, and no more.
func (s *sender) receiveAll(index, next int) {
	s.t.Helper()
	for before := -1; next > before; {
		before, next = next, s.receive(index, next)
	}
	require.Len(s.t, s.channels[index].frames, next)
}

func (s *sender) spillAll() (err error) {
	for more := true; more; {
		more, err = s.Spill()
	}
	return err
}

func (s *sender) held() int {
	return s.pool.Usage(bufpool.Send).Held + s.pool.Usage(bufpool.Prefetch).Held
}

func TestSendingLendsTheBufferThatWasWritten(t *testing.T) {
	s := newSender(t, inflight.Config{})
	s.write(0, 30)
	assert.Zero(t, s.receive(0, 0), "a new channel is paused")

	s.Channel(0).Resume(0)
	sent, err := s.Channel(0).Next()
	require.NoError(t, err)
	defer sent.Release()
	assert.Same(t, &s.channels[0].tail[0], &sent.Data[0])

	s.write(0, 40)
	s.receiveAll(0, 1)
	s.barrier()
	s.Truncate(1)
	assert.Equal(t, s.channels[0].frames[0], sent.Data, "a send outlives truncation")
	assert.Equal(t, 1, s.held())
}

func TestFramesThatTheReceiverHoldsAreLoggedButNotSent(t *testing.T) {
	s := newSender(t, inflight.Config{})
	s.Channel(0).Resume(7)
	for range 7 {
		s.write(0, 50)
		require.Equal(t, 7, s.receive(0, 7))
	}
	s.write(0, 50)
	s.receiveAll(0, 7)

	s.Channel(0).Resume(0)
	s.receiveAll(0, 0)
}

func TestACheckpointDropsTheFramesUpToItsBarrier(t *testing.T) {
	s := newSender(t, inflight.Config{Policy: inflight.Eager})
	s.fill(0, 3)
	first := s.barrier()
	s.fill(0, 3)
	s.barrier()
	require.NoError(t, s.spillAll())

	s.Truncate(1)
	s.Channel(0).Resume(0)
	s.receiveAll(0, first[0])
	s.Truncate(2)
	assert.Zero(t, s.openFiles)
}

func TestAcknowledgedBuffersAreDropped(t *testing.T) {
	s := newSender(t, inflight.Config{Policy: inflight.Never})
	s.fill(0, 5)
	s.Channel(0).Acknowledge(3)
	assert.Equal(t, 2, s.held())
	s.Channel(0).Resume(0)
	s.receiveAll(0, 3)
}

func TestPolicies(t *testing.T) {
	for name, c := range map[string]struct {
		cfg           inflight.Config
		written, kept int
	}{
		"eager keeps nothing":                 {inflight.Config{Policy: inflight.Eager, Share: 5}, 3, 0},
		"in memory overdraws":                 {inflight.Config{Policy: inflight.Never}, 30, 30},
		"a pool with room is borrowed":        {inflight.Config{Share: 2}, 11, 11},
		"a low pool gets back what it needs":  {inflight.Config{Share: 2}, 18, poolBuffers - lowBuffers - 1},
		"the share is kept from a low pool":   {inflight.Config{Share: 15}, 18, 15},
		"but not from one that has none left": {inflight.Config{Share: 50}, poolBuffers, poolBuffers - 1},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSender(t, c.cfg)
			s.fill(0, c.written)
			require.NoError(t, s.spillAll())
			assert.Equal(t, c.kept, s.held())
			assert.Equal(t, c.kept < c.written, s.SpilledBytes() > 0)
			s.Channel(0).Resume(0)
			s.receiveAll(0, 0)
		})
	}
}

func TestPrefetchSharesItsBuffersAmongChannels(t *testing.T) {
	s := newSender(t, inflight.Config{Channels: 3, Policy: inflight.Eager, Prefetch: 4})
	for i := range 3 {
		s.fill(i, 5)
	}
	require.NoError(t, s.spillAll())
	s.Channel(0).Resume(0)
	s.Channel(1).Resume(1)
	require.NoError(t, s.Prefetch())
	require.NoError(t, s.Prefetch())
	assert.Equal(t, 4, s.held())

	assert.Equal(t, 2, s.receive(0, s.receive(0, 0)))
	assert.Equal(t, 3, s.receive(1, s.receive(1, 1)))
	assert.Equal(t, 4, s.reads, "these sends waited for no read")

	require.NoError(t, s.Prefetch())
	s.Channel(0).Pause()
	assert.Equal(t, 2, s.held())
}

func TestEagerSpillingDoesNotReadBackWhatIsAboutToBeSent(t *testing.T) {
	s := newSender(t, inflight.Config{Policy: inflight.Eager, Prefetch: 2})
	s.Channel(0).Resume(0)
	s.fill(0, 2)
	require.NoError(t, s.spillAll())
	s.receiveAll(0, 0)
	assert.Zero(t, s.reads)
	assert.Zero(t, s.held())
}

var compressions = []spill.Compression{spill.NoCompression, spill.S2, spill.Zstd}

func TestEachCompressionNoticesACorruptBlock(t *testing.T) {
	for _, compression := range compressions {
		s := newSender(t, inflight.Config{Policy: inflight.Eager, Prefetch: 1, Compression: compression})
		s.fill(0, 3)
		require.NoError(t, s.spillAll())
		assert.Equal(t, compression != spill.NoCompression, s.SpilledBytes() < 3*bufferBytes)

		s.corrupt = true
		s.Channel(0).Resume(0)
		assert.ErrorContains(t, s.Prefetch(), "corrupt")
		_, err := s.Channel(0).Next()
		assert.ErrorContains(t, err, "corrupt")
		assert.Zero(t, s.held())

		s.corrupt = false
		s.receiveAll(0, 0)
	}
}

func TestAFullDiskLosesNothing(t *testing.T) {
	s := newSender(t, inflight.Config{Policy: inflight.Eager})
	s.fill(0, 2)
	require.NoError(t, s.spillAll())
	s.disk.SetFull(true)
	s.fill(0, 3)
	require.ErrorIs(t, s.spillAll(), syscall.ENOSPC)
	s.Channel(0).Resume(0)
	s.receiveAll(0, 0)

	s.disk.SetFull(false)
	require.NoError(t, s.spillAll())
	assert.Zero(t, s.held())
	s.Channel(0).Resume(0)
	s.receiveAll(0, 0)
}

func TestOnlyABacklogThatGrowsBeforeAReceiverIsBackpressure(t *testing.T) {
	s := newSender(t, inflight.Config{Policy: inflight.Never, Backlog: 2})
	c := s.Channel(0)
	s.fill(0, 10)
	assert.False(t, c.Congested(), "the receiver is away")
	c.Resume(0)
	s.fill(0, 2)
	assert.False(t, c.Congested(), "the old backlog is forgiven")
	s.fill(0, 1)
	assert.True(t, c.Congested())

	// From here the sender may make one buffer for every two that are taken.
	made := 0
	for next := 0; next < 12; {
		for next = s.receive(0, next); !c.Congested(); made++ {
			s.fill(0, 1)
		}
	}
	assert.Equal(t, 6, made)
}

func TestReceiversGetEveryFrameWhateverHappensBetween(t *testing.T) {
	for seed := range uint64(90) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			cfg := inflight.Config{
				Channels: 3, Policy: inflight.Policy(seed % 3), Compression: compressions[seed/3%3],
				Share: random.IntN(6), Prefetch: random.IntN(4),
			}
			s := newSender(t, cfg)
			next, covered := make([]int, cfg.Channels), make([]int, cfg.Channels)
			var barriers [][]int
			for range 500 {
				i := random.IntN(cfg.Channels)
				switch roll := random.IntN(100); {
				case roll < 45:
					s.write(i, encoding.FrameHeaderBytes+random.IntN(bufferBytes-encoding.FrameHeaderBytes+1))
				case roll < 70:
					next[i] = s.receive(i, next[i])
				case roll < 80:
					s.disk.SetFull(random.IntN(5) == 0)
					if _, err := s.Spill(); err != nil {
						require.ErrorIs(t, err, syscall.ENOSPC)
					}
				case roll < 88:
					require.NoError(t, s.Prefetch())
					require.LessOrEqual(t, s.pool.Usage(bufpool.Prefetch).Held, cfg.Prefetch)
				case roll < 90:
					s.Channel(i).Pause()
				case roll < 96:
					next[i] = covered[i] + random.IntN(len(s.channels[i].frames)-covered[i]+1)
					s.Channel(i).Resume(uint64(next[i]))
				case roll < 99 || len(barriers) == 0:
					barriers = append(barriers, s.barrier())
				default:
					epoch := 1 + random.IntN(len(barriers))
					s.Truncate(uint64(epoch))
					for c, end := range barriers[epoch-1] {
						covered[c], next[c] = max(covered[c], end), max(next[c], end)
					}
				}
			}
			for i, from := range covered {
				s.Channel(i).Resume(uint64(from))
				s.receiveAll(i, from)
			}
			s.barrier()
			s.Truncate(s.epoch)
			assert.Zero(t, s.held())
			assert.Zero(t, s.openFiles)
		})
	}
}

func TestALongEpochDoesNotKeepItsRoom(t *testing.T) {
	s := newSender(t, inflight.Config{})
	const long = 1000
	for _, buffers := range []int{long, 1} {
		s.fill(0, buffers)
		next := s.barrier()[0]
		s.fill(0, 1)
		s.Truncate(s.epoch)
		s.Channel(0).Resume(uint64(next))
		s.receiveAll(0, next)
	}
	assert.Less(t, s.Channel(0).Room(), long/10)
}
