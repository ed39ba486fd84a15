package trials

import (
	"context"
	"fmt"

	"github.com/reprise-stream/reprise/perf/internal/chart"
)

// A panel is one run in a plot.
type panel struct {
	title string
	outage
}

// plotOutages writes an SVG of each row's latency against its arrival.
func plotOutages(ctx context.Context, path, title string, panels ...panel) error {
	c := chart.Chart{Title: title}
	for _, p := range panels {
		drawn := chart.Panel{Title: fmt.Sprintf("%s: silent for %.0f ms", p.title, millis(p.longestSilence()))}
		for _, m := range p.timeline {
			drawn.Points = append(drawn.Points, chart.Point{X: (m.at - p.firstKill).Seconds(), Y: millis(m.latency())})
		}
		c.Panels = append(c.Panels, drawn)
	}
	return c.Write(ctx, path)
}
