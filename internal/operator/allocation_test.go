package operator_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/stream"
)

type bidContext = stream.Context[int64, bid]

func unchanged(b bid) bid { return b }

func TestTheSteadyPathAllocatesNothing(t *testing.T) {
	total, last := stream.NewValueState[int64]("total"), stream.NewValueState[int64]("last", stream.EventTTL(time.Minute))
	list, fields := stream.NewListState[int64]("list"), stream.NewMapState[int64, int64]("fields", stream.TTL(time.Hour))
	side := stream.NewSideOutput[bid]()
	cases := map[string]func(bids) bids{
		"stateless": func(s bids) bids {
			kept := stream.Map(s, unchanged).Filter(func(b bid) bool { return b.Auction > 0 })
			tried := stream.TryMap(kept, func(b bid) (bid, error) { return b, nil })
			return stream.Union(kept, stream.FlatMap(tried, func(b bid, emit func(bid)) { emit(b); emit(b) }))
		},
		"between tasks": func(s bids) bids { return s.Rebalance().EventTime(bidTime, 0) },
		"deduplicate": func(s bids) bids {
			return stream.Deduplicate(byAuction(s), "once", stream.EventTTL(500*time.Second))
		},
		"state": func(s bids) bids {
			return stream.Process(byAuction(s), "step", func(c *bidContext, b bid) error {
				sum, _ := total.Get(c)
				total.Set(c, sum+c.Rand().Int64N(5)+c.Now().Unix())
				last.Set(c, b.Second)
				list.Append(c, b.Second)
				if list.Len(c) == 3 {
					list.Clear(c)
				}
				fields.Put(c, b.Second%3, b.Second)
				fields.Delete(c, (b.Second+1)%3)
				c.Emit(b)
				return nil
			}, total, last, list, fields)
		},
		"timers and side outputs": func(s bids) bids {
			stream.Process(byAuction(s), "step", func(c *bidContext, _ bid) error {
				c.SetTimer(c.Time().Add(time.Minute))
				return nil
			}, side, stream.OnTimer(func(c *bidContext, _ stream.Timer) error {
				side.Emit(c, bid{Auction: c.Key()})
				return nil
			}))
			return side.Stream()
		},
	}
	for name, build := range cases {
		vertices, written := compile(t, build)
		source := open(t, vertices[0])
		if len(vertices) > 1 {
			source.next = open(t, vertices[1])
		}
		read := func() {
			source.now++
			source.Tick(source.now)
			source.step(0)
		}
		for range 100 {
			read()
		}
		before := *written
		assert.Zero(t, testing.AllocsPerRun(100, read), "%s: allocations for each read", name)
		require.NoError(t, source.err, name)
		assert.Greater(t, *written, before+1000, name)
	}
}
