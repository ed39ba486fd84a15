package nexgen

import (
	"errors"
	"fmt"
	"math"
	"time"
)

// Of every 50 events the first is a person, three are auctions and 46 are bids.
const (
	eventsPerRound   = 50
	auctionsPerRound = 3
	firstEntityID    = 1000
	disorderStride   = 953
)

// A Sequence describes generated events. Equal sequences give equal events.
type Sequence struct {
	Events int64
	Seed   uint64
	// FirstID is the id of the first event. Bidders are known persons only from
	// about 50,000 on.
	FirstID int64
	// Start is the time of the first event, and Rate the number of events in a
	// second of event time. Neither has anything to do with the clock.
	Start time.Time
	Rate  int64
	// Disorder, if above 1, shuffles the events in groups of that size.
	Disorder int64
}

// DefaultSequence returns the sequence of n events that the harness uses.
func DefaultSequence(n int64) Sequence {
	return Sequence{Events: n, Seed: 1, Start: time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC), Rate: 10_000, Disorder: 1}
}

func (s Sequence) check() error {
	const most = 1_000_000_000_000
	switch {
	case s.Events < 0 || s.Events > most:
		return fmt.Errorf("the number of events is %d, not between 0 and %d", s.Events, most)
	case s.FirstID < 0 || s.FirstID > most:
		return fmt.Errorf("the first id is %d, not between 0 and %d", s.FirstID, most)
	case s.Rate < 1 || s.Rate > most:
		return fmt.Errorf("the event rate is %d, not between 1 and %d", s.Rate, most)
	case s.Start.Unix() < 0 || s.Start.Unix()+s.Events/s.Rate > math.MaxInt64/int64(time.Second)-86_400:
		return errors.New("event times must lie between 1970 and 2262")
	case s.Disorder < 1 || s.Disorder%disorderStride == 0:
		return fmt.Errorf("the disorder is %d; it must be positive and no multiple of %d", s.Disorder, disorderStride)
	case s.Disorder > s.Rate*int64(WatermarkLag/time.Second):
		return fmt.Errorf("a disorder of %d at an event rate of %d would make events later than the watermark's lag of %v",
			s.Disorder, s.Rate, WatermarkLag)
	}
	return nil
}

// A Generator makes each event from the seed and the event's position alone, so
// any task can make any stretch, and make it again. Goroutines may share one.
type Generator struct {
	sequence    Sequence
	startMillis int64
	*material
}

// NewGenerator returns the generator of a sequence.
func NewGenerator(s Sequence) (*Generator, error) {
	if err := s.check(); err != nil {
		return nil, err
	}
	return &Generator{sequence: s, startMillis: s.Start.UnixMilli(), material: newMaterial(s.Seed)}, nil
}

// All yields the events in order. Each is valid until the next is yielded.
func (g *Generator) All(yield func(Event) bool) {
	var memory Arena
	var room [blockEvents]Event
	for position := int64(0); position < g.sequence.Events; position += blockEvents {
		memory.Reset()
		events := room[:min(blockEvents, g.sequence.Events-position)]
		clear(events)
		g.fill(events, position, &memory)
		for _, e := range events {
			if !yield(e) {
				return
			}
		}
	}
}

// An Arena holds what a batch of events points to. The zero Arena is empty.
type Arena struct {
	persons  []Person
	auctions []Auction
	bids     []Bid
}

// Reset makes room for new events, which will overwrite the old ones.
func (a *Arena) Reset() { a.persons, a.auctions, a.bids = a.persons[:0], a.auctions[:0], a.bids[:0] }

// extend returns new last elements, which may hold old values.
func extend[T any](s *[]T, n int) []T {
	if len(*s)+n > cap(*s) {
		*s = make([]T, 0, 2*cap(*s)+n)
	}
	*s = (*s)[:len(*s)+n]
	return (*s)[len(*s)-n:]
}

// Event returns the event at a position. It is valid until the arena is reset.
func (g *Generator) Event(position int64, memory *Arena) Event {
	var event [1]Event
	g.fill(event[:], position, memory)
	return event[0]
}

// fill sets zero events to those from a position on.
func (g *Generator) fill(events []Event, position int64, memory *Arena) {
	for len(events) > 0 {
		n, made := g.shuffle(position), 1
		id := g.sequence.FirstID + n
		round, place := id/eventsPerRound, id%eventsPerRound
		d := draw{streamOf(g.sequence.Seed, uint64(id)).start(), round, auctionsPerRound*round + min(place, auctionsPerRound) - 1, g.millis(n)}
		switch {
		case place > auctionsPerRound:
			if g.sequence.Disorder == 1 {
				made = min(len(events), int(eventsPerRound-place))
			}
			g.bids(events, extend(&memory.bids, made), &d, n)
		case place > 0:
			events[0].Auction = g.auction(&extend(&memory.auctions, 1)[0], &d, n)
		default:
			events[0].Person = g.person(&extend(&memory.persons, 1)[0], &d)
		}
		events, position = events[made:], position+int64(made)
	}
}

