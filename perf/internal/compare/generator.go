package compare

import (
	"context"
	"fmt"
	"time"

	"github.com/reprise-stream/reprise/internal/testutil/child"
)

// checkGenerators makes sure that both sides make the same events.
func (env *Env) checkGenerators(ctx context.Context, f *flink) error {
	const events = 500_000
	ours, err := env.Start("generator", child.Self(nodeCommand))
	if err != nil {
		return err
	}
	defer ours.Kill()
	var digests []string
	for _, p := range []*Process{ours, f.workers[0]} {
		digest, err := p.Ask(ctx, fmt.Sprint("digest ", events), "digest")
		if err != nil {
			return err
		}
		digests = append(digests, digest)
	}
	if digests[0] != digests[1] {
		return fmt.Errorf("the generator in perf/peers/common does not give the events of perf/nexmark: their digests are %s and %s", digests[1], digests[0])
	}
	return nil
}

// generatorCosts are the CPU nanoseconds that making an event takes without an engine.
type generatorCosts struct {
	Ours  Sample `json:"reprise"`
	Flink Sample `json:"flink"`
}

// timeGenerators measures the cost that is part of every run. The machine's speed drifts,
// so each comparison measures it anew.
func (env *Env) timeGenerators(ctx context.Context, f *flink) (generatorCosts, error) {
	const events, warmUps = 1_000_000, 3
	ours, err := env.Start("generator", child.Self(nodeCommand))
	if err != nil {
		return generatorCosts{}, err
	}
	defer ours.Kill()
	costs, err := Alternate(warmUps+env.Runs,
		func() (float64, error) { return nanosecondsPerEvent(ctx, ours, events) },
		func() (float64, error) { return nanosecondsPerEvent(ctx, f.workers[0], events) })
	if err != nil {
		return generatorCosts{}, err
	}
	return generatorCosts{Summarize(costs[0][warmUps:]), Summarize(costs[1][warmUps:])}, nil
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
