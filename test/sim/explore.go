package sim

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
)

// GCPercent suits a process that explores: a run makes much garbage and keeps little.
const GCPercent = 1600

// A Failure is a seed that broke a promise.
type Failure struct {
	Seed      uint64
	Violation error
}

// A Summary is what a range of seeds came to.
type Summary struct {
	Seeds    int
	Counts   Counts
	Failures []Failure
}

// Explore runs seeds on several goroutines, until all are done, ctx ends, or enough
// have failed.
func Explore(ctx context.Context, first uint64, seeds, goroutines, enough int) Summary {
	var (
		taken   atomic.Int64
		group   sync.WaitGroup
		mu      sync.Mutex
		summary = Summary{Counts: Counts{}}
	)
	for range goroutines {
		group.Go(func() {
			for more := true; more && ctx.Err() == nil; {
				n := taken.Add(1)
				if n > int64(seeds) {
					return
				}
				seed := first + uint64(n-1)
				result := Run(Draw(seed), nil)
				mu.Lock()
				summary.Seeds++
				summary.Counts.Add(result.Counts)
				if result.Violation != nil {
					summary.Failures = append(summary.Failures, Failure{seed, result.Violation})
				}
				more = len(summary.Failures) < enough
				mu.Unlock()
			}
		})
	}
	group.Wait()
	slices.SortFunc(summary.Failures, func(a, b Failure) int { return cmp.Compare(a.Seed, b.Seed) })
	return summary
}

// Command returns the command that repeats the failure, with its trace.
func (f Failure) Command() string {
	return fmt.Sprintf("go run ./perf sim --seeds 1 --first-seed %d --trace", f.Seed)
}
