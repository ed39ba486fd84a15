package bench

import (
	"bytes"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/internal/nexgen"
	"github.com/reprise-stream/reprise/perf/nexmark"
)

// BenchmarkJSONLines is BenchmarkNexmark for q1 from a file to a file. It also times the loop
// without its output, which is the part that every query from such files has.
func BenchmarkJSONLines(b *testing.B) {
	const count = 1_000_000
	defer debug.SetGCPercent(debug.SetGCPercent(400)) // as in "perf compare"
	input := writeEvents(b, count)
	var engine, byHand, reading time.Duration
	for b.Loop() {
		dir := b.TempDir()
		engine += cpuTimeOf(func() { convertInEngine(b, input, dir) })
		byHand += cpuTimeOf(func() { require.NoError(b, ceilingQ1OfFiles(input, filepath.Join(dir, "by-hand"))) })
		reading += cpuTimeOf(func() { require.NoError(b, readEvents(input, func(*eventLine) {})) })
		require.NoError(b, os.RemoveAll(dir))
	}
	reportCeiling(b, engine, byHand, count)
	b.ReportMetric(float64(reading)/float64(b.N)/count, "ceiling-reading-ns/event")
}

func writeEvents(tb testing.TB, count int64) (path string) {
	path = filepath.Join(tb.TempDir(), "events.jsonl")
	file, err := os.Create(path)
	require.NoError(tb, err)
	require.NoError(tb, generateEvents(tb, nexgen.DefaultSequence(count)).WriteLines(tb.Context(), file, 0, 1))
	require.NoError(tb, file.Sync()) // Or the kernel would write it out during a timed run.
	require.NoError(tb, file.Close())
	return path
}

func convertInEngine(tb testing.TB, input, dir string) {
	job, err := nexmark.NewJob("q1", nexmark.TrustedFileSource(input, 1), dir)
	require.NoError(tb, err)
	runToEnd(tb, job)
}

func TestTheCeilingOfJSONLinesWritesWhatTheEngineWrites(t *testing.T) {
	input, dir := writeEvents(t, 10_000), t.TempDir()
	convertInEngine(t, input, dir)
	require.NoError(t, ceilingQ1OfFiles(input, filepath.Join(dir, "by-hand")))
	linesOf := func(pattern string) (lines []string) {
		paths, err := filepath.Glob(filepath.Join(dir, pattern))
		require.NoError(t, err)
		for _, path := range paths {
			content, err := os.ReadFile(path)
			require.NoError(t, err)
			for line := range bytes.Lines(content) {
				lines = append(lines, string(line))
			}
		}
		slices.Sort(lines)
		return lines
	}
	require.Len(t, linesOf("by-hand"), 9200)
	require.Equal(t, linesOf("*.jsonl"), linesOf("by-hand"))
}
