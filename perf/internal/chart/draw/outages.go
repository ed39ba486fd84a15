package main

import (
	"image/color"
	"math"
	"os"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"

	"github.com/reprise-stream/reprise/perf/internal/chart"
)

// The axes begin a second before the kill, and at a tenth of a millisecond.
const start, lowest = -1, 0.1

// drawOutages draws one panel over another, all with the same axes.
func drawOutages(c chart.Chart, path string) {
	const panelHeight = 170
	end, highest := 1.0, 1000.0
	for _, panel := range c.Panels {
		for _, point := range panel.Points {
			end, highest = max(end, point.X), max(highest, point.Y)
		}
	}
	canvas := vgsvg.New(width, vg.Length(panelHeight*len(c.Panels)))
	for i, panel := range c.Panels {
		p := newPlot(c.Title+". "+panel.Title, "Arrival at the sink, in seconds after the kill")
		p.Y.Label.Text = "Latency in ms"
		p.Y.Scale, p.Y.Tick.Marker = plot.LogScale{}, plot.LogTicks{Prec: -1}
		points, last := thin(panel.Points, end)
		dots := must(plotter.NewScatter(points))
		dots.GlyphStyle = draw.GlyphStyle{Color: colours[i%len(colours)], Radius: 2, Shape: draw.BoxGlyph{}}
		kill := must(plotter.NewLine(plotter.XYs{{Y: lowest}, {Y: highest}}))
		// What follows the run's end must not look like silence.
		over := must(plotter.NewLine(plotter.XYs{{X: last, Y: highest}, {X: end, Y: highest}}))
		kill.Dashes, over.FillColor, over.Width = []vg.Length{3, 2}, color.Gray{Y: 0xee}, 0
		p.Add(over, kill, dots)
		p.X.Min = start
		p.Draw(draw.Tiles{Rows: len(c.Panels), Cols: 1, PadY: 8}.At(draw.New(canvas), 0, i))
	}
	file := must(os.Create(path))
	must(canvas.WriteTo(file))
	check(file.Close())
}

// thin keeps one point in each cell of a grid, so that the file stays small.
func thin(points []chart.Point, end float64) (kept plotter.XYs, last float64) {
	const columns, rowsPerDecade = 160, 8
	taken := map[[2]int]bool{}
	for _, point := range points {
		point.Y, last = max(point.Y, lowest), point.X
		cell := [2]int{int(columns * (point.X - start) / (end - start)), int(rowsPerDecade * math.Log10(point.Y/lowest))}
		if point.X >= start && !taken[cell] {
			taken[cell], kept = true, append(kept, plotter.XY(point))
		}
	}
	return kept, last
}
