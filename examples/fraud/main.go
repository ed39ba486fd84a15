// Fraud is a web service that approves payments, with a job inside it.
package main

import (
	"context"
	"flag"
	"log"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/signal"
	"syscall"

	"github.com/reprise-stream/reprise"
	"github.com/reprise-stream/reprise/admin"
	"github.com/reprise-stream/reprise/config"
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
	s := newService(model.score)
	return reprise.Serve(ctx, s.job, cfg, func(ctx context.Context, running *reprise.Execution) error {
		slog.Info("serving", "dashboard", "http://"+listener.Addr().String()+"/reprise/")
		return admin.Serve(ctx, listener, s.routes(running.Engine()))
	})
}
