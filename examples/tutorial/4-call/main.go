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

const limitCents = 1000

type checked struct {
	Payment    server.Payment
	Authorized bool
}

// askBank stands in for a request over the network. The bank of one card is down.
func askBank(_ context.Context, p server.Payment) (checked, error) {
	fmt.Println("bank: asked about", p.Cents, "cents of", p.Card)
	if p.Card == "eve" {
		return checked{}, errors.New("the bank does not answer")
	}
	return checked{Payment: p, Authorized: true}, nil
}

func giveUp(p server.Payment, _ error) (checked, error) {
	return checked{Payment: p, Authorized: false}, nil
}

func main() {
	job := stream.NewJob("call")
	payments := host.NewService[server.Payment, string](job, "payments", host.RememberFor(24*time.Hour))
	payments.Handle(approve)
	if err := server.Run(job, payments); err != nil {
		log.Fatal(err)
	}
}

func approve(payments stream.Stream[server.Payment]) stream.Stream[string] {
	dated := payments.EventTime(func(p server.Payment) time.Time { return p.At }, 5*time.Second)
	answers := stream.Call(dated, "bank", askBank,
		stream.Timeout(2*time.Second), stream.Retries(1, 10*time.Millisecond), stream.Fallback(giveUp))

	spent := stream.NewValueState[int64]("spent")
	approved := stream.NewSideOutput[server.Payment]()
	decide := func(c *stream.Context[string, string], answer checked) error {
		p := answer.Payment
		before, _ := spent.Get(c)
		left := limitCents - before
		if !answer.Authorized || p.Cents > left {
			c.Emit(fmt.Sprintf("declined, %d left", left))
			return nil
		}
		spent.Set(c, before+p.Cents)
		approved.Emit(c, p)
		c.Emit(fmt.Sprintf("approved, %d left", left-p.Cents))
		return nil
	}
	byCard := stream.KeyBy(answers, func(answer checked) string { return answer.Payment.Card })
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
