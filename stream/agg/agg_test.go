package agg_test

import (
	"cmp"
	"encoding/binary"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/encoding"
	"github.com/reprise-stream/reprise/stream/agg"
)

func itself(n int64) int64 { return n }

func sumOf(numbers []int64) (sum int64) {
	for _, n := range numbers {
		sum += n
	}
	return sum
}

func distinctIn(numbers []int64) int64 {
	return int64(len(slices.Compact(slices.Sorted(slices.Values(numbers)))))
}

func addAll[A, R any](a agg.Aggregator[int64, A, R], numbers []int64) (acc A) {
	for _, n := range numbers {
		acc = a.Add(acc, n)
	}
	return acc
}

// checkLaws compares an aggregator with a plain computation, however its records are
// shared among accumulators, and with those stored and restored on the way.
func checkLaws[A, R any](t *testing.T, name string, a agg.Aggregator[int64, A, R], want func([]int64) R) {
	t.Run(name, func(t *testing.T) {
		codec, err := encoding.NewCodec[A]()
		require.NoError(t, err)
		for seed := range uint64(60) {
			random := rand.New(rand.NewPCG(seed, 0))
			numbers := make([]int64, 1+random.IntN(1<<random.IntN(12)))
			spread := int64(1) << random.IntN(36)
			for i := range numbers {
				numbers[i] = random.Int64N(spread) - spread/8
			}

			var merged, zero A
			for part := range slices.Chunk(numbers, 1+random.IntN(len(numbers))) {
				partial := addAll(a, part)
				before := codec.Append(nil, &partial)
				merged = a.Add(a.Merge(a.Merge(merged, partial), zero), part[0])
				require.Equal(t, before, codec.Append(nil, &partial), "seed %d: Merge changed or kept its argument", seed)
				numbers = append(numbers[:len(numbers):len(numbers)], part[0])
				_, err := codec.Decode(codec.Append(nil, &merged), &merged, nil)
				require.NoError(t, err)
			}
			require.Equal(t, want(numbers), a.Result(merged), "seed %d", seed)

			whole := addAll(a, numbers)
			result := a.Result(whole)
			if n := numbers[0]; a.Ignores != nil && a.Ignores(whole, n) {
				require.Equal(t, result, a.Result(a.Add(whole, n)), "seed %d", seed)
			}
			if kept := len(numbers) / 2; a.Subtract != nil {
				for _, n := range numbers[kept:] {
					whole = a.Subtract(whole, n)
				}
				require.Equal(t, want(numbers[:kept]), a.Result(whole), "seed %d", seed)
			}
			a.Add(whole, math.MaxInt32*64)
			require.Equal(t, want(numbers), result, "seed %d: a later record changed a result", seed)
		}
	})
}

func TestAggregatorsMatchPlainComputations(t *testing.T) {
	checkLaws(t, "count", agg.Count[int64](), func(numbers []int64) int64 { return int64(len(numbers)) })
	checkLaws(t, "sum", agg.Sum(itself), sumOf)
	checkLaws(t, "min", agg.Min(itself), slices.Min[[]int64])
	checkLaws(t, "max", agg.Max(itself), slices.Max[[]int64])
	checkLaws(t, "reduce", agg.Reduce(func(a, b int64) int64 { return a + b }), sumOf)
	checkLaws(t, "mean", agg.Mean(itself), func(numbers []int64) float64 {
		return float64(sumOf(numbers)) / float64(len(numbers))
	})
	checkLaws(t, "distinct", agg.Distinct(itself), distinctIn)
	checkLaws(t, "distinct integers", agg.DistinctInts(itself), distinctIn)
	checkLaws(t, "top", agg.Top(10, cmp.Compare[int64]), func(numbers []int64) []int64 {
		sorted := slices.Sorted(slices.Values(numbers))
		slices.Reverse(sorted)
		return sorted[:min(10, len(sorted))]
	})
	checkLaws(t, "best", agg.Best(cmp.Compare[int64]), func(numbers []int64) []int64 {
		greatest := slices.Max(numbers)
		return slices.DeleteFunc(slices.Clone(numbers), func(n int64) bool { return n != greatest })
	})
}

func TestMeanOfNoRecordsIsZero(t *testing.T) {
	assert.Zero(t, agg.Mean(itself).Result(agg.Total{}))
}

func TestTopOfNoneListsNothing(t *testing.T) {
	for _, n := range []int{0, -1} {
		top := agg.Top(n, cmp.Compare[int64])
		assert.Empty(t, top.Result(addAll(top, []int64{1, 2})))
	}
}

func TestDistinctIntsTellsApartTheEndsOfEveryRange(t *testing.T) {
	distinct := agg.DistinctInts(itself)
	ends := []int64{math.MinInt64, -1, 0, math.MaxUint32, math.MaxUint32 + 1, math.MaxInt64}
	assert.EqualValues(t, len(ends), distinct.Result(addAll(distinct, slices.Concat(ends, ends))))
}

func TestDenseIntSetTakesAboutABitForEachNumber(t *testing.T) {
	const numbers = 1 << 20
	var set agg.IntSet
	for n := range int64(numbers) {
		set.Add(n)
	}
	codec, err := encoding.NewCodec[agg.IntSet]()
	require.NoError(t, err)
	assert.Less(t, len(codec.Append(nil, &set)), numbers/7)
}

