package nexmark

import (
	"cmp"
	"slices"
	"time"

	"github.com/reprise-stream/reprise/stream"
	"github.com/reprise-stream/reprise/stream/agg"
)

// The queries about winning bids.

// A lot is an auction, and an offer a bid, each with the details that a query needs.
type (
	lot[L any] struct {
		ID, Opens, Expires int64
		Details            L
	}
	offer[O any] struct {
		Auction, Price, DateTime int64
		Details                  O
	}
)

// A lead is an offer that has become its lot's best.
type lead[L, O any] struct {
	Lot   lot[L]
	Offer offer[O]
	// Outbid is the price of the lead before it, unless this one is the First.
	Outbid int64
	First  bool
}

// A move is a lot's opening, or else an offer for it.
type move[L, O any] struct {
	Opening lot[L] `reprise:",omitzero"`
	Opens   bool
	Offer   offer[O]
}

// A standing is all that an offer is compared with. Most lose, and so never cause the
// rest of their lot to be read. Until the lot opens, Expires is the time of its latest offer.
type standing struct {
	Opens, Expires, Price int64
	Stage                 stage
}

type stage int64

const (
	unknown stage = iota
	awaited
	opened
	led
)

// A contest says what a query needs to know of auctions and bids.
type contest[L, O any] struct {
	lot   func(*Auction) L
	offer func(*Bid) O
	// winsTie, if the query cares, decides between offers of one price.
	winsTie func(a, b offer[O]) bool
}

// leads follows each auction while it is open. Its last lead is its winning bid.
func (t contest[L, O]) leads(in input) stream.Stream[lead[L, O]] {
	type context = stream.Context[int64, lead[L, O]]
	lots, standings, best := stream.NewValueState[lot[L]]("lot"), stream.NewValueState[standing]("standing"), stream.NewValueState[offer[O]]("best")
	// Offers wait for their lot. Once the watermark has passed the latest, no lot that
	// opened before it can still arrive.
	early := stream.NewListState[offer[O]]("early-bids")
	wakeAfter := func(c *context, millis int64) { c.SetTimer(time.UnixMilli(millis + 1)) }

	beats := func(c *context, o offer[O], s standing) bool {
		if s.Stage == opened || o.Price != s.Price || t.winsTie == nil {
			return s.Stage == opened || o.Price > s.Price
		}
		rival, _ := best.Get(c)
		return t.winsTie(o, rival)
	}
	bid := func(c *context, o offer[O]) {
		switch s, _ := standings.Get(c); {
		case s.Stage < opened && c.Time().Before(c.Watermark()):
			c.Count(LateCounter, 1) // Its auction may have been forgotten.
		case s.Stage < opened:
			early.Append(c, o)
			if standings.Set(c, standing{Expires: max(s.Expires, o.DateTime), Stage: awaited}); s.Stage == unknown {
				wakeAfter(c, o.DateTime)
			}
		case s.Opens <= o.DateTime && o.DateTime <= s.Expires && beats(c, o, s):
			l, _ := lots.Get(c)
			c.Emit(lead[L, O]{l, o, s.Price, s.Stage == opened})
			standings.Set(c, standing{s.Opens, s.Expires, o.Price, led})
			if t.winsTie != nil {
				best.Set(c, o)
			}
		}
	}
	open := func(c *context, l lot[L]) {
		if c.Time().Before(c.Watermark()) {
			c.Count(LateCounter, 1) // So may its first bids.
		}
		before, _ := standings.Get(c)
		lots.Set(c, l)
		standings.Set(c, standing{Opens: l.Opens, Expires: l.Expires, Stage: opened})
		wakeAfter(c, l.Expires)
		if before.Stage == awaited {
			for o := range early.All(c) {
				bid(c, o)
			}
			early.Clear(c)
		}
	}
	expire := func(c *context, timer stream.Timer) error {
		switch s, _ := standings.Get(c); {
		case s.Stage == unknown:
		case timer.At.UnixMilli() <= s.Expires:
			if s.Stage == awaited {
				wakeAfter(c, s.Expires)
			}
		case s.Stage == awaited:
			standings.Clear(c)
			early.Clear(c)
		default:
			standings.Clear(c)
			lots.Clear(c)
			best.Clear(c)
		}
		return nil
	}
	return stream.Process(t.moves(in), "leads", func(c *context, m move[L, O]) error {
		if m.Opens {
			open(c, m.Opening)
		} else {
			bid(c, m.Offer)
		}
		return nil
	}, lots, standings, best, early, stream.OnTimer(expire))
}

