package sim

import (
	"maps"
	"slices"
	"time"

	"github.com/reprise-stream/reprise/stream"
	"github.com/reprise-stream/reprise/table"
)

type row = table.Change[uint64, uint64]

func pair(left, right item) item {
	return item{ID: mix(left.ID, right.ID), Sum: mix(left.Sum, right.Sum)}
}

func (j *job) addJoin(name string) {
	const within = int64(ms)
	left, right, leftKey, rightKey := j.input(), j.input(), j.keyer(), j.keyer()
	span, near := stream.Within(time.Duration(within)), func(l, r item) bool { return max(l.At-r.At, r.At-l.At) <= within }
	if j.random.IntN(3) == 0 {
		span = stream.SameWindow(stream.Tumbling(time.Duration(within)))
		near = func(l, r item) bool { return l.time().Truncate(ms).Equal(r.time().Truncate(ms)) }
	}
	joined := stream.OuterJoin(stream.KeyBy(left.Stream, leftKey), stream.KeyBy(right.Stream, rightKey), name, span.Grace(pick(j.random, 0, 2*ms)),
		func(l, r stream.Maybe[item]) item { return pair(l.Value, r.Value) })
	j.expect(name+".rows", flow{Stream: joined, want: func() (want []item) {
		rights := right.want()
		matched := make([]bool, len(rights))
		for _, l := range left.want() {
			before := len(want)
			for n, r := range rights {
				if near(l, r) && leftKey(l) == rightKey(r) {
					want, matched[n] = append(want, pair(l, r)), true
				}
			}
			if len(want) == before {
				want = append(want, pair(l, item{}))
			}
		}
		for n, r := range rights {
			if !matched[n] {
				want = append(want, pair(item{}, r))
			}
		}
		return want
	}})
}

// timesOf makes of each item a change that sets its key's row to its time. So it
// does not matter which of two items of one time comes first.
func timesOf(f flow, keyOf func(item) uint64) stream.Stream[row] {
	return stream.Map(f.Stream, func(i item) row { return row{Key: keyOf(i), Value: uint64(i.At)} })
}

// addLookup gives each record the latest time of its key in another stream: in all of
// that, or up to the record's own time.
func (j *job) addLookup(name string) {
	in, side, keyOf, sideKey := j.input(), j.input(), j.keyer(), j.keyer()
	enrich := func(i item, at stream.Maybe[uint64]) item { return item{ID: i.ID, Sum: mix(i.Sum, at.Value)} }
	records, asOf := stream.KeyBy(in.Stream, keyOf), j.random.IntN(2) == 0
	var enriched stream.Stream[item]
	if asOf {
		enriched = table.LeftLookupAsOf(records, table.VersionsFromChanges(timesOf(side, sideKey), name+".side", ms), name, enrich)
	} else {
		latest := table.FromChanges(timesOf(side, sideKey), name+".side")
		enriched = table.LeftLookup(records, pick(j.random, latest, latest.Broadcast()), name, enrich, table.AfterLoad())
	}
	j.expect(name+".rows", flow{Stream: enriched, want: func() []item {
		rows := side.want()
		return each(in.want(), func(i item) item {
			var latest item
			found := false
			for _, r := range rows {
				if sideKey(r) == keyOf(i) && (!asOf || r.At <= i.At) && (!found || r.At > latest.At) {
					latest, found = r, true
				}
			}
			return enrich(i, stream.Maybe[uint64]{Value: uint64(latest.At)})
		})
	}})
}

// addTables keeps each key's latest time in a table, joins that to itself by a foreign
// key and then by its own, and regroups the result. Its changes must add up to what the
// final rows give.
func (j *job) addTables(name string) {
	const groups = 3
	in, keyOf, keys := j.input(), j.keyer(), j.keys()
	latest := table.FromChanges(timesOf(in, keyOf), name)
	joined := table.ForeignJoin(latest, latest, name+".join",
		func(at uint64) (uint64, bool) { return mix(at) % keys, true }, func(l, r uint64) uint64 { return mix(l, r) })
	joined = table.Join(joined, latest, name+".again", func(l, r uint64) uint64 { return l + r })
	sums := table.Aggregate(joined, name+".sums", func(_, v uint64) uint64 { return v % groups },
		checksum(func(v uint64) uint64 { return v }))
	changes := j.tap(name+".rows", stream.Map(sums.Changes(), func(c row) item {
		if c.Deleted {
			return item{ID: c.Key}
		}
		return item{ID: c.Key, Sum: c.Value}
	}))
	j.verify(name, func() error {
		times, want, got := map[uint64]uint64{}, map[uint64]item{}, map[uint64]item{}
		for _, i := range in.want() {
			times[keyOf(i)] = max(times[keyOf(i)], uint64(i.At))
		}
		for _, l := range times {
			if r, found := times[mix(l)%keys]; found {
				value := mix(l, r) + l
				want[value%groups] = item{ID: value % groups, Sum: want[value%groups].Sum + value}
			}
		}
		for _, change := range changes() {
			got[change.ID] = change
			if change.Sum == 0 {
				delete(got, change.ID)
			}
		}
		return j.compare(slices.Collect(maps.Values(got)), slices.Collect(maps.Values(want)))
	})
}
