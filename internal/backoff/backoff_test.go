package backoff_test

import (
	"context"
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/reprise-stream/reprise/internal/backoff"
)

func TestDelayDoublesUpToTheLimit(t *testing.T) {
	for n, want := range map[int]time.Duration{-1: 3, 0: 3, 1: 6, 2: 12, 3: 20, 63: 20, math.MaxInt: 20} {
		assert.Equal(t, want, backoff.Delay(3, 20, n), "n=%d", n)
	}
	assert.Zero(t, backoff.Delay(0, 20, math.MaxInt))
	assert.Equal(t, time.Duration(20), backoff.Delay(30, 20, 0))
}

func TestSleepEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		assert.True(t, backoff.Sleep(ctx, time.Second))
		assert.False(t, backoff.Sleep(ctx, time.Hour))
	})
}
