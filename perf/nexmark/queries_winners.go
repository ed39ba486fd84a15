package nexmark

import (
	"cmp"
	"slices"
	"time"

	"github.com/reprise-stream/reprise/stream"
	"github.com/reprise-stream/reprise/stream/agg"
)

// The queries about winning bids.

// A move is an auction's opening, or else a bid for it. Each has the details that a query needs.
type move[L, O any] struct {
	Offer O
	Lot   L
	// Amount is a bid's price, or when an auction expires.
	Auction, DateTime, Amount int64
	Kind                      kind
}

type kind int64

const (
	offering kind = iota
	opening
)

// An offer is a bid that is kept.
type offer[O any] struct {
	Details         O
	Price, DateTime int64
}

// A standing is all that is kept of an auction. Until that opens, Expires is the time of its latest offer.
type standing[L, O any] struct {
	Opens, Expires int64
	Stage          stage
	Best           offer[O]
	// Early offers wait for their auction. Once the watermark has passed the latest, none that
	// opened before it can still arrive.
	Early []offer[O]
	Lot   L
}

type stage int64

const (
	unknown stage = iota
	awaited
	opened
	led
)

// A contest says what a query needs to know of auctions and bids.
type contest[L, O, Lead any] struct {
	lot func(*Auction, *L)
	// own, if set, copies what a lot points to.
	own func(*L)
	// These are nil if the query does not ask who has won. winsTie decides between offers of one price.
	offer   func(*Bid) O
	winsTie func(a, b offer[O]) bool
	// lead reports an offer that is about to become its auction's best.
	lead func(auction int64, s *standing[L, O], o offer[O]) Lead
}

// leads follows each auction while it is open. Its last lead is its winning bid.
func (t contest[L, O, Lead]) leads(in input) stream.Stream[Lead] {
	type (
		context = stream.Context[int64, Lead]
		state   = standing[L, O]
	)
	standings := stream.NewValueState[state]("standing")
	wakeAfter := func(c *context, millis int64) { c.SetTimer(time.UnixMilli(millis + 1)) }

	bid := func(c *context, s *state, o offer[O]) {
		if o.DateTime < s.Opens || o.DateTime > s.Expires {
			return
		}
		if s.Stage == opened || o.Price > s.Best.Price || o.Price == s.Best.Price && t.winsTie != nil && t.winsTie(o, s.Best) {
			c.Emit(t.lead(c.Key(), s, o))
			s.Best, s.Stage = o, led
		}
	}
	await := func(c *context, s *state, o offer[O]) {
		if c.Time().Before(c.Watermark()) {
			c.Count(LateCounter, 1) // Its auction may have been forgotten.
			if s.Stage == unknown {
				standings.Clear(c)
			}
			return
		}
		if s.Stage == unknown {
			s.Early = make([]offer[O], 0, usualEarlyBids)
			wakeAfter(c, o.DateTime)
		}
		s.Early, s.Expires, s.Stage = append(s.Early, o), max(s.Expires, o.DateTime), awaited
	}
	open := func(c *context, s *state, m *move[L, O]) {
		if c.Time().Before(c.Watermark()) {
			c.Count(LateCounter, 1) // So may its first bids.
		}
		early := s.Early
		*s = state{Opens: m.DateTime, Expires: m.Amount, Stage: opened, Lot: m.Lot}
		if t.own != nil {
			t.own(&s.Lot)
		}
		wakeAfter(c, s.Expires)
		for _, o := range early {
			bid(c, s, o)
		}
	}
	expire := func(c *context, timer stream.Timer) error {
		if s := standings.Edit(c); s.Stage == unknown || timer.At.UnixMilli() > s.Expires {
			standings.Clear(c)
		} else if s.Stage == awaited {
			wakeAfter(c, s.Expires)
		}
		return nil
	}
	return stream.ProcessState(t.moves(in.dated()), "leads", standings, func(c *context, s *state, m *move[L, O]) error {
		switch {
		case m.Kind == opening:
			open(c, s, m)
		case s.Stage < opened:
			await(c, s, offer[O]{m.Offer, m.Amount, m.DateTime})
		case m.Amount >= s.Best.Price || s.Stage == opened: // Most offers lose.
			bid(c, s, offer[O]{m.Offer, m.Amount, m.DateTime})
		}
		return nil
	}, stream.OnTimer(expire))
}

const usualEarlyBids = 8

