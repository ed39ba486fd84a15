package runner

import (
	"context"
	"log/slog"

	"github.com/reprise-stream/reprise/internal/settings"
)

func loggerOf(cfg settings.Settings) *slog.Logger {
	if cfg.Logger != nil {
		return cfg.Logger
	}
	return slog.New(warnings{slog.Default().Handler()})
}

// warnings passes on only what a host that has asked for no log must still see.
type warnings struct{ slog.Handler }

func (w warnings) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn && w.Handler.Enabled(ctx, level)
}

func (w warnings) WithAttrs(attrs []slog.Attr) slog.Handler {
	return warnings{w.Handler.WithAttrs(attrs)}
}
func (w warnings) WithGroup(name string) slog.Handler { return warnings{w.Handler.WithGroup(name)} }
