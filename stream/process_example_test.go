//nolint:errcheck,unparam // examples defer Close, and Process dictates the results of callbacks
package stream_test

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/reprise-stream/reprise/reprisetest"
	"github.com/reprise-stream/reprise/stream"
)

type payment struct {
	Card, Shop string
	Amount     int
	Minute     int64
}

func (p payment) card() string { return p.Card }

func (p payment) time() time.Time { return time.Unix(60*p.Minute, 0) }

var somePayments = []payment{{"A", "bakery", 5, 1}, {"B", "garage", 300, 2}, {"A", "bakery", 7, 4}, {"A", "hotel", 90, 65}}

// printPayments prints what some steps make of the payments.
func printPayments(build func(stream.Stream[payment]) stream.Stream[string]) {
	lines, err := reprisetest.Run(somePayments, build)
	for _, line := range lines {
		fmt.Println(line)
	}
	if err != nil {
		fmt.Println(err)
	}
}

func ExampleProcess() {
	spent := stream.NewValueState[int]("spent")
	add := func(c *stream.Context[string, string], p payment) error {
		total, _ := spent.Get(c)
		spent.Set(c, total+p.Amount)
		c.Emit(fmt.Sprint(c.Key(), " ", total+p.Amount))
		return nil
	}
	printPayments(func(payments stream.Stream[payment]) stream.Stream[string] {
		return stream.Process(stream.KeyBy(payments, payment.card), "totals", add, spent)
	})
	// Output:
	// A 5
	// B 300
	// A 12
	// A 102
}

// On a hot path, one struct holds all of a key's state, and is changed in place.
func ExampleValueState_Edit() {
	type account struct{ Payments, Spent int }
	accounts := stream.NewValueState[account]("account")
	add := func(c *stream.Context[string, string], p payment) error {
		a := accounts.Edit(c)
		a.Payments++
		a.Spent += p.Amount
		c.Emit(fmt.Sprint(c.Key(), " ", *a))
		return nil
	}
	printPayments(func(payments stream.Stream[payment]) stream.Stream[string] {
		dated := payments.EventTimeNanos(func(p *payment) int64 { return p.Minute * int64(time.Minute) }, 0)
		return stream.Process(stream.KeyBy(dated, payment.card), "totals", add, accounts)
	})
	// Output:
	// A {1 5}
	// B {1 300}
	// A {2 12}
	// A {3 102}
}

// A card is reported when it has not been used for half an hour.
func ExampleOnTimer() {
	deadline := stream.NewValueState[time.Time]("deadline")
	postpone := func(c *stream.Context[string, string], _ payment) error {
		if old, found := deadline.Get(c); found {
			c.CancelTimer(old)
		}
		due := c.Time().Add(30 * time.Minute)
		deadline.Set(c, due)
		c.SetTimer(due)
		return nil
	}
	report := func(c *stream.Context[string, string], timer stream.Timer) error {
		deadline.Clear(c)
		c.Emit(c.Key() + " is quiet at " + timer.At.Format("15:04"))
		return nil
	}
	printPayments(func(payments stream.Stream[payment]) stream.Stream[string] {
		byCard := stream.KeyBy(payments.EventTime(payment.time, 0), payment.card)
		return stream.Process(byCard, "quiet", postpone, deadline, stream.OnTimer(report))
	})
	// Output:
	// B is quiet at 00:32
	// A is quiet at 01:35
}

func ExampleListState() {
	amounts := stream.NewListState[int]("amounts", stream.EventTTL(24*time.Hour))
	remember := func(c *stream.Context[string, string], p payment) error {
		amounts.Append(c, p.Amount)
		c.Emit(fmt.Sprint(c.Key(), slices.Collect(amounts.All(c))))
		return nil
	}
	printPayments(func(payments stream.Stream[payment]) stream.Stream[string] {
		return stream.Process(stream.KeyBy(payments.EventTime(payment.time, 0), payment.card), "history", remember, amounts)
	})
	// Output:
	// A[5]
	// B[300]
	// A[5 7]
	// A[5 7 90]
}

func ExampleMapState() {
	visits := stream.NewMapState[string, int]("visits")
	visit := func(c *stream.Context[string, string], p payment) error {
		count, _ := visits.Get(c, p.Shop)
		visits.Put(c, p.Shop, count+1)
		c.Emit(fmt.Sprint(c.Key(), " ", maps.Collect(visits.All(c))))
		return nil
	}
	printPayments(func(payments stream.Stream[payment]) stream.Stream[string] {
		return stream.Process(stream.KeyBy(payments, payment.card), "shops", visit, visits)
	})
	// Output:
	// A map[bakery:1]
	// B map[garage:1]
	// A map[bakery:2]
	// A map[bakery:2 hotel:1]
}

func ExampleSideOutput() {
	warnings := stream.NewSideOutput[string]()
	check := func(c *stream.Context[string, payment], p payment) error {
		if p.Amount > 100 {
			warnings.Emit(c, "large payment by "+c.Key())
		}
		c.Emit(p)
		return nil
	}
	printPayments(func(payments stream.Stream[payment]) stream.Stream[string] {
		stream.Process(stream.KeyBy(payments, payment.card), "check", check, warnings)
		return warnings.Stream()
	})
	// Output: large payment by B
}

func ExampleEvery() {
	lastShop := stream.NewValueState[string]("last-shop")
	note := func(c *stream.Context[string, string], p payment) error {
		lastShop.Set(c, p.Shop)
		return nil
	}
	report := func(c *stream.Context[string, string], at time.Time) error {
		c.Emit(fmt.Sprint(at.Format("15:04 "), slices.Sorted(c.Keys())))
		return nil
	}
	printPayments(func(payments stream.Stream[payment]) stream.Stream[string] {
		byCard := stream.KeyBy(payments.EventTime(payment.time, 0), payment.card)
		return stream.Process(byCard, "known-cards", note, lastShop, stream.Every(time.Hour, report))
	})
	// Output:
	// 01:00 [A B]
	// 02:00 [A B]
}

func ExampleEveryClock() {
	d := reprisetest.New(nil)
	defer d.Close()
	in, out := reprisetest.NewInput[payment](d), reprisetest.NewOutput[string](d)

	ignore := func(*stream.Context[string, string], payment) error { return nil }
	beat := func(c *stream.Context[string, string], at time.Time) error {
		c.Emit(at.Format("15:04"))
		return nil
	}
	job := stream.NewJob("heartbeat")
	byCard := stream.KeyBy(stream.From(job, "payments", in), payment.card)
	stream.Process(byCard, "beat", ignore, stream.EveryClock(time.Minute, beat)).To("beats", out)

	d.Start(job)
	d.Advance(150 * time.Second)
	fmt.Println(out.Records(), d.Err())
	// Output: [00:01 00:02] <nil>
}

func ExampleProcessState() {
	type account struct{ Payments, Spent int }
	accounts := stream.NewValueState[account]("account")
	book := func(c *stream.Context[string, string], a *account, p *payment) error {
		a.Payments++
		a.Spent += p.Amount
		c.Emit(fmt.Sprint(c.Key(), " ", *a))
		return nil
	}
	printPayments(func(payments stream.Stream[payment]) stream.Stream[string] {
		return stream.ProcessState(stream.KeyBy(payments, payment.card), "accounts", accounts, book)
	})
	// Output:
	// A {1 5}
	// B {1 300}
	// A {2 12}
	// A {3 102}
}
