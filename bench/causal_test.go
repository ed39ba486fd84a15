package bench

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/bufpool"
	"github.com/reprise-stream/reprise/causallog"
	"github.com/reprise-stream/reprise/encoding"
)

// BenchmarkDeltas encodes and decodes what one frame carries from three vertices
// of some width, each of whose tasks has logged one more input.
func BenchmarkDeltas(b *testing.B) {
	input := causallog.Determinant{Kind: causallog.Input, Index: 3, Value: 0xC0FFEE42}.Append(nil)
	for _, width := range []int{1, 8, 512} {
		var deltas []encoding.Delta
		for i := range 3 * width {
			deltas = append(deltas, encoding.Delta{Vertex: i / width, Subtask: i % width, Hops: 3 - i/width, Offset: 1 << 20, Data: input})
		}
		for _, form := range []struct {
			name   string
			append func([]byte, []encoding.Delta) []byte
		}{{"flat", encoding.AppendFlatDeltas}, {"hierarchical", encoding.AppendHierarchicalDeltas}} {
			encoded := form.append(nil, deltas)
			b.Run(fmt.Sprintf("op=encode/width=%d/form=%s", width, form.name), func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					encoded = form.append(encoded[:0], deltas)
				}
				b.ReportMetric(float64(len(encoded)), "wire-B/op")
			})
			b.Run(fmt.Sprintf("op=decode/width=%d/form=%s", width, form.name), func(b *testing.B) {
				b.ReportAllocs()
				var decoded []encoding.Delta
				var err error
				for b.Loop() {
					if decoded, err = encoding.DecodeDeltas(decoded[:0], encoded); err != nil {
						b.Fatal(err)
					}
				}
				require.Equal(b, deltas, decoded)
			})
		}
	}
}

// BenchmarkDeterminantAppend encodes a determinant and adds it to a log that
// checkpoints keep within the pool.
func BenchmarkDeterminantAppend(b *testing.B) {
	for _, d := range []causallog.Determinant{
		{Kind: causallog.Input, Index: 3, Value: 0xC0FFEE42},
		{Kind: causallog.Result, Data: make([]byte, 200)},
	} {
		b.Run("kind="+d.Kind.String(), func(b *testing.B) {
			pool, err := bufpool.New(bufpool.Config{Bytes: 16 << 20, BufferBytes: pooledBufferBytes, CausalFraction: 0.2, CausalBuffers: 100})
			require.NoError(b, err)
			store := causallog.NewStore(causallog.Config{Pool: pool, Parallelism: []int{1}, Depth: 1})
			store.Own(0)
			encoded, end := d.Append(nil), uint64(0)
			b.SetBytes(int64(len(encoded)))
			b.ReportAllocs()
			for b.Loop() {
				encoded = d.Append(encoded[:0])
				store.Append(0, encoded)
				end += uint64(len(encoded))
				if store.HeldBytes() > 1<<20 {
					store.Truncate(0, end)
				}
			}
			require.NoError(b, store.Close())
			require.NoError(b, pool.Close())
		})
	}
}
