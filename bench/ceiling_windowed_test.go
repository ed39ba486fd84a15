package bench

import "strings"

// The ceilings of the queries over windows; see ceiling_test.go.

// A bidCount is the number of bids of one auction or bidder, from start to end.
type bidCount struct{ id, bids, start, end int64 }

// ceilingQ5 finds the auctions with the most bids in the last ten seconds, every two.
// A bid is counted once, in its slice of two seconds. A window adds up five slices.
func ceilingQ5(events auctionEvents, emit func(*bidCount)) {
	const slideMillis = 2_000
	var tables [windowMillis / slideMillis]*hashTable[int64] // the newest first
	for i := range tables {
		tables[i] = newHashTable[int64]()
	}
	window, end := newHashTable[int64](), int64(0)
	closeWindow := func() {
		var most int64
		for _, slice := range tables {
			for auction, bids := range slice.all {
				sum := window.at(auction)
				*sum += *bids
				most = max(most, *sum)
			}
		}
		for auction, bids := range window.all {
			if *bids == most {
				emit(&bidCount{auction.id, most, end - windowMillis, end})
			}
		}
		window.clear()
		oldest := tables[len(tables)-1]
		oldest.clear()
		copy(tables[1:], tables[:])
		tables[0], end = oldest, end+slideMillis
	}
	for e := range events.All {
		if b := e.Bid; b != nil {
			if end == 0 {
				end = b.DateTime - b.DateTime%slideMillis + slideMillis
			}
			for b.DateTime >= end {
				closeWindow()
			}
			*tables[0].at(hashKey{id: b.Auction})++
		}
	}
	for range tables {
		closeWindow()
	}
}

// ceilingQ11 counts the bids in each session of each bidder. A bidder has only one open session.
func ceilingQ11(events auctionEvents, emit func(*bidCount)) {
	sessions := newHashTable[bidCount]()
	var nextSweep int64
	for e := range events.All {
		b := e.Bid
		if b == nil {
			continue
		}
		s := sessions.at(hashKey{id: b.Bidder})
		if b.DateTime > s.end {
			if s.bids > 0 {
				emit(s)
			}
			*s = bidCount{id: b.Bidder, start: b.DateTime}
		}
		s.bids, s.end = s.bids+1, b.DateTime+windowMillis
		if b.DateTime >= nextSweep {
			nextSweep = b.DateTime + sweepMillis
			sessions.sweep(func(s *bidCount) bool {
				if s.end < b.DateTime {
					emit(s)
				}
				return s.end >= b.DateTime
			})
		}
	}
	for _, s := range sessions.all {
		emit(s)
	}
}

// ceilingQ7 finds the highest bids of every ten seconds.
func ceilingQ7(events auctionEvents, emit func(*bidRow)) {
	var highest []bidRow
	var end, price int64
	closeWindow := func() {
		for i := range highest {
			emit(&highest[i])
		}
		highest, price = highest[:0], 0
	}
	for e := range events.All {
		b := e.Bid
		if b == nil {
			continue
		}
		if b.DateTime >= end {
			closeWindow()
			end = b.DateTime - b.DateTime%windowMillis + windowMillis
		}
		if b.Price > price {
			highest, price = highest[:0], b.Price
		}
		if b.Price == price {
			highest = append(highest, bidRow{auction: b.Auction, bidder: b.Bidder, price: price, at: b.DateTime, texts: [4]string{strings.Clone(b.Extra)}})
		}
	}
	closeWindow()
}

type newSeller struct {
	id, start int64
	name      string
	sells     bool
}

// ceilingQ8 finds the persons who open an auction in the window in which they register.
func ceilingQ8(events auctionEvents, emit func(*newSeller)) {
	persons, start := newHashTable[newSeller](), int64(0)
	closeWindow := func() {
		for key, p := range persons.all {
			if p.sells && p.name != "" {
				p.id, p.start = key.id, start
				emit(p)
			}
		}
		persons.clear()
	}
	for e := range events.All {
		if e.Bid != nil {
			continue
		}
		if at := e.Time().UnixMilli(); at >= start+windowMillis {
			closeWindow()
			start = at - at%windowMillis
		}
		if p := e.Person; p != nil {
			persons.at(hashKey{id: p.ID}).name = strings.Clone(p.Name)
		} else {
			persons.at(hashKey{id: e.Auction.Seller}).sells = true
		}
	}
	closeWindow()
}

// ceilingQ12 counts each bidder's bids. A run is shorter than the query's window, so it reads no clock.
func ceilingQ12(events auctionEvents, emit func(*bidCount)) {
	bidders := newHashTable[int64]()
	for e := range events.All {
		if b := e.Bid; b != nil {
			*bidders.at(hashKey{id: b.Bidder})++
		}
	}
	var row bidCount
	for key, bids := range bidders.all {
		row.id, row.bids = key.id, *bids
		emit(&row)
	}
}
