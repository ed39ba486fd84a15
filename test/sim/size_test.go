//go:build integration

package sim

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// wide has one task of each of so many shuffled steps on every worker, and one death.
func wide(workers, steps, depth int) Scenario {
	s := elected(1, Fault{Kind: Kill, At: 60 * ms, Trigger: OnCheckpoint, Slot: 1, Duration: time.Hour})
	s.Workers, s.Parallelism, s.Zones, s.Records = workers, workers, 3, 8*workers
	s.Stages = slices.Repeat([]Stage{Shuffle}, steps-1)
	s.Span, s.Settings.CheckpointInterval, s.Settings.FailureTimeout = 200*ms, 100*ms, time.Minute
	s.Settings.CausalDepth, s.Settings.Memory, s.Settings.CausalBuffers = depth, 4<<20, 4000
	return s
}

func TestSixtyFourWorkersWithAThousandTasks(t *testing.T) {
	result := Run(wide(64, 16, 1), nil)
	require.NoError(t, result.Violation)
	assert.Equal(t, int64(1024), result.Counts[Tasks])
	assert.Equal(t, int64(16), result.Counts[StandbysPromoted])
	assert.Zero(t, result.Counts[Rollbacks])
}

// BenchmarkClusterSize reports counts, which are the same on every machine.
func BenchmarkClusterSize(b *testing.B) {
	for _, depth := range []int{1, 2, -1} {
		for _, workers := range []int{4, 8, 16, 32, 64} {
			b.Run(fmt.Sprintf("depth=%d/workers=%d", depth, workers), func(b *testing.B) {
				var result Result
				for b.Loop() {
					result = Run(wide(workers, 4, depth), nil)
				}
				require.NoError(b, result.Violation)
				got := result.Counts
				b.ReportMetric(float64(got[DeltaBytes])/float64(got[Batches]), "delta-B/frame")
				b.ReportMetric(float64(got[ControlMessages])/float64(got[Evictions]), "msgs/recovery")
			})
		}
	}
}
