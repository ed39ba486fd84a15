// Package server is the web server that the tutorial's stages share, from the second on.
package server

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/reprise-stream/reprise"
	"github.com/reprise-stream/reprise/admin"
	"github.com/reprise-stream/reprise/config"
	"github.com/reprise-stream/reprise/connector/host"
	"github.com/reprise-stream/reprise/stream"
)

// A Payment is the body of a request.
type Payment struct {
	ID    string
	Card  string
	Cents int64
	At    time.Time
}

// Run starts the job and serves its payments, until the job fails or the process is told to end.
func Run(job *stream.Job, payments *host.Service[Payment, string]) error {
	address := flag.String("listen", "127.0.0.1:8080", "the `address` to serve on")
	settings := config.Flags(flag.CommandLine)
	flag.Parse()
	cfg, err := settings.Load(reprise.DefaultConfig())
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", *address)
	if err != nil {
		return err
	}

	// The end of this context closes the job in an orderly way.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	return reprise.Serve(ctx, job, cfg, func(ctx context.Context, execution *reprise.Execution) error {
		mux := http.NewServeMux()
		mux.Handle("POST /payments", pay(payments))
		mux.Handle("/reprise/", http.StripPrefix("/reprise", admin.Handler(execution.Engine())))
		fmt.Println("listening on", listener.Addr())
		return admin.Serve(ctx, listener, mux)
	})
}

func pay(payments *host.Service[Payment, string]) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		// A record that the job cannot handle would end it, so bad requests stop here.
		now := time.Now()
		p := Payment{At: now}
		err := json.NewDecoder(r.Body).Decode(&p)
		if err != nil || p.Cents <= 0 || p.At.Year() < 2000 || p.At.After(now.Add(time.Minute)) {
			http.Error(w, "a payment needs positive cents, and a time from 2000 until now", http.StatusBadRequest)
			return
		}
		var options []host.CallOption
		if p.ID != "" {
			options = append(options, host.IdempotencyKey(p.ID))
		}
		reply, err := payments.Call(r.Context(), p, options...)
		if err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		_, _ = fmt.Fprintln(w, reply)
	}
}
