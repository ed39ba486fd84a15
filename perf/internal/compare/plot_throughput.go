package compare

import (
	"bytes"
	"fmt"
	"math"
)

// The plot has a row for each query, with a bar for each side. Sizes are in pixels.
const (
	plotWidth, plotLeft, plotRight = 760, 52, 84
	plotTop, plotBottom            = 76, 48
	rowHeight, barHeight           = 26, 10

	ourColour, peerColour = "#1f6fb5", "#e69f3a"
)

// plotThroughput draws the medians as bars, with whiskers from the slowest run to the fastest.
func plotThroughput(races map[string]race) []byte {
	var most float64
	for _, r := range races {
		most = max(most, r.Ours.PerCPUSecond.Max/1e6, r.Flink.PerCPUSecond.Max/1e6)
	}
	step := tickStep(most)
	ticks := math.Ceil(most / step)
	x := func(perSecond float64) float64 {
		return plotLeft + perSecond/1e6/(ticks*step)*(plotWidth-plotLeft-plotRight)
	}
	bottom := plotTop + rowHeight*len(races)

	var svg bytes.Buffer
	draw := func(format string, args ...any) { fmt.Fprintf(&svg, format+"\n", args...) }
	draw(`<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" font-family="sans-serif" font-size="12" fill="#222">`,
		plotWidth, bottom+plotBottom)
	draw(`<rect width="100%%" height="100%%" fill="white"/>`)
	draw(`<text x="%d" y="26" font-size="16" font-weight="bold">Nexmark throughput by query</text>`, plotLeft)
	for i, side := range []struct{ name, colour string }{{"Reprise", ourColour}, {"Flink", peerColour}} {
		draw(`<rect x="%d" y="42" width="12" height="12" fill="%s"/><text x="%d" y="52">%s</text>`, plotLeft+90*i, side.colour, plotLeft+90*i+18, side.name)
	}
	draw(`<text x="%d" y="52" fill="#666">Medians; whiskers span all runs. Longer is better.</text>`, plotLeft+170)
	draw(`<text x="%d" y="%d" text-anchor="end" fill="#666">Reprise / Flink</text>`, plotWidth-12, plotTop-8)
	for tick := range int(ticks) + 1 {
		at := x(float64(tick) * step * 1e6)
		draw(`<path d="M%.1f %dV%d" stroke="#ddd"/><text x="%.1f" y="%d" text-anchor="middle">%.3g</text>`, at, plotTop, bottom, at, bottom+16, float64(tick)*step)
	}
	draw(`<text x="%d" y="%d" text-anchor="middle">million events per CPU second, over all processes</text>`, (plotLeft+plotWidth-plotRight)/2, bottom+36)

	bar := func(top int, s Sample, colour string) {
		draw(`<rect x="%d" y="%d" width="%.1f" height="%d" fill="%s"/>`, plotLeft, top, x(s.Median)-plotLeft, barHeight, colour)
		draw(`<path d="M%.1f %dv4v-2H%.1fv-2v4" stroke="#222" fill="none"/>`, x(s.Min), top+barHeight/2-2, x(s.Max))
	}
	middle := plotTop + rowHeight/2
	for query, r := range inOrder(races) {
		draw(`<text x="%d" y="%d" text-anchor="end">%s</text>`, plotLeft-8, middle+4, query)
		bar(middle-barHeight, r.Ours.PerCPUSecond, ourColour)
		bar(middle, r.Flink.PerCPUSecond, peerColour)
		draw(`<text x="%d" y="%d" text-anchor="end">%.2f</text>`, plotWidth-12, middle+4, r.CPURatio)
		middle += rowHeight
	}
	draw(`</svg>`)
	return svg.Bytes()
}

// tickStep returns 1, 2 or 5 times a power of ten, such that at most ten steps reach most.
func tickStep(most float64) float64 {
	power := math.Pow(10, math.Floor(math.Log10(most/10)))
	for _, factor := range []float64{1, 2, 5} {
		if 10*factor*power >= most {
			return factor * power
		}
	}
	return 10 * power
}
