// The last stage of the tutorial also asks each card's bank before it approves a payment.
package main

import (
	"context"
	"errors"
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

type checked struct {
	Request    request
	Authorized bool
}

// askBank stands in for a request over the network. The bank of one card is down.
func askBank(_ context.Context, r request) (checked, error) {
	fmt.Println("bank: asked about", r.Value.Cents, "cents of", r.Value.Card)
	if r.Value.Card == "eve" {
		return checked{}, errors.New("the bank does not answer")
	}
	return checked{Request: r, Authorized: true}, nil
}

func giveUp(r request, _ error) (checked, error) {
	return checked{Request: r, Authorized: false}, nil
}

func main() {
	job := stream.NewJob("call")
	payments := host.NewService[server.Payment, string](job, "payments")
	requests := payments.Requests().EventTime(func(r request) time.Time { return r.Value.At }, 5*time.Second)
	answers := stream.Call(requests, "bank", askBank,
		stream.Timeout(2*time.Second), stream.Retries(1, 10*time.Millisecond), stream.Fallback(giveUp))

	spent := stream.NewValueState[int64]("spent")
	approved := stream.NewSideOutput[server.Payment]()
	decide := func(c *stream.Context[string, reply], answer checked) error {
		r := answer.Request
		before, _ := spent.Get(c)
		left := limitCents - before
		if !answer.Authorized || r.Value.Cents > left {
			c.Emit(reply{ID: r.ID, Value: fmt.Sprintf("declined, %d left", left)})
			return nil
		}
		spent.Set(c, before+r.Value.Cents)
		approved.Emit(c, r.Value)
		c.Emit(reply{ID: r.ID, Value: fmt.Sprintf("approved, %d left", left-r.Value.Cents)})
		return nil
	}
	byCard := stream.KeyBy(answers, func(answer checked) string { return answer.Request.Value.Card })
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
