// Wordcount counts the words of a line that it pushes into a job.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"strings"

	"github.com/reprise-stream/reprise"
	"github.com/reprise-stream/reprise/connector/host"
	"github.com/reprise-stream/reprise/stream"
)

func main() {
	job := stream.NewJob("word-count")
	lines := host.NewInput[string](job, "lines")
	words := stream.FlatMap(lines.Stream(), func(line string, emit func(string)) {
		for word := range strings.FieldsSeq(line) {
			emit(word)
		}
	})
	counts := stream.Count(stream.KeyBy(words, strings.ToLower).Running().EmitFinal(), "count")
	counts.To("print", host.Callback(func(_ context.Context, _ string, word stream.Result[string, int64]) error {
		_, err := fmt.Println(word.Key, word.Value)
		return err
	}))

	ctx := context.Background()
	running, err := reprise.Start(ctx, job, reprise.DefaultConfig())
	if err == nil {
		err = errors.Join(lines.Push(ctx, "To be or not to be"), lines.End(ctx), running.Wait())
	}
	if err != nil {
		log.Fatal(err)
	}
}
