package compare

import (
	"context"
	"fmt"
	"time"
)

// timeGenerators checks that both sides make the same events, and measures what
// making them costs without an engine. That cost is part of every run.
func (l *Lab) timeGenerators(ctx context.Context, f *flink) error {
	const checked, timed = 500_000, 2_000_000
	ours, err := l.Start("generator", l.Child(nodeCommand))
	if err != nil {
		return err
	}
	defer ours.Kill()
	var digests []string
	var sides []func() (float64, error)
	for _, p := range []*Process{ours, f.workers[0]} {
		digest, err := p.Ask(ctx, fmt.Sprint("digest ", checked), "digest")
		if err != nil {
			return err
		}
		digests = append(digests, digest)
		sides = append(sides, func() (float64, error) { return nanosecondsPerEvent(ctx, p, timed) })
	}
	if digests[0] != digests[1] {
		return fmt.Errorf("the generator in perf/peers/common does not give the events of perf/nexmark: their digests are %s and %s", digests[1], digests[0])
	}
	const warmUps = 3
	costs, err := Alternate(warmUps+l.Runs, sides...)
	if err != nil {
		return err
	}
	type cost struct {
		PerEvent Sample `json:"cpu_nanoseconds_per_event"`
	}
	for i, side := range []string{"reprise", "flink"} {
		sample := Summarize(costs[i][warmUps:])
		l.Logf("generator of %s: %.0f ns an event", side, sample.Median)
		if err := Put(l.Report, "generator", side, cost{sample}); err != nil {
			return err
		}
	}
	return nil
}

// nanosecondsPerEvent has a process generate events. It times its own thread, since
// the others of a JVM may be busy starting.
func nanosecondsPerEvent(ctx context.Context, p *Process, events int64) (float64, error) {
	answer, err := p.Ask(ctx, fmt.Sprint("generate ", events), "generated")
	if err != nil {
		return 0, err
	}
	took, err := time.ParseDuration(answer)
	return float64(took) / float64(events), err
}
