// Under the race detector a sync.Pool drops items on purpose.
//go:build !race

package host_test

import (
	"context"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/reprise-stream/reprise"
	"github.com/reprise-stream/reprise/connector/host"
)

func TestAPushAllocatesNothingOnItsWayToACallback(t *testing.T) {
	job, in := copying(host.Callback(func(context.Context, string, int) error { return nil }))
	cfg := config(t.TempDir())
	cfg.Memory = reprise.DefaultConfig().Memory
	start(t, job, cfg)
	// Reports allocate by the clock, so a mean would grow with the time that the disk takes.
	counts := make([]float64, 200)
	for i := range counts {
		counts[i] = testing.AllocsPerRun(1, func() {
			if err := in.Push(t.Context(), 1); err != nil {
				t.Fatal(err)
			}
		})
	}
	slices.Sort(counts)
	assert.Zero(t, counts[len(counts)/2])
}
