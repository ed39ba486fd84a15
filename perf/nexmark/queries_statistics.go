package nexmark

import (
	"github.com/reprise-stream/reprise/stream"
	"github.com/reprise-stream/reprise/stream/agg"
)

// The queries that keep daily statistics, in all and for three bands of prices.

// band returns 1, 2 or 3, with no branch to guess. Arrays by band keep the total at index 0.
func band(price int64) int {
	price = max(price, 0) // so that no difference overflows
	return int(3 + (price-10_000)>>63 + (price-1_000_000)>>63)
}

type bidCounts struct {
	Total int64 `json:"total_bids"`
	Rank1 int64 `json:"rank1_bids"`
	Rank2 int64 `json:"rank2_bids"`
	Rank3 int64 `json:"rank3_bids"`
}

type activityCounts struct {
	bidCounts
	TotalBidders  int64 `json:"total_bidders"`
	Rank1Bidders  int64 `json:"rank1_bidders"`
	Rank2Bidders  int64 `json:"rank2_bidders"`
	Rank3Bidders  int64 `json:"rank3_bidders"`
	TotalAuctions int64 `json:"total_auctions"`
	Rank1Auctions int64 `json:"rank1_auctions"`
	Rank2Auctions int64 `json:"rank2_auctions"`
	Rank3Auctions int64 `json:"rank3_auctions"`
}

// activity is the accumulator of q15 and q16.
type activity struct {
	Bids              [4]int64
	Bidders, Auctions [4]agg.IntSet
	Latest            int64
}

type activitySummary struct {
	Counts activityCounts
	Latest int64
}

var summarizeActivity = agg.InPlace[Event, activity, activitySummary]{
	Add: func(a *activity, e *Event) {
		b := e.Bid
		i := band(b.Price)
		a.Bids[0]++
		a.Bids[i]++
		a.Bidders[0].Add(b.Bidder)
		a.Bidders[i].Add(b.Bidder)
		a.Auctions[0].Add(b.Auction)
		a.Auctions[i].Add(b.Auction)
		a.Latest = max(a.Latest, b.DateTime)
	},
	Merge: func(a, other *activity) {
		for i := range a.Bids {
			a.Bids[i] += other.Bids[i]
			a.Bidders[i].Merge(&other.Bidders[i])
			a.Auctions[i].Merge(&other.Auctions[i])
		}
		a.Latest = max(a.Latest, other.Latest)
	},
	Result: func(a activity) activitySummary {
		return activitySummary{activityCounts{
			bidCounts{a.Bids[0], a.Bids[1], a.Bids[2], a.Bids[3]},
			a.Bidders[0].Len(), a.Bidders[1].Len(), a.Bidders[2].Len(), a.Bidders[3].Len(),
			a.Auctions[0].Len(), a.Auctions[1].Len(), a.Auctions[2].Len(), a.Auctions[3].Len(),
		}, a.Latest}
	},
}

type q15Row struct {
	Day Day `json:"day"`
	activityCounts
	Op string `json:"op"`
}

// q15 counts each day's bids, bidders and auctions.
func q15(in input) stream.Stream[q15Row] {
	byDay := stream.KeyBy(in.bids(), func(e Event) Day { return dayOf(e.Bid.DateTime) })
	return stream.Map(stream.AggregateInPlace(running(byDay), "daily-activity", summarizeActivity),
		func(r stream.Result[Day, activitySummary]) q15Row { return q15Row{r.Key, r.Value.Counts, upsert} })
}

type channelDay struct {
	Channel string `json:"channel"`
	Day     Day    `json:"day"`
}

type q16Row struct {
	channelDay
	Minute Minute `json:"minute"`
	activityCounts
	Op string `json:"op"`
}

// q16 does so for each channel.
func q16(in input) stream.Stream[q16Row] {
	byChannel := stream.KeyBy(in.bids(), func(e Event) channelDay { return channelDay{e.Bid.Channel, dayOf(e.Bid.DateTime)} })
	return stream.Map(stream.AggregateInPlace(running(byChannel), "channel-activity", summarizeActivity),
		func(r stream.Result[channelDay, activitySummary]) q16Row {
			return q16Row{r.Key, minuteOf(r.Value.Latest), r.Value.Counts, upsert}
		})
}

// prices is the accumulator of q17.
type prices struct {
	Bids          [4]int64
	Min, Max, Sum int64
}

func (p *prices) merge(other *prices) {
	if p.Bids[0] == 0 {
		*p = *other
	} else if other.Bids[0] > 0 {
		for i, bids := range other.Bids {
			p.Bids[i] += bids
		}
		p.Min, p.Max, p.Sum = min(p.Min, other.Min), max(p.Max, other.Max), p.Sum+other.Sum
	}
}

func (p *prices) add(e *Event) {
	price := e.Bid.Price
	if p.Bids[0] == 0 {
		p.Min, p.Max = price, price
	}
	p.Bids[0]++
	p.Bids[band(price)]++
	p.Min, p.Max, p.Sum = min(p.Min, price), max(p.Max, price), p.Sum+price
}

type auctionDay struct {
	Auction int64 `json:"auction"`
	Day     Day   `json:"day"`
}

type q17Row struct {
	auctionDay
	bidCounts
	Min     int64  `json:"min_price"`
	Max     int64  `json:"max_price"`
	Average int64  `json:"avg_price"`
	Sum     int64  `json:"sum_price"`
	Op      string `json:"op"`
}

// q17 sums up each auction's prices for each day.
func q17(in input) stream.Stream[q17Row] {
	byAuction := stream.KeyBy(in.dated().bids(), func(e Event) auctionDay { return auctionDay{e.Bid.Auction, dayOf(e.Bid.DateTime)} })
	daily := stream.AggregateInPlace(running(byAuction), "daily-prices",
		agg.InPlace[Event, prices, prices]{Add: (*prices).add, Merge: (*prices).merge, Result: itself[prices]})
	return stream.Map(daily, func(r stream.Result[auctionDay, prices]) q17Row {
		p := r.Value
		return q17Row{r.Key, bidCounts{p.Bids[0], p.Bids[1], p.Bids[2], p.Bids[3]}, p.Min, p.Max, p.Sum / p.Bids[0], p.Sum, upsert}
	})
}
