// The third stage of the tutorial also sums up each card's approved payments by the minute.
package main

import (
	"fmt"
	"log"
	"time"

	"github.com/reprise-stream/reprise/connector/file"
	"github.com/reprise-stream/reprise/connector/host"
	"github.com/reprise-stream/reprise/examples/tutorial/server"
	"github.com/reprise-stream/reprise/stream"
	"github.com/reprise-stream/reprise/stream/agg"
)

const limitCents = 1000

func main() {
	job := stream.NewJob("windows")
	payments := host.NewService[server.Payment, string](job, "payments")
	payments.Handle(approve)
	if err := server.Run(job, payments); err != nil {
		log.Fatal(err)
	}
}

func approve(payments stream.Stream[server.Payment]) stream.Stream[string] {
	dated := payments.EventTime(func(p server.Payment) time.Time { return p.At }, 5*time.Second)

	spent := stream.NewValueState[int64]("spent")
	approved := stream.NewSideOutput[server.Payment]()
	decide := func(c *stream.Context[string, string], p server.Payment) error {
		before, _ := spent.Get(c)
		left := limitCents - before
		if p.Cents > left {
			c.Emit(fmt.Sprintf("declined, %d left", left))
			return nil
		}
		spent.Set(c, before+p.Cents)
		approved.Emit(c, p)
		c.Emit(fmt.Sprintf("approved, %d left", left-p.Cents))
		return nil
	}
	byCard := stream.KeyBy(dated, func(p server.Payment) string { return p.Card })
	replies := stream.Process(byCard, "decide", decide, spent, approved)
	writeTotals(approved.Stream())
	return replies
}

func writeTotals(approved stream.Stream[server.Payment]) {
	byCard := stream.KeyBy(approved, func(p server.Payment) string { return p.Card })
	cents := agg.Sum(func(p server.Payment) int64 { return p.Cents })
	totals := stream.Aggregate(byCard.Window(stream.Tumbling(time.Minute)), "total", cents)
	totals.To("totals", file.Sink[stream.Result[string, int64]]("totals")).CommitImmediately()
}
