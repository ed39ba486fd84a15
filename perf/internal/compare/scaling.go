package compare

import (
	"context"
	"math"
)

// A growth is how a query's cost changes when one thing is made larger.
type growth struct {
	Factor  float64 `json:"factor"`
	Figures Figures `json:"figures"`
	// These are over the same for the base job.
	CPU    float64 `json:"cpu_growth"`
	Wall   float64 `json:"wall_growth"`
	Memory float64 `json:"memory_growth"`
}

type scaling struct {
	Events int64             `json:"events"`
	Base   Figures           `json:"base"`
	Grown  map[string]growth `json:"grown"`
}

// Scaling shows how our time and memory grow at ten times the events, keys and
// channels. Unless asked it runs two queries with windows, whose keys come and go.
func Scaling(ctx context.Context, env *Env) error {
	return measureEach(ctx, env, "scaling", env.chosenOr("q5", "q11"), env.scale)
}

func (env *Env) scale(ctx context.Context, query string) (s scaling, err error) {
	const factor = 10
	base, err := env.sized(ctx, env.job(query), env.Duration/2)
	if err != nil {
		return s, err
	}
	// Ids rise with the events, so at ten times the rate a window holds ten times
	// the keys. A shuffle has a channel for each pair of tasks.
	events, keys, channels := base, base, base
	events.Events *= factor
	keys.Rate *= factor
	channels.Parallelism = int(math.Ceil(math.Sqrt(factor) * float64(base.Parallelism)))
	runs, err := Alternate(env.Runs, env.ours(ctx, base), env.ours(ctx, events), env.ours(ctx, keys), env.ours(ctx, channels))
	if err != nil {
		return s, err
	}
	s = scaling{base.Events, figuresOf(runs[0]), map[string]growth{}}
	factors := []float64{factor, factor, math.Pow(float64(channels.Parallelism)/float64(base.Parallelism), 2)}
	for i, name := range []string{"events", "keys", "channels"} {
		f := figuresOf(runs[i+1])
		g := growth{
			Factor: factors[i], Figures: f, CPU: f.CPUSeconds.Median / s.Base.CPUSeconds.Median,
			Wall: f.WallSeconds.Median / s.Base.WallSeconds.Median, Memory: f.PeakRSS.Median / s.Base.PeakRSS.Median,
		}
		s.Grown[name] = g
		env.Logf("scaling %-3s %.1f times the %s: %.2f times the CPU, %.2f the time, %.2f the memory", query, g.Factor, name, g.CPU, g.Wall, g.Memory)
	}
	return s, nil
}
