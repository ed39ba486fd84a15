package hosted

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/reprise-stream/reprise/internal/sched"
)

type stoppedClock struct {
	sched.Runtime
	now time.Duration
}

func (c stoppedClock) Elapsed() time.Duration { return c.now }

func TestOnlyTheFirstLoadOfAYoungStandbyCanWait(t *testing.T) {
	canWait := func(age time.Duration, standsBy, loaded bool) bool {
		s := &replica{cfg: &Config{Runtime: stoppedClock{now: time.Hour + age}}, born: time.Hour}
		s.standsBy.Store(standsBy)
		s.loaded.Store(loaded)
		return s.canWait()
	}
	assert.True(t, canWait(patience-1, true, false))
	assert.False(t, canWait(patience, true, false), "it must get warm")
	assert.False(t, canWait(0, false, false), "its task waits for it")
	assert.False(t, canWait(0, true, true), "it must keep up with the checkpoints")
}
