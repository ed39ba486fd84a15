package table_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/reprisetest"
	"github.com/reprise-stream/reprise/stream"
	"github.com/reprise-stream/reprise/stream/agg"
	"github.com/reprise-stream/reprise/table"
)

const in2204 = 7_390_000_000

func TestARowWithAWrongDateOutranksNoLaterRecord(t *testing.T) {
	r := newRig(t, reprisetest.Faults())
	in, rows := r.table("rows")
	changes := watch(r, rows)
	r.Start(r.job)
	in.Send(write{1, 1, 1}, write{1, 2, in2204}, write{1, 3, 3}, write{1, 4, 4}, write{1, 5, 2})
	assert.Equal(t, []string{"1=1", "1=2", "1=3", "1=4"}, changes())
	in.Send(write{1, 0, in2204}, write{1, 6, 6})
	assert.Equal(t, []string{"1 deleted", "1=6"}, changes())
	assert.EqualValues(t, 2, r.Counter("misdated-records"))
	assert.EqualValues(t, 1, r.Counter("outdated-records"))
}

func TestDataInTheFutureKeepsItsOrder(t *testing.T) {
	const day = 24 * 3600
	r := newRig(t)
	in, rows := r.table("rows")
	changes := watch(r, rows)
	r.Start(r.job)
	now := int(r.Now().Unix())
	in.Send(write{1, 1, in2204}, write{1, 2, in2204 - 9*day})
	in.Watermark(at(now + 5*day))
	in.Send(write{2, 1, now + 5*day}, write{2, 2, now})
	assert.Equal(t, []string{"1=1", "2=1"}, changes())
}

func TestATombstoneClearsAWrongDate(t *testing.T) {
	r := newRig(t, reprisetest.Faults())
	in := reprisetest.NewInput[stampedChange](r.Driver)
	changes := stream.From(r.job, "in", in).EventTime(func(c stampedChange) time.Time { return c.Value.At }, 0)
	out := output(r, "out", table.FromChanges(changes, "rows").Changes())
	versions := table.VersionsFromChanges(changes, "versions", time.Hour).View()
	r.Start(r.job)
	in.Send(stampedAt(1), stampedAt(2), stampedAt(in2204/100))
	in.Send(stampedChange{Deleted: true})
	version, err := versions.AsOf(t.Context(), 0, noonPlus(3))
	require.NoError(t, err)
	assert.False(t, version.Found)
	in.Send(stampedAt(4))
	assert.Equal(t, []time.Time{noonPlus(1), noonPlus(2), noonPlus(in2204 / 100), noonPlus(2), noonPlus(4)}, out.Times())
}

func TestNoLaterResultInheritsAWrongDate(t *testing.T) {
	type writes = stream.Stream[write]
	rowsOf := func(s writes, name string) numbers { return table.FromChanges(changesOf(s), name) }
	wrongRow := func(s writes) writes { return s.Filter(func(w write) bool { return w.At == in2204 }) }
	otherRows := func(s writes) writes { return s.Filter(func(w write) bool { return w.At != in2204 }) }
	running := func(s writes) stream.Windowed[int, write] { return stream.KeyBy(s, keyOf).Running() }
	add := func(l, r int) int { return l + r }
	for name, build := range map[string]func(rig, writes) func() []time.Time{
		"running": func(r rig, s writes) func() []time.Time {
			return output(r, "out", stream.Count(running(s), "count")).Times
		},
		"combined": func(r rig, s writes) func() []time.Time {
			return output(r, "out", stream.Count(running(s).EmitFinal(), "count")).Times
		},
		"sum": func(r rig, s writes) func() []time.Time {
			rows := table.From(stream.KeyBy(s, func(w write) int { return w.Value }), "rows")
			sums := table.Aggregate(rows, "sum", func(int, write) int { return 0 }, agg.Sum(keyOf))
			return output(r, "out", sums.Changes()).Times
		},
		"join": func(r rig, s writes) func() []time.Time {
			return output(r, "out", table.Join(rowsOf(wrongRow(s), "left"), rowsOf(otherRows(s), "right"), "join", add).Changes()).Times
		},
		"foreign join": func(r rig, s writes) func() []time.Time {
			joined := table.ForeignJoin(rowsOf(otherRows(s), "left"), rowsOf(wrongRow(s), "right"), "join", func(int) (int, bool) { return 1, true }, add)
			return output(r, "out", joined.Changes()).Times
		},
		"join of streams": func(r rig, s writes) func() []time.Time {
			return output(r, "out", stream.Join(stream.KeyBy(wrongRow(s), keyOf), stream.KeyBy(otherRows(s), keyOf), "join", stream.Forever(),
				func(write, write) int { return 0 })).Times
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, reprisetest.Faults())
			in, s := r.input("in")
			times := build(r, s)
			r.Start(r.job)
			in.Send(write{1, 1, 1}, write{1, 2, in2204}, write{1, 3, 3})
			in.Send(write{1, 4, 7}, write{1, 5, 8})
			r.Finish()
			all := times()
			require.NotEmpty(t, all)
			assert.Equal(t, at(8), all[len(all)-1])
		})
	}
}
