package upgrade_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/reprise-stream/reprise/internal/testutil/statetest"
	"github.com/reprise-stream/reprise/stream"
	"github.com/reprise-stream/reprise/stream/agg"
	"github.com/reprise-stream/reprise/table"
)

type (
	numbers = stream.Stream[int64]
	keyed   = stream.Keyed[int64, int64]
	maybe   = stream.Maybe[int64]
	lines   = stream.Stream[string]
)

func second(n int64) time.Time { return time.Unix(n, 0) }
func same(n int64) int64       { return n }
func add(a, b int64) int64     { return a + b }
func pair(a, b maybe) int64    { return 1000*a.Value + b.Value }
func left(a int64, b maybe) int64 {
	return pair(maybe{Value: a}, b)
}

func byRemainder(s numbers) keyed { return stream.KeyBy(s, func(n int64) int64 { return n % 4 }) }

// catalogue has the kinds of step that the root package's sample lacks. Its output does not
// depend on timing. While stalls is set, the call for one number does not return.
func catalogue(feed *statetest.Feed, out *statetest.HeldLines, stalls bool) *stream.Job {
	job := stream.NewJob("catalogue")
	all := stream.From(job, "numbers", feed).EventTime(second, 0)
	called := stream.Call(stream.From(job, "others", feed), "call", func(ctx context.Context, n int64) (int64, error) {
		if stalls && n == stop-1 {
			<-ctx.Done()
		}
		return 2 * n, ctx.Err()
	}, stream.Unordered())
	steps := slices.Concat(aggregates(all), joins(all), tables(all), []lines{expiring(all), statetest.Labelled("call", called)})
	stream.Union(steps[0], steps[1:]...).To("lines", out)
	return job
}

func aggregated[A, R any](k keyed, name string, a agg.Aggregator[int64, A, R]) []lines {
	return []lines{
		statetest.Labelled(name, stream.Aggregate(k.Window(stream.Hopping(40*time.Second, 20*time.Second)), name+" hopping", a)),
		statetest.Labelled(name, stream.Aggregate(k.Window(stream.Session(time.Minute)), name+" session", a)),
	}
}

func aggregates(all numbers) []lines {
	k, quarter := byRemainder(all), func(n int64) float64 { return float64(n) / 4 }
	folded := func(name string, w stream.Windowed[int64, int64]) lines {
		return statetest.Labelled(name, stream.Fold(w, name, add).Filter(func(r stream.Result[int64, int64]) bool { return r.Final }))
	}
	tumbling := stream.Tumbling(30 * time.Second)
	var late numbers
	return slices.Concat(
		aggregated(k, "sum", agg.Sum(same)),
		aggregated(k, "float sum", agg.Sum(quarter)),
		aggregated(k, "mean", agg.Mean(quarter)),
		aggregated(k, "max", agg.Max(same)),
		aggregated(k, "distinct", agg.Distinct(func(n int64) int64 { return n % 28 })),
		aggregated(k, "distinct ints", agg.DistinctInts(func(n int64) int64 { return n % 28 })),
		aggregated(k, "top", agg.Top(9, cmp.Compare[int64])),
		[]lines{
			folded("fold tumbling", k.Window(tumbling)),
			folded("fold hopping", k.Window(stream.Hopping(30*time.Second, 10*time.Second))),
			folded("fold sliding", k.Window(stream.Sliding(20*time.Second))),
			folded("fold session", k.Window(stream.Session(time.Minute))),
			folded("fold days", k.Window(stream.Days(time.UTC))),
			folded("revisions", k.Window(tumbling).Grace(time.Minute).EmitRevisions().Late(&late)),
			folded("every", k.Window(tumbling).EmitEvery(time.Hour)),
			folded("running", k.Running()),
			folded("dated later", byRemainder(all.Rebalance().EventTime(second, time.Hour)).Window(tumbling)),
		},
	)
}

func joins(all numbers) []lines {
	l, r := byRemainder(all.Filter(func(n int64) bool { return n%3 == 0 })), byRemainder(all.Filter(func(n int64) bool { return n%7 == 0 }))
	both := func(a, b int64) int64 { return left(a, maybe{Value: b}) }
	return []lines{
		statetest.Labelled("left", stream.LeftJoin(l, r, "left join", stream.Between(-5*time.Second, 15*time.Second), left)),
		statetest.Labelled("outer", stream.OuterJoin(l, r, "outer join", stream.SameWindow(stream.Tumbling(30*time.Second)), pair)),
		statetest.Labelled("for ever", stream.Join(l, r, "for ever", stream.Forever(), both)),
	}
}

// tables reads each table's last rows by looking them up once it has loaded.
func tables(all numbers) (read []lines) {
	k := byRemainder(all)
	latest := table.From(stream.KeyBy(all.Filter(func(n int64) bool { return n < stop || n%8 == 0 }), func(n int64) int64 { return n % 8 }), "latest")
	counts := table.FromResults(stream.Count(k.Running(), "count"), "counts")
	windows := table.FromWindows(stream.Count(k.Window(stream.Tumbling(30*time.Second)).EmitRevisions(), "per window"), "windows")
	group := func(key, _ int64) int64 { return key % 4 }
	for _, t := range []table.Table[int64, int64]{
		table.OuterJoin(latest, counts, "outer tables", pair),
		table.LeftForeignJoin(latest, counts, "left foreign", func(n int64) (int64, bool) { return n % 5, true }, left).Broadcast(),
		table.Fold(latest, "folded", group, add, func(a, b int64) int64 { return a - b }),
		table.Aggregate(latest, "different", group, agg.Distinct(same)),
		table.Aggregate(windows, "of windows", func(key table.WindowKey[int64], _ int64) int64 { return key.Key }, agg.Sum(same)),
	} {
		name := fmt.Sprint("look-up ", len(read))
		read = append(read, statetest.Labelled(name, table.LeftLookup(k, t, name, left, table.AfterLoad())))
	}
	return read
}

// expiring has state with a time to live, and a periodic callback.
func expiring(all numbers) lines {
	ttl := stream.EventTTL(time.Hour)
	sum, list := stream.NewValueState[int64]("sum", stream.TTL(100*365*24*time.Hour)), stream.NewListState[int64]("list", ttl)
	fields := stream.NewMapState[int64, bool]("fields", ttl)
	return stream.Process(byRemainder(all), "expiring", func(c *stream.Context[int64, string], n int64) error {
		total, _ := sum.Get(c)
		sum.Set(c, total+n)
		list.Append(c, n)
		fields.Put(c, n, true)
		return nil
	}, sum, list, fields, stream.Every(30*time.Minute, func(c *stream.Context[int64, string], _ time.Time) error {
		if !c.Ending() {
			return errors.New("the period is longer than the input")
		}
		for key := range c.Keys() {
			total, _ := sum.Get(c)
			c.Emit(fmt.Sprint("expiring ", key, total, list.Len(c), fields.Len(c)))
		}
		return nil
	}))
}
