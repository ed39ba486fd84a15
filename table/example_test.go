package table_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/reprise-stream/reprise/reprisetest"
	"github.com/reprise-stream/reprise/stream"
	"github.com/reprise-stream/reprise/stream/agg"
	"github.com/reprise-stream/reprise/table"
)

// The examples are about a shop. Minutes count from noon.
type (
	offer struct {
		Item          string
		Price, Minute int
	}
	sale struct {
		Item, Buyer string
		Minute      int
	}
)

func noonPlus(minutes int) time.Time { return time.Date(2030, 1, 1, 12, minutes, 0, 0, time.UTC) }

// A shop is a job in a test driver, with a stream of offers and one of sales.
type shop struct {
	*reprisetest.Driver
	job     *stream.Job
	offerIn *reprisetest.Input[offer]
	saleIn  *reprisetest.Input[sale]
	offers  stream.Stream[offer]
	sales   stream.Stream[sale]
}

func newShop() *shop {
	s := &shop{Driver: reprisetest.New(nil), job: stream.NewJob("shop")}
	s.offerIn, s.saleIn = reprisetest.NewInput[offer](s.Driver), reprisetest.NewInput[sale](s.Driver)
	s.offers = stream.From(s.job, "offers", s.offerIn).EventTime(func(o offer) time.Time { return noonPlus(o.Minute) }, 0)
	s.sales = stream.From(s.job, "sales", s.saleIn).EventTime(func(s sale) time.Time { return noonPlus(s.Minute) }, 0)
	return s
}

func (s *shop) offersByItem() stream.Keyed[string, offer] {
	return stream.KeyBy(s.offers, func(o offer) string { return o.Item })
}

func (s *shop) salesByItem() stream.Keyed[string, sale] {
	return stream.KeyBy(s.sales, func(s sale) string { return s.Item })
}

// priceChanges takes an offer at no price for the end of an item.
func (s *shop) priceChanges() stream.Stream[table.Change[string, int]] {
	return stream.Map(s.offers, func(o offer) table.Change[string, int] {
		return table.Change[string, int]{Key: o.Item, Value: o.Price, Deleted: o.Price == 0}
	})
}

func (s *shop) prices() table.Table[string, int] {
	return table.FromChanges(s.priceChanges(), "prices")
}

func (s *shop) sold() table.Table[string, int64] {
	return table.FromResults(stream.Count(s.salesByItem().Running(), "count"), "sold")
}

// send starts the job, and sends it offers and sales one by one.
func (s *shop) send(records ...any) {
	s.Start(s.job)
	for _, record := range records {
		switch record := record.(type) {
		case offer:
			s.offerIn.Send(record)
		case sale:
			s.saleIn.Send(record)
		}
	}
}

func (s *shop) close() {
	if err := errors.Join(s.Err(), s.Close()); err != nil {
		fmt.Println(err)
	}
}

// printStream runs the job to its end, and prints a stream.
func printStream[T any](s *shop, results stream.Stream[T], records ...any) {
	defer s.close()
	out := reprisetest.NewOutput[T](s.Driver)
	results.To("out", out)
	s.send(records...)
	s.Finish()
	for _, result := range out.Records() {
		fmt.Println(result)
	}
}

func printChanges[K comparable, V any](s *shop, t table.Table[K, V], records ...any) {
	printStream(s, stream.Map(t.Changes(), func(c table.Change[K, V]) string {
		if c.Deleted {
			return fmt.Sprintf("%v is deleted", c.Key)
		}
		return fmt.Sprintf("%v: %v", c.Key, c.Value)
	}), records...)
}

func ExampleFrom() {
	s := newShop()
	latest := table.From(s.offersByItem(), "latest")
	// The last offer is older than the row, and changes nothing.
	printChanges(s, latest, offer{"tea", 3, 1}, offer{"tea", 5, 9}, offer{"tea", 4, 2})
	// Output:
	// tea: {tea 3 1}
	// tea: {tea 5 9}
}

