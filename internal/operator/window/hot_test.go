package window_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/reprisetest"
	"github.com/reprise-stream/reprise/stream"
	"github.com/reprise-stream/reprise/stream/agg"
)

// lastResult runs an aggregator over the numbers below a limit, under one key.
func lastResult[T, A any](t *testing.T, limit int, combined bool, record func(int) T, a agg.Aggregator[T, A, string]) string {
	d, job := reprisetest.New(t, reprisetest.Parallelism(1)), stream.NewJob("test")
	in, out := reprisetest.NewInput[int](d), reprisetest.NewOutput[stream.Result[bool, string]](d)
	all := stream.KeyBy(stream.Map(stream.From(job, "in", in), record), func(T) bool { return true }).Running()
	if combined {
		all = all.EmitFinal()
	}
	stream.Aggregate(all, "all", a).To("out", out)
	d.Start(job)
	for n := range limit {
		in.Send(n)
	}
	d.Finish()
	results := out.Records()
	require.NotEmpty(t, results)
	return results[len(results)-1].Value
}

func TestAnAccumulatorKeepsNoMemoryThatARecordHasBorrowed(t *testing.T) {
	lent := make([]byte, 1)
	lend := func(n int) []byte { lent[0] = byte('a' + n); return lent }
	for _, combined := range []bool{false, true} {
		assert.Equal(t, "[a b c]", lastResult(t, 3, combined, lend, agg.Aggregator[[]byte, [][]byte, string]{
			Add:    func(all [][]byte, record []byte) [][]byte { return append(all, record) },
			Merge:  func(all, others [][]byte) [][]byte { return append(all, others...) },
			Result: func(all [][]byte) string { return fmt.Sprintf("%s", all) },
		}))
	}
}

func TestAGrowingAccumulatorIsAsItsEncodingWouldGiveItBack(t *testing.T) {
	berlin := time.FixedZone("CET", 3600)
	for _, exact := range []bool{false, true} {
		for _, combined := range []bool{false, true} {
			assert.Equal(t, "+0100", lastResult(t, 2, combined, func(n int) int { return n }, agg.Aggregator[int, []time.Time, string]{
				Add:    func(all []time.Time, n int) []time.Time { return append(all, time.Unix(int64(n), 0).In(berlin)) },
				Merge:  func(all, others []time.Time) []time.Time { return append(all, others...) },
				Result: func(all []time.Time) string { return all[len(all)-1].Format("MST") },
				Exact:  exact,
			}))
		}
	}
}

func TestACombinerLetsGoOfLargeAccumulators(t *testing.T) {
	const records, recordBytes = 2000, 16 << 10
	largest := 0
	lastResult(t, records, true, func(n int) int { return n }, agg.Aggregator[int, []byte, string]{
		Add: func(held []byte, _ int) []byte {
			largest = max(largest, len(held))
			return append(slices.Grow(held, recordBytes), make([]byte, recordBytes)...)
		},
		Merge:  func(_, _ []byte) []byte { return nil },
		Result: func([]byte) string { return "" },
	})
	assert.Greater(t, largest, 1<<20, "it holds them while no result waits")
	assert.Less(t, largest, 9<<20)
}
