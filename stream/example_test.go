//nolint:errcheck // examples defer Close, which a real test leaves to the driver
package stream_test

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/reprise-stream/reprise/reprisetest"
	"github.com/reprise-stream/reprise/stream"
)

func ExampleMap() {
	fmt.Println(reprisetest.Run([]string{"ada", "grace"}, func(names stream.Stream[string]) stream.Stream[int] {
		return stream.Map(names, func(name string) int { return len(name) })
	}))
	// Output: [3 5] <nil>
}

func ExampleMapInto() {
	fmt.Println(reprisetest.Run([][3]int{{1, 2, 3}, {4, 5, 6}}, func(rows stream.Stream[[3]int]) stream.Stream[int] {
		return stream.MapInto(rows, func(row *[3]int, sum *int) {
			for _, n := range row {
				*sum += n
			}
		})
	}))
	// Output: [6 15] <nil>
}

func ExampleFilterMapInto() {
	fmt.Println(reprisetest.Run([][2]int{{6, 3}, {1, 0}, {8, 2}}, func(pairs stream.Stream[[2]int]) stream.Stream[int] {
		return stream.FilterMapInto(pairs, func(pair *[2]int, quotient *int) bool {
			if pair[1] == 0 {
				return false
			}
			*quotient = pair[0] / pair[1]
			return true
		})
	}))
	// Output: [2 4] <nil>
}

func ExampleTryMap() {
	parse := func(texts stream.Stream[string]) stream.Stream[int] { return stream.TryMap(texts, strconv.Atoi) }
	fmt.Println(reprisetest.Run([]string{"7", "42"}, parse))

	_, err := reprisetest.Run([]string{"7", "many"}, parse)
	_, cause, _ := strings.Cut(err.Error(), "on record ")
	fmt.Println(cause)
	// Output:
	// [7 42] <nil>
	// "many": strconv.Atoi: parsing "many": invalid syntax
}

func ExampleStream_Filter() {
	fmt.Println(reprisetest.Run([]int{20, 150, 900}, func(amounts stream.Stream[int]) stream.Stream[int] {
		return amounts.Filter(func(amount int) bool { return amount > 100 })
	}))
	// Output: [150 900] <nil>
}

func ExampleFlatMap() {
	fmt.Println(reprisetest.Run([]string{"to be", "", "or not"}, func(lines stream.Stream[string]) stream.Stream[string] {
		return stream.FlatMap(lines, func(line string, emit func(string)) {
			for word := range strings.FieldsSeq(line) {
				emit(word)
			}
		})
	}))
	// Output: [to be or not] <nil>
}

func ExampleUnion() {
	d := reprisetest.New(nil)
	defer d.Close()
	web, shop, all := reprisetest.NewInput[string](d), reprisetest.NewInput[string](d), reprisetest.NewOutput[string](d)

	job := stream.NewJob("sales")
	stream.Union(stream.From(job, "web", web), stream.From(job, "shop", shop)).To("all", all)

	d.Start(job)
	web.Send("book")
	shop.Send("pen")
	fmt.Println(all.Records(), d.Err())
	// Output: [book pen] <nil>
}

// One task reads the input, and four share the work of the next step.
func ExampleStream_Rebalance() {
	fmt.Println(reprisetest.Run([]string{"a", "b"}, func(texts stream.Stream[string]) stream.Stream[string] {
		return stream.Map(texts.Rebalance(), strings.ToUpper).Parallelism(4)
	}))
	// Output: [A B] <nil>
}

func ExampleStream_Broadcast() {
	fmt.Println(reprisetest.Run([]string{"reload"}, func(commands stream.Stream[string]) stream.Stream[string] {
		return stream.Map(commands.Broadcast(), strings.ToUpper).Parallelism(3)
	}))
	// Output: [RELOAD RELOAD RELOAD] <nil>
}

// All records of a key meet in one task, however many there are.
func ExampleKeyBy() {
	fmt.Println(reprisetest.Run([]string{"Ada", "Grace", "ADA"}, func(names stream.Stream[string]) stream.Stream[string] {
		return stream.Deduplicate(stream.KeyBy(names, strings.ToLower), "first-seen")
	}, reprisetest.Parallelism(4)))
	// Output: [Ada Grace] <nil>
}

