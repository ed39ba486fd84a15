package sim

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
)

// A Failure is a seed that broke a promise.
type Failure struct {
	Seed      uint64
	Violation error
}

// A Survey is what a range of seeds came to.
type Survey struct {
	Seeds    int
	Tally    Tally
	Failures []Failure
}

// Explore runs seeds on several goroutines, until all are done, ctx ends, or enough
// have failed.
func Explore(ctx context.Context, first uint64, seeds, goroutines, enough int) Survey {
	var (
		taken  atomic.Int64
		group  sync.WaitGroup
		mu     sync.Mutex
		survey = Survey{Tally: Tally{}}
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
				survey.Seeds++
				survey.Tally.Add(result.Tally)
				if result.Violation != nil {
					survey.Failures = append(survey.Failures, Failure{seed, result.Violation})
				}
				more = len(survey.Failures) < enough
				mu.Unlock()
			}
		})
	}
	group.Wait()
	slices.SortFunc(survey.Failures, func(a, b Failure) int { return cmp.Compare(a.Seed, b.Seed) })
	return survey
}

// Command returns the command that repeats the failure, with its trace.
func (f Failure) Command() string {
	return fmt.Sprintf("go run ./perf sim --seeds 1 --first-seed %d --trace", f.Seed)
}
