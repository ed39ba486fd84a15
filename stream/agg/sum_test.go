package agg_test

import (
	"encoding/hex"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/encoding"
	"github.com/reprise-stream/reprise/stream/agg"
)

func identity[V any](v V) V { return v }

// resultOf adds some values, and then takes others out.
func resultOf[V, A, R any](a agg.Aggregator[V, A, R], added []V, retracted ...V) R {
	var acc A
	for _, v := range added {
		acc = a.Add(acc, v)
	}
	for _, v := range retracted {
		acc = a.Subtract(acc, v)
	}
	return a.Result(acc)
}

// scrambled adds values and noise in any order to several accumulators, merges those by
// way of their encoding, and takes the noise out again.
func scrambled[V, A, R any](t *testing.T, random *rand.Rand, a agg.Aggregator[V, A, R], values, noise []V) (merged A) {
	codec, err := encoding.NewCodec[A]()
	require.NoError(t, err)
	all, parts := slices.Concat(values, noise), make([]A, 1+random.IntN(3))
	for _, i := range random.Perm(len(all)) {
		part := &parts[random.IntN(len(parts))]
		*part = a.Add(*part, all[i])
	}
	for _, part := range parts {
		_, err := codec.Decode(codec.Append(nil, &part), &part, nil)
		require.NoError(t, err)
		merged = a.Merge(merged, part)
	}
	for _, v := range noise {
		merged = a.Subtract(merged, v)
	}
	return merged
}

func TestFloatSumsAndMeansAreRoundedOnceWhateverWasRetracted(t *testing.T) {
	sum, sum32, mean := agg.Sum(identity[float64]), agg.Sum(identity[float32]), agg.Mean(identity[float64])
	for seed := range uint64(400) {
		random := rand.New(rand.NewPCG(seed, 0))
		draw := func(spread int) (values []float64, narrow []float32) {
			for range 1 + random.IntN(12) {
				values = append(values, math.Ldexp(2*random.Float64()-1, random.IntN(2*spread+1)-spread))
				narrow = append(narrow, float32(math.Ldexp(2*random.Float64()-1, random.IntN(spread/4+1)-spread/8)))
			}
			return values, narrow
		}
		values, narrow := draw([]int{1, 40, 100, 1016}[seed%4])
		noise, narrowNoise := draw([]int{1, 60, 1016}[seed%3])
		if seed%5 == 0 {
			noise = append(noise, math.NaN(), math.Inf(1), math.Inf(-1), math.MaxFloat64, math.MaxFloat64, math.SmallestNonzeroFloat64)
			narrowNoise = append(narrowNoise, float32(math.Inf(1)), math.MaxFloat32, math.MaxFloat32)
		}
		var exact, exact32 big.Rat
		for i := range values {
			exact.Add(&exact, new(big.Rat).SetFloat64(values[i]))
			exact32.Add(&exact32, new(big.Rat).SetFloat64(float64(narrow[i])))
		}
		want, _ := exact.Float64()
		want32, _ := exact32.Float32()
		wantMean, _ := exact.Quo(&exact, big.NewRat(int64(len(values)), 1)).Float64()
		require.Equal(t, []any{want, want32, wantMean}, []any{
			sum.Result(scrambled(t, random, sum, values, noise)),
			sum32.Result(scrambled(t, random, sum32, narrow, narrowNoise)),
			mean.Result(scrambled(t, random, mean, values, noise)),
		}, "seed %d", seed)
	}
}

func TestInfinitiesAndNaNCountOnlyWhileTheyAreThere(t *testing.T) {
	sum, mean, inf := agg.Sum(identity[float64]), agg.Mean(identity[float64]), math.Inf(1)
	const most = math.MaxFloat64
	assert.True(t, math.IsNaN(resultOf(sum, []float64{1, inf, -inf})))
	assert.True(t, math.IsNaN(resultOf(mean, []float64{1, math.NaN()})))
	assert.Equal(t, []float64{-inf, inf, inf, most, most, 0.1}, []float64{
		resultOf(sum, []float64{1, inf, -inf}, inf), resultOf(mean, []float64{inf, inf, 1}, inf),
		resultOf(sum, []float64{most, most}), resultOf(sum, []float64{most, most, -most}),
		resultOf(mean, []float64{most, most}), resultOf(mean, []float64{0.1, 0.1, 0.1}),
	})
}

