package sched

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// givenShare returns the share of a minute for which a core is offered, if every nth yield waits.
func givenShare(nth int, wait time.Duration) float64 {
	var c coreYields
	var given time.Duration
	for now, yields := time.Duration(0), 0; now < time.Minute; now += slice {
		if c.gives(now) {
			yields++
			waited := time.Microsecond
			if yields%nth == 0 {
				waited = wait
			}
			c.waited(now, now+waited)
			now, given = now+waited, given+waited+slice
		}
	}
	return float64(given) / float64(time.Minute)
}

func TestACoreIsGivenOnlyToThreadsThatSeldomWantIt(t *testing.T) {
	assert.InDelta(t, 1, givenShare(5, slice), 0.001, "a client")
	assert.InDelta(t, 1, givenShare(200, 4*slice), 0.001, "a client that is held up now and then")
	assert.Less(t, givenShare(20, 4*slice), 0.01, "another engine")
	assert.Less(t, givenShare(2, 3*time.Millisecond), 0.05, "a thread that only computes")
}
