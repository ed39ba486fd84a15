package bench

import (
	"fmt"
	"slices"
	"time"

	"github.com/reprise-stream/reprise/perf/nexmark"
)

// A ceiling is a query's loop, written by hand.
type ceiling struct {
	query string
	// columns are those of the query's output. If it revises its rows, the first few are their key.
	columns    []string
	keyColumns int
	// run returns the number of rows. Unless visit is nil, it gets the columns of each.
	run func(events auctionEvents, visit func(values []any)) (rows int)
}

func running[Row any](loop func(auctionEvents, func(*Row)), values func(*Row) []any) func(auctionEvents, func([]any)) int {
	return func(events auctionEvents, visit func([]any)) (rows int) {
		loop(events, func(row *Row) {
			rows++
			if visit != nil {
				visit(values(row))
			}
		})
		return rows
	}
}

func (c *bidCount) values() []any { return []any{c.id, c.bids, c.start, c.end} }

func (a *average) values() []any { return []any{a.group, a.price} }

func bidValues(b *nexmark.Bid) []any {
	return []any{b.Auction, b.Bidder, b.Price, b.Channel, b.URL, b.DateTime, b.Extra}
}

func (r *bidRow) short() []any { return []any{r.auction, r.bidder, r.price, r.at, r.texts[0]} }

func (r *bidRow) inEuros() []any {
	return []any{r.auction, r.bidder, fmt.Sprintf("%d.%03d", r.price/1000, r.price%1000), r.at, r.texts[0]}
}

func (d *channelDay) values(first ...any) []any {
	for _, count := range slices.Concat(d.counts[0][:], d.counts[1][:], d.counts[2][:]) {
		first = append(first, count)
	}
	return first
}

func dateOf(millis int64) string { return time.UnixMilli(millis).UTC().Format(time.DateOnly) }

func minuteOf(millis int64) string { return time.UnixMilli(millis).UTC().Format("15:04") }

var (
	shortBidColumns = []string{"auction", "bidder", "price", "dateTime", "extra"}
	activityColumns = []string{
		"total_bids", "rank1_bids", "rank2_bids", "rank3_bids", "total_bidders", "rank1_bidders", "rank2_bidders", "rank3_bidders",
		"total_auctions", "rank1_auctions", "rank2_auctions", "rank3_auctions",
	}
)

var ceilings = []ceiling{
	{"q0", shortBidColumns, 0, running(ceilingQ0, (*bidRow).short)},
	{"q1", shortBidColumns, 0, running(ceilingQ1, (*bidRow).inEuros)},
	{"q2", []string{"auction", "price"}, 0, running(ceilingQ2, func(r *bidRow) []any { return []any{r.auction, r.price} })},
	{"q3", []string{"name", "city", "state", "id"}, 0, running(ceilingQ3, func(r *localItem) []any { return []any{r.name, r.city, r.state, r.auction} })},
	{"q4", []string{"category", "avg_price"}, 1, running(ceilingQ4, (*average).values)},
	{"q5", []string{"auction", "num", "starttime", "endtime"}, 0, running(ceilingQ5, (*bidCount).values)},
	{"q6", []string{"seller", "avg_price"}, 1, running(ceilingQ6, (*average).values)},
	{"q7", shortBidColumns, 0, running(ceilingQ7, (*bidRow).short)},
	{"q8", []string{"id", "name", "starttime"}, 0, running(ceilingQ8, func(p *newSeller) []any { return []any{p.id, p.name, p.start} })},
	{"q9", []string{"id", "itemName", "description", "expires", "extra", "bidder", "price", "bid_dateTime", "bid_extra"}, 1, running(ceilingQ9, func(s *sale) []any {
		return []any{s.auction.ID, s.auction.ItemName, s.auction.Description, s.auction.Expires, s.auction.Extra, s.bidder, s.price, s.at, s.extra}
	})},
	{"q10", slices.Concat(shortBidColumns, []string{"dt", "hm"}), 0, running(ceilingQ10, func(r *bidRow) []any {
		return append(r.short(), dateOf(r.numbers[0]*dayMillis), minuteOf(r.numbers[1]*minuteMillis))
	})},
	{"q11", []string{"bidder", "bid_count", "starttime", "endtime"}, 0, running(ceilingQ11, (*bidCount).values)},
	{"q12", []string{"bidder", "bid_count"}, 0, running(ceilingQ12, func(c *bidCount) []any { return []any{c.id, c.bids} })},
	{"q13", []string{"auction", "bidder", "price", "dateTime", "value"}, 0, running(ceilingQ13, (*bidRow).short)},
	{"q14", slices.Concat(shortBidColumns, []string{"bidTimeType", "c_counts"}), 0, running(ceilingQ14, func(r *bidRow) []any {
		return append(r.inEuros(), r.texts[1], r.numbers[0])
	})},
	{"q15", slices.Concat([]string{"day"}, activityColumns), 1, running(ceilingQ15, func(d *channelDay) []any { return d.values(dateOf(d.latest)) })},
	{"q16", slices.Concat([]string{"channel", "day", "minute"}, activityColumns), 2, running(ceilingQ16, func(d *channelDay) []any {
		return d.values(d.channel, dateOf(d.latest), minuteOf(d.latest))
	})},
	{"q17", slices.Concat([]string{"auction", "day"}, activityColumns[:4], []string{"min_price", "max_price", "avg_price", "sum_price"}), 2,
		running(ceilingQ17, func(d *auctionDay) []any {
			return []any{d.auction, dateOf(d.day * dayMillis), d.bids[0], d.bids[1], d.bids[2], d.bids[3], d.low, d.top, d.sum / d.bids[0], d.sum}
		})},
	{"q18", []string{"auction", "bidder", "price", "channel", "url", "dateTime", "extra"}, 2, running(ceilingQ18, bidValues)},
	{"q19", []string{"auction", "rank_number", "bidder", "price", "channel", "url", "dateTime", "extra"}, 2, running(ceilingQ19, func(r *rankedBid) []any {
		return slices.Insert(bidValues(&r.bid), 1, any(r.rank))
	})},
	{"q20", []string{
		"auction", "bidder", "price", "channel", "url", "bid_dateTime", "bid_extra",
		"itemName", "description", "initialBid", "reserve", "auction_dateTime", "expires", "seller", "category", "auction_extra",
	}, 0, running(ceilingQ20, func(r *expandedBid) []any {
		a := r.auction
		return append(bidValues(r.bid), a.ItemName, a.Description, a.InitialBid, a.Reserve, a.DateTime, a.Expires, a.Seller, a.Category, a.Extra)
	})},
	{"q21", []string{"auction", "bidder", "price", "channel", "channel_id"}, 0, running(ceilingQ21, func(r *bidRow) []any {
		return []any{r.auction, r.bidder, r.price, r.texts[0], r.texts[1]}
	})},
	{"q22", []string{"auction", "bidder", "price", "channel", "dir1", "dir2", "dir3"}, 0, running(ceilingQ22, func(r *bidRow) []any {
		return []any{r.auction, r.bidder, r.price, r.texts[0], r.texts[1], r.texts[2], r.texts[3]}
	})},
	{"q23", []string{"bidder", "price", "url", "bid_extra", "itemName", "expires", "auction_extra", "name", "state", "person_extra"}, 0,
		running(ceilingQ23, func(r *sellersBid) []any {
			b, a, p := r.bid, r.auction, r.person
			return []any{b.Bidder, b.Price, b.URL, b.Extra, a.ItemName, a.Expires, a.Extra, p.Name, p.State, p.Extra}
		})},
}
