package nexmark

import (
	"cmp"
	"slices"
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
	offer := func(best *[]shortBid, bid shortBid) {
		if len(*best) > 0 && bid.Price > (*best)[0].Price {
			*best = (*best)[:0]
		}
		if len(*best) == 0 || bid.Price == (*best)[0].Price {
			*best = append(*best, bid)
		}
	}
	highest := stream.AggregateInPlace(in.dated().events.Window(stream.Tumbling(windowSize)), "highest", agg.InPlace[Event, []shortBid, []shortBid]{
		Add: func(best *[]shortBid, e *Event) {
			if e.Bid != nil && (len(*best) == 0 || e.Bid.Price >= (*best)[0].Price) {
				var bid shortBid
				shorten(e, &bid)
				offer(best, bid)
			}
		},
		Merge: func(best, others *[]shortBid) {
			for _, bid := range *others {
				offer(best, bid)
			}
		},
		Result: slices.Clone[[]shortBid],
	})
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
	sightings := pick(in.dated(), func(e *Event, s *sighting) bool {
		if p := e.Person; p != nil {
			s.Person, s.Name, s.Registered = p.ID, p.Name, true
		} else if a := e.Auction; a != nil {
			s.Person, s.Sells = a.Seller, true
		}
		return e.Bid == nil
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
