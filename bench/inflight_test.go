package bench

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/encoding"
	"github.com/reprise-stream/reprise/inflight"
	"github.com/reprise-stream/reprise/internal/storage/disk"
	"github.com/reprise-stream/reprise/internal/storage/spill"
)

const buffersPerEpoch = 256

// A filledLog is an in-flight log of one channel, which spills to a real file.
type filledLog struct {
	*inflight.Log
	blocks [][]byte
	frames uint64
}

func forEachInFlightLog(b *testing.B, run func(*testing.B, *filledLog)) {
	blocks := bidBlocks(buffersPerEpoch)
	for _, c := range []struct {
		name string
		inflight.Config
	}{
		{"memory", inflight.Config{Policy: inflight.Never}},
		{"spill", inflight.Config{Policy: inflight.Eager}},
		{"spill-s2", inflight.Config{Policy: inflight.Eager, Compression: spill.S2}},
		{"spill-zstd", inflight.Config{Policy: inflight.Eager, Compression: spill.Zstd}},
	} {
		b.Run("kept="+c.name, func(b *testing.B) {
			dir := b.TempDir()
			c.Pool, c.Channels, c.Prefetch = newBufferPool(b), 1, 10
			c.Scratch = func() (spill.File, error) { return disk.Scratch(dir) }
			log := &filledLog{Log: inflight.New(c.Config), blocks: blocks}
			b.SetBytes(int64(len(blocks[0])))
			b.ReportAllocs()
			run(b, log)
			require.NoError(b, log.Close())
		})
	}
}

// append adds a buffer that is one frame of bids.
func (l *filledLog) append(b *testing.B) {
	channel, block := l.Channel(0), l.blocks[l.frames%buffersPerEpoch]
	frame := channel.Begin(l.frames / buffersPerEpoch)[:encoding.FrameHeaderBytes+len(block)]
	copy(frame[encoding.FrameHeaderBytes:], block)
	encoding.SealFrame(frame, encoding.FrameElements, l.frames)
	channel.Extend(len(frame), l.frames)
	channel.Seal()
	l.frames++
	if _, err := l.Spill(); err != nil {
		b.Fatal(err)
	}
}

func (l *filledLog) send(b *testing.B) {
	sent, err := l.Channel(0).Next()
	if err != nil || sent.Buffer == nil {
		b.Fatal("no frame to send: ", err)
	}
	sent.Release()
}

// BenchmarkInFlightAppend fills, checksums, logs and sends one buffer.
func BenchmarkInFlightAppend(b *testing.B) {
	forEachInFlightLog(b, func(b *testing.B, log *filledLog) {
		log.Channel(0).Resume(0)
		for b.Loop() {
			log.append(b)
			log.send(b)
			if log.frames%buffersPerEpoch == 0 {
				log.Truncate(log.frames / buffersPerEpoch)
			}
		}
	})
}

// BenchmarkInFlightResend hands one buffer again to a receiver that has restarted.
// From memory that only lends a reference.
func BenchmarkInFlightResend(b *testing.B) {
	forEachInFlightLog(b, func(b *testing.B, log *filledLog) {
		for range buffersPerEpoch {
			log.append(b)
		}
		if log.SpilledBytes() == 0 {
			b.SetBytes(0) // no byte is touched
		}
		for i := 0; b.Loop(); i++ {
			if i%buffersPerEpoch == 0 {
				log.Channel(0).Resume(0)
			}
			if err := log.Prefetch(); err != nil {
				b.Fatal(err)
			}
			log.send(b)
		}
	})
}
