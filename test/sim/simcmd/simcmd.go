// Package simcmd is the command line of the simulator.
package simcmd

import (
	"context"
	"fmt"
	"maps"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"time"

	"github.com/reprise-stream/reprise/internal/testutil/cli"
	"github.com/reprise-stream/reprise/test/sim"
)

// Command is "perf sim".
var Command = cli.Command{Name: "sim", Summary: "run jobs through failures in the simulator, and check them", Run: simulate}

func simulate(ctx context.Context, args []string) error {
	flags := cli.NewFlags("sim")
	seeds := flags.Int("seeds", 1000, "run `N` seeds")
	first := flags.Uint64("first-seed", 1, "begin with seed `S`")
	cores := flags.Int("cores", runtime.GOMAXPROCS(0), "run `N` seeds at a time")
	enough := flags.Int("failures", 1, "stop after `N` failed seeds")
	trace := flags.Bool("trace", false, "print what happens in the first seed, and run no other")
	if err := cli.Parse(flags, args); err != nil {
		return err
	}
	if *seeds < 1 || *cores < 1 || *enough < 1 {
		return cli.Usagef("--seeds, --cores and --failures must each be at least 1")
	}
	if *trace {
		scenario := sim.Draw(*first)
		fmt.Printf("%+v\n", scenario)
		result := sim.Run(scenario, os.Stdout)
		fmt.Printf("digest %016x\n", result.Digest)
		return result.Violation
	}
	debug.SetGCPercent(sim.GCPercent)
	runtime.GOMAXPROCS(*cores)
	began := time.Now()
	summary := sim.Explore(ctx, *first, *seeds, *cores, *enough)
	for _, what := range slices.Sorted(maps.Keys(summary.Counts)) {
		fmt.Printf("%14d  %s\n", summary.Counts[what], what)
	}
	elapsed := time.Since(began)
	fmt.Printf("%d seeds in %v: %.0f a second per core\n", summary.Seeds, elapsed.Round(time.Millisecond), float64(summary.Seeds)/elapsed.Seconds()/float64(*cores))
	for _, f := range summary.Failures {
		fmt.Printf("\nseed %d: %v\nrepeat it with: %s\n", f.Seed, f.Violation, f.Command())
	}
	if len(summary.Failures) > 0 {
		return fmt.Errorf("%d of %d seeds broke a promise", len(summary.Failures), summary.Seeds)
	}
	return ctx.Err()
}
