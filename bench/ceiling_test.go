package bench

import (
	"cmp"
	"slices"
	"strings"

	"github.com/reprise-stream/reprise/internal/nexgen"
	"github.com/reprise-stream/reprise/perf/nexmark"
)

// Nexmark queries as loops written by hand. Each is a ceiling for the engine: it does the query's
// own work, and leaves out all else. There is one goroutine, and no shuffle, log or checkpoint.
// The events come in order, so an event's time serves as the watermark. Like the engine, a loop
// hashes its keys, and copies the texts that it keeps.

// auctionEvents are a loop's input. It may reserve memory for their count.
type auctionEvents struct {
	*nexgen.Generator
	count int
}

const (
	windowMillis = 10_000
	// sweepMillis is how often a loop looks through its keys, in place of timers. The engine's
	// watermark lags by as much.
	sweepMillis = 4_000
)

// An average is that of a category or a seller.
type average struct{ group, price int64 }

// A lot has no group until its auction opens. Of the bids before then, only those of the
// same millisecond count, so it keeps the best of the latest, and their time as its expiry.
type lot struct{ group, expires, price, auction int64 }

// sellLots gives each auction that has a winning bid, some time after its end.
func sellLots(events auctionEvents, groupOf func(*nexmark.Auction) int64, sold func(*lot)) {
	lots := newHashTable[lot]()
	sell := func(l *lot) {
		if l.group != 0 && l.price > 0 {
			sold(l)
		}
	}
	var nextSweep int64
	for e := range events.All {
		if b := e.Bid; b != nil {
			switch l := lots.at(hashKey{id: b.Auction}); {
			case b.DateTime <= l.expires:
				l.price = max(l.price, b.Price)
			case l.group == 0:
				l.expires, l.price = b.DateTime, b.Price
			}
		} else if a := e.Auction; a != nil {
			l := lots.at(hashKey{id: a.ID})
			if l.expires < a.DateTime {
				l.price = 0
			}
			l.group, l.expires, l.auction = groupOf(a), a.Expires, a.ID
			if a.DateTime >= nextSweep {
				nextSweep = a.DateTime + sweepMillis
				lots.sweep(func(l *lot) bool {
					if l.expires < a.DateTime {
						sell(l)
					}
					return l.expires >= a.DateTime
				})
			}
		}
	}
	for _, l := range lots.all {
		sell(l)
	}
}

// ceilingQ4 averages the winning prices in each category.
func ceilingQ4(events auctionEvents, emit func(*average)) {
	type total struct{ sum, count int64 }
	totals := newHashTable[total]()
	sellLots(events, func(a *nexmark.Auction) int64 { return a.Category }, func(l *lot) {
		t := totals.at(hashKey{id: l.group})
		t.sum, t.count = t.sum+l.price, t.count+1
	})
	for key, t := range totals.all {
		emit(&average{key.id, t.sum / t.count})
	}
}

// ceilingQ6 averages the winning prices of each seller's last ten auctions.
func ceilingQ6(events auctionEvents, emit func(*average)) {
	sellers := newHashTable[[]lot]()
	sellLots(events, func(a *nexmark.Auction) int64 { return a.Seller }, func(l *lot) {
		last := sellers.at(hashKey{id: l.group})
		place, _ := slices.BinarySearchFunc(*last, l, func(kept lot, l *lot) int {
			return cmp.Or(cmp.Compare(l.expires, kept.expires), cmp.Compare(l.auction, kept.auction))
		})
		if place < 10 {
			*last = slices.Insert((*last)[:min(len(*last), 9)], place, *l)
		}
	})
	for seller, last := range sellers.all {
		var sum int64
		for _, l := range *last {
			sum += l.price
		}
		emit(&average{seller.id, sum / int64(len(*last))})
	}
}

// A sale has no auction until that opens, and no price until it has a bid.
type sale struct {
	auction           *nexmark.Auction
	bidder, price, at int64
	extra             string
}

