// Command draw reads a chart.Chart as JSON, and writes it as SVG to the file that it is given.
package main

import (
	"encoding/json"
	"fmt"
	"image/color"
	"log"
	"os"

	"gonum.org/v1/plot"

	"github.com/reprise-stream/reprise/perf/internal/chart"
)

const width = 570

var colours = [...]color.RGBA{{0x00, 0x72, 0xb2, 0xff}, {0xe6, 0x9f, 0x00, 0xff}}

func main() {
	var c chart.Chart
	check(json.NewDecoder(os.Stdin).Decode(&c))
	if len(c.Rows) > 0 {
		drawThroughput(c, os.Args[1])
	} else {
		drawOutages(c, os.Args[1])
	}
}

// newPlot labels every tick of the x axis, and leaves room for a viewer's wider font.
func newPlot(title, xLabel string) *plot.Plot {
	plot.DefaultFont.Variant = "Sans"
	p := plot.New()
	p.Title.Text, p.X.Label.Text, p.Y.Padding, p.Title.Padding = title, xLabel, 12, 4
	p.X.Tick.Marker = plot.TickerFunc(func(from, to float64) []plot.Tick {
		ticks := plot.DefaultTicks{}.Ticks(from, to)
		for i, tick := range ticks {
			ticks[i].Label = fmt.Sprintf("%.4g", tick.Value)
		}
		return ticks
	})
	return p
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
