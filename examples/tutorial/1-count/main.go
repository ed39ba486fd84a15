// The first stage of the tutorial counts the payments of each card.
package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"

	"github.com/reprise-stream/reprise"
	"github.com/reprise-stream/reprise/connector/host"
	"github.com/reprise-stream/reprise/stream"
)

type payment struct {
	Card  string
	Cents int64
}

func printCount(_ context.Context, _ string, count stream.Result[string, int64]) error {
	_, err := fmt.Println("payments of", count.Key, "so far:", count.Value)
	return err
}

func main() {
	address := flag.String("listen", "127.0.0.1:8080", "the `address` to serve on")
	flag.Parse()

	job := stream.NewJob("count")
	payments := host.NewInput[payment](job, "payments")
	byCard := stream.KeyBy(payments.Stream(), func(p payment) string { return p.Card })
	counts := stream.Count(byCard.Running(), "count")
	counts.To("print", host.Callback(printCount)).CommitImmediately()

	if _, err := reprise.Start(context.Background(), job, reprise.DefaultConfig()); err != nil {
		log.Fatal(err)
	}

	http.HandleFunc("POST /payments", func(w http.ResponseWriter, r *http.Request) {
		var p payment
		if err := json.NewDecoder(r.Body).Decode(&p); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
		} else if err := payments.Push(r.Context(), p); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		}
	})
	listener, err := net.Listen("tcp", *address)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("listening on", listener.Addr())
	log.Fatal(http.Serve(listener, nil))
}