func ExampleFromChanges() {
	s := newShop()
	prices := table.FromChanges(s.priceChanges(), "prices", table.Grace(time.Hour))
	printChanges(s, prices, offer{"tea", 3, 1}, offer{"tea", 0, 9}, offer{"tea", 4, 2})
	// Output:
	// tea: 3
	// tea is deleted
}

func ExampleTable_Changes() {
	s := newShop()
	printStream(s, s.prices().Changes(), offer{"tea", 3, 1}, offer{"tea", 0, 2})
	// Output:
	// {tea 3 false}
	// {tea 3 true}
}

func ExampleTable_Filter() {
	s := newShop()
	cheap := s.prices().Filter(func(_ string, price int) bool { return price < 5 })
	printChanges(s, cheap, offer{"tea", 3, 1}, offer{"cake", 8, 2}, offer{"tea", 6, 3})
	// Output:
	// tea: 3
	// tea is deleted
}

func ExampleMap() {
	s := newShop()
	labels := table.Map(s.prices(), func(_ string, price int) string { return fmt.Sprint("€", price) })
	printChanges(s, labels, offer{"tea", 3, 1})
	// Output: tea: €3
}

func ExampleAggregate() {
	s := newShop()
	band := func(_ string, price int) string {
		if price < 5 {
			return "cheap"
		}
		return "dear"
	}
	items := table.Aggregate(s.prices(), "items", band, agg.Count[int]())
	printChanges(s, items, offer{"tea", 3, 1}, offer{"milk", 2, 2}, offer{"tea", 6, 3})
	// Output:
	// cheap: 1
	// cheap: 2
	// cheap: 1
	// dear: 1
}

func ExampleFold() {
	s := newShop()
	total := table.Fold(s.prices(), "total", func(string, int) string { return "one of each" },
		func(total, price int) int { return total + price },
		func(total, price int) int { return total - price })
	printChanges(s, total, offer{"tea", 5, 1}, offer{"tea", 7, 2}, offer{"milk", 2, 3})
	// Output:
	// one of each: 5
	// one of each: 7
	// one of each: 9
}

func ExampleJoin() {
	s := newShop()
	worth := table.Join(s.prices(), s.sold(), "worth", func(price int, sold int64) int { return price * int(sold) })
	printChanges(s, worth, offer{"tea", 3, 1}, sale{"tea", "ada", 2}, sale{"tea", "bob", 3}, offer{"tea", 4, 4})
	// Output:
	// tea: 3
	// tea: 6
	// tea: 8
}

func ExampleLeftJoin() {
	s := newShop()
	worth := table.LeftJoin(s.prices(), s.sold(), "worth", func(price int, sold stream.Maybe[int64]) int { return price * int(sold.Value) })
	printChanges(s, worth, offer{"tea", 3, 1}, sale{"tea", "ada", 2})
	// Output:
	// tea: 0
	// tea: 3
}

func ExampleOuterJoin() {
	s := newShop()
	status := table.OuterJoin(s.prices(), s.sold(), "status", func(price stream.Maybe[int], sold stream.Maybe[int64]) string {
		return fmt.Sprintf("offered %t, sold %t", price.OK, sold.OK)
	})
	printChanges(s, status, offer{"tea", 3, 1}, sale{"cake", "ada", 2})
	// Output:
	// tea: offered true, sold false
	// cake: offered false, sold true
}

func ExampleForeignJoin() {
	s := newShop()
	lastSales := table.From(stream.KeyBy(s.sales, func(s sale) string { return s.Buyer }), "last-sales")
	usual := table.ForeignJoin(lastSales, s.prices(), "usual",
		func(s sale) (string, bool) { return s.Item, true },
		func(s sale, price int) string { return fmt.Sprint(s.Item, " at ", price) })
	printChanges(s, usual, offer{"tea", 3, 1}, sale{"tea", "ada", 2}, offer{"tea", 4, 3}, sale{"cake", "ada", 4})
	// Output:
	// ada: tea at 3
	// ada: tea at 4
	// ada is deleted
}