// shuffle returns the number of the event at a position. A last group that is
// not whole stays in order.
func (g *Generator) shuffle(position int64) int64 {
	size := g.sequence.Disorder
	if size == 1 {
		return position
	}
	first := position - position%size
	if first+size > g.sequence.Events {
		return position
	}
	return first + disorderStride*position%size
}

func (g *Generator) millis(n int64) int64 { return g.startMillis + 1000*n/g.sequence.Rate }

// A draw is what one event is made from.
type draw struct {
	random
	newestPerson, newestAuction int64
	millis                      int64
}

// A crowd is the ids that an event can name: the newest, the ten that come next, and a hot one.
type crowd struct {
	oldest, hot int64
	size        int
}

func crowdOf(firstID, newest, count, hot int64) crowd {
	oldest := max(0, newest-count+1)
	return crowd{firstID + oldest, firstID + newest/100*100 + hot, int(newest + 11 - oldest)}
}

// pick takes the hot one unless a lot is 0.
func (c crowd) pick(which, lot uniform) int64 {
	id := c.oldest + int64(which.below(c.size))
	if lot != 0 {
		id = c.hot
	}
	return id
}

func (g *Generator) person(p *Person, d *draw) *Person {
	p.ID, p.DateTime = firstEntityID+d.newestPerson, d.millis
	p.Name, p.EmailAddress, p.CreditCard = d.pick(g.names), g.email(d.below(variety)), g.card(d.below(variety))
	p.City, p.State = d.pick(g.cities), d.pick(g.states)
	p.Extra = g.padding(d.next(), d.next(), 192-len(p.Name)-len(p.EmailAddress)-len(p.CreditCard)-len(p.City)-len(p.State))
	return p
}

func (g *Generator) auction(a *Auction, d *draw, n int64) *Auction {
	const eventsPerHundredAuctions = 100 * eventsPerRound / auctionsPerRound
	horizon := g.millis(n+eventsPerHundredAuctions) - d.millis
	a.ID, a.DateTime, a.Expires = firstEntityID+d.newestAuction, d.millis, d.millis+d.between(1, max(2*horizon, 1))
	sellers := crowdOf(firstEntityID, d.newestPerson, 1000, 0)
	a.Seller, a.Category = sellers.pick(d.next(), d.next()>>62), d.between(10, 14)
	a.InitialBid = g.price(d.next())
	a.Reserve = a.InitialBid + g.price(d.next())
	a.ItemName, a.Description = g.text(&d.random, 20), g.text(&d.random, 100)
	a.Extra = g.padding(d.next(), d.next(), 452-len(a.ItemName)-len(a.Description))
	return a
}

// bids makes consecutive bids of one round, from event number n on. Those are nearly all events.
func (g *Generator) bids(events []Event, bids []Bid, d *draw, n int64) {
	g.date(events[:len(bids)], bids, d.millis, n)
	auctions := crowdOf(firstEntityID, d.newestAuction, 101, 0)
	bidders := crowdOf(2*firstEntityID, d.newestPerson, 1000, 1) // The original generator adds the base twice.
	m, first := g.material, streamOf(g.sequence.Seed, uint64(g.sequence.FirstID+n))
	for i := range bids {
		b, r := &bids[i], (first + random(i)).start()
		b.Channel, b.URL = m.channel(drawChannel(r.ahead(6)))
		b.Price = m.price(r.ahead(5))
		b.Auction, b.Bidder = auctions.pick(r.ahead(1), r.ahead(2)>>63), bidders.pick(r.ahead(3), r.ahead(4)>>62)
		b.Extra = m.padding(r.ahead(7), r.ahead(8), 68)
	}
}

// date makes events of bids, the first of which is event number n and has a time.
func (g *Generator) date(events []Event, bids []Bid, millis, n int64) {
	rest, rate := 1000*n%g.sequence.Rate, g.sequence.Rate
	for i := range bids {
		events[i].Bid, bids[i].DateTime = &bids[i], millis
		rest += 1000
		if rest >= rate { // which spares most divisions
			millis, rest = millis+rest/rate, rest%rate
		}
	}
}
