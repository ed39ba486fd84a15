// The second stage of the tutorial approves payments up to a limit for each card.
package main

import (
	"fmt"
	"log"

	"github.com/reprise-stream/reprise/connector/host"
	"github.com/reprise-stream/reprise/examples/tutorial/server"
	"github.com/reprise-stream/reprise/stream"
)

const limitCents = 1000

func main() {
	job := stream.NewJob("state")
	payments := host.NewService[server.Payment, string](job, "payments")
	payments.Handle(approve)
	if err := server.Run(job, payments); err != nil {
		log.Fatal(err)
	}
}

func approve(payments stream.Stream[server.Payment]) stream.Stream[string] {
	spent := stream.NewValueState[int64]("spent")
	decide := func(c *stream.Context[string, string], p server.Payment) error {
		before, _ := spent.Get(c)
		left := limitCents - before
		if p.Cents > left {
			c.Emit(fmt.Sprintf("declined, %d left", left))
			return nil
		}
		spent.Set(c, before+p.Cents)
		c.Emit(fmt.Sprintf("approved, %d left", left-p.Cents))
		return nil
	}
	byCard := stream.KeyBy(payments, func(p server.Payment) string { return p.Card })
	return stream.Process(byCard, "decide", decide, spent)
}
