package compare

import (
	"fmt"

	"github.com/reprise-stream/reprise/perf/internal/profile"
	"github.com/reprise-stream/reprise/perf/nexmark"
)

// checkGenerator does what GeneratorCheck in perf/peers/common does: it prints a
// digest of the first events, or else how long it takes to generate them.
func checkGenerator(order string, events int64) error {
	generator, err := nexmark.NewGenerator(nexmark.DefaultSequence(events))
	if err != nil {
		return err
	}
	if order == "generate" {
		before := profile.OwnCPU()
		generator.All(func(nexmark.Event) bool { return true })
		fmt.Println("generated", profile.OwnCPU()-before)
		return nil
	}
	var d digest
	for e := range generator.All {
		switch p, a, b := e.Person, e.Auction, e.Bid; {
		case b != nil:
			d.numbers(b.Auction, b.Bidder, b.Price, b.DateTime)
			d.texts(b.Channel, b.URL, b.Extra)
		case a != nil:
			d.numbers(a.ID, a.InitialBid, a.Reserve, a.DateTime, a.Expires, a.Seller, a.Category)
			d.texts(a.ItemName, a.Description, a.Extra)
		default:
			d.numbers(p.ID, p.DateTime)
			d.texts(p.Name, p.EmailAddress, p.CreditCard, p.City, p.State, p.Extra)
		}
	}
	fmt.Println("digest", d)
	return nil
}

type digest int64

func (d *digest) numbers(numbers ...int64) {
	for _, number := range numbers {
		*d = *d*1_000_003 + digest(number)
	}
}

func (d *digest) texts(texts ...string) {
	for _, text := range texts {
		for _, letter := range text {
			d.numbers(int64(letter))
		}
		d.numbers(int64(len(text)))
	}
}
