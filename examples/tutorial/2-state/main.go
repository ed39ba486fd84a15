// The second stage of the tutorial approves payments up to a limit for each card.
package main

import (
	"fmt"
	"log"

	"github.com/reprise-stream/reprise/connector/host"
	"github.com/reprise-stream/reprise/examples/tutorial/server"
	"github.com/reprise-stream/reprise/stream"
)

type (
	request = host.Message[server.Payment]
	reply   = host.Message[string]
)

const limitCents = 1000

func main() {
	job := stream.NewJob("state")
	payments := host.NewService[server.Payment, string](job, "payments")

	spent := stream.NewValueState[int64]("spent")
	decide := func(c *stream.Context[string, reply], r request) error {
		before, _ := spent.Get(c)
		left := limitCents - before
		if r.Value.Cents > left {
			c.Emit(reply{ID: r.ID, Value: fmt.Sprintf("declined, %d left", left)})
			return nil
		}
		spent.Set(c, before+r.Value.Cents)
		c.Emit(reply{ID: r.ID, Value: fmt.Sprintf("approved, %d left", left-r.Value.Cents)})
		return nil
	}
	byCard := stream.KeyBy(payments.Requests(), func(r request) string { return r.Value.Card })
	payments.Reply(stream.Process(byCard, "decide", decide, spent))

	if err := server.Run(job, payments); err != nil {
		log.Fatal(err)
	}
}
