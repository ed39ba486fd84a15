package nexmark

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
	case s.Disorder > s.Rate*int64(watermarkLag/time.Second):
		return fmt.Errorf("a disorder of %d at an event rate of %d would make events later than the watermark's lag of %v",
			s.Disorder, s.Rate, watermarkLag)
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
	for position := range g.sequence.Events {
		memory.Reset()
		if !yield(g.Event(position, &memory)) {
			return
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

// extend returns a new last element, which may hold an old value.
func extend[T any](s *[]T) *T {
	if len(*s) == cap(*s) {
		*s = make([]T, 0, 2*cap(*s)+1)
	}
	*s = (*s)[:len(*s)+1]
	return &(*s)[len(*s)-1]
}

// Event returns the event at a position. It is valid until the arena is reset.
func (g *Generator) Event(position int64, memory *Arena) Event {
	n := g.shuffle(position)
	id := g.sequence.FirstID + n
	round, place := id/eventsPerRound, id%eventsPerRound
	r, newestAuction := newRandom(g.sequence.Seed, uint64(id)), auctionsPerRound*round+min(place, auctionsPerRound)-1
	switch {
	case place > auctionsPerRound:
		return Event{Bid: g.bid(extend(&memory.bids), r, round, newestAuction, g.millis(n))}
	case place > 0:
		return Event{Auction: g.auction(extend(&memory.auctions), &draw{r, round, newestAuction, g.millis(n)}, n)}
	default:
		return Event{Person: g.person(extend(&memory.persons), &draw{r, round, newestAuction, g.millis(n)})}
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

// anyOf picks among the newest indexes and the ten that come next.
func anyOf(u uniform, newest, count int64) int64 {
	oldest := max(0, newest-count+1)
	return oldest + int64(u.below(int(newest+11-oldest)))
}

// somePerson picks the hot person three times in four.
func somePerson(which, whether uniform, newest, hot int64) int64 {
	return either(int(whether>>62), 1, anyOf(which, newest, 1000), newest/100*100+hot)
}

func (g *Generator) person(p *Person, d *draw) *Person {
	p.ID, p.DateTime = firstEntityID+d.newestPerson, d.millis
	p.Name, p.EmailAddress, p.CreditCard = d.pick(g.names), d.pick(g.emails), d.pick(g.cards)
	p.City, p.State = d.pick(g.cities), d.pick(g.states)
	p.Extra = g.padding(d.next(), d.next(), 192-len(p.Name)-len(p.EmailAddress)-len(p.CreditCard)-len(p.City)-len(p.State))
	return p
}

func (g *Generator) auction(a *Auction, d *draw, n int64) *Auction {
	const eventsPerHundredAuctions = 100 * eventsPerRound / auctionsPerRound
	horizon := g.millis(n+eventsPerHundredAuctions) - d.millis
	a.ID, a.DateTime, a.Expires = firstEntityID+d.newestAuction, d.millis, d.millis+d.between(1, max(2*horizon, 1))
	a.Seller, a.Category = firstEntityID+somePerson(d.next(), d.next(), d.newestPerson, 0), d.between(10, 14)
	a.InitialBid = g.price(d.next())
	a.Reserve = a.InitialBid + g.price(d.next())
	a.ItemName, a.Description = g.text(&d.random, 20), g.text(&d.random, 100)
	a.Extra = g.padding(d.next(), d.next(), 452-len(a.ItemName)-len(a.Description))
	return a
}

// bid makes nearly all events, so its random numbers do not wait for one another.
func (g *Generator) bid(b *Bid, r random, newestPerson, newestAuction, millis int64) *Bid {
	b.Auction = firstEntityID + either(int(r.ahead(2)>>63), 1, anyOf(r.ahead(1), newestAuction, 101), newestAuction/100*100)
	b.Bidder = 2*firstEntityID + somePerson(r.ahead(3), r.ahead(4), newestPerson, 1) // The original generator adds the base twice.
	b.Price, b.DateTime = g.price(r.ahead(5)), millis
	b.Channel, b.URL = g.channel(r.ahead(6))
	b.Extra = g.padding(r.ahead(7), r.ahead(8), 68)
	return b
}
