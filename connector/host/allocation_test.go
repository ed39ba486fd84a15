// Under the race detector a sync.Pool drops items on purpose.
//go:build !race

package host_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/reprise-stream/reprise"
	"github.com/reprise-stream/reprise/connector/host"
)

func TestAPushAllocatesNothingOnItsWayToACallback(t *testing.T) {
	job, in := copying(host.Callback(func(context.Context, string, int) error { return nil }))
	cfg := config(t.TempDir())
	cfg.Memory = reprise.DefaultConfig().Memory
	start(t, job, cfg)
	assert.Zero(t, testing.AllocsPerRun(2000, func() {
		if err := in.Push(t.Context(), 1); err != nil {
			t.Fatal(err)
		}
	}))
}
