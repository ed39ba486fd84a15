package compare

import (
	"math"
	"slices"
)

// Alternate runs every side the given number of times, in rounds, and returns
// each side's results. Each round starts with another side, so that neither a
// machine that drifts nor what the side before left behind favours one.
func Alternate[T any](runs int, sides ...func() (T, error)) ([][]T, error) {
	results := make([][]T, len(sides))
	for round := range runs {
		for turn := range sides {
			side := (round + turn) % len(sides)
			result, err := sides[side]()
			if err != nil {
				return nil, err
			}
			results[side] = append(results[side], result)
		}
	}
	return results, nil
}

// A Sample is one figure, measured several times.
type Sample struct {
	Median float64 `json:"median"`
	Min    float64 `json:"min"`
	Max    float64 `json:"max"`
	// Spread is the distance from Min to Max, as a fraction of the median.
	Spread float64   `json:"spread"`
	Runs   []float64 `json:"runs"`
}

// Summarize returns the sample of some values, or the zero Sample of none.
func Summarize(values []float64) Sample {
	if len(values) == 0 {
		return Sample{}
	}
	sorted, n := slices.Sorted(slices.Values(values)), len(values)
	s := Sample{Median: (sorted[(n-1)/2] + sorted[n/2]) / 2, Min: sorted[0], Max: sorted[n-1], Runs: values}
	if s.Median != 0 {
		s.Spread = (s.Max - s.Min) / math.Abs(s.Median)
	}
	return s
}

// SampleOf summarizes one figure of each run.
func SampleOf[T any](runs []T, figure func(T) float64) Sample {
	values := make([]float64, len(runs))
	for i, run := range runs {
		values[i] = figure(run)
	}
	return Summarize(values)
}

// Mean returns the arithmetic mean, or 0 of no values.
func Mean(values []float64) (mean float64) {
	for _, value := range values {
		mean += value / float64(len(values))
	}
	return mean
}

// GeometricMean is the mean that suits ratios. They must be positive.
func GeometricMean(ratios []float64) float64 {
	logs := make([]float64, len(ratios))
	for i, ratio := range ratios {
		logs[i] = math.Log(ratio)
	}
	return math.Exp(Mean(logs))
}
