package bench

import (
	"strconv"
	"strings"

	"github.com/reprise-stream/reprise/perf/nexmark"
)

// The ceilings of the queries that look at one bid at a time; see ceiling_test.go.

// A bidRow has the columns of all of them. Each sets only its own.
type bidRow struct {
	auction, bidder, price, at int64
	numbers                    [2]int64
	texts                      [4]string
}

func (r *bidRow) begin(b *nexmark.Bid) { r.auction, r.bidder, r.price = b.Auction, b.Bidder, b.Price }

// ceilingQ0 passes every bid through.
func ceilingQ0(events auctionEvents, emit func(*bidRow)) {
	var row bidRow
	for e := range events.All {
		if b := e.Bid; b != nil {
			row.begin(b)
			row.at, row.texts[0] = b.DateTime, b.Extra
			emit(&row)
		}
	}
}

// ceilingQ1 prices every bid in thousandths of a euro.
func ceilingQ1(events auctionEvents, emit func(*bidRow)) {
	var row bidRow
	for e := range events.All {
		if b := e.Bid; b != nil {
			row.auction, row.bidder, row.price, row.at, row.texts[0] = b.Auction, b.Bidder, b.Price*908, b.DateTime, b.Extra
			emit(&row)
		}
	}
}

// ceilingQ2 selects the bids on a few auctions.
func ceilingQ2(events auctionEvents, emit func(*bidRow)) {
	var row bidRow
	for e := range events.All {
		if b := e.Bid; b != nil && b.Auction%123 == 0 {
			row.auction, row.price = b.Auction, b.Price
			emit(&row)
		}
	}
}

const minuteMillis, dayMillis = 60_000, 86_400_000

// ceilingQ10 gives every bid its day and its minute of that.
func ceilingQ10(events auctionEvents, emit func(*bidRow)) {
	var row bidRow
	for e := range events.All {
		if b := e.Bid; b != nil {
			row.begin(b)
			row.at, row.texts[0] = b.DateTime, b.Extra
			row.numbers[0], row.numbers[1] = b.DateTime/dayMillis, b.DateTime%dayMillis/minuteMillis
			emit(&row)
		}
	}
}

// ceilingQ13 looks every bid up in a small table.
func ceilingQ13(events auctionEvents, emit func(*bidRow)) {
	side := new([10_000]string)
	for key := range side {
		side[key] = strconv.Itoa(key)
	}
	var row bidRow
	for e := range events.All {
		if b := e.Bid; b != nil {
			row.begin(b)
			row.at, row.texts[0] = b.DateTime, side[b.Auction%int64(len(side))]
			emit(&row)
		}
	}
}

// ceilingQ14 labels the bids of between one and fifty million euros.
func ceilingQ14(events auctionEvents, emit func(*bidRow)) {
	const million = 1_000_000_000
	var row bidRow
	for e := range events.All {
		b := e.Bid
		if b == nil || uint64(b.Price*908-million-1) >= 49*million-1 {
			continue
		}
		row.auction, row.bidder, row.price, row.at, row.texts[0] = b.Auction, b.Bidder, b.Price*908, b.DateTime, b.Extra
		switch hour := b.DateTime % dayMillis / minuteMillis / 60; {
		case 8 <= hour && hour <= 18:
			row.texts[1] = "dayTime"
		case hour == 7 || hour == 19:
			row.texts[1] = "otherTime"
		default:
			row.texts[1] = "nightTime"
		}
		row.numbers[0] = int64(strings.Count(b.Extra, "c"))
		emit(&row)
	}
}

// ceilingQ21 keeps the bids whose channel has an id. The generator spells a name one way, and puts an id last.
func ceilingQ21(events auctionEvents, emit func(*bidRow)) {
	var row bidRow
	for e := range events.All {
		b := e.Bid
		if b == nil {
			continue
		}
		switch b.Channel {
		case "Apple":
			row.texts[1] = "0"
		case "Google":
			row.texts[1] = "1"
		case "Facebook":
			row.texts[1] = "2"
		case "Baidu":
			row.texts[1] = "3"
		default:
			id, found := strings.CutPrefix(b.URL[strings.IndexByte(b.URL, '&')+1:], "channel_id=")
			if !found {
				continue
			}
			row.texts[1] = id
		}
		row.begin(b)
		row.texts[0] = b.Channel
		emit(&row)
	}
}

// ceilingQ22 picks the first three folders out of every bid's URL.
func ceilingQ22(events auctionEvents, emit func(*bidRow)) {
	var row bidRow
	for e := range events.All {
		b := e.Bid
		if b == nil {
			continue
		}
		row.begin(b)
		row.texts[0] = b.Channel
		for piece, start := 0, 0; piece < 6; piece++ {
			end := start
			for b.URL[end] != '/' {
				end++
			}
			if piece >= 3 {
				row.texts[piece-2] = b.URL[start:end]
			}
			start = end + 1
		}
		emit(&row)
	}
}
