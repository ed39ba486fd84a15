package trials

import (
	"bytes"
	"fmt"
	"html"
	"math"
	"time"
)

// A panel is one run in a plot.
type panel struct {
	title string
	outage
}

// The plot's measures, in pixels. Latency runs up a logarithmic axis from lowestLatency.
const (
	plotWidth, plotLeft, plotRight = 760, 64, 740
	plotTop, panelHeight, panelGap = 60, 170, 40
	lowestLatency                  = 100 * time.Microsecond
	shownBeforeKill                = time.Second
)

// axes are shared by the panels. Time counts from the first kill.
type axes struct {
	end     time.Duration
	decades int
}

func (a axes) x(t time.Duration) int {
	return plotLeft + int((plotRight-plotLeft)*(t+shownBeforeKill)/(a.end+shownBeforeKill))
}

func (a axes) y(latency time.Duration) int {
	return int(panelHeight * (1 - math.Log10(float64(max(latency, lowestLatency))/float64(lowestLatency))/float64(a.decades)))
}

// plotOutages returns an SVG of each row's latency against its arrival, one panel over another.
func plotOutages(title string, panels ...panel) []byte {
	a := axes{end: time.Second, decades: 4}
	for _, p := range panels {
		for _, m := range p.timeline {
			if m.at >= p.firstKill-shownBeforeKill {
				a.end = max(a.end, m.at-p.firstKill)
				for a.y(m.latency()) < 0 {
					a.decades++
				}
			}
		}
	}
	var svg bytes.Buffer
	height := plotTop + len(panels)*(panelHeight+panelGap) + 10
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" font-family="sans-serif" font-size="12">`+"\n", plotWidth, height)
	fmt.Fprintf(&svg, `<rect width="100%%" height="100%%" fill="white"/><text x="%d" y="24" font-size="16">%s</text>`+"\n", plotLeft, html.EscapeString(title))
	colours := [...]string{"#0072b2", "#d55e00"}
	for i, p := range panels {
		fmt.Fprintf(&svg, `<g transform="translate(0 %d)">`+"\n", plotTop+i*(panelHeight+panelGap))
		a.drawGrid(&svg, i == len(panels)-1)
		a.drawPanel(&svg, p, colours[i%len(colours)])
		svg.WriteString("</g>\n")
	}
	fmt.Fprintf(&svg, `<text x="%d" y="%d" text-anchor="middle">Arrival at the sink, in seconds after the kill</text></svg>`+"\n", (plotLeft+plotRight)/2, height-12)
	return svg.Bytes()
}

func (a axes) drawGrid(svg *bytes.Buffer, labelTime bool) {
	for decade, latency := 0, lowestLatency; decade <= a.decades; decade, latency = decade+1, latency*10 {
		label := fmt.Sprint(millis(latency), " ms")
		if latency >= time.Second {
			label = fmt.Sprint(latency.Seconds(), " s")
		}
		fmt.Fprintf(svg, `<path d="M%d %dH%d" stroke="#ddd"/><text x="%d" y="%d" text-anchor="end">%s</text>`+"\n",
			plotLeft, a.y(latency), plotRight, plotLeft-6, a.y(latency)+4, label)
	}
	step := (a.end/(12*time.Second) + 1) * time.Second
	for t := -shownBeforeKill / step * step; t <= a.end; t += step {
		fmt.Fprintf(svg, `<path d="M%d 0V%d" stroke="#eee"/>`+"\n", a.x(t), panelHeight)
		if labelTime {
			fmt.Fprintf(svg, `<text x="%d" y="%d" text-anchor="middle">%v</text>`+"\n", a.x(t), panelHeight+16, t.Seconds())
		}
	}
}

func (a axes) drawPanel(svg *bytes.Buffer, p panel, colour string) {
	fmt.Fprintf(svg, `<text x="%d" y="-8" fill="%s" font-weight="bold">%s: silent for %.0f ms</text>`+"\n",
		plotLeft, colour, html.EscapeString(p.title), millis(p.longestSilence()))
	fmt.Fprintf(svg, `<path d="M%d 0V%d" stroke="black" stroke-dasharray="4 3"/>`+"\n", a.x(0), panelHeight)
	if n := len(p.timeline); n > 0 { // What follows the run's end must not look like silence.
		if x := a.x(p.timeline[n-1].at-p.firstKill) + 3; x < plotRight {
			fmt.Fprintf(svg, `<path d="M%d 0H%dV%dH%[1]dz" fill="#f0f0f0"/>`+"\n", x, plotRight, panelHeight)
		}
	}
	// One dot stands for all the rows in its square, which keeps the file small.
	const dot = 3
	drawn := map[[2]int]bool{}
	fmt.Fprintf(svg, `<path stroke="%s" stroke-width="%d" stroke-linecap="round" d="`, colour, dot)
	for _, m := range p.timeline {
		x, y := a.x(m.at-p.firstKill), a.y(m.latency())
		if square := [2]int{x / dot, y / dot}; m.at >= p.firstKill-shownBeforeKill && !drawn[square] {
			drawn[square] = true
			fmt.Fprintf(svg, "M%d %dh.1", x, y)
		}
	}
	svg.WriteString(`"/>` + "\n")
}