func TestAnIntSetCountsAsAMapDoesThroughMergesAndEncodings(t *testing.T) {
	codec, err := encoding.NewCodec[agg.IntSet]()
	require.NoError(t, err)
	for seed := range uint64(40) {
		random, want := rand.New(rand.NewPCG(seed, 0)), map[int64]bool{}
		width := int64(1) << (4 + seed%20)
		var set, part agg.IntSet
		for range 3000 {
			n := random.Int64N(width) - int64(seed%2)
			want[n] = true
			part.Add(n)
			if random.IntN(1+int(seed)*20) > 0 {
				continue
			}
			set.Merge(&part)
			part = agg.IntSet{}
			_, err := codec.Decode(codec.Append(nil, &set), &set, nil)
			require.NoError(t, err)
			require.EqualValues(t, len(want), set.Len(), "seed %d", seed)
		}
	}
}

func TestAnIntSetCountsRisingIdsOfSendersThatLag(t *testing.T) {
	codec, err := encoding.NewCodec[agg.IntSet]()
	require.NoError(t, err)
	for seed := range uint64(24) {
		random, want := rand.New(rand.NewPCG(seed, 0)), map[int64]bool{}
		step, lag, perPart := 1+random.Int64N(1<<(seed%12)), random.Int64N(100_000), 1+random.IntN(4000)
		var set, part agg.IntSet
		for i := range int64(12_000) {
			n := math.MaxUint32*int64(seed%2) - 6000*step*int64(seed%2) + i*step + random.Int64N(1000) // Odd seeds outgrow 32 bits.
			if i/int64(perPart)%2 == 1 {
				n -= lag
			}
			want[n] = true
			part.Add(n)
			if (i+1)%int64(perPart) > 0 {
				continue
			}
			for _, each := range []*agg.IntSet{&part, &set} {
				_, err := codec.Decode(codec.Append(nil, each), each, nil)
				require.NoError(t, err)
			}
			set.Merge(&part)
			part = agg.IntSet{}
			require.EqualValues(t, len(want), set.Len(), "seed %d", seed)
		}
		for n := range want {
			set.Add(n)
		}
		require.EqualValues(t, len(want), set.Len(), "seed %d", seed)
	}
}

// storedIntSet has the layout of an IntSet, with any bytes for its large form.
type storedIntSet struct {
	few  []uint32
	more *rawBytes
}

type rawBytes struct{ data []byte }

func (r *rawBytes) AppendReprise(dst []byte) ([]byte, error) { return append(dst, r.data...), nil }
func (*rawBytes) UnmarshalReprise([]byte) error              { return nil }

func TestAStoredIntSetNeedsNoHighestWordsAndMustHaveThemInOrder(t *testing.T) {
	bitmap, err := roaring.BitmapOf(1, 40, 70).ToBytes()
	require.NoError(t, err)
	codec, err := encoding.NewCodec[agg.IntSet]()
	require.NoError(t, err)
	decode := func(blocks ...uint64) (set agg.IntSet, err error) {
		data := append([]byte{0}, bitmap...)
		for _, block := range blocks {
			data = binary.LittleEndian.AppendUint64(data, block<<32|0b11)
		}
		_, err = codec.Decode(encoding.LazyCodec[storedIntSet]()().Append(nil, &storedIntSet{few: nil, more: &rawBytes{data}}), &set, nil)
		return set, err
	}
	set, err := decode() // as the first release wrote it
	require.NoError(t, err)
	for _, n := range []int64{1, 70, 71, 96} {
		set.Add(n)
	}
	assert.EqualValues(t, 5, set.Len())
	set, err = decode(3, 9)
	require.NoError(t, err)
	assert.EqualValues(t, 7, set.Len())
	for _, blocks := range [][]uint64{{2}, {9, 3}, {3, 3}, {1 << 27}} {
		_, err := decode(blocks...)
		assert.ErrorContains(t, err, "out of order", blocks)
	}
}

// That is what happens when an aggregator panics after its Add.
func TestAnAddToACopyThatIsDroppedLosesNoNumber(t *testing.T) {
	var kept agg.IntSet
	for n := int64(200); n > 0; n-- {
		dropped := kept
		dropped.Add(0)
		kept.Add(n)
	}
	before := kept.Len()
	for n := range int64(200) {
		kept.Add(n + 1)
	}
	assert.Equal(t, before, kept.Len())
}

func FuzzIntSet(f *testing.F) {
	codec, err := encoding.NewCodec[agg.IntSet]()
	require.NoError(f, err)
	for _, count := range []int64{0, 3, 100, 5000} {
		var set agg.IntSet
		for n := range count {
			set.Add(3*n - count%3)
		}
		f.Add(codec.Append(nil, &set))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var set, again agg.IntSet
		if _, err := codec.Decode(data, &set, nil); err != nil {
			return
		}
		set.Add(1)
		_, err := codec.Decode(codec.Append(nil, &set), &again, nil)
		require.NoError(t, err)
		require.Equal(t, set.Len(), again.Len())
		again.Merge(&set)
		require.Positive(t, again.Len())
	})
}
