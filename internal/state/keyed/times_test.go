package keyed_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/encoding"
	"github.com/reprise-stream/reprise/internal/state"
	"github.com/reprise-stream/reprise/internal/state/keyed"
)

var key = []byte{0, 1, 'k'}

// countingTable counts look-ups.
type countingTable struct {
	state.Table
	gets int
}

func (c *countingTable) Get(key []byte) ([]byte, bool) {
	c.gets++
	return c.Table.Get(key)
}

func newTable(t *testing.T) *countingTable {
	store := state.NewMemory(nil)
	t.Cleanup(func() { require.NoError(t, store.Close()) })
	return &countingTable{Table: store.Table("times")}
}

func TestTimesAgreeWithASortedSlice(t *testing.T) {
	codec, err := encoding.NewCodec[keyed.TimesValue]()
	require.NoError(t, err)
	for seed := range uint64(24) {
		random := rand.New(rand.NewPCG(seed, 0))
		spread := []int64{100, 5000, 1 << 40}[seed%3]
		start := []int64{-spread / 2, math.MinInt64, math.MaxInt64 - spread, 1e18}[seed%4]
		draw := func() int64 { return start + random.Int64N(spread+1) }
		table, reach := newTable(t), []uint64{math.MaxUint64, uint64(spread / 50)}[seed/12]
		times, want := keyed.NewTimes(table, reach), []int64{}
		for range 800 {
			at := draw()
			if i, found := slices.BinarySearch(want, at); random.IntN(3) > 0 {
				times.Add(key, at)
				if !found {
					want = slices.Insert(want, i, at)
				}
			} else if i < len(want) {
				times.Remove(key, want[i])
				want = slices.Delete(want, i, i+1)
			} else {
				times.Remove(key, at)
			}
			first, last := draw(), draw()
			inside := slices.DeleteFunc(slices.Clone(want), func(at int64) bool { return at < first || at > last })
			require.True(t, slices.Equal(inside, times.Between(nil, key, first, last)), "seed %d", seed)
			if reach == math.MaxUint64 {
				upTo := slices.DeleteFunc(slices.Clone(want), func(at int64) bool { return at > last })
				floor, found := times.Floor(key, last)
				require.Equal(t, len(upTo) > 0, found, "seed %d", seed)
				require.True(t, !found || floor == upTo[len(upTo)-1], "seed %d", seed)
			}
		}
		table.Scan(func(_, value []byte) bool {
			rest, err := codec.Decode(value, new(keyed.TimesValue), nil)
			require.NoError(t, err, "values must follow their declared schema")
			require.Empty(t, rest)
			return true
		})
		for _, at := range want {
			times.Remove(key, at)
		}
		require.Zero(t, table.Len(), "seed %d", seed)
	}
}

func TestARangeBesideManyTimesTakesFewLookUps(t *testing.T) {
	table := newTable(t)
	times := keyed.NewTimes(table, 1<<20)
	for at := range int64(50_000) {
		times.Add(key, at)
	}
	table.gets = 0
	require.Equal(t, []int64{49_999}, times.Between(nil, key, 49_999, 1<<20))
	require.Less(t, table.gets, 10)
}

func FuzzTimesSurviveAnyNode(f *testing.F) {
	f.Add([]byte{3, 0xFF, 0xFF, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0}, int64(7))
	f.Add(make([]byte, 400), int64(-1))
	f.Fuzz(func(t *testing.T, value []byte, at int64) {
		table := newTable(t)
		times := keyed.NewTimes(table, math.MaxUint64)
		times.Add(key, at)
		var root []byte
		table.Scan(func(key, _ []byte) bool { root = slices.Clone(key); return false })
		table.Put(root, value)
		times.Add(key, at)
		floor, found := times.Floor(key, at)
		require.True(t, !found || floor <= at)
		times.Remove(key, at)
	})
}
