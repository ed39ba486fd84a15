package table_test

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/reprisetest"
	"github.com/reprise-stream/reprise/stream"
	"github.com/reprise-stream/reprise/stream/agg"
	"github.com/reprise-stream/reprise/table"
)

func tableOf[K comparable, V any](r rig) (set func(K, V), rows table.Table[K, V]) {
	in := reprisetest.NewInput[table.Change[K, V]](r.Driver)
	return func(key K, value V) { in.Send(table.Change[K, V]{Key: key, Value: value}) },
		table.FromChanges(stream.From(r.job, "in", in), "rows")
}

func sumOfAll[N agg.Number](rows table.Table[string, N]) table.Table[string, N] {
	return table.Aggregate(rows, "sum", func(string, N) string { return "all" }, agg.Sum(func(n N) N { return n }))
}

func TestASumOfFloatsDependsOnlyOnThePresentRows(t *testing.T) {
	r := newRig(t, reprisetest.Faults())
	set, rows := tableOf[string, float64](r)
	changes := watch(r, sumOfAll(rows))
	r.Start(r.job)
	for _, step := range []struct {
		key   string
		value float64
		want  string
	}{
		{"a", 2.5, "2.5"}, {"b", 1e18, "1e+18"}, {"b", 1, "3.5"}, {"b", math.Inf(1), "+Inf"}, {"a", math.NaN(), "NaN"},
		{"a", 0.7, "+Inf"}, {"b", 0.1, "0.7999999999999999"}, {"a", 0, "0.1"}, {"b", 0, "0"},
	} {
		set(step.key, step.value)
		assert.Equal(t, []string{"all=" + step.want}, changes())
	}
}

func TestAGroupHasNoRowWhileItsSumOverflows(t *testing.T) {
	r := newRig(t)
	dead := reprisetest.NewOutput[stream.DeadLetter](r.Driver)
	r.job.DeadLetters("dead", dead)
	set, rows := tableOf[string, int32](r)
	changes := watch(r, sumOfAll(rows))
	r.Start(r.job)
	set("a", 2e9)
	set("b", 2e9)
	set("a", 1)
	assert.Equal(t, []string{"all=2000000000", "all deleted", "all=2000000001"}, changes())
	require.Len(t, dead.Records(), 1)
	assert.Contains(t, dead.Records()[0].Cause, "the sum 4000000000 does not fit int32")
}

func TestAnOverflowEndsAJobWithoutDeadLetters(t *testing.T) {
	r := newRig(t, reprisetest.MayFail())
	set, rows := tableOf[string, int32](r)
	sumOfAll(rows)
	r.Start(r.job)
	set("a", 2e9)
	set("b", 2e9)
	assert.ErrorIs(t, r.Err(), agg.ErrOverflow)
}

func TestARowHasOneKeyInWhateverZoneItIsWritten(t *testing.T) {
	r := newRig(t)
	set, rows := tableOf[time.Time, int](r)
	changes := watch(r, table.Aggregate(rows, "by hour", func(key time.Time, _ int) int { return key.Hour() }, agg.Sum(itself)))
	r.Start(r.job)
	set(noonPlus(0).In(time.FixedZone("east", 3600)), 5)
	set(noonPlus(0), 7)
	assert.Equal(t, []string{"12=5", "12=7"}, changes())
}

func TestPagesLoseNoKeyThatTiesWithAnother(t *testing.T) {
	r := newRig(t)
	set, rows := tableOf[string, int](r)
	view := rows.OrderedView(func(a, b string) int { return strings.Compare(strings.ToLower(a), strings.ToLower(b)) })
	r.Start(r.job)
	want := []string{"AB", "Ab", "aB", "ab", "c"}
	for _, key := range want {
		set(key, 1)
	}
	var got []string
	page := table.Page[string, int]{More: true}
	for page.More && len(got) <= len(want) {
		var err error
		page, err = view.From(t.Context(), page.Next, table.Limit(1))
		require.NoError(t, err)
		got = append(got, page.Rows[0].Key)
	}
	assert.Equal(t, want, got)
}
