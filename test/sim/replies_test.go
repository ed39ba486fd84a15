package sim

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// answering has few tasks, so that a checkpoint can complete without most of the callers.
func answering(seed uint64) Scenario {
	s := serving(seed, Fault{Kind: KillAnswerer, At: 30 * ms, Duration: ms})
	s.Workers, s.Parallelism, s.CoordinatorOnly, s.Stages, s.Records = 6, 1, true, nil, 300
	s.Settings.CheckpointInterval = 5 * ms
	return s
}

func TestNoCheckpointCoversAnAnswerThatItsCallerHasNotReceived(t *testing.T) {
	assert.Equal(t, int64(4), checkedCounts(t, answering)[Count(KillAnswerer)])
}

func TestAFailedRequestThatWaitsForACheckpointIsAnsweredFromIt(t *testing.T) {
	got := checkedCountsOf(t, 8, func(seed uint64) Scenario {
		s := answering(seed)
		s.Records, s.Settings.CheckpointInterval = 600, 20*ms
		// The journals rest for a while after this, so only checkpoints make a failure stable.
		full := Fault{Kind: FullDisk, At: 5 * ms, Duration: 20 * ms}
		s.Faults = append(s.Faults, full, full, full, full)
		return s
	})
	assert.Positive(t, got[FailuresReceived])
}

func TestAFailedRequestNeedsNeitherReplicasNorACheckpoint(t *testing.T) {
	got := checkedCountsOf(t, 8, func(seed uint64) Scenario {
		s := serving(seed)
		s.Settings.CausalDepth, s.Settings.CheckpointInterval = 0, time.Hour
		return s
	})
	assert.Positive(t, got[FailuresReceived])
}
