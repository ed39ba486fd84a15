package nexmark_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/perf/internal/batch"
	"github.com/reprise-stream/reprise/perf/internal/result"
	"github.com/reprise-stream/reprise/perf/nexmark"
	"github.com/reprise-stream/reprise/reprisetest"
)

// All tests stay outside the package, or the compiler would build its queries twice.
func TestRowsThatAppendTheirOwnJSONKeepAnyText(t *testing.T) {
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
	}
}
