// Fraud is a web service that approves payments, with a job inside it.
package main

import (
	"context"
	"errors"
	"flag"
	"log"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/reprise-stream/reprise"
	"github.com/reprise-stream/reprise/config"
	"github.com/reprise-stream/reprise/connector/host"
	"github.com/reprise-stream/reprise/stream"
)

func main() {
	listen := flag.String("listen", "127.0.0.1:8080", "the `address` to serve on")
	scorerURL := flag.String("scorer", "", "the scorer's `URL` (default: a mock in this process)")
	sources := config.Flags(flag.CommandLine)
	flag.Parse()

	defaults := reprise.DefaultConfig()
	defaults.Logger = slog.Default()
	cfg, err := sources.Load(defaults)
	if err != nil {
		log.Fatal(err)
	}
	listener, err := net.Listen("tcp", *listen)
	if err != nil {
		log.Fatal(err)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err = serve(ctx, listener, scorer(*scorerURL), cfg)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

// serve returns when ctx ends or the job fails.
func serve(ctx context.Context, listener net.Listener, model scorer, cfg reprise.Config) error {
	if model == "" {
		mock := httptest.NewServer(http.HandlerFunc(mockScorer))
		defer mock.Close()
		model = scorer(mock.URL)
	}
	job := stream.NewJob("fraud")
	payments := host.NewService[payment, decision](job, "payments")
	payments.Reply(decide(payments.Requests(), model.score))

	// The job outlasts ctx, to answer the requests that are under way.
	running, err := reprise.Start(context.WithoutCancel(ctx), job, cfg)
	if err != nil {
		return err
	}
	server := &http.Server{Handler: routes(payments, running.Engine()), ReadTimeout: 10 * time.Second}
	slog.Info("serving", "dashboard", "http://"+listener.Addr().String()+"/reprise/")

	failed := make(chan error, 2)
	go func() { failed <- running.Wait() }()
	go func() { failed <- server.Serve(listener) }()
	select {
	case err = <-failed:
	case <-ctx.Done():
	}
	return errors.Join(err, server.Shutdown(context.WithoutCancel(ctx)), running.Close())
}
