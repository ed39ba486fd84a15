package compare

import "math"

// A shared machine changes its speed from one second to the next, by more than the differences
// that we look for. Two adjacent runs mostly find the same machine, so their ratio varies far
// less than either does.

// A pairing is one side, with each of its runs set against the adjacent run of a base.
type pairing struct {
	Figures Figures `json:"figures"`
	// Ratio is of events per CPU second, over the base's. Uncertainty is that of its median.
	Ratio       Sample  `json:"ratio"`
	Uncertainty float64 `json:"uncertainty"`
	runs        []Run
}

// runPairs runs each side next to the base: before it in one round, and after it in the next.
// Two sides share the run of the base between them. It returns the base's runs too.
func runPairs(rounds int, base func() (Run, error), sides ...func() (Run, error)) (baseRuns []Run, _ []pairing, _ error) {
	runs, ratios := make([][]Run, len(sides)), make([][]float64, len(sides))
	runSide := func(side int) error {
		if side == len(sides) {
			return nil // The last of an odd number has no partner.
		}
		run, err := sides[side]()
		runs[side] = append(runs[side], run)
		return err
	}
	for round := range rounds {
		for first := 0; first < len(sides); first += 2 {
			if err := runSide(first + round%2); err != nil {
				return nil, nil, err
			}
			between, err := base()
			if err != nil {
				return nil, nil, err
			}
			if err := runSide(first + 1 - round%2); err != nil {
				return nil, nil, err
			}
			baseRuns = append(baseRuns, between)
			for side := first; side < min(first+2, len(sides)); side++ {
				ratios[side] = append(ratios[side], runs[side][round].perCPUSecond()/between.perCPUSecond())
			}
		}
	}
	pairings := make([]pairing, len(sides))
	for side := range sides {
		ratio := Summarize(ratios[side])
		pairings[side] = pairing{figuresOf(runs[side]), ratio, ratio.uncertainty(), runs[side]}
	}
	return baseRuns, pairings, nil
}

// uncertainty returns two standard errors of the median, which is about a 95% interval.
// It goes by the median absolute deviation, so that one disturbed run does not widen it.
func (s Sample) uncertainty() float64 {
	// Both factors are those of a normal distribution.
	const sigmaPerDeviation, medianOverMean = 1.4826, 1.2533
	deviation := SampleOf(s.Runs, func(value float64) float64 { return math.Abs(value - s.Median) }).Median
	return 2 * medianOverMean * sigmaPerDeviation * deviation / math.Sqrt(float64(len(s.Runs)))
}
