package coordinator

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/reprise-stream/reprise/internal/cluster/protocol"
	"github.com/reprise-stream/reprise/internal/sched"
)

func TestAPollFollowsAnotherHoweverLongThatTook(t *testing.T) {
	const interval = time.Second
	for _, took := range []time.Duration{interval / 4, interval, 3 * interval} {
		c, answering := &Coordinator{stored: &protocol.View{Completed: 1}, wanted: &protocol.View{}}, &worker{}
		c.cfg.Settings.CheckpointInterval, c.workers = interval, map[protocol.ID]*worker{1: answering}
		c.tasks = make([]taskState, 1)
		c.tasks[0].Unchanged = 1
		advance := func(by time.Duration) {
			c.now, c.effects = c.now+by, Effects{Wait: sched.Forever}
			c.beginWhenDue()
		}
		advance(interval)
		answering.poll = c.Orders().Poll
		advance(took)
		if c.effects.Wait != sched.Forever {
			advance(c.effects.Wait)
		}
		assert.EqualValues(t, 2, c.Orders().Poll, "after a poll of %v", took)
		assert.Equal(t, interval+max(interval, took), c.now)
	}
}
