package main

import (
	"image/color"
	"slices"

	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"

	"github.com/reprise-stream/reprise/perf/internal/chart"
)

func drawThroughput(c chart.Chart, path string) {
	const rowHeight, barHeight = 20, 7
	p, grid := newPlot(c.Title, "Million events per CPU second. Bars are medians; whiskers span all runs."), plotter.NewGrid()
	p.Legend.Top = true
	grid.Horizontal.Color, grid.Vertical.Color = nil, color.Gray{Y: 0xdd}
	p.Add(grid)
	slices.Reverse(c.Rows) // The y axis runs upwards.
	labels := make([]string, len(c.Rows))
	for side, name := range []string{"Reprise", "Flink"} {
		offset := (0.5 - float64(side)) * barHeight / rowHeight
		var medians plotter.Values
		var spread struct {
			plotter.XYs
			plotter.XErrors
		}
		for y, row := range c.Rows {
			s := row.Sides[side]
			labels[y], medians = row.Label, append(medians, s.Median/1e6)
			spread.XYs = append(spread.XYs, plotter.XY{X: s.Median / 1e6, Y: float64(y) + offset})
			spread.XErrors = append(spread.XErrors, struct{ Low, High float64 }{(s.Median - s.Min) / 1e6, (s.Max - s.Median) / 1e6})
		}
		bars, whiskers := must(plotter.NewBarChart(medians, barHeight)), must(plotter.NewXErrorBars(spread))
		bars.Horizontal, bars.XMin, bars.Color, bars.LineStyle.Width = true, offset, colours[side], 0
		whiskers.Width, whiskers.CapWidth = 0.5, 3
		p.Add(bars, whiskers)
		p.Legend.Add(name, bars)
	}
	p.NominalY(labels...)
	p.X.Max *= 1.15 // room for the legend
	check(p.Save(width, vg.Length(60+rowHeight*len(labels)), path))
}
