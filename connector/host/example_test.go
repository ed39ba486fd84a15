package host_test

import (
	"context"
	"fmt"
	"log"
	"strings"
	"time"

	"github.com/reprise-stream/reprise"
	"github.com/reprise-stream/reprise/connector/host"
	"github.com/reprise-stream/reprise/stream"
)

func ExampleInput() {
	ctx, job := context.Background(), stream.NewJob("shout")
	words := host.NewInput[string](job, "words")
	stream.Map(words.Stream(), strings.ToUpper).To("print", host.Callback(func(_ context.Context, _ string, word string) error {
		fmt.Println(word)
		return nil
	})).CommitImmediately()

	execution, err := reprise.Start(ctx, job, reprise.DefaultConfig())
	if err != nil {
		log.Fatal(err)
	}
	// The second push of number 1 is a retry, and changes nothing.
	for _, number := range []uint64{0, 1, 1} {
		if err := words.Producer("greeter").Push(ctx, number, []string{"hello", "world"}[number]); err != nil {
			log.Fatal(err)
		}
	}
	fmt.Println(words.End(ctx), execution.Wait())
	// Output:
	// HELLO
	// WORLD
	// <nil> <nil>
}

func ExampleService() {
	job := stream.NewJob("tickets")
	tickets := host.NewService[string, int](job, "tickets", host.RememberFor(time.Hour))
	tickets.Handle(func(queues stream.Stream[string]) stream.Stream[int] {
		last := stream.NewValueState[int]("last")
		return stream.Process(stream.KeyBy(queues, strings.ToLower), "draw", func(c *stream.Context[string, int], _ string) error {
			number := last.Edit(c)
			*number++
			c.Emit(*number)
			return nil
		}, last)
	})

	cfg := reprise.DefaultConfig()
	cfg.TemporaryState = true // A real service keeps its state.
	err := reprise.Serve(context.Background(), job, cfg, func(ctx context.Context, _ *reprise.Execution) error {
		for _, customer := range []string{"ada", "bob", "ada"} {
			fmt.Println(tickets.Call(ctx, "bakery", host.IdempotencyKey(customer)))
		}
		return nil
	})
	fmt.Println(err)
	// Output:
	// 1 <nil>
	// 2 <nil>
	// 1 <nil>
	// <nil>
}
