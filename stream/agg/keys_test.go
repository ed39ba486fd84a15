package agg_test

import (
	"cmp"
	"math"
	"math/rand/v2"
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/reprise-stream/reprise/stream/agg"
)

func distinctOf[V comparable](t *testing.T, values []V, noise ...V) int64 {
	distinct := agg.Distinct(identity[V])
	return distinct.Result(scrambled(t, rand.New(rand.NewPCG(1, 0)), distinct, values, noise))
}

func TestDistinctFollowsTheRulesForKeys(t *testing.T) {
	type visit struct {
		Page  string
		At    [1]time.Time
		Score float32
	}
	nan, minusZero, now := math.NaN(), math.Copysign(0, -1), time.Now()
	east := now.In(time.FixedZone("east", 3600))
	assert.EqualValues(t, 1, distinctOf(t, []float64{nan, nan, -nan}))
	assert.EqualValues(t, 1, distinctOf(t, []float64{0, minusZero}, nan, nan))
	assert.EqualValues(t, 1, distinctOf(t, []time.Time{now, now.UTC(), east}, east.Add(1)))
	assert.EqualValues(t, 3, distinctOf(t, []visit{
		{"a", [1]time.Time{now}, 0}, {"a", [1]time.Time{east}, 0},
		{"a", [1]time.Time{now}, float32(nan)}, {"a", [1]time.Time{east}, float32(nan)}, {"b", [1]time.Time{now}, float32(nan)},
	}))
	assert.EqualValues(t, 1, distinctOf(t, []url.URL{{Host: "h", User: url.User("u")}, {Host: "h", User: url.User("u")}}))
	assert.ErrorContains(t, agg.Distinct(identity[*int]).Err, "cannot be part of a key")
}

func TestMinusZeroIsZeroToMinAndMax(t *testing.T) {
	minusZero := math.Copysign(0, -1)
	assert.False(t, math.Signbit(resultOf(agg.Min(identity[float64]), []float64{0, minusZero})))
	assert.False(t, math.Signbit(resultOf(agg.Max(identity[float64]), []float64{minusZero})))
}

func TestRecordsThatTieAreListedAlikeInAnyOrderOfArrival(t *testing.T) {
	ann, bo, cy := bid{"ann", 5}, bid{"bob", 5}, bid{"cyd", 5}
	for _, bids := range [][]bid{{ann, bo, cy}, {cy, bo, ann}, {bo, cy, ann}} {
		assert.Equal(t, []bid{ann, bo}, resultOf(agg.Top(2, byPrice), bids))
		assert.Equal(t, []bid{ann, bo, cy}, resultOf(agg.Best(byPrice), bids))
	}
}

func TestComparingValuesDoesNotAllocate(t *testing.T) {
	floats, times, top := agg.Distinct(identity[float64]), agg.Distinct(identity[time.Time]), agg.Top(1, cmp.Compare[string])
	var f agg.Multiset[float64]
	var at agg.Multiset[time.Time]
	var kept []string
	now := time.Now()
	assert.Zero(t, testing.AllocsPerRun(10, func() {
		f, at, kept = floats.Add(floats.Add(f, 1), math.NaN()), times.Add(at, now), top.Add(kept, "tie")
	}))
}
