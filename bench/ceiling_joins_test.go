package bench

import (
	"strings"

	"github.com/reprise-stream/reprise/perf/nexmark"
)

// The ceilings of the queries that join; see ceiling_test.go.

type localItem struct {
	name, city, state string
	auction           int64
}

// ceilingQ3 finds who sells in one category in three states.
func ceilingQ3(events auctionEvents, emit func(*localItem)) {
	type sides struct {
		local    *localItem
		auctions []int64
	}
	join := newHashTable[sides]()
	pair := func(local *localItem, auctions []int64) {
		for i := 0; local != nil && i < len(auctions); i++ {
			local.auction = auctions[i]
			emit(local)
		}
	}
	for e := range events.All {
		if a := e.Auction; a != nil && a.Category == 10 {
			s := join.at(hashKey{id: a.Seller})
			s.auctions = append(s.auctions, a.ID)
			pair(s.local, s.auctions[len(s.auctions)-1:])
		} else if p := e.Person; p != nil && (p.State == "CA" || p.State == "ID" || p.State == "OR") {
			s := join.at(hashKey{id: p.ID})
			s.local = &localItem{name: strings.Clone(p.Name), city: strings.Clone(p.City), state: strings.Clone(p.State)}
			pair(s.local, s.auctions)
		}
	}
}

type expandedBid struct {
	bid     *nexmark.Bid
	auction *nexmark.Auction
}

// ceilingQ20 adds its auction to every bid in one category. Like a join, it keeps every bid.
func ceilingQ20(events auctionEvents, emit func(*expandedBid)) {
	type sides struct {
		auction *nexmark.Auction
		lastBid bidNumber
	}
	join, bids := newHashTable[sides](), newBidStore(events.count)
	var (
		row   expandedBid
		early nexmark.Bid
	)
	for e := range events.All {
		if b := e.Bid; b != nil {
			s := join.at(hashKey{id: b.Auction})
			s.lastBid = bids.add(b, s.lastBid)
			if s.auction != nil {
				row = expandedBid{b, s.auction}
				emit(&row)
			}
		} else if e.Auction != nil && e.Auction.Category == 10 {
			a := *e.Auction
			a.ItemName, a.Description, a.Extra = bids.texts.get(bids.texts.put(a.ItemName, a.Description, a.Extra))
			s := join.at(hashKey{id: a.ID})
			s.auction = &a
			for number := s.lastBid; number != noBid; number = bids.rows[number].previous {
				bids.load(number, &early)
				row = expandedBid{&early, &a}
				emit(&row)
			}
		}
	}
}

type sellersBid struct {
	expandedBid
	person *nexmark.Person
}

// ceilingQ23 pairs every bid with each auction that its bidder sells. It keeps every event.
func ceilingQ23(events auctionEvents, emit func(*sellersBid)) {
	type sides struct {
		person   *nexmark.Person
		auctions []*nexmark.Auction
		lastBid  bidNumber
	}
	join, bids := newHashTable[sides](), newBidStore(events.count)
	own := func(a, b, c string) (_, _, _ string) { return bids.texts.get(bids.texts.put(a, b, c)) }
	var (
		row   sellersBid
		early nexmark.Bid
	)
	pair := func(b *nexmark.Bid, p *nexmark.Person, auctions []*nexmark.Auction) {
		for i := 0; p != nil && i < len(auctions); i++ {
			row = sellersBid{expandedBid{b, auctions[i]}, p}
			emit(&row)
		}
	}
	pairEarlier := func(s *sides, auctions []*nexmark.Auction) {
		for number := s.lastBid; number != noBid && s.person != nil && len(auctions) > 0; number = bids.rows[number].previous {
			bids.load(number, &early)
			pair(&early, s.person, auctions)
		}
	}
	for e := range events.All {
		switch {
		case e.Bid != nil:
			s := join.at(hashKey{id: e.Bid.Bidder})
			s.lastBid = bids.add(e.Bid, s.lastBid)
			pair(e.Bid, s.person, s.auctions)
		case e.Auction != nil:
			a, s := *e.Auction, join.at(hashKey{id: e.Auction.Seller})
			a.ItemName, a.Description, a.Extra = own(a.ItemName, a.Description, a.Extra)
			s.auctions = append(s.auctions, &a)
			pairEarlier(s, s.auctions[len(s.auctions)-1:])
		default:
			p, s := *e.Person, join.at(hashKey{id: e.Person.ID})
			p.Name, p.EmailAddress, p.CreditCard = own(p.Name, p.EmailAddress, p.CreditCard)
			p.City, p.State, p.Extra = own(p.City, p.State, p.Extra)
			s.person = &p
			pairEarlier(s, s.auctions)
		}
	}
}
