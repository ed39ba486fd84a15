package replay_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/causallog"
	"github.com/reprise-stream/reprise/replay"
)

func sampleLog() []byte {
	log := causallog.Determinant{Kind: causallog.Input, Index: 1, Value: 11}.Append(nil)
	return causallog.Determinant{Kind: causallog.Input, Index: 0, Value: 12}.Append(log)
}

func TestADamagedLogIsRefusedBeforeAnyStep(t *testing.T) {
	_, _, err := replay.NewSession(replay.Config{Task: "map/0", Log: append(sampleLog(), 99)})
	assert.ErrorContains(t, err, "the log of task map/0: causallog: determinant kind 99")
}

// A session that goes live has taken just the frames that it has claimed.
func FuzzSession(f *testing.F) {
	f.Add(sampleLog())
	f.Fuzz(func(t *testing.T, log []byte) {
		s, claims, err := replay.NewSession(replay.Config{Log: log, Inputs: make([]replay.Channel, 2)})
		for err == nil && s.Phase() != replay.Live {
			var turn causallog.Determinant
			turn, _, err = s.Next(1)
			if err == nil && turn.Kind == causallog.Input {
				claims[turn.Index].Consumed--
			}
		}
		if err == nil {
			require.Equal(t, make([]replay.Claim, 2), claims)
		}
	})
}
