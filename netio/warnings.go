package netio

import (
	"errors"
	"log/slog"
	"net"
	"sync"
	"time"
)

const (
	// warnEvery is how often the same warning is repeated.
	warnEvery = time.Minute
	// warnHosts is how many hosts are told apart in that time, for each kind.
	warnHosts = 16
)

// warnings logs what peers can cause at any rate. Each kind of mismatch is counted
// apart, so that noise on the port hides none.
type warnings struct {
	logger *slog.Logger
	now    func() time.Time

	mu    sync.Mutex
	kinds map[warningKind]*warned
}

type warningKind struct{ message, about string }

type warned struct {
	since time.Time
	hosts map[string]bool
	// omitted counts the warnings since the last one that was logged.
	omitted int
}

func newWarnings(logger *slog.Logger) *warnings {
	return &warnings{logger: logger, now: time.Now, kinds: map[warningKind]*warned{}}
}

// warn takes a constant message, and a peer's address if there is one.
func (w *warnings) warn(message, peer string, err error) {
	m, _ := errors.AsType[mismatch](err)
	host, _, _ := net.SplitHostPort(peer)
	omitted, due := w.count(warningKind{message, m.about}, host)
	if !due {
		return
	}
	logger := w.logger
	if peer != "" {
		logger = logger.With("peer", peer)
	}
	if omitted > 0 {
		logger = logger.With("omitted", omitted)
	}
	logger.Warn(message, "error", err)
}

func (w *warnings) count(kind warningKind, host string) (omitted int, due bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	k := w.kinds[kind]
	if k == nil {
		k = &warned{}
		w.kinds[kind] = k
	}
	if now := w.now(); now.Sub(k.since) >= warnEvery {
		k.since, k.hosts = now, map[string]bool{}
	}
	if k.hosts[host] || len(k.hosts) == warnHosts {
		k.omitted++
		return 0, false
	}
	k.hosts[host] = true
	omitted, k.omitted = k.omitted, 0
	return omitted, true
}
