package engine_test

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/reprise-stream/reprise"
	"github.com/reprise-stream/reprise/internal/storage/checkpoint"
	"github.com/reprise-stream/reprise/internal/storage/disk"
	"github.com/reprise-stream/reprise/stream"
)

// A fullStore takes no parts while it is full.
type fullStore struct {
	checkpoint.Objects
	full *atomic.Bool
}

func (s fullStore) Put(name string, write func(io.Writer) error) error {
	if s.full.Load() {
		return errors.New("no room")
	}
	return s.Objects.Put(name, write)
}

// A retryingTarget rides its server's outage out, as the connectors do.
type retryingTarget struct {
	*appendTarget
	down *atomic.Bool
	ctx  context.Context
	log  *slog.Logger
}

func (l retryingTarget) Open(ctx context.Context, instance stream.Instance) (stream.Writer[string], error) {
	l.ctx, l.log = ctx, instance.Logger
	return stream.Appending[string](l), nil
}

func (l retryingTarget) Append(t stream.Tranche) error {
	if l.down.Load() {
		l.log.Warn("waiting for the target", "error", errors.New("no route"))
	}
	for l.down.Load() && l.ctx.Err() == nil {
		time.Sleep(time.Millisecond)
	}
	return l.appendTarget.Append(t)
}

func TestProblemsShowInTheStatusAndInTheDefaultLog(t *testing.T) {
	for summary, cause := range map[string]string{"checkpoints are failing": "no room", "is not committing its output": "no route"} {
		t.Run(summary, func(t *testing.T) {
			var full, down atomic.Bool
			broken := map[string]*atomic.Bool{"no room": &full, "no route": &down}[cause]
			broken.Store(true)
			cfg := smallConfig(t)
			log := logOf(&cfg)
			defer slog.SetDefault(slog.Default())
			slog.SetDefault(cfg.Logger)
			cfg.Logger, cfg.CheckpointInterval, cfg.FailureTimeout = nil, 10*time.Millisecond, 100*time.Millisecond
			store := fullStore{checkpoint.Folder(disk.OS, cfg.StateDir), &full}
			cfg.Checkpoints = checkpoint.NewDriver("full", func(context.Context) (checkpoint.Objects, func(), error) { return store, func() {}, nil })
			job := stream.NewJob("retrying")
			stream.Map(stream.From(job, "numbers", openSource(5)), spell).To("out", retryingTarget{appendTarget: newAppendTarget(), down: &down})
			x := launch(t, job, cfg)

			var found reprise.Problem
			waitFor(t, "the problem", func() bool {
				for _, found = range x.Status().Problems {
					if strings.Contains(found.Summary, summary) && strings.Contains(found.Cause, cause) {
						return true
					}
				}
				return false
			})
			assert.WithinDuration(t, time.Now(), found.Since, time.Minute)
			if broken == &full {
				assert.Equal(t, cfg.CheckpointPatience, found.Deadline.Sub(found.Since))
			} else {
				assert.Zero(t, found.Deadline)
			}
			log.await(t, summary)
			assert.Zero(t, log.count("level=INFO"))

			broken.Store(false)
			waitFor(t, "its end", func() bool { return len(x.Status().Problems) == 0 })
		})
	}
}