func ExampleLeftForeignJoin() {
	s := newShop()
	lastSales := table.From(stream.KeyBy(s.sales, func(s sale) string { return s.Buyer }), "last-sales")
	inStock := table.LeftForeignJoin(lastSales, s.prices(), "in-stock",
		func(s sale) (string, bool) { return s.Item, true },
		func(_ sale, price stream.Maybe[int]) bool { return price.OK })
	printChanges(s, inStock, sale{"tea", "ada", 1}, offer{"tea", 3, 2})
	// Output:
	// ada: false
	// ada: true
}

func bill(s sale, price int) string { return fmt.Sprint(s.Buyer, " pays ", price) }

func billIfPriced(s sale, price stream.Maybe[int]) string {
	if !price.OK {
		return s.Item + " has no price"
	}
	return bill(s, price.Value)
}

func ExampleLookup() {
	s := newShop()
	bills := table.Lookup(s.salesByItem(), s.prices(), "bills", bill)
	printStream(s, bills, offer{"tea", 3, 1}, sale{"tea", "ada", 2}, offer{"tea", 4, 3}, sale{"tea", "bob", 4})
	// Output:
	// ada pays 3
	// bob pays 4
}

func ExampleLeftLookup() {
	s := newShop()
	bills := table.LeftLookup(s.salesByItem(), s.prices(), "bills", billIfPriced)
	printStream(s, bills, sale{"tea", "ada", 2}, offer{"tea", 3, 1})
	// Output: tea has no price
}

func ExampleAfterLoad() {
	s := newShop()
	bills := table.LeftLookup(s.salesByItem(), s.prices(), "bills", billIfPriced, table.AfterLoad())
	printStream(s, bills, sale{"tea", "ada", 2}, offer{"tea", 3, 1})
	// Output: ada pays 3
}

func ExampleTable_Broadcast() {
	s := newShop()
	// Every task has all prices, so sales are not shuffled.
	bills := table.Lookup(s.salesByItem(), s.prices().Broadcast(), "bills", bill)
	printStream(s, bills, offer{"tea", 3, 1}, sale{"tea", "ada", 2})
	// Output: ada pays 3
}

func ExampleLookupAsOf() {
	s := newShop()
	prices := table.VersionsFromChanges(s.priceChanges(), "prices", time.Hour)
	bills := table.LookupAsOf(s.salesByItem(), prices, "bills", bill)
	// Each sale gets the price of its own minute, whenever either arrives.
	printStream(s, bills, sale{"tea", "ada", 2}, offer{"tea", 4, 3}, offer{"tea", 3, 1}, sale{"tea", "bob", 4})
	// Output:
	// ada pays 3
	// bob pays 4
}

func ExampleLeftLookupAsOf() {
	s := newShop()
	prices := table.VersionsFromChanges(s.priceChanges(), "prices", time.Hour)
	bills := table.LeftLookupAsOf(s.salesByItem(), prices, "bills", billIfPriced)
	printStream(s, bills, offer{"tea", 3, 5}, sale{"tea", "ada", 2})
	// Output: tea has no price
}

func ExampleVersions() {
	s := newShop()
	defer s.close()
	view := table.Versions(s.offersByItem(), "versions", time.Hour).View()
	s.send(offer{"tea", 3, 1}, offer{"tea", 5, 9})

	answer, err := view.AsOf(context.Background(), "tea", noonPlus(8))
	fmt.Println(answer.Value.Price, "since", answer.At.Format("15:04"), err)
	// Output: 3 since 12:01 <nil>
}

func ExampleVersionsFromChanges() {
	s := newShop()
	defer s.close()
	view := table.VersionsFromChanges(s.priceChanges(), "prices", time.Hour).View()
	s.send(offer{"tea", 3, 1}, offer{"tea", 0, 9})

	for _, minute := range []int{8, 9} {
		answer, err := view.AsOf(context.Background(), "tea", noonPlus(minute))
		fmt.Println(answer.Found, err)
	}
	// Output:
	// true <nil>
	// false <nil>
}

