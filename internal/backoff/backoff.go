// Package backoff spaces out the attempts at something that keeps failing.
package backoff

import (
	"context"
	"time"
)

// Delay returns first, doubled n times, but at most limit. It reads no clock, so code
// that the simulator runs may call it.
func Delay(first, limit time.Duration, n int) time.Duration {
	n = max(n, 0)
	if first > limit>>n {
		return limit
	}
	return first << n
}

// Sleep waits on the real clock. It reports false if ctx ends first.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