func (t contest[L, O, Lead]) moves(in input) stream.Keyed[int64, move[L, O]] {
	all := pick(in, func(e *Event, m *move[L, O]) bool {
		if b := e.Bid; b != nil {
			m.Auction, m.DateTime, m.Amount = b.Auction, b.DateTime, b.Price
			if t.offer != nil {
				m.Offer = t.offer(b)
			}
		} else if a := e.Auction; a != nil {
			m.Auction, m.DateTime, m.Amount, m.Kind = a.ID, a.DateTime, a.Expires, opening
			t.lot(a, &m.Lot)
		}
		return e.Person == nil
	})
	return stream.KeyByPointer(all, func(m *move[L, O]) int64 { return m.Auction })
}

// These are enough for the queries that do not ask who has won. The Lot is what they group by.
type (
	priceStanding = standing[int64, struct{}]
	priceOffer    = offer[struct{}]
)

type q9Row struct {
	Auction
	AuctionID int64  `json:"auction"`
	Bidder    int64  `json:"bidder"`
	Price     int64  `json:"price"`
	BidTime   int64  `json:"bid_dateTime"`
	BidExtra  string `json:"bid_extra"`
	Op        string `json:"op"`
}

// q9 shows each auction with its winning bid.
func q9(in input) stream.Stream[q9Row] {
	type bidder struct {
		ID    int64
		Extra string
	}
	return contest[*Auction, bidder, q9Row]{
		lot:   func(a *Auction, lot **Auction) { *lot = a },
		own:   func(lot **Auction) { *lot = new(**lot) },
		offer: func(b *Bid) bidder { return bidder{b.Bidder, b.Extra} },
		winsTie: func(a, b offer[bidder]) bool {
			return cmp.Or(cmp.Compare(a.DateTime, b.DateTime), cmp.Compare(a.Details.ID, b.Details.ID), cmp.Compare(a.Details.Extra, b.Details.Extra)) < 0
		},
		lead: func(auction int64, s *standing[*Auction, bidder], o offer[bidder]) q9Row {
			return q9Row{*s.Lot, auction, o.Details.ID, o.Price, o.DateTime, o.Details.Extra, upsert}
		},
	}.leads(in)
}

type q4Row struct {
	Category int64  `json:"category"`
	Average  int64  `json:"avg_price"`
	Op       string `json:"op"`
}

// q4 averages the winning prices in each category.
func q4(in input) stream.Stream[q4Row] {
	type total struct{ Sum, Count int64 }
	type raise struct {
		Category int64
		By       total
	}
	raises := contest[int64, struct{}, raise]{
		lot: func(a *Auction, category *int64) { *category = a.Category },
		lead: func(_ int64, s *priceStanding, o priceOffer) raise {
			if s.Stage == opened {
				return raise{s.Lot, total{o.Price, 1}}
			}
			return raise{s.Lot, total{o.Price - s.Best.Price, 0}}
		},
	}.leads(in)
	byCategory := stream.KeyBy(raises, func(r raise) int64 { return r.Category })
	averages := stream.Aggregate(running(byCategory), "average-price", agg.Aggregator[raise, total, int64]{
		Add:    func(t total, r raise) total { return total{t.Sum + r.By.Sum, t.Count + r.By.Count} },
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
	sales := contest[int64, struct{}, sale]{
		lot: func(a *Auction, seller *int64) { *seller = a.Seller },
		lead: func(auction int64, s *priceStanding, o priceOffer) sale {
			return sale{s.Lot, s.Expires, auction, o.Price}
		},
	}.leads(in)
	bySeller := stream.KeyBy(sales, func(s sale) int64 { return s.Seller })
	// An auction's last lead has its highest price, so the order of sales does not matter.
	add := func(last *[]sale, s *sale) {
		at := 0
		for at < len(*last) && ((*last)[at].Expires > s.Expires || (*last)[at].Expires == s.Expires && (*last)[at].Auction > s.Auction) {
			at++
		}
		if at < len(*last) && (*last)[at].Auction == s.Auction {
			(*last)[at].Price = max((*last)[at].Price, s.Price)
		} else if at < 10 {
			*last = slices.Insert((*last)[:min(len(*last), 9)], at, *s)
		}
	}
	averages := stream.AggregateInPlace(running(bySeller), "last-ten", agg.InPlace[sale, []sale, int64]{
		Add: add,
		Merge: func(last, others *[]sale) {
			for i := range *others {
				add(last, &(*others)[i])
			}
		},
		Result: func(last []sale) (sum int64) {
			for _, s := range last {
				sum += s.Price
			}
			return sum / int64(len(last))
		},
	})
	return stream.Map(averages, func(r stream.Result[int64, int64]) q6Row { return q6Row{r.Key, r.Value, upsert} })
}
