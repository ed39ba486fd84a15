package harness

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"time"

	"github.com/reprise-stream/reprise"
	"github.com/reprise-stream/reprise/admin"
	"github.com/reprise-stream/reprise/internal/testutil/cli"
	"github.com/reprise-stream/reprise/metrics"
)

// listen opens the port for a dashboard.
func listen(addr string) (net.Listener, error) {
	host, port, err := net.SplitHostPort(addr)
	if err != nil {
		return nil, cli.Usagef("--listen %s: write it as HOST:PORT, such as 127.0.0.1:8080", addr)
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port))
	if err != nil {
		return nil, fmt.Errorf("--listen: %w", err)
	}
	return listener, nil
}

// servePages returns when the listener is closed.
func servePages(listener net.Listener, pages http.Handler) {
	server := http.Server{Handler: pages, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute}
	_ = server.Serve(listener)
}

func pagesOf(engine *reprise.Engine) http.Handler {
	pages := http.NewServeMux()
	pages.Handle("/", admin.Handler(engine))
	pages.Handle("GET /metrics", metrics.Handler(engine))
	return pages
}

// proxyTo serves the pages of the first worker that answers, so they outlive any one.
func proxyTo(addrs func() []string) http.Handler {
	return &httputil.ReverseProxy{
		// The Host header stays as it is, for the worker to check.
		Rewrite:   func(r *httputil.ProxyRequest) { r.Out.URL.Scheme = "http" },
		Transport: &firstToAnswer{addrs, http.Transport{ResponseHeaderTimeout: 5 * time.Second, IdleConnTimeout: 10 * time.Second}},
		ErrorLog:  log.New(io.Discard, "", 0),
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) {
			http.Error(w, "no worker answers yet", http.StatusServiceUnavailable)
		},
	}
}

type firstToAnswer struct {
	addrs     func() []string
	transport http.Transport
}

func (f *firstToAnswer) RoundTrip(request *http.Request) (response *http.Response, err error) {
	err = errors.New("there is no worker")
	for _, addr := range f.addrs() {
		try := request.Clone(request.Context())
		try.URL.Host = addr
		// A body can be sent only once.
		if response, err = f.transport.RoundTrip(try); err == nil || request.Body != nil {
			break
		}
	}
	return response, err
}
