package bench

import (
	"context"
	"encoding/binary"
	"fmt"
	"runtime"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise"
	"github.com/reprise-stream/reprise/stream"
	"github.com/reprise-stream/reprise/stream/agg"
	"github.com/reprise-stream/reprise/table"
)

// In these benchmarks an operation is one record through one task of the real engine,
// checkpoints included. Keys take turns, and each gets a record every 10 ms of event time.
const (
	sampleKeys  = 100
	sampleEvery = 100 * time.Microsecond
)

type sample struct{ Key, Number int64 }

type keyedSamples = stream.Keyed[int64, sample]

func runSamples[Out any](b *testing.B, build func(keyedSamples) stream.Stream[Out]) {
	job, results := stream.NewJob("samples"), 0
	samples := stream.From(job, "samples", &sampleSource{end: int64(b.N)}).
		EventTime(func(s sample) time.Time { return time.Unix(0, s.Number*int64(sampleEvery)) }, 0)
	build(stream.KeyBy(samples, func(s sample) int64 { return s.Key })).Filter(func(Out) bool { results++; return false })
	cfg := reprise.DefaultConfig()
	cfg.Memory = 8 << 20
	cfg.TemporaryState = true
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	engine, err := reprise.Start(b.Context(), job, cfg)
	require.NoError(b, err)
	require.NoError(b, engine.Wait())
	runtime.ReadMemStats(&after)
	require.Positive(b, results)
	b.ReportMetric(float64(results)/float64(b.N), "results/op")
	b.ReportMetric(float64(after.Mallocs-before.Mallocs)/float64(b.N), "allocs/record") // allocs/op rounds down
}

func countIn(windows stream.Windows) func(*testing.B) {
	return func(b *testing.B) {
		runSamples(b, func(k keyedSamples) stream.Stream[stream.Result[int64, int64]] {
			return stream.Count(k.Window(windows), "count")
		})
	}
}

// BenchmarkHopping keeps the slide, and so the results per record, as the windows get
// longer. Slices cost the same at every overlap. Fold, which cannot merge, does not.
func BenchmarkHopping(b *testing.B) {
	const slide = 100 * time.Millisecond
	for _, overlap := range []time.Duration{1, 10, 100, 1000} {
		b.Run(fmt.Sprintf("slices/overlap=%d", overlap), countIn(stream.Hopping(overlap*slide, slide)))
	}
	for _, overlap := range []time.Duration{1, 10, 100} {
		b.Run(fmt.Sprintf("fold/overlap=%d", overlap), func(b *testing.B) {
			runSamples(b, func(k keyedSamples) stream.Stream[stream.Result[int64, int64]] {
				return stream.Fold(k.Window(stream.Hopping(overlap*slide, slide)), "count", func(n int64, _ sample) int64 { return n + 1 })
			})
		})
	}
}

func BenchmarkWindow(b *testing.B) {
	b.Run("tumbling", countIn(stream.Tumbling(time.Second)))
	b.Run("days", countIn(stream.Days(time.UTC)))
	b.Run("sliding", countIn(stream.Sliding(time.Second)))
	b.Run("session", countIn(stream.Session(time.Second)))
	b.Run("counting", countIn(stream.Counting(100)))
	b.Run("revisions", func(b *testing.B) {
		runSamples(b, func(k keyedSamples) stream.Stream[stream.Result[int64, int64]] {
			return stream.Count(k.Window(stream.Tumbling(time.Second)).EmitRevisions(), "count")
		})
	})
}

func BenchmarkJoin(b *testing.B) {
	sum := func(l, r sample) int64 { return l.Number + r.Number }
	b.Run("interval", func(b *testing.B) {
		runSamples(b, func(k keyedSamples) stream.Stream[int64] {
			return stream.Join(k, k, "join", stream.Within(5*time.Millisecond), sum)
		})
	})
	b.Run("window", func(b *testing.B) {
		runSamples(b, func(k keyedSamples) stream.Stream[int64] {
			return stream.Join(k, k, "join", stream.SameWindow(stream.Tumbling(10*time.Millisecond)), sum)
		})
	})
	b.Run("look-up", func(b *testing.B) {
		runSamples(b, func(k keyedSamples) stream.Stream[int64] { return table.Lookup(k, table.From(k, "rows"), "join", sum) })
	})
	b.Run("as-of", func(b *testing.B) {
		runSamples(b, func(k keyedSamples) stream.Stream[int64] {
			return table.LookupAsOf(k, table.Versions(k, "versions", 0), "join", sum)
		})
	})
	b.Run("foreign-key", func(b *testing.B) {
		runSamples(b, func(k keyedSamples) stream.Stream[table.Change[int64, int64]] {
			rows := table.From(k, "rows")
			return table.ForeignJoin(rows, rows, "join", func(s sample) (int64, bool) { return s.Key / 2, true }, sum).Changes()
		})
	})
}

func BenchmarkTable(b *testing.B) {
	b.Run("upsert", func(b *testing.B) {
		runSamples(b, func(k keyedSamples) stream.Stream[table.Change[int64, sample]] {
			return table.From(k, "rows").Changes()
		})
	})
	b.Run("regroup", func(b *testing.B) {
		runSamples(b, func(k keyedSamples) stream.Stream[table.Change[int64, int64]] {
			return table.Aggregate(table.From(k, "rows"), "sizes", func(_ int64, s sample) int64 { return s.Number % 7 }, agg.Count[sample]()).Changes()
		})
	})
}

type sampleSource struct{ next, end int64 }

func (s *sampleSource) Open(context.Context, stream.Instance) (stream.Reader[sample], error) {
	return s, nil
}

func (*sampleSource) Splits() (stream.Listing, error) {
	return stream.Listing{Splits: []stream.Split{{Name: "samples"}}, Final: true}, nil
}

func (s *sampleSource) OpenSplit(_ string, position []byte) (stream.SplitReader[sample], error) {
	next, _ := binary.Varint(position)
	return &sampleSource{next, s.end}, nil
}

func (s *sampleSource) Read(batch *stream.Batch[sample]) error {
	for ; s.next < s.end && batch.Room() > 0; s.next++ {
		*batch.Add(s.next) = sample{Key: s.next % sampleKeys, Number: s.next}
	}
	if s.next == s.end {
		batch.End()
	}
	return nil
}

func (s *sampleSource) Position(dst []byte) []byte { return binary.AppendVarint(dst, s.next) }
func (*sampleSource) Place(offset int64) string    { return strconv.FormatInt(offset, 10) }
func (*sampleSource) Close() error                 { return nil }
