package hosted

import (
	"context"
	"log/slog"
	"sync/atomic"
)

// lastWarning keeps the error of a task's last warning. A sink that waits for its server
// returns no error, so that is the only word on why it commits nothing.
type lastWarning struct {
	slog.Handler
	text *atomic.Pointer[string]
}

func (h lastWarning) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn || h.Handler.Enabled(ctx, level)
}

func (h lastWarning) Handle(ctx context.Context, record slog.Record) error {
	for attr := range record.Attrs {
		if attr.Key == "error" && record.Level >= slog.LevelWarn {
			h.text.Store(new(record.Message + ": " + attr.Value.String()))
		}
	}
	if !h.Handler.Enabled(ctx, record.Level) {
		return nil
	}
	return h.Handler.Handle(ctx, record)
}

func (h lastWarning) WithAttrs(attrs []slog.Attr) slog.Handler {
	return lastWarning{h.Handler.WithAttrs(attrs), h.text}
}

func (h lastWarning) WithGroup(name string) slog.Handler {
	return lastWarning{h.Handler.WithGroup(name), h.text}
}
