package nexmark

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/goccy/go-json"
)

// MarshalJSON returns the event's fields, after a "type" that names its kind.
func (e Event) MarshalJSON() ([]byte, error) {
	return json.MarshalWithOption(e.tagged(), json.DisableHTMLEscape())
}

func (e Event) tagged() any {
	type tag struct {
		Type string `json:"type"`
	}
	switch {
	case e.Person != nil:
		return struct {
			tag
			*Person
		}{tag{"person"}, e.Person}
	case e.Auction != nil:
		return struct {
			tag
			*Auction
		}{tag{"auction"}, e.Auction}
	default:
		return struct {
			tag
			*Bid
		}{tag{"bid"}, e.Bid}
	}
}

// WriteLines writes one of so many shares of the events as JSON Lines. The shares take blocks
// of events in turn, as the tasks of a generating source do.
func (g *Generator) WriteLines(ctx context.Context, w io.Writer, share, shares int64) error {
	var memory Arena
	lines, events := bufio.NewWriterSize(w, 1<<20), g.sequence.Events
	for first := share * blockEvents; first < events; first += shares * blockEvents {
		memory.Reset()
		for position := first; position < min(first+blockEvents, events); position++ {
			line, err := g.Event(position, &memory).MarshalJSON()
			if err == nil {
				_, err = lines.Write(append(line, '\n'))
			}
			if err := errors.Join(err, ctx.Err()); err != nil {
				return err
			}
		}
	}
	return lines.Flush()
}

// eventLine has the fields of every kind, so that one pass decodes any event.
type eventLine struct {
	Type         string `json:"type"`
	Auction      int64  `json:"auction"`
	Bidder       int64  `json:"bidder"`
	Price        int64  `json:"price"`
	Channel      string `json:"channel"`
	URL          string `json:"url"`
	DateTime     int64  `json:"dateTime"`
	Extra        string `json:"extra"`
	ID           int64  `json:"id"`
	ItemName     string `json:"itemName"`
	Description  string `json:"description"`
	InitialBid   int64  `json:"initialBid"`
	Reserve      int64  `json:"reserve"`
	Expires      int64  `json:"expires"`
	Seller       int64  `json:"seller"`
	Category     int64  `json:"category"`
	Name         string `json:"name"`
	EmailAddress string `json:"emailAddress"`
	CreditCard   string `json:"creditCard"`
	City         string `json:"city"`
	State        string `json:"state"`
}

// A field that still holds one of these after decoding was absent or null.
const (
	noNumber = math.MinInt64
	noText   = "\xff"
)

const (
	// maxMillis is the end of 2261, near where the engine's nanoseconds run out.
	maxMillis = 9_214_646_400_000 - 1
	maxPrice  = math.MaxInt64 / 908
)

// UnmarshalJSON reads what MarshalJSON writes, and requires every field.
func (e *Event) UnmarshalJSON(text []byte) error {
	l := eventLine{
		"", noNumber, noNumber, noNumber, noText, noText, noNumber, noText,
		noNumber, noText, noText, noNumber, noNumber, noNumber, noNumber, noNumber,
		noText, noText, noText, noText, noText,
	}
	// The event's strings share one copy of the line.
	if err := json.UnmarshalOf(bytes.Clone(text), &l, json.DecodeNoCopyString()); err != nil {
		return err
	}
	var r required
	switch l.Type {
	case "bid":
		*e = Event{Bid: &Bid{
			r.number("auction", l.Auction), r.number("bidder", l.Bidder), r.number("price", l.Price),
			r.text("channel", l.Channel), r.text("url", l.URL), r.number("dateTime", l.DateTime), r.text("extra", l.Extra),
		}}
	case "auction":
		*e = Event{Auction: &Auction{
			r.number("id", l.ID), r.text("itemName", l.ItemName), r.text("description", l.Description),
			r.number("initialBid", l.InitialBid), r.number("reserve", l.Reserve), r.number("dateTime", l.DateTime),
			r.number("expires", l.Expires), r.number("seller", l.Seller), r.number("category", l.Category), r.text("extra", l.Extra),
		}}
	case "person":
		*e = Event{Person: &Person{
			r.number("id", l.ID), r.text("name", l.Name), r.text("emailAddress", l.EmailAddress), r.text("creditCard", l.CreditCard),
			r.text("city", l.City), r.text("state", l.State), r.number("dateTime", l.DateTime), r.text("extra", l.Extra),
		}}
	default:
		return fmt.Errorf(`"type" is %.40q, not "person", "auction" or "bid"`, l.Type)
	}
	switch {
	case r.missing != "":
		return fmt.Errorf("the %s has no %q", l.Type, r.missing)
	case l.DateTime < 0 || l.DateTime > maxMillis:
		return fmt.Errorf(`"dateTime" is %d, not a time from 1970 to 2261 in milliseconds`, l.DateTime)
	case e.Bid != nil && (l.Price < -maxPrice || l.Price > maxPrice):
		return fmt.Errorf(`"price" is %d, too large to convert to euros`, l.Price)
	}
	return nil
}

// required passes values through, and notes the name of one that is missing.
type required struct{ missing string }

func (r *required) number(name string, value int64) int64 {
	if value == noNumber {
		r.missing = name
	}
	return value
}

func (r *required) text(name, value string) string {
	if value == noText {
		r.missing = name
	}
	return value
}