func ExampleFromResults() {
	s := newShop()
	sold := table.FromResults(stream.Count(s.salesByItem().Running(), "count"), "sold")
	printChanges(s, sold, sale{"tea", "ada", 1}, sale{"tea", "bob", 2})
	// Output:
	// tea: 1
	// tea: 2
}

func ExampleFromWindows() {
	s := newShop()
	hourly := stream.Count(s.salesByItem().Window(stream.Tumbling(time.Hour)), "count")
	recent := table.FromWindows(hourly, "hours", table.Retain(2*time.Hour))
	sold := table.Aggregate(recent, "sold", func(k table.WindowKey[string], _ int64) string { return k.Key },
		agg.Sum(func(n int64) int64 { return n }))
	printChanges(s, sold, sale{"tea", "ada", 1}, sale{"tea", "bob", 2}, sale{"tea", "ada", 70}, sale{"cake", "bob", 190})
	// Output:
	// tea: 2
	// tea: 3
	// tea: 1
	// cake: 1
}

func ExampleTable_View() {
	s := newShop()
	defer s.close()
	view := s.prices().View()
	s.send(offer{"tea", 3, 1})

	answer, err := view.Get(context.Background(), "tea")
	fmt.Println(answer.Value, answer.Found, err)
	// Output: 3 true <nil>
}

func ExampleTable_Store() {
	s := newShop()
	defer s.close()
	view := table.Map(s.prices(), func(_ string, price int) int { return 100 * price }).Store("cents").View()
	s.send(offer{"tea", 3, 1})

	answer, err := view.Get(context.Background(), "tea")
	fmt.Println(answer.Value, err)
	// Output: 300 <nil>
}

func ExampleTable_OrderedView() {
	s := newShop()
	defer s.close()
	view := s.prices().OrderedView(cmp.Compare[string])
	s.send(offer{"tea", 3, 1}, offer{"cake", 8, 2}, offer{"milk", 2, 3}, offer{"bun", 1, 4})

	page, err := view.From(context.Background(), "c", table.Limit(2))
	for _, row := range page.Rows {
		fmt.Println(row.Key, row.Value)
	}
	fmt.Println(page.More, page.Next, err)
	// Output:
	// cake 8
	// milk 2
	// true tea <nil>
}

func ExampleViewWindows() {
	s := newShop()
	defer s.close()
	hourly := stream.Count(s.salesByItem().Window(stream.Tumbling(time.Hour)).EmitRevisions(), "count")
	view := table.ViewWindows(hourly, "hours", table.Retain(24*time.Hour))
	s.send(sale{"tea", "ada", 1}, sale{"tea", "bob", 2}, sale{"tea", "ada", 70})

	page, err := view.Between(context.Background(), "tea", noonPlus(0), noonPlus(180))
	for _, r := range page.Results {
		fmt.Println(r.Start.Format("15:04"), r.Value, r.Final)
	}
	fmt.Println(err)
	// Output:
	// 12:00 2 true
	// 13:00 1 false
	// <nil>
}

func ExampleViewState() {
	s := newShop()
	defer s.close()
	firstBuyer := stream.NewValueState[string]("first-buyer")
	firsts := stream.Process(s.salesByItem(), "firsts", func(c *stream.Context[string, sale], s sale) error {
		if _, sold := firstBuyer.Get(c); !sold {
			firstBuyer.Set(c, s.Buyer)
			c.Emit(s)
		}
		return nil
	}, firstBuyer)
	view := table.ViewState[string](firsts, firstBuyer)
	s.send(sale{"tea", "ada", 1}, sale{"tea", "bob", 2})

	answer, err := view.Get(context.Background(), "tea")
	fmt.Println(answer.Value, err)
	// Output: ada <nil>
}
