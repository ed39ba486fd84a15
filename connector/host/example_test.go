package host_test

import (
	"context"
	"fmt"
	"log"
	"strings"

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
	ctx, job := context.Background(), stream.NewJob("lengths")
	length := host.NewService[string, int](job, "length")
	length.Reply(stream.Map(length.Requests(), func(m host.Message[string]) host.Message[int] {
		return host.Message[int]{ID: m.ID, Value: len(m.Value)}
	}))

	cfg := reprise.DefaultConfig()
	cfg.TemporaryState = true // A real service keeps its state.
	execution, err := reprise.Start(ctx, job, cfg)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(length.Call(ctx, "reprise"))
	fmt.Println(execution.Close())
	// Output:
	// 7 <nil>
	// <nil>
}
