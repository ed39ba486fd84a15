package stream_test

import (
	"fmt"
	"time"

	"github.com/reprise-stream/reprise/reprisetest"
	"github.com/reprise-stream/reprise/stream"
	"github.com/reprise-stream/reprise/stream/agg"
)

// A reading is taken some minutes after noon.
type reading struct {
	Sensor          string
	Minute, Degrees int
}

type readings = stream.Keyed[string, reading]

func (r reading) sensor() string  { return r.Sensor }
func (r reading) time() time.Time { return noonPlus(r.Minute) }

func noonPlus(minutes int) time.Time { return time.Date(2030, 1, 1, 12, minutes, 0, 0, time.UTC) }

// showWindows runs steps on readings, with a watermark at the latest one.
func showWindows[V any](input []reading, build func(readings) stream.Stream[stream.Result[string, V]]) {
	results, err := reprisetest.Run(input, func(s stream.Stream[reading]) stream.Stream[stream.Result[string, V]] {
		return build(stream.KeyBy(s.EventTime(reading.time, 0), reading.sensor))
	})
	if err != nil {
		fmt.Println(err)
	}
	showResults(results)
}

func showResults[V any](results []stream.Result[string, V]) {
	for _, r := range results {
		fmt.Print(r.Key)
		if !r.End.IsZero() {
			fmt.Print(" ", r.Start.Format("15:04"), "-", r.End.Format("15:04"))
		}
		switch {
		case r.Retracted:
			fmt.Println(" retracted")
		case r.Final:
			fmt.Println(":", r.Value)
		default:
			fmt.Println(":", r.Value, "so far")
		}
	}
}

type readingCounts = stream.Stream[stream.Result[string, int64]]

var atticReadings = []reading{{"attic", 1, 18}, {"attic", 4, 22}, {"attic", 12, 21}}

func ExampleTumbling() {
	showWindows(atticReadings, func(r readings) readingCounts {
		return stream.Count(r.Window(stream.Tumbling(10*time.Minute)), "count")
	})
	// Output:
	// attic 12:00-12:10: 2
	// attic 12:10-12:20: 1
}

func ExampleHopping() {
	showWindows(atticReadings, func(r readings) readingCounts {
		return stream.Count(r.Window(stream.Hopping(20*time.Minute, 10*time.Minute)), "count")
	})
	// Output:
	// attic 11:50-12:10: 2
	// attic 12:00-12:20: 3
	// attic 12:10-12:30: 1
}

func ExampleSliding() {
	showWindows(atticReadings, func(r readings) readingCounts {
		return stream.Count(r.Window(stream.Sliding(5*time.Minute)), "count")
	})
	// Output:
	// attic 11:56-12:01: 1
	// attic 11:59-12:04: 2
	// attic 12:01-12:06: 1
	// attic 12:07-12:12: 1
}

func ExampleSession() {
	showWindows(atticReadings, func(r readings) readingCounts {
		return stream.Count(r.Window(stream.Session(5*time.Minute)), "count")
	})
	// Output:
	// attic 12:01-12:09: 2
	// attic 12:12-12:17: 1
}

func ExampleDays() {
	fiji := time.FixedZone("Fiji", 12*60*60) // its midnight is noon in UTC
	beach := []reading{{"beach", -2, 27}, {"beach", -1, 27}, {"beach", 0, 26}}
	fmt.Println(reprisetest.Run(beach, func(s stream.Stream[reading]) stream.Stream[string] {
		daily := stream.Count(stream.KeyBy(s.EventTime(reading.time, 0), reading.sensor).Window(stream.Days(fiji)), "count")
		return stream.Map(daily, func(r stream.Result[string, int64]) string {
			return fmt.Sprint(r.Start.In(fiji).Format(time.DateOnly), ":", r.Value)
		})
	}))
	// Output: [2030-01-01:2 2030-01-02:1] <nil>
}

func ExampleCounting() {
	showWindows(atticReadings, func(r readings) stream.Stream[stream.Result[string, float64]] {
		return stream.Aggregate(r.Window(stream.Counting(2)), "mean", agg.Mean(func(r reading) int { return r.Degrees }))
	})
	// Output:
	// attic: 20
	// attic: 21
}

func ExampleKeyed_Running() {
	showWindows(atticReadings, func(r readings) readingCounts { return stream.Count(r.Running(), "count") })
	// Output:
	// attic: 1 so far
	// attic: 2 so far
	// attic: 3 so far
}

func ExampleStream_Window() {
	sums, err := reprisetest.Run([]int{1, 2, 3, 4, 5, 6}, func(numbers stream.Stream[int]) stream.Stream[int] {
		sums := stream.Reduce(numbers.Window(stream.Counting(3)), "sum", func(a, b int) int { return a + b })
		return stream.Map(sums, func(r stream.Result[struct{}, int]) int { return r.Value })
	})
	fmt.Println(sums, err)
	// Output: [6 15] <nil>
}

func ExampleCount() {
	showWindows([]reading{{"attic", 1, 18}, {"porch", 2, 9}, {"attic", 3, 19}}, func(r readings) readingCounts {
		return stream.Count(r.Window(stream.Tumbling(time.Hour)), "count")
	})
	// Unordered output:
	// attic 12:00-13:00: 2
	// porch 12:00-13:00: 1
}