// ceilingQ9 shows each auction with its best bid, whenever that changes. It keeps early bids as sellLots does.
func ceilingQ9(events auctionEvents, emit func(*sale)) {
	sales := newHashTable[sale]()
	var nextSweep int64
	for e := range events.All {
		if b := e.Bid; b != nil {
			s := sales.at(hashKey{id: b.Auction})
			beats := b.Price > s.price || b.Price == s.price && b.DateTime == s.at && (b.Bidder < s.bidder || b.Bidder == s.bidder && b.Extra < s.extra)
			if s.auction == nil && (beats || b.DateTime > s.at) || beats && b.DateTime <= s.auction.Expires {
				s.bidder, s.price, s.at, s.extra = b.Bidder, b.Price, b.DateTime, strings.Clone(b.Extra)
				if s.auction != nil {
					emit(s)
				}
			}
		} else if e.Auction != nil {
			a, s := *e.Auction, sales.at(hashKey{id: e.Auction.ID})
			a.ItemName, a.Description, a.Extra = strings.Clone(a.ItemName), strings.Clone(a.Description), strings.Clone(a.Extra)
			s.auction = &a
			if s.at < a.DateTime {
				s.price = 0
			} else {
				emit(s)
			}
			if a.DateTime >= nextSweep {
				nextSweep = a.DateTime + sweepMillis
				sales.sweep(func(s *sale) bool { return s.at >= a.DateTime || s.auction != nil && s.auction.Expires >= a.DateTime })
			}
		}
	}
}

// A channelDay has, in all and for three bands of prices, the numbers of bids, bidders and auctions.
type channelDay struct {
	channel string
	latest  int64
	counts  [3][4]int64
}

func bandOf(price int64) int64 { return 3 + (price-10_000)>>63 + (price-1_000_000)>>63 }

// ceilingQ15 counts those for each day, and emits each once. Sixteen ids share a word, with a bit for all and for each band.
func ceilingQ15(events auctionEvents, emit func(*channelDay)) {
	var day channelDay
	seen := newHashTable[uint64]()
	for e := range events.All {
		b := e.Bid
		if b == nil {
			continue
		}
		if day.latest > 0 && b.DateTime/dayMillis != day.latest/dayMillis {
			emit(&day)
			day = channelDay{}
			seen.clear()
		}
		band := bandOf(b.Price)
		day.latest, day.counts[0][0], day.counts[0][band] = b.DateTime, day.counts[0][0]+1, day.counts[0][band]+1
		for kind, id := range [...]int64{b.Bidder, b.Auction} {
			word, place := seen.at(hashKey{id/16 + 1, int64(kind)}), id&15*4
			day.counts[1+kind][0] += int64(^*word >> place & 1)
			day.counts[1+kind][band] += int64(^*word >> (place + band) & 1)
			*word |= (1 | 1<<band) << place
		}
	}
	emit(&day)
}

// ceilingQ16 counts those for each channel and day. It emits each once, at the end. One table for
// all channels has the bands in which each bidder or auction has been seen.
func ceilingQ16(events auctionEvents, emit func(*channelDay)) {
	type key struct {
		channel string
		day     int64
	}
	var days []channelDay
	numbers, seen := map[key]int64{}, newHashTable[[4]bool]()
	for e := range events.All {
		b := e.Bid
		if b == nil {
			continue
		}
		number, known := numbers[key{b.Channel, b.DateTime / dayMillis}]
		if !known {
			number, days = int64(len(days)), append(days, channelDay{channel: strings.Clone(b.Channel)})
			numbers[key{days[number].channel, b.DateTime / dayMillis}] = number
		}
		d, band := &days[number], bandOf(b.Price)
		d.latest, d.counts[0][0], d.counts[0][band] = max(d.latest, b.DateTime), d.counts[0][0]+1, d.counts[0][band]+1
		for kind, id := range [...]int64{b.Bidder, b.Auction} {
			bands := seen.at(hashKey{id, 2*number + int64(kind)})
			for _, i := range [...]int64{0, band} {
				if !bands[i] {
					bands[i] = true
					d.counts[1+kind][i]++
				}
			}
		}
	}
	for i := range days {
		emit(&days[i])
	}
}