func ExampleDeduplicate() {
	d := reprisetest.New(nil)
	defer d.Close()
	in, out := reprisetest.NewInput[string](d), reprisetest.NewOutput[string](d)

	job := stream.NewJob("pager")
	alerts := stream.KeyBy(stream.From(job, "alerts", in), func(alert string) string { return alert })
	stream.Deduplicate(alerts, "once-an-hour", stream.TTL(time.Hour)).To("pages", out)

	d.Start(job)
	in.Send("disk full", "disk full")
	fmt.Println(out.Take())
	d.Advance(time.Hour)
	in.Send("disk full")
	fmt.Println(out.Take(), d.Err())
	// Output:
	// [disk full]
	// [disk full] <nil>
}

func ExampleJob_DeadLetters() {
	d := reprisetest.New(nil)
	defer d.Close()
	in, out := reprisetest.NewInput[int](d), reprisetest.NewOutput[int](d)
	failed := reprisetest.NewOutput[stream.DeadLetter](d)

	job := stream.NewJob("shares")
	stream.Map(stream.From(job, "guests", in), func(guests int) int { return 120 / guests }).To("shares", out)
	job.DeadLetters("failed", failed)

	d.Start(job)
	in.Send(4, 0, 6)
	fmt.Println(out.Records(), d.Err())
	for _, letter := range failed.Records() {
		fmt.Println(letter.Record, letter.Cause)
	}
	// Output:
	// [30 20] <nil>
	// 0 panic: runtime error: integer divide by zero
}

func ExampleStream_EventTime() {
	seconds := func(n int64) time.Time { return time.Unix(n, 0) }
	lines, err := reprisetest.Run([]int64{100, 103, 90}, func(s stream.Stream[int64]) stream.Stream[string] {
		timed := stream.KeyBy(s.EventTime(seconds, 5*time.Second), func(int64) bool { return true })
		return stream.Process(timed, "check", func(c *stream.Context[bool, string], n int64) error {
			c.Emit(fmt.Sprint(n, " late: ", c.Time().Before(c.Watermark())))
			return nil
		})
	})
	fmt.Printf("%q %v\n", lines, err)
	// Output: ["100 late: false" "103 late: false" "90 late: true"] <nil>
}

func ExampleMaxSkew() {
	d := reprisetest.New(nil)
	defer d.Close()
	in, out := reprisetest.NewInput[time.Time](d), reprisetest.NewOutput[time.Time](d)

	job := stream.NewJob("clocks")
	var strays stream.Stream[time.Time]
	stream.From(job, "stamps", in).EventTime(time.Time.UTC, 0, stream.MaxSkew(time.Hour, &strays))
	strays.To("strays", out)

	d.Start(job)
	in.Send(d.Now(), d.Now().AddDate(10, 0, 0))
	fmt.Println(out.Records(), d.Err())
	// Output: [2040-01-01 00:00:00 +0000 UTC] <nil>
}

func ExampleIdleAfter() {
	d := reprisetest.New(nil)
	defer d.Close()
	in, out := reprisetest.NewSplitInput[int64](d, 2), reprisetest.NewOutput[int64](d)

	job := stream.NewJob("clicks")
	clicks := stream.From(job, "clicks", in).
		EventTime(func(second int64) time.Time { return time.Unix(second, 0) }, 0, stream.IdleAfter(time.Minute))
	counts := stream.Count(clicks.Window(stream.Tumbling(10*time.Second)), "count")
	stream.Map(counts, func(r stream.Result[struct{}, int64]) int64 { return r.Value }).To("counts", out)

	d.Start(job)
	in.Split(0).Send(1, 2, 15)
	fmt.Println("while the silent split counts:", out.Take())
	d.Advance(time.Minute)
	fmt.Println("once it is idle:", out.Take(), d.Err())
	// Output:
	// while the silent split counts: []
	// once it is idle: [2] <nil>
}
