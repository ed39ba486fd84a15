package trials

import (
	"context"
	"time"

	"github.com/reprise-stream/reprise/perf/internal/compare"
)

// tail compares the latency of q5 with Hazelcast Jet's. 500 windows close in a second,
// so that the default runs have 10,000 between them.
func (b *bench) tail(ctx context.Context) error {
	w, start, end, warmUp := workload{Query: "q5", Rate: b.scaled(250_000), EventRate: 250}, b.durations(0.5), b.durations(4.5), b.durations(10)
	a, err := w.solve(warmUp)
	if err != nil {
		return err
	}
	jet, err := b.launchJet(ctx)
	if err != nil {
		return err
	}
	if err := jet.warm(ctx, a, b.Workers, warmUp); err != nil {
		return err
	}
	side := func(e engine) func() (timeline, error) {
		return func() (timeline, error) {
			t, err := b.play(ctx, e, a, b.Workers, b.Workers, func(ctx context.Context, r *run) (time.Duration, error) {
				return end, r.awaitCheckpoints(ctx, 1)
			})
			t = t.dueFrom(start)
			if err == nil {
				b.Logf("q5 on %s: p50 %.2f ms, at most %.2f ms", e.name(), t.percentile(50), t.percentile(100))
			}
			return t, err
		}
	}
	runs, err := compare.Alternate(b.Runs, side(b.newOurs()), side(jet))
	if err != nil {
		return err
	}
	type item struct {
		workload
		Ours latencies `json:"reprise"`
		Jet  latencies `json:"jet"`
	}
	if err := compare.Put(b.Report, "tail", w.Query, item{w, latenciesOf(runs[0]), latenciesOf(runs[1])}); err != nil {
		return err
	}
	return judgeLeast(b, "tail", "tail_vs_jet", 1, func(i item) float64 { return i.Jet.P9999 / i.Ours.P9999 })
}
