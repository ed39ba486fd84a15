package nexmark

import (
	"strconv"
	"strings"

	"github.com/goccy/go-json"

	"github.com/reprise-stream/reprise/stream"
)

// The queries that look at one bid at a time.

// q0 passes every bid through.
func q0(in input) stream.Stream[shortBid] { return pick(in, shorten) }

type euroBid struct {
	Auction  int64  `json:"auction"`
	Bidder   int64  `json:"bidder"`
	Price    Euros  `json:"price"`
	DateTime int64  `json:"dateTime"`
	Extra    string `json:"extra"`
}

// q1 prices every bid in euros.
func q1(in input) stream.Stream[euroBid] { return pick(in, inEuros) }

func inEuros(e *Event, row *euroBid) bool {
	b := e.Bid
	if b != nil {
		row.Auction, row.Bidder, row.Price, row.DateTime, row.Extra = b.Auction, b.Bidder, toEuros(b.Price), b.DateTime, b.Extra
	}
	return b != nil
}

type q2Row struct {
	Auction int64 `json:"auction"`
	Price   int64 `json:"price"`
}

// q2 selects the bids on a few auctions.
func q2(in input) stream.Stream[q2Row] {
	selected := in.events.Filter(func(e Event) bool { return e.Bid != nil && e.Bid.Auction%123 == 0 })
	return stream.Map(selected, func(e Event) q2Row { return q2Row{e.Bid.Auction, e.Bid.Price} })
}

type q10Row struct {
	shortBid
	Day    Day    `json:"dt"`
	Minute Minute `json:"hm"`
}

// q10 gives every bid the day and minute by which an archive would file it.
func q10(in input) stream.Stream[q10Row] {
	return pick(in, func(e *Event, row *q10Row) bool {
		if !shorten(e, &row.shortBid) {
			return false
		}
		row.Day, row.Minute = dayOf(row.DateTime), minuteOf(row.DateTime)
		return true
	})
}

type q13Row struct {
	Auction  int64  `json:"auction"`
	Bidder   int64  `json:"bidder"`
	Price    int64  `json:"price"`
	DateTime int64  `json:"dateTime"`
	Value    string `json:"value"`
}

// q13 looks every bid up in a small table. That never changes, so it is part of the
// program. One that does would be a broadcast table, read by table.Lookup.
func q13(in input) stream.Stream[q13Row] {
	const rows = 10_000
	side := new([rows]string)
	for key := range side {
		side[key] = strconv.Itoa(key)
	}
	return pick(in, func(e *Event, row *q13Row) bool {
		b := e.Bid
		if b != nil {
			row.Auction, row.Bidder, row.Price, row.DateTime = b.Auction, b.Bidder, b.Price, b.DateTime
			if key := b.Auction % rows; key >= 0 {
				row.Value = side[key]
			}
		}
		return b != nil
	})
}

type q14Row struct {
	euroBid
	TimeOfDay string `json:"bidTimeType"`
	Cs        int    `json:"c_counts"`
}

// q14 labels the bids of between one and fifty million euros.
func q14(in input) stream.Stream[q14Row] {
	const million Euros = 1_000_000_000
	large := in.events.Filter(func(e Event) bool {
		// One comparison leaves no branch to guess.
		return e.Bid != nil && uint64(toEuros(e.Bid.Price)-million-1) < uint64(49*million-1)
	})
	return stream.MapInto(large, func(e *Event, row *q14Row) {
		inEuros(e, &row.euroBid)
		switch hour := minuteOf(row.DateTime) / 60; {
		case 8 <= hour && hour <= 18:
			row.TimeOfDay = "dayTime"
		case hour == 7 || hour == 19:
			row.TimeOfDay = "otherTime"
		default:
			row.TimeOfDay = "nightTime"
		}
		row.Cs = strings.Count(row.Extra, "c")
	})
}

type channelBid struct {
	Auction int64  `json:"auction"`
	Bidder  int64  `json:"bidder"`
	Price   int64  `json:"price"`
	Channel string `json:"channel"`
}

type q21Row struct {
	channelBid
	ChannelID string `json:"channel_id"`
}

// q21 keeps the bids whose channel has an id.
func q21(in input) stream.Stream[q21Row] {
	return pick(in, func(e *Event, row *q21Row) (found bool) {
		if b := e.Bid; b != nil {
			row.Auction, row.Bidder, row.Price, row.Channel = b.Auction, b.Bidder, b.Price, b.Channel
			row.ChannelID, found = channelID(b)
		}
		return found
	})
}

func channelID(b *Bid) (id string, found bool) {
	for i, name := range [...]string{"Apple", "Google", "Facebook", "Baidu"} {
		if len(b.Channel) == len(name) && (b.Channel == name || strings.EqualFold(b.Channel, name)) {
			return "0123"[i : i+1], true
		}
	}
	for rest, more := b.URL, true; more; {
		end := strings.IndexByte(rest, '&')
		more = end >= 0
		if !more {
			end = len(rest)
		}
		if id, found := strings.CutPrefix(rest[:end], "channel_id="); found {
			return id, true
		}
		rest = rest[min(end+1, len(rest)):]
	}
	return "", false
}

type q22Row struct {
	channelBid
	Dir1 piece `json:"dir1"`
	Dir2 piece `json:"dir2"`
	Dir3 piece `json:"dir3"`
}

// A piece of a URL is null unless it is Found.
type piece struct {
	Text  string
	Found bool
}

// cut takes the piece at a place in a URL, if there is one, and returns where the next begins.
func (p *piece) cut(url string, start int) int {
	end := endOfPiece(url, start)
	if start <= len(url) {
		p.Text, p.Found = url[start:end], true
	}
	return end + 1
}

// endOfPiece is quicker than strings.IndexByte for pieces of a few letters.
func endOfPiece(url string, at int) int {
	for at < len(url) && url[at] != '/' {
		at++
	}
	return at
}

func (p piece) MarshalJSON() ([]byte, error) {
	if !p.Found {
		return []byte("null"), nil
	}
	return json.Marshal(p.Text)
}

// q22 picks the first three folders out of every bid's URL.
func q22(in input) stream.Stream[q22Row] {
	return pick(in, func(e *Event, row *q22Row) bool {
		b := e.Bid
		if b == nil {
			return false
		}
		row.Auction, row.Bidder, row.Price, row.Channel = b.Auction, b.Bidder, b.Price, b.Channel
		url, start := b.URL, 0
		for range 3 {
			start = endOfPiece(url, start) + 1
		}
		start = row.Dir1.cut(url, start)
		start = row.Dir2.cut(url, start)
		row.Dir3.cut(url, start)
		return true
	})
}
