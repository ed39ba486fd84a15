package table_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/reprisetest"
	"github.com/reprise-stream/reprise/stream"
	"github.com/reprise-stream/reprise/table"
)

type (
	stamped struct {
		At     time.Time
		Millis int64
		Detail *time.Time
	}
	stampedChange = table.Change[int, stamped]
)

func stampedAt(minute int) stampedChange {
	t := noonPlus(minute)
	return stampedChange{Value: stamped{t, t.UnixMilli(), &t}}
}

func TestATombstoneDeletesWhateverTimeItsMissingValueGives(t *testing.T) {
	for name, timeOf := range map[string]func(stampedChange) time.Time{
		"zero":  func(c stampedChange) time.Time { return c.Value.At },
		"1970":  func(c stampedChange) time.Time { return time.UnixMilli(c.Value.Millis) },
		"panic": func(c stampedChange) time.Time { return *c.Value.Detail },
	} {
		for _, midStream := range []bool{false, true} {
			r := newRig(t, reprisetest.Faults())
			in := reprisetest.NewInput[stampedChange](r.Driver)
			changes := stream.From(r.job, "in", in)
			if midStream {
				changes = changes.Filter(func(stampedChange) bool { return true })
			}
			changes = changes.EventTime(timeOf, 0)
			rows, versions := table.FromChanges(changes, "rows").View(), table.VersionsFromChanges(changes, "versions", time.Hour).View()
			found := func(minute int) [2]bool {
				row, err := rows.Get(t.Context(), 0)
				require.NoError(t, err)
				version, err := versions.AsOf(t.Context(), 0, noonPlus(minute))
				require.NoError(t, err)
				return [2]bool{row.Found, version.Found}
			}
			r.Start(r.job)
			in.Queue(stampedAt(1), stampedChange{Deleted: true}, stampedChange{Key: 1, Deleted: true})
			r.Settle()
			assert.Equal(t, [2]bool{false, false}, found(2), name)
			assert.Equal(t, [2]bool{false, true}, found(1), "%s: the row's history stays", name)
			in.Send(stampedAt(3))
			assert.Equal(t, [2]bool{true, true}, found(3), name)
			assert.Zero(t, r.Counter("late-records"), name)
		}
	}
}

func TestADeleteYieldsToANewerRowOnlyWhileItIsOnTime(t *testing.T) {
	r := newRig(t)
	in, rows := r.table("rows")
	changes := watch(r, rows)
	r.Start(r.job)
	in.Send(write{1, 7, 10}, write{1, 0, 5})
	assert.Equal(t, []string{"1=7"}, changes())
	in.Watermark(at(6))
	in.Send(write{1, 0, 5})
	assert.Equal(t, []string{"1 deleted"}, changes())
}

func TestWhatIsLateForATableGoesToDeadLetters(t *testing.T) {
	r := newRig(t)
	dead := reprisetest.NewOutput[stream.DeadLetter](r.Driver)
	r.job.DeadLetters("dead", dead)
	in, writes := r.input("in")
	table.FromChanges(changesOf(writes), "rows")
	table.LookupAsOf(stream.KeyBy(writes, keyOf), table.VersionsFromChanges(changesOf(writes), "versions", 0), "as of", func(write, int) int { return 0 })
	r.Start(r.job)
	in.Send(write{1, 7, 10}, write{1, 0, 12})
	in.Watermark(at(20))
	in.Send(write{1, 9, 11})
	var steps []string
	for _, letter := range dead.Records() {
		steps = append(steps, letter.Step)
		assert.Regexp(t, "Value:9.* it is late", letter.Record+" "+letter.Cause)
	}
	assert.ElementsMatch(t, []string{"rows", "versions", "as of"}, steps)
}
