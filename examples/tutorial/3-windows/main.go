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

type (
	request = host.Message[server.Payment]
	reply   = host.Message[string]
)

const limitCents = 1000

func main() {
	job := stream.NewJob("windows")
	payments := host.NewService[server.Payment, string](job, "payments")
	requests := payments.Requests().EventTime(func(r request) time.Time { return r.Value.At }, 5*time.Second)

	spent := stream.NewValueState[int64]("spent")
	approved := stream.NewSideOutput[server.Payment]()
	decide := func(c *stream.Context[string, reply], r request) error {
		before, _ := spent.Get(c)
		left := limitCents - before
		if r.Value.Cents > left {
			c.Emit(reply{ID: r.ID, Value: fmt.Sprintf("declined, %d left", left)})
			return nil
		}
		spent.Set(c, before+r.Value.Cents)
		approved.Emit(c, r.Value)
		c.Emit(reply{ID: r.ID, Value: fmt.Sprintf("approved, %d left", left-r.Value.Cents)})
		return nil
	}
	byCard := stream.KeyBy(requests, func(r request) string { return r.Value.Card })
	payments.Reply(stream.Process(byCard, "decide", decide, spent, approved))
	writeTotals(approved.Stream())

	if err := server.Run(job, payments); err != nil {
		log.Fatal(err)
	}
}

func writeTotals(approved stream.Stream[server.Payment]) {
	byCard := stream.KeyBy(approved, func(p server.Payment) string { return p.Card })
	cents := agg.Sum(func(p server.Payment) int64 { return p.Cents })
	totals := stream.Aggregate(byCard.Window(stream.Tumbling(time.Minute)), "total", cents)
	totals.To("totals", file.Sink[stream.Result[string, int64]]("totals")).CommitImmediately()
}
