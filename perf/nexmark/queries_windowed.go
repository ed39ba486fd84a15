package nexmark

import (
	"cmp"
	"time"

	"github.com/reprise-stream/reprise/stream"
	"github.com/reprise-stream/reprise/stream/agg"
)

// The queries over windows.

const windowSize = 10 * time.Second

// A tally is how many records had an id in a window.
type tally = stream.Result[int64, int64]

type q5Row struct {
	Auction int64 `json:"auction"`
	Bids    int64 `json:"num"`
	span
}

// q5 finds the auctions with the most bids in the last ten seconds, every two.
func q5(in input) stream.Stream[q5Row] {
	const slide = 2 * time.Second
	auctions := stream.KeyBy(in.dated().bids(), func(e Event) int64 { return e.Bid.Auction })
	counts := stream.Count(auctions.Window(stream.Hopping(windowSize, slide)), "bids-per-auction")
	// A count is dated at its window's end, so each slide holds those of one window.
	hottest := stream.Aggregate(counts.Window(stream.Tumbling(slide)), "hottest",
		agg.Best(func(a, b tally) int { return cmp.Compare(a.Value, b.Value) }))
	return stream.FlatMap(hottest, func(r stream.Result[struct{}, []tally], emit func(q5Row)) {
		for _, count := range r.Value {
			emit(q5Row{count.Key, count.Value, spanOf(count.Start, count.End)})
		}
	})
}

// q7 finds the highest bids of every ten seconds.
func q7(in input) stream.Stream[shortBid] {
	highest := stream.Aggregate(q0(in.dated()).Window(stream.Tumbling(windowSize)), "highest",
		agg.Best(func(a, b shortBid) int { return cmp.Compare(a.Price, b.Price) }))
	return stream.FlatMap(highest, func(r stream.Result[struct{}, []shortBid], emit func(shortBid)) {
		for _, bid := range r.Value {
			emit(bid)
		}
	})
}

type q8Row struct {
	ID    int64  `json:"id"`
	Name  string `json:"name"`
	Start int64  `json:"starttime"`
}

// q8 finds the persons who open an auction in the window in which they register.
func q8(in input) stream.Stream[q8Row] {
	// A sighting is a registration or an auction, or all of one person's in a window.
	type sighting struct {
		Person            int64
		Name              string
		Registered, Sells bool
	}
	sightings := stream.Map(in.dated().events.Filter(func(e Event) bool { return e.Bid == nil }), func(e Event) sighting {
		if p := e.Person; p != nil {
			return sighting{Person: p.ID, Name: p.Name, Registered: true}
		}
		return sighting{Person: e.Auction.Seller, Sells: true}
	})
	byPerson := stream.KeyBy(sightings, func(s sighting) int64 { return s.Person })
	seen := stream.Reduce(byPerson.Window(stream.Tumbling(windowSize)), "new-sellers", func(a, b sighting) sighting {
		return sighting{a.Person, max(a.Name, b.Name), a.Registered || b.Registered, a.Sells || b.Sells}
	})
	return stream.FlatMap(seen, func(r stream.Result[int64, sighting], emit func(q8Row)) {
		if r.Value.Registered && r.Value.Sells {
			emit(q8Row{r.Key, r.Value.Name, r.Start.UnixMilli()})
		}
	})
}

type bidderRow struct {
	Bidder int64 `json:"bidder"`
	Bids   int64 `json:"bid_count"`
	span
}

// q11 counts the bids in each session of each bidder.
func q11(in input) stream.Stream[bidderRow] {
	return countBids(bidders(in.dated()).Window(stream.Session(windowSize)))
}

// q12 counts each bidder's bids in every ten seconds of the clock.
func q12(in input) stream.Stream[bidderRow] {
	return countBids(bidders(in).Window(stream.Tumbling(windowSize)).ProcessingTime())
}

func bidders(in input) stream.Keyed[int64, Event] {
	return stream.KeyBy(in.bids(), func(e Event) int64 { return e.Bid.Bidder })
}

func countBids(bidders stream.Windowed[int64, Event]) stream.Stream[bidderRow] {
	return stream.Map(stream.Count(bidders, "bids-per-bidder"), func(t tally) bidderRow {
		return bidderRow{t.Key, t.Value, spanOf(t.Start, t.End)}
	})
}