func ExampleAggregate() {
	showWindows(atticReadings, func(r readings) stream.Stream[stream.Result[string, int]] {
		return stream.Aggregate(r.Window(stream.Tumbling(time.Hour)), "warmest", agg.Max(func(r reading) int { return r.Degrees }))
	})
	// Output: attic 12:00-13:00: 22
}

func ExampleFold() {
	showWindows(atticReadings, func(r readings) stream.Stream[stream.Result[string, []int]] {
		return stream.Fold(r.Window(stream.Tumbling(time.Hour)), "all", func(all []int, r reading) []int { return append(all, r.Degrees) })
	})
	// Output: attic 12:00-13:00: [18 22 21]
}

func ExampleReduce() {
	showWindows(atticReadings, func(r readings) stream.Stream[stream.Result[string, reading]] {
		return stream.Reduce(r.Window(stream.Tumbling(time.Hour)), "warmest", func(a, b reading) reading {
			if b.Degrees > a.Degrees {
				return b
			}
			return a
		})
	})
	// Output: attic 12:00-13:00: {attic 4 22}
}

func ExampleWindowed_Grace() {
	outOfOrder := []reading{{"attic", 1, 18}, {"attic", 12, 21}, {"attic", 4, 22}}
	showWindows(outOfOrder, func(r readings) readingCounts {
		return stream.Count(r.Window(stream.Tumbling(10*time.Minute)).Grace(5*time.Minute), "count")
	})
	// Output:
	// attic 12:00-12:10: 2
	// attic 12:10-12:20: 1
}

func ExampleWindowed_Late() {
	outOfOrder := []reading{{"attic", 1, 18}, {"attic", 12, 21}, {"attic", 4, 22}}
	fmt.Println(reprisetest.Run(outOfOrder, func(s stream.Stream[reading]) (late stream.Stream[reading]) {
		bySensor := stream.KeyBy(s.EventTime(reading.time, 0), reading.sensor)
		stream.Count(bySensor.Window(stream.Tumbling(10*time.Minute)).Late(&late), "count")
		return late
	}))
	// Output: [{attic 4 22}] <nil>
}

func ExampleWindowed_EmitRevisions() {
	// The last reading bridges two sessions.
	showWindows([]reading{{"attic", 0, 18}, {"attic", 8, 21}, {"attic", 4, 22}}, func(r readings) readingCounts {
		return stream.Count(r.Window(stream.Session(5*time.Minute)).Grace(time.Hour).EmitRevisions(), "count")
	})
	// Output:
	// attic 12:00-12:05: 1 so far
	// attic 12:08-12:13: 1 so far
	// attic 12:00-12:05 retracted
	// attic 12:08-12:13 retracted
	// attic 12:00-12:13: 3 so far
	// attic 12:00-12:13: 3
}

func ExampleWindowed_EmitFinal() {
	showWindows(atticReadings, func(r readings) readingCounts { return stream.Count(r.Running().EmitFinal(), "count") })
	// Output: attic: 3
}

func ExampleWindowed_EmitEvery() {
	d, job := reprisetest.New(nil), stream.NewJob("example")
	in, out := reprisetest.NewInput[reading](d), reprisetest.NewOutput[stream.Result[string, int64]](d)
	bySensor := stream.KeyBy(stream.From(job, "readings", in), reading.sensor)
	stream.Count(bySensor.Running().EmitEvery(time.Second), "count").To("counts", out)

	d.Start(job)
	in.Send(atticReadings...)
	d.Advance(time.Second)
	showResults(out.Take())
	fmt.Println(d.Err(), d.Close())
	// Output:
	// attic: 3 so far
	// <nil> <nil>
}

func ExampleWindowed_ProcessingTime() {
	d, job := reprisetest.New(nil), stream.NewJob("example")
	in, out := reprisetest.NewInput[reading](d), reprisetest.NewOutput[stream.Result[string, int64]](d)
	bySensor := stream.KeyBy(stream.From(job, "readings", in), reading.sensor)
	stream.Count(bySensor.Window(stream.Tumbling(time.Minute)).ProcessingTime(), "count").To("counts", out)

	d.Start(job) // at midnight
	in.Send(atticReadings...)
	d.Advance(time.Minute)
	showResults(out.Take())
	fmt.Println(d.Err(), d.Close())
	// Output:
	// attic 00:00-00:01: 3
	// <nil> <nil>
}

func ExampleAggregateInPlace() {
	type histogram [4]int // by tens of degrees
	showWindows([]reading{{"roof", 1, 12}, {"roof", 2, 31}, {"roof", 3, 17}}, func(r readings) stream.Stream[stream.Result[string, histogram]] {
		return stream.AggregateInPlace(r.Window(stream.Tumbling(time.Hour)), "histogram", agg.InPlace[reading, histogram, histogram]{
			Add:    func(h *histogram, r *reading) { h[r.Degrees/10]++ },
			Result: func(h histogram) histogram { return h },
		})
	})
	// Output: roof 12:00-13:00: [0 2 0 1]
}
