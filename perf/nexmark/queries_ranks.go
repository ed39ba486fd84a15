package nexmark

import (
	"cmp"
	"strings"

	"github.com/reprise-stream/reprise/stream"
	"github.com/reprise-stream/reprise/stream/agg"
)

// The queries that rank bids.

// lowerTexts settles ties: it is positive if a's texts sort first.
func lowerTexts(a, b Bid) int {
	return cmp.Or(strings.Compare(b.Channel, a.Channel), strings.Compare(b.URL, a.URL), strings.Compare(b.Extra, a.Extra))
}

type q18Row struct {
	Bid
	Op string `json:"op"`
}

// q18 keeps each bidder's latest bid on each auction.
func q18(in input) stream.Stream[q18Row] {
	type pair struct{ Auction, Bidder int64 }
	byPair := stream.KeyBy(pick(in.dated(), wholeBid), func(b Bid) pair { return pair{b.Auction, b.Bidder} })
	latest := stream.Reduce(running(byPair), "latest-bid", func(a, b Bid) Bid {
		if order := cmp.Or(cmp.Compare(a.DateTime, b.DateTime), cmp.Compare(a.Price, b.Price)); order > 0 || order == 0 && lowerTexts(a, b) > 0 {
			return a
		}
		return b
	})
	return stream.Map(latest, func(r stream.Result[pair, Bid]) q18Row { return q18Row{r.Value, upsert} })
}

type q19Row struct {
	Bid
	Rank int    `json:"rank_number"`
	Op   string `json:"op"`
}

// q19 ranks the ten highest bids on each auction.
func q19(in input) stream.Stream[q19Row] {
	byAuction := stream.KeyBy(pick(in.dated(), wholeBid), func(b Bid) int64 { return b.Auction })
	top := stream.Aggregate(running(byAuction), "top-ten", agg.Top(10, func(a, b Bid) int {
		if a.Price != b.Price {
			return cmp.Compare(a.Price, b.Price)
		}
		return cmp.Or(cmp.Compare(b.DateTime, a.DateTime), cmp.Compare(b.Bidder, a.Bidder), lowerTexts(a, b))
	}))
	return stream.FlatMap(top, func(r stream.Result[int64, []Bid], emit func(q19Row)) {
		for i, bid := range r.Value {
			emit(q19Row{bid, i + 1, upsert})
		}
	})
}
