package source

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestRunsOfOffsetsActLikeAListOfThem(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		var runs offsets
		var list []int64
		for range random.IntN(8) {
			start := []int64{0, runs.next, math.MaxInt64 - 1, int64(random.Uint64())}[random.IntN(4)]
			count := []int{0, 1, 2, random.IntN(maxReadRecords)}[random.IntN(4)]
			runs.add(len(list), start, count)
			for i := range int64(count) {
				list = append(list, start+i)
			}
		}
		var first, second uint64
		for i, offset := range list {
			require.Equal(t, offset, runs.at(i), "seed %d", seed)
			first += uint64(offset)
			second += first
		}
		gotFirst, gotSecond := runs.sums(len(list))
		require.Equal(t, [2]uint64{first, second}, [2]uint64{gotFirst, gotSecond}, "seed %d", seed)
	}
}
