package admin

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"
)

const (
	headerTimeout = 10 * time.Second
	// shutdownTimeout is below the 30 s that Kubernetes allows after SIGTERM, to leave time for the job.
	shutdownTimeout = 20 * time.Second
)

// Serve serves HTTP until ctx ends, and then gives the requests under way 20 s to finish. It
// closes the listener. It suits [reprise.Serve], for a [Handler] and for the host's own routes.
func Serve(ctx context.Context, listener net.Listener, handler http.Handler) error {
	server := &http.Server{Handler: handler, ReadHeaderTimeout: headerTimeout, ErrorLog: slog.NewLogLogger(slog.Default().Handler(), slog.LevelWarn)}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return errors.Join(err, server.Close())
	case <-ctx.Done():
	}
	finishing, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownTimeout)
	defer cancel()
	err := server.Shutdown(finishing)
	if ended := <-failed; !errors.Is(ended, http.ErrServerClosed) {
		return errors.Join(ended, server.Close())
	}
	if err != nil {
		return errors.Join(fmt.Errorf("requests were cut short: %w", err), server.Close())
	}
	return nil
}
