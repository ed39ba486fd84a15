// Package trials holds the experiments of "perf compare" that play events by the
// clock and time the results: failover, commit latency and tail latency. It also
// repeats those of the Clonos paper. docs/internals/benchmarks.md gives the methods.
package trials

import (
	"context"
	"fmt"
	"time"

	"github.com/reprise-stream/reprise"
	"github.com/reprise-stream/reprise/internal/testutil/cli"
	"github.com/reprise-stream/reprise/perf/internal/compare"
)

// Experiments returns this package's experiments.
func Experiments() []compare.Experiment {
	named := func(name string, run func(*bench, context.Context) error) compare.Experiment {
		return compare.Experiment{Name: name, Run: func(ctx context.Context, env *compare.Env) error {
			cfg, err := cli.Configure(reprise.DefaultConfig(), env.Settings)
			if err != nil {
				return err
			}
			return run(&bench{env, cfg}, ctx)
		}}
	}
	slow := named("kills-flink", (*bench).killsOfFlink)
	slow.OnRequest = true
	tail := named("tail", (*bench).tail)
	tail.Part = "latency"
	return []compare.Experiment{
		named("failover", (*bench).failover),
		named("latency", (*bench).commitLatency),
		tail,
		named("encoding", (*bench).encoding),
		named("spill", (*bench).spill),
		named("granularity", (*bench).granularity),
		named("kills", func(b *bench, ctx context.Context) error { return b.kills(ctx, b.newOurs("causal.depth=full")) }),
		slow,
	}
}

// A bench is an Env with our engine's settings, from which the peers take their
// checkpoint interval and failure time-out.
type bench struct {
	*compare.Env
	cfg reprise.Config
}

// durations returns a multiple of --duration, in which all parts of a run are measured.
func (b *bench) durations(n float64) time.Duration { return time.Duration(n * float64(b.Duration)) }

// scaled returns a rate or a size, or less of it if --duration is under a second.
func (b *bench) scaled(n int64) int64 { return int64(min(1, b.Duration.Seconds()) * float64(n)) }

// An engine runs one job at a time, on processes of its own.
type engine interface {
	name() string
	// start gives each task of a step one of the spec's workers. Any others are spares.
	start(ctx context.Context, o jobSpec) error
	// failure says why the job has ended, if it has.
	failure() error
	// kill sends SIGKILL to workers, all at once.
	kill(pids ...int) error
	stop(ctx context.Context) error
}

// await polls until a condition holds, or the engine's job fails.
func await(ctx context.Context, e engine, what string, holds func() bool) error {
	const waitLimit, interval = 3 * time.Minute, 10 * time.Millisecond
	for deadline := time.Now().Add(waitLimit); !holds(); {
		if err := e.failure(); err != nil {
			return err
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("%s: waited %v for %s", e.name(), waitLimit, what)
		}
		if err := sleepUntil(ctx, time.Now().Add(interval)); err != nil {
			return err
		}
	}
	return nil
}

func sleepUntil(ctx context.Context, t time.Time) error {
	select {
	case <-time.After(time.Until(t)):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func millis(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }
