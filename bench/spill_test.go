package bench

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/internal/storage/spill"
)

// bidBlocks returns full buffers of 100-byte records that resemble Nexmark's
// bids: close ids and times, a few channels, similar URLs and random padding.
func bidBlocks(n int) [][]byte {
	const bidBytes = 100
	random := rand.New(rand.NewPCG(1, 2))
	channels := []string{"Apple", "Google", "Facebook", "Baidu"}
	blocks, id := make([][]byte, n), 0
	for i := range blocks {
		block := make([]byte, 0, pooledBufferBytes)
		for end := bidBytes; end <= pooledBufferBytes; end += bidBytes {
			id++
			for _, field := range []int{1000 + id/15 + random.IntN(100), 1000 + id/46 + random.IntN(1000), random.IntN(1e6), 1.7e12 + id/10} {
				block = binary.LittleEndian.AppendUint64(block, uint64(field))
			}
			block = fmt.Appendf(block, "%shttps://example.com/item?id=%d", channels[random.IntN(len(channels))], random.IntN(10_000))
			for len(block) < end {
				block = append(block, byte('a'+random.IntN(26)))
			}
		}
		blocks[i] = block
	}
	return blocks
}

func newSpillOnDisk(b *testing.B, c spill.Compression) *spill.Spill {
	dir := b.TempDir()
	store := spill.New(func() (spill.File, error) {
		file, err := os.CreateTemp(dir, "spill")
		if err != nil {
			return nil, err
		}
		return file, os.Remove(file.Name())
	}, c)
	b.Cleanup(func() { require.NoError(b, store.Close()) })
	return store
}

// BenchmarkSpill writes and reads blocks of bids in a real file. A spill never
// syncs, so this measures the page cache and the compressor rather than the disk.
func BenchmarkSpill(b *testing.B) {
	plain := bidBlocks(256)
	for _, compression := range []spill.Compression{spill.NoCompression, spill.S2, spill.Zstd} {
		prepare := func(b *testing.B) (*spill.Spill, []spill.Block) {
			store, blocks := newSpillOnDisk(b, compression), make([]spill.Block, len(plain))
			for i := range blocks {
				var err error
				blocks[i], err = store.Write(plain[i])
				require.NoError(b, err)
			}
			b.SetBytes(int64(len(plain[0])))
			b.ReportAllocs()
			return store, blocks
		}
		b.Run(fmt.Sprintf("op=write/compression=%s", compression), func(b *testing.B) {
			store, blocks := prepare(b)
			stored := 0
			for i := 0; b.Loop(); i = (i + 1) % len(blocks) {
				block, err := store.Write(plain[i])
				if err != nil {
					b.Fatal(err)
				}
				store.Free(blocks[i])
				blocks[i] = block
				stored += block.Stored()
			}
			b.ReportMetric(float64(stored)/float64(b.N), "stored-B/op")
		})
		b.Run(fmt.Sprintf("op=read/compression=%s", compression), func(b *testing.B) {
			store, blocks := prepare(b)
			dst := make([]byte, pooledBufferBytes)
			for i := 0; b.Loop(); i = (i + 1) % len(blocks) {
				if _, err := store.Read(blocks[i], dst); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