func (t contest[L, O]) moves(in input) stream.Keyed[int64, move[L, O]] {
	all := stream.MapInto(in.events.Filter(func(e Event) bool { return e.Person == nil }), func(e *Event, m *move[L, O]) {
		if a, b := e.Auction, e.Bid; a != nil {
			m.Opening, m.Opens, m.Offer.Auction = lot[L]{a.ID, a.DateTime, a.Expires, t.lot(a)}, true, a.ID
		} else {
			m.Offer = offer[O]{b.Auction, b.Price, b.DateTime, t.offer(b)}
		}
	})
	return stream.KeyBy(all, func(m move[L, O]) int64 { return m.Offer.Auction })
}

// A priceLead is enough for the queries that do not ask who has won.
type (
	origin    struct{ Seller, Category int64 }
	priceLead = lead[origin, struct{}]
)

func priceLeads(in input) stream.Stream[priceLead] {
	return contest[origin, struct{}]{
		lot:   func(a *Auction) origin { return origin{a.Seller, a.Category} },
		offer: func(*Bid) struct{} { return struct{}{} },
	}.leads(in)
}

type q9Row struct {
	Auction
	AuctionID int64  `json:"auction"`
	Bidder    int64  `json:"bidder"`
	Price     int64  `json:"price"`
	BidTime   int64  `json:"bid_dateTime"`
	BidExtra  text   `json:"bid_extra"`
	Op        string `json:"op"`
}

// q9 shows each auction with its winning bid.
func q9(in input) stream.Stream[q9Row] {
	type bidder struct {
		ID    int64
		Extra text
	}
	leads := contest[*Auction, bidder]{
		lot:   itself[*Auction],
		offer: func(b *Bid) bidder { return bidder{b.Bidder, text(b.Extra)} },
		winsTie: func(a, b offer[bidder]) bool {
			return cmp.Or(cmp.Compare(a.DateTime, b.DateTime), cmp.Compare(a.Details.ID, b.Details.ID), cmp.Compare(a.Details.Extra, b.Details.Extra)) < 0
		},
	}.leads(in)
	return stream.MapInto(leads, func(l *lead[*Auction, bidder], row *q9Row) {
		o := &l.Offer
		row.Auction, row.AuctionID, row.Bidder, row.Price = *l.Lot.Details, o.Auction, o.Details.ID, o.Price
		row.BidTime, row.BidExtra, row.Op = o.DateTime, o.Details.Extra, upsert
	})
}

type q4Row struct {
	Category int64  `json:"category"`
	Average  int64  `json:"avg_price"`
	Op       string `json:"op"`
}

// q4 averages the winning prices in each category.
func q4(in input) stream.Stream[q4Row] {
	type total struct{ Sum, Count int64 }
	byCategory := stream.KeyBy(priceLeads(in), func(l priceLead) int64 { return l.Lot.Details.Category })
	averages := stream.Aggregate(running(byCategory), "average-price", agg.Aggregator[priceLead, total, int64]{
		Add: func(t total, l priceLead) total {
			if l.First {
				t.Count++
			}
			return total{t.Sum + l.Offer.Price - l.Outbid, t.Count}
		},
		Merge:  func(a, b total) total { return total{a.Sum + b.Sum, a.Count + b.Count} },
		Result: func(t total) int64 { return t.Sum / t.Count },
	})
	return stream.Map(averages, func(r stream.Result[int64, int64]) q4Row { return q4Row{r.Key, r.Value, upsert} })
}

type q6Row struct {
	Seller  int64  `json:"seller"`
	Average int64  `json:"avg_price"`
	Op      string `json:"op"`
}

// q6 averages the winning prices of each seller's last ten auctions.
func q6(in input) stream.Stream[q6Row] {
	type sale struct{ Seller, Expires, Auction, Price int64 }
	sales := stream.Map(priceLeads(in), func(l priceLead) sale { return sale{l.Lot.Details.Seller, l.Lot.Expires, l.Lot.ID, l.Offer.Price} })
	bySeller := stream.KeyBy(sales, func(s sale) int64 { return s.Seller })
	lastTen := stream.Fold(running(bySeller), "last-ten", func(last []sale, s sale) []sale {
		at, known := slices.BinarySearchFunc(last, s, func(a, b sale) int {
			return cmp.Or(cmp.Compare(b.Expires, a.Expires), cmp.Compare(b.Auction, a.Auction))
		})
		if known {
			last[at] = s
			return last
		}
		last = slices.Insert(last, at, s)
		return last[:min(len(last), 10)]
	})
	return stream.Map(lastTen, func(r stream.Result[int64, []sale]) q6Row {
		var sum int64
		for _, s := range r.Value {
			sum += s.Price
		}
		return q6Row{r.Key, sum / int64(len(r.Value)), upsert}
	})
}
