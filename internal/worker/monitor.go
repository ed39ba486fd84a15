package worker

import (
	"context"
	"log/slog"
	"sync"
)

// A monitor is a lock whose holder may log. The log's handler is the host program's code, which
// may block or call the engine. So records wait, and are handled once the lock is free.
type monitor struct {
	sync.Mutex
	waiting []func()
}

func (m *monitor) Unlock() {
	waiting := m.waiting
	m.waiting = nil
	m.Mutex.Unlock()
	for _, handle := range waiting {
		handle()
	}
}

// logger returns one that may be used only under the lock.
func (m *monitor) logger(to *slog.Logger) *slog.Logger {
	return slog.New(deferredHandler{m, to.Handler})
}

type deferredHandler struct {
	monitor *monitor
	handler func() slog.Handler
}

func (h deferredHandler) Enabled(context.Context, slog.Level) bool { return true }

func (h deferredHandler) Handle(ctx context.Context, record slog.Record) error {
	record = record.Clone()
	h.monitor.waiting = append(h.monitor.waiting, func() {
		if to := h.handler(); to.Enabled(ctx, record.Level) {
			_ = to.Handle(ctx, record) // A slog.Logger ignores this too.
		}
	})
	return nil
}

func (h deferredHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return deferredHandler{h.monitor, func() slog.Handler { return h.handler().WithAttrs(attrs) }}
}

func (h deferredHandler) WithGroup(name string) slog.Handler {
	return deferredHandler{h.monitor, func() slog.Handler { return h.handler().WithGroup(name) }}
}
