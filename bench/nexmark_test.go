package bench

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise"
	"github.com/reprise-stream/reprise/internal/nexgen"
	"github.com/reprise-stream/reprise/perf/nexmark"
	"github.com/reprise-stream/reprise/stream"
)

// BenchmarkNexmark runs each query in the engine and then as a loop, over the same events. The
// engine has one process, one task for each step, checkpoints, and a sink that counts. Both
// figures are CPU time, with the generator's included. An operation is one run of each.
func BenchmarkNexmark(b *testing.B) {
	const count = 5_000_000
	defer debug.SetGCPercent(debug.SetGCPercent(400)) // as in "perf compare"
	events := generateEvents(b, nexgen.DefaultSequence(count))
	for _, c := range ceilings {
		b.Run(c.query, func(b *testing.B) {
			var engine, byHand time.Duration
			for b.Loop() {
				var rows rowTotal
				job, err := nexmark.NewCountedJob(c.query, events.SourceFor(1), &rows)
				require.NoError(b, err)
				engine += cpuTimeOf(func() { runToEnd(b, job) })
				require.Positive(b, rows.Load())
				byHand += cpuTimeOf(func() { require.Positive(b, c.run(events, nil)) })
			}
			reportCeiling(b, engine, byHand, count)
		})
	}
}

// reportCeiling takes the times of all operations, and the events of one.
func reportCeiling(b *testing.B, engine, byHand time.Duration, events int) {
	b.ReportMetric(0, "ns/op") // It would be the sum of both.
	b.ReportMetric(float64(engine)/float64(b.N*events), "engine-ns/event")
	b.ReportMetric(float64(byHand)/float64(b.N*events), "ceiling-ns/event")
	b.ReportMetric(float64(byHand)/float64(engine), "share-of-ceiling")
}

// cpuTimeOf gives work neither the garbage of what ran before, nor memory that it has touched.
func cpuTimeOf(work func()) time.Duration {
	debug.FreeOSMemory()
	before := usageNow()
	work()
	return usageNow().cpu - before.cpu
}

// A rowTotal is a nexmark.Meter that adds up the rows.
type rowTotal struct{ atomic.Int64 }

func (*rowTotal) Opened(stream.Instance) {}
func (*rowTotal) Committed(int)          {}
func (t *rowTotal) Closed(rows int64)    { t.Add(rows) }

func generateEvents(tb testing.TB, s nexgen.Sequence) auctionEvents {
	generator, err := nexgen.NewGenerator(s)
	require.NoError(tb, err)
	return auctionEvents{generator, int(s.Events)}
}

func runToEnd(tb testing.TB, job *stream.Job) {
	cfg := reprise.DefaultConfig()
	cfg.TemporaryState = true
	execution, err := reprise.Start(tb.Context(), job, cfg)
	require.NoError(tb, err)
	require.NoError(tb, execution.Wait())
}

// The engine's queries are the reference here. Their own tests hold them to a batch computation.
func TestEachCeilingGivesTheRowsOfItsQuery(t *testing.T) {
	// At the low rate windows and sessions close. At the high one events share their milliseconds.
	for _, rate := range []int64{200, 100_000} {
		sequence := nexgen.DefaultSequence(10_000)
		sequence.FirstID, sequence.Rate = 50_000, rate
		events := generateEvents(t, sequence)
		for _, c := range ceilings {
			t.Run(fmt.Sprintf("%s/rate=%d", c.query, rate), func(t *testing.T) {
				var rows [][]any
				c.run(events, func(values []any) { rows = append(rows, values) })
				require.NotEmpty(t, rows)
				require.Equal(t, c.finalRows(t, c.rowsOfEngine(t, events)), c.finalRows(t, rows))
			})
		}
	}
}

func (c ceiling) rowsOfEngine(t *testing.T, events auctionEvents) (rows [][]any) {
	dir := t.TempDir()
	job, err := nexmark.NewJob(c.query, events.SourceFor(1), dir)
	require.NoError(t, err)
	runToEnd(t, job)
	paths, err := filepath.Glob(filepath.Join(dir, "*.jsonl"))
	require.NoError(t, err)
	for _, path := range paths {
		content, err := os.ReadFile(path)
		require.NoError(t, err)
		lines := json.NewDecoder(bytes.NewReader(content))
		lines.UseNumber()
		for lines.More() {
			var row map[string]any
			require.NoError(t, lines.Decode(&row))
			var values []any
			for _, column := range c.columns {
				values = append(values, row[column])
			}
			rows = append(rows, values)
		}
	}
	return rows
}

// finalRows returns the last revision of each row, sorted. Where the clock has cut a count in two, it adds those up.
func (c ceiling) finalRows(t *testing.T, rows [][]any) (final []string) {
	revised, counts := map[string]string{}, map[string]int{}
	for _, values := range rows {
		switch {
		case c.query == "q12":
			bidder := fmt.Sprint(values[0])
			count, err := strconv.Atoi(fmt.Sprint(values[1]))
			require.NoError(t, err)
			counts[bidder] += count
			revised[bidder] = fmt.Sprintln(bidder, counts[bidder])
		case c.keyColumns > 0:
			revised[fmt.Sprintln(values[:c.keyColumns]...)] = fmt.Sprintln(values...)
		default:
			final = append(final, fmt.Sprintln(values...))
		}
	}
	final = slices.AppendSeq(final, maps.Values(revised))
	slices.Sort(final)
	return final
}
