package operator

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

// inRuns returns matches in runs of about a length, and a selection for them.
func inRuns(random *rand.Rand, usualRun int) (selection []Selected, matches []uint8) {
	match := uint8(random.IntN(2))
	for i := range 1 + random.Int32N(70) {
		if random.IntN(usualRun) == 0 {
			match = 1 - match
		}
		selection, matches = append(selection, Selected{At: random.Int64(), Index: i, Origin: i + 5}), append(matches, match)
	}
	return selection, matches
}

func TestMatchesAreSelectedAndTheirRunsFoundWhateverTheirLength(t *testing.T) {
	for seed := range uint64(2000) {
		selection, matches := inRuns(rand.New(rand.NewPCG(seed, 0)), 1+int(seed%40))
		want := []Selected{}
		for k, s := range selection {
			if matches[k] == 1 {
				want = append(want, s)
			}
		}
		require.Equal(t, want, selectMatches(nil, selection, matches), "seed %d", seed)
		for rest := want; len(rest) > 0; rest = rest[1:] {
			run := 1
			for run < len(rest) && rest[run].Index == rest[run-1].Index+1 {
				run++
			}
			require.Equal(t, run, Adjacent(rest), "seed %d", seed)
		}
	}
}
