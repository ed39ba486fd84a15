package nexmark_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/perf/internal/batch"
	"github.com/reprise-stream/reprise/perf/internal/result"
	"github.com/reprise-stream/reprise/perf/nexmark"
	"github.com/reprise-stream/reprise/reprisetest"
)

// All tests stay outside the package, or the compiler would build its queries twice.
func TestRowsThatAppendTheirOwnJSONKeepAnyTextAndMatchTheirTags(t *testing.T) {
	events := []nexmark.Event{{Auction: &nexmark.Auction{ID: 1, Category: 10, ItemName: `a "lot"`}}}
	for _, text := range []string{"", "plain <&> text", `"`, `a "quoted" word`, `1234567\ and more`, "a line\nbreak", "12345678\t", "Grüße aus Köln"} {
		for _, price := range []int64{-1, 2_000_000} {
			events = append(events, nexmark.Event{Bid: &nexmark.Bid{Auction: 1, Bidder: 2, Price: price, DateTime: 4, URL: text, Extra: text}})
		}
	}
	var all batch.Events
	for _, event := range events {
		all.Add(event)
	}
	for _, query := range []string{"q1", "q14", "q20"} {
		d := reprisetest.New(t)
		in := reprisetest.NewInput[nexmark.Event](d)
		dir := start(t, d, query, in)
		in.Send(events...)
		d.Finish()
		want, err := all.Answer(query)
		require.NoError(t, err)
		require.NotEmpty(t, want)
		require.NoError(t, result.Check(query, dir, want), query)
		assert.ElementsMatch(t, marshalledRows(t, query, events), committedLines(t, dir), query)
	}
}

// marshalledRows returns a query's rows as reflection writes them, by their struct tags.
func marshalledRows(t *testing.T, query string, events []nexmark.Event) (rows []string) {
	d := reprisetest.New(t)
	in, out := reprisetest.NewInput[nexmark.Event](d), reprisetest.NewOutput[[]byte](d)
	job, err := nexmark.Build(query, in, nexmark.Output{Texts: out})
	require.NoError(t, err)
	d.Start(job)
	in.Send(events...)
	d.Finish()
	// The file sink does not escape HTML.
	unescape := strings.NewReplacer(`\u003c`, "<", `\u003e`, ">", `\u0026`, "&")
	for _, row := range out.Committed() {
		rows = append(rows, unescape.Replace(string(row))+"\n")
	}
	return rows
}

func committedLines(t *testing.T, dir string) (lines []string) {
	files, err := filepath.Glob(filepath.Join(dir, "*.jsonl"))
	require.NoError(t, err)
	for _, file := range files {
		text, err := os.ReadFile(file)
		require.NoError(t, err)
		lines = slices.AppendSeq(lines, strings.Lines(string(text)))
	}
	return lines
}
