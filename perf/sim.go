package main

import (
	"context"
	"fmt"
	"maps"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"time"

	"github.com/reprise-stream/reprise/test/sim"
)

func simulate(ctx context.Context, args []string) error {
	flags := newFlags("sim")
	seeds := flags.Int("seeds", 1000, "run `N` seeds")
	first := flags.Uint64("first-seed", 1, "begin with seed `S`")
	cores := flags.Int("cores", runtime.GOMAXPROCS(0), "run `N` seeds at a time")
	enough := flags.Int("failures", 1, "stop after `N` failed seeds")
	trace := flags.Bool("trace", false, "print what happens in the first seed, and run no other")
	if err := parseFlags(flags, args); err != nil {
		return err
	}
	if *seeds < 1 || *cores < 1 || *enough < 1 {
		return usagef("--seeds, --cores and --failures must each be at least 1")
	}
	if *trace {
		scenario := sim.Draw(*first)
		fmt.Printf("%+v\n", scenario)
		result := sim.Run(scenario, os.Stdout)
		fmt.Printf("digest %016x\n", result.Digest)
		return result.Violation
	}
	// A run makes much garbage and keeps little.
	debug.SetGCPercent(1600)
	runtime.GOMAXPROCS(*cores)
	began := time.Now()
	survey := sim.Explore(ctx, *first, *seeds, *cores, *enough)
	for _, what := range slices.Sorted(maps.Keys(survey.Counts)) {
		fmt.Printf("%14d  %s\n", survey.Counts[what], what)
	}
	elapsed := time.Since(began)
	fmt.Printf("%d seeds in %v: %.0f a second per core\n", survey.Seeds, elapsed.Round(time.Millisecond), float64(survey.Seeds)/elapsed.Seconds()/float64(*cores))
	for _, f := range survey.Failures {
		fmt.Printf("\nseed %d: %v\nrepeat it with: %s\n", f.Seed, f.Violation, f.Command())
	}
	if len(survey.Failures) > 0 {
		return fmt.Errorf("%d of %d seeds broke a promise", len(survey.Failures), survey.Seeds)
	}
	return ctx.Err()
}
