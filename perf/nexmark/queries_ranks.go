package nexmark

import (
	"cmp"
	"slices"
	"strings"

	"github.com/reprise-stream/reprise/stream"
	"github.com/reprise-stream/reprise/stream/agg"
)

// The queries that rank bids.

// lowerTexts settles ties: it reports whether a's texts sort first.
func lowerTexts(a, b *Bid) bool {
	return cmp.Or(strings.Compare(a.Channel, b.Channel), strings.Compare(a.URL, b.URL), strings.Compare(a.Extra, b.Extra)) < 0
}

type q18Row struct {
	Bid
	Op string `json:"op"`
}

// q18 keeps each bidder's latest bid on each auction.
func q18(in input) stream.Stream[q18Row] {
	type pair struct{ Auction, Bidder int64 }
	type last = agg.Optional[Bid]
	keepLater := func(l *last, b *Bid) {
		kept := &l.Value
		if !l.OK || b.DateTime > kept.DateTime || b.DateTime == kept.DateTime && (b.Price > kept.Price || b.Price == kept.Price && lowerTexts(b, kept)) {
			l.Value, l.OK = *b, true
		}
	}
	byPair := stream.KeyBy(in.dated().bids(), func(e Event) pair { return pair{e.Bid.Auction, e.Bid.Bidder} })
	latest := stream.AggregateInPlace(running(byPair), "latest-bid", agg.InPlace[Event, last, Bid]{
		Add: func(l *last, e *Event) { keepLater(l, e.Bid) },
		Merge: func(l, other *last) {
			if other.OK {
				keepLater(l, &other.Value)
			}
		},
		Result: func(l last) Bid { return l.Value },
	})
	return stream.Map(latest, func(r stream.Result[pair, Bid]) q18Row { return q18Row{r.Value, upsert} })
}

type q19Row struct {
	Bid
	Rank int    `json:"rank_number"`
	Op   string `json:"op"`
}

func beats(b, other *Bid) bool {
	if b.Price != other.Price {
		return b.Price > other.Price
	}
	order := cmp.Or(cmp.Compare(b.DateTime, other.DateTime), cmp.Compare(b.Bidder, other.Bidder))
	return order < 0 || order == 0 && lowerTexts(b, other)
}

const places = 10

// rank puts a bid among the best, which are in order.
func rank(top *[]Bid, b *Bid) {
	const usual = 5
	place := len(*top)
	for place > 0 && beats(b, &(*top)[place-1]) {
		place--
	}
	if place == places {
		return
	}
	if len(*top) == cap(*top) && len(*top) < places {
		*top = slices.Grow(*top, min(usual, places-len(*top)))
	}
	*top = (*top)[:min(len(*top)+1, places)]
	copy((*top)[place+1:], (*top)[place:])
	(*top)[place] = *b
}

// q19 ranks the ten highest bids on each auction.
func q19(in input) stream.Stream[q19Row] {
	// A []Bid could point into an Event, so the engine would copy each of those for Add.
	bids := pick(in.dated(), func(e *Event, b *Bid) bool {
		if e.Bid != nil {
			*b = *e.Bid
		}
		return e.Bid != nil
	})
	byAuction := stream.KeyByPointer(bids, func(b *Bid) int64 { return b.Auction })
	top := stream.AggregateInPlace(running(byAuction), "top-ten", agg.InPlace[Bid, []Bid, []Bid]{
		Add: rank,
		Merge: func(top, others *[]Bid) {
			*top = slices.Grow(*top, min(len(*others), places-len(*top)))
			for i := range *others {
				rank(top, &(*others)[i])
			}
		},
		Result: slices.Clone[[]Bid],
	})
	return stream.FlatMap(top, func(r stream.Result[int64, []Bid], emit func(q19Row)) {
		for i := range r.Value {
			emit(q19Row{r.Value[i], i + 1, upsert})
		}
	})
}