func checkIntegers[N agg.Integer](t *testing.T, least, most N) {
	sum, toBig := agg.Sum(identity[N]), func(n N) *big.Int {
		if n < 0 {
			return big.NewInt(int64(n))
		}
		return new(big.Int).SetUint64(uint64(n))
	}
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		draw := func() (values []N) {
			for range random.IntN(5) {
				values = append(values, []N{least, most, 0, 1, N(random.Uint64())}[random.IntN(5)])
			}
			return values
		}
		values, want := draw(), new(big.Int)
		for _, n := range values {
			want.Add(want, toBig(n))
		}
		acc := scrambled(t, random, sum, values, draw())
		if want.Cmp(toBig(least)) >= 0 && want.Cmp(toBig(most)) <= 0 {
			require.Equal(t, want.String(), toBig(sum.Result(acc)).String(), "seed %d", seed)
			continue
		}
		func() {
			defer func() {
				err, _ := recover().(error)
				require.ErrorIs(t, err, agg.ErrOverflow, "seed %d", seed)
				require.ErrorContains(t, err, " "+want.String()+" ")
			}()
			sum.Result(acc)
		}()
	}
}

func TestASumOfIntegersFailsExactlyIfItsResultDoesNotFit(t *testing.T) {
	checkIntegers[int8](t, math.MinInt8, math.MaxInt8)
	checkIntegers[int32](t, math.MinInt32, math.MaxInt32)
	checkIntegers[int64](t, math.MinInt64, math.MaxInt64)
	checkIntegers[uint16](t, 0, math.MaxUint16)
	checkIntegers[uint64](t, 0, math.MaxUint64)
}

func TestAMeanOfLargeIntegersLosesNoDigit(t *testing.T) {
	assert.Equal(t, []float64{0.5}, []float64{resultOf(agg.Mean(identity[int64]), []int64{math.MaxInt64, 1 - math.MaxInt64})})
}

func TestOrdinarySumsDoNotAllocate(t *testing.T) {
	floats, ints, mean := agg.Sum(identity[float64]), agg.Sum(identity[int64]), agg.Mean(identity[int64])
	random := rand.New(rand.NewPCG(1, 0))
	assert.Zero(t, testing.AllocsPerRun(1, func() {
		var f agg.ExactSum[float64]
		var n agg.ExactSum[int64]
		var m agg.Total
		for range 100_000 {
			f, n, m = floats.Add(f, float64(random.IntN(1e6))/100), ints.Add(n, random.Int64N(1e9)), mean.Add(m, random.Int64())
		}
		floats.Result(floats.Merge(f, f))
		ints.Result(n)
		mean.Result(m)
	}))
}

// migrated returns what a restore makes of a stored accumulator.
func migrated[To, From any](t *testing.T, stored From) (acc To) {
	from, err := encoding.NewCodec[From]()
	require.NoError(t, err)
	to, err := encoding.NewCodec[To]()
	require.NoError(t, err)
	migrate, err := encoding.Migration(from.Schema(), to.Schema())
	require.NoError(t, err)
	data, err := migrate(nil, from.Append(nil, &stored))
	require.NoError(t, err)
	_, err = to.Decode(data, &acc, nil)
	require.NoError(t, err)
	return acc
}

func TestPlainAccumulatorsAreMigrated(t *testing.T) {
	type total struct {
		Sum   float64
		Count int64
	}
	sum, mean, distinct := agg.Sum(identity[float64]), agg.Mean(identity[float64]), agg.Distinct(identity[float64])
	assert.Equal(t, []float64{3.5, math.Inf(1), 3}, []float64{
		sum.Result(sum.Add(migrated[agg.ExactSum[float64]](t, 2.5), 1)),
		sum.Result(sum.Add(migrated[agg.ExactSum[float64]](t, math.Inf(1)), 1)),
		mean.Result(mean.Add(migrated[agg.Total](t, total{8, 2}), 1)),
	})
	seen := migrated[agg.Multiset[float64]](t, map[float64]int64{1: 2, math.NaN(): 1, math.NaN(): 1})
	assert.EqualValues(t, 2, distinct.Result(seen))
	assert.EqualValues(t, 1, distinct.Result(distinct.Subtract(distinct.Subtract(seen, math.NaN()), math.NaN())))
}

func TestASumThatOverflowsIsRightInAWiderType(t *testing.T) {
	narrow := agg.Sum(identity[int32])
	stored := narrow.Add(narrow.Add(agg.ExactSum[int32]{}, 2e9), 2e9)
	assert.Equal(t, int64(4e9), agg.Sum(identity[int64]).Result(migrated[agg.ExactSum[int64]](t, stored)))
}

func TestAStoredSumOfEveryPartStillReads(t *testing.T) {
	const stored = "0000000000003078010000000000007065000000000000b05206000200010103"
	codec, err := encoding.NewCodec[agg.ExactSum[float64]]()
	require.NoError(t, err)
	data, err := hex.DecodeString(stored)
	require.NoError(t, err)
	var acc agg.ExactSum[float64]
	_, err = codec.Decode(data, &acc, nil)
	require.NoError(t, err)
	sum := agg.Sum(identity[float64])
	for _, term := range []float64{0x1p900, 0x1p600, 0x1p300, math.Inf(1)} {
		acc = sum.Subtract(acc, term)
	}
	assert.Equal(t, []float64{-1.5}, []float64{sum.Result(acc)})
}
