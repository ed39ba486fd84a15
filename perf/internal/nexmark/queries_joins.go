package nexmark

import (
	"strconv"

	"github.com/reprise-stream/reprise/stream"
	"github.com/reprise-stream/reprise/table"
)

// The queries that join, regardless of time.

func theAuction(e Event) Auction { return *e.Auction }

func inCategoryTen(e Event) bool { return e.Auction != nil && e.Auction.Category == 10 }

type q3Row struct {
	Name    string `json:"name"`
	City    string `json:"city"`
	State   string `json:"state"`
	Auction int64  `json:"id"`
}

// q3 finds who sells in one category in three states.
func q3(in input) stream.Stream[q3Row] {
	type local struct {
		ID                int64
		Name, City, State string
	}
	type item struct{ Seller, ID int64 }
	in.events = in.events.Filter(func(e Event) bool {
		p := e.Person
		return inCategoryTen(e) || p != nil && (p.State == "CA" || p.State == "ID" || p.State == "OR")
	})
	locals := stream.Map(in.persons(), func(e Event) local { return local{e.Person.ID, e.Person.Name, e.Person.City, e.Person.State} })
	items := stream.Map(in.auctions(), func(e Event) item { return item{e.Auction.Seller, e.Auction.ID} })
	return stream.Join(stream.KeyBy(locals, func(p local) int64 { return p.ID }), stream.KeyBy(items, func(i item) int64 { return i.Seller }),
		"local-items", stream.Forever(),
		func(p local, i item) q3Row { return q3Row{p.Name, p.City, p.State, i.ID} })
}

type q13Row struct {
	Auction  int64  `json:"auction"`
	Bidder   int64  `json:"bidder"`
	Price    int64  `json:"price"`
	DateTime int64  `json:"dateTime"`
	Value    string `json:"value"`
}

// q13 looks every bid up in a small table, of which each task has a copy.
func q13(in input) stream.Stream[q13Row] {
	const rows = 10_000
	keys := table.From(stream.KeyBy(in.numbers(rows), itself), "side-table")
	side := table.Map(keys, func(key, _ int64) string { return strconv.FormatInt(key, 10) })
	type bid struct{ Auction, Bidder, Price, DateTime int64 }
	bids := stream.Map(in.bids(), func(e Event) bid { return bid{e.Bid.Auction, e.Bid.Bidder, e.Bid.Price, e.Bid.DateTime} })
	return table.Lookup(stream.KeyBy(bids, func(b bid) int64 { return b.Auction % rows }), side.Broadcast(), "enriched",
		func(b bid, value string) q13Row { return q13Row{b.Auction, b.Bidder, b.Price, b.DateTime, value} },
		table.AfterLoad())
}

// A bidOnItem is the columns of a bid and an auction that q20 and q23 share.
type bidOnItem struct {
	Bidder       int64  `json:"bidder"`
	Price        int64  `json:"price"`
	Channel      string `json:"channel"`
	URL          string `json:"url"`
	BidExtra     string `json:"bid_extra"`
	ItemName     string `json:"itemName"`
	Description  string `json:"description"`
	InitialBid   int64  `json:"initialBid"`
	Reserve      int64  `json:"reserve"`
	Opens        int64  `json:"auction_dateTime"`
	Expires      int64  `json:"expires"`
	Seller       int64  `json:"seller"`
	Category     int64  `json:"category"`
	AuctionExtra string `json:"auction_extra"`
}

func bidOn(b Bid, a Auction) bidOnItem {
	return bidOnItem{
		b.Bidder, b.Price, b.Channel, b.URL, b.Extra,
		a.ItemName, a.Description, a.InitialBid, a.Reserve, a.DateTime, a.Expires, a.Seller, a.Category, a.Extra,
	}
}

type q20Row struct {
	Auction  int64 `json:"auction"`
	DateTime int64 `json:"bid_dateTime"`
	bidOnItem
}

// q20 adds its auction to every bid in one category.
func q20(in input) stream.Stream[q20Row] {
	return stream.Join(
		stream.KeyBy(stream.Map(in.bids(), theBid), func(b Bid) int64 { return b.Auction }),
		stream.KeyBy(stream.Map(in.events.Filter(inCategoryTen), theAuction), func(a Auction) int64 { return a.ID }),
		"expanded-bids", stream.Forever(),
		func(b Bid, a Auction) q20Row { return q20Row{b.Auction, b.DateTime, bidOn(b, a)} })
}

type q23Row struct {
	bidOnItem
	PersonID     int64  `json:"person_id"`
	Name         string `json:"name"`
	EmailAddress string `json:"emailAddress"`
	CreditCard   string `json:"creditCard"`
	City         string `json:"city"`
	State        string `json:"state"`
	PersonExtra  string `json:"person_extra"`
}

// q23 pairs every bid with each auction that its bidder sells.
func q23(in input) stream.Stream[q23Row] {
	type listing struct {
		Seller  Person
		Auction Auction
	}
	listings := stream.Join(
		stream.KeyBy(stream.Map(in.persons(), func(e Event) Person { return *e.Person }), func(p Person) int64 { return p.ID }),
		stream.KeyBy(stream.Map(in.auctions(), theAuction), func(a Auction) int64 { return a.Seller }),
		"listings", stream.Forever(), func(p Person, a Auction) listing { return listing{p, a} })
	return stream.Join(
		stream.KeyBy(stream.Map(in.bids(), theBid), func(b Bid) int64 { return b.Bidder }),
		stream.KeyBy(listings, func(l listing) int64 { return l.Seller.ID }),
		"bids-of-sellers", stream.Forever(),
		func(b Bid, l listing) q23Row {
			p := l.Seller
			return q23Row{bidOn(b, l.Auction), p.ID, p.Name, p.EmailAddress, p.CreditCard, p.City, p.State, p.Extra}
		})
}