type auctionDay struct {
	auction, day  int64
	bids          [4]int64
	low, top, sum int64
}

// ceilingQ17 sums up each auction's prices for each day. It emits each once, at the end.
func ceilingQ17(events auctionEvents, emit func(*auctionDay)) {
	numbers, days := newHashTable[int](), make([]auctionDay, 0, events.count/16)
	for e := range events.All {
		b := e.Bid
		if b == nil {
			continue
		}
		key := hashKey{b.Auction, b.DateTime / dayMillis}
		number := numbers.at(key)
		if *number == 0 {
			days = append(days, auctionDay{auction: key.id, day: key.second, low: b.Price})
			*number = len(days)
		}
		d := &days[*number-1]
		d.bids[0]++
		d.bids[bandOf(b.Price)]++
		d.low, d.top, d.sum = min(d.low, b.Price), max(d.top, b.Price), d.sum+b.Price
	}
	for i := range days {
		emit(&days[i])
	}
}

// ceilingQ18 keeps each bidder's latest bid on each auction. It emits each once, at the end.
// So does the engine for nearly all, since few keys are in use for as long as a revision takes.
func ceilingQ18(events auctionEvents, emit func(*nexmark.Bid)) {
	latest, bids := newHashTable[bidNumber](), newBidStore(events.count)
	var row nexmark.Bid
	wins := func(b *nexmark.Bid, rival bidNumber) bool {
		if kept := &bids.rows[rival]; b.DateTime != kept.at || b.Price != kept.price {
			return b.DateTime > kept.at || b.Price > kept.price
		}
		bids.load(rival, &row)
		return lowerTexts(b, &row)
	}
	for e := range events.All {
		if b := e.Bid; b != nil {
			switch number := latest.at(hashKey{b.Auction, b.Bidder}); {
			case *number == noBid:
				*number = bids.add(b, noBid)
			case wins(b, *number):
				bids.replace(*number, b)
			}
		}
	}
	for number := noBid + 1; int(number) < len(bids.rows); number++ {
		bids.load(number, &row)
		emit(&row)
	}
}

// ceilingQ19 ranks the ten highest bids on each auction. It emits each once, at the end.
func ceilingQ19(events auctionEvents, emit func(*rankedBid)) {
	tops, bids := newHashTable[[10]bidNumber](), newBidStore(events.count)
	var row rankedBid
	beats := func(b *nexmark.Bid, rival bidNumber) bool {
		if kept := &bids.rows[rival]; b.Price != kept.price || b.DateTime != kept.at || b.Bidder != kept.bidder {
			return b.Price > kept.price || b.Price == kept.price && b.DateTime == kept.at && b.Bidder < kept.bidder
		}
		bids.load(rival, &row.bid)
		return lowerTexts(b, &row.bid)
	}
	for e := range events.All {
		b := e.Bid
		if b == nil {
			continue
		}
		top := tops.at(hashKey{id: b.Auction})
		place := len(top)
		for place > 0 && (top[place-1] == noBid || beats(b, top[place-1])) {
			place--
		}
		if place < len(top) {
			copy(top[place+1:], top[place:])
			top[place] = bids.add(b, noBid)
		}
	}
	for _, top := range tops.all {
		for row.rank = 1; row.rank <= len(top) && top[row.rank-1] != noBid; row.rank++ {
			bids.load(top[row.rank-1], &row.bid)
			emit(&row)
		}
	}
}

type rankedBid struct {
	bid  nexmark.Bid
	rank int
}

func lowerTexts(a, b *nexmark.Bid) bool {
	return cmp.Or(strings.Compare(a.Channel, b.Channel), strings.Compare(a.URL, b.URL), strings.Compare(a.Extra, b.Extra)) < 0
}
