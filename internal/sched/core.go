package sched

import (
	"time"

	"github.com/reprise-stream/reprise/internal/backoff"
)

const (
	// A yield that takes longer than longWait has let another thread compute.
	longWait = 2 * slice
	// Each long wait adds to a score, and each other yield takes from it. So it reaches
	// crowded if more than one in fifty are long. Beside an HTTP client, one in 250 is.
	longScore, crowded = 50, 400
	// The core is then kept for a time, which doubles for as long as the score does not fall to 0.
	firstHold, longestHold = 10 * time.Millisecond, 2 * time.Second
)

// coreYields decides whether a yield also offers the core to the kernel. That is for the threads
// which have woken on it, of the host or of its clients, and which would wait for milliseconds.
// But where other threads only compute, it gives the engine's turn away or switches for nothing.
type coreYields struct {
	heldUntil    time.Duration
	score, holds int
}

func (c *coreYields) gives(now time.Duration) bool { return now >= c.heldUntil }

// waited follows a yield.
func (c *coreYields) waited(from, to time.Duration) {
	if to-from > longWait {
		c.score += longScore
	} else {
		c.score = max(c.score-1, 0)
	}
	switch {
	case c.score == 0:
		c.holds = 0
	case c.score >= crowded:
		c.heldUntil = to + backoff.Delay(firstHold, longestHold, c.holds)
		c.score, c.holds = crowded-longScore, c.holds+1
	}
}
