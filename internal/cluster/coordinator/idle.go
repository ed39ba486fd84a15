package coordinator

import (
	"time"

	"github.com/reprise-stream/reprise/internal/cluster/protocol"
)

// A checkpoint of a job that has done nothing would only store the last one again. So the
// coordinator polls the workers instead. If every task is still as it was, the last checkpoint
// stands for the new one, and an idle job writes nothing.
type idleness struct {
	poll uint64
	// polling says that the last poll, of the time polledAt, is not over.
	polling  bool
	polledAt time.Duration
}

// unchanged goes by reports that may be a heartbeat old.
func (c *Coordinator) unchanged() bool {
	last := c.stored.Completed
	return last != 0 && c.everyTask(func(t *taskState) bool { return t.Unchanged == last && t.streak.failures == 0 })
}

func (c *Coordinator) pollWorkers() {
	if !c.polling {
		c.poll, c.polling, c.polledAt = c.poll+1, true, c.now
	}
	for _, w := range c.workers {
		if w.poll != c.poll {
			return
		}
	}
	c.polling, c.lastTrigger = false, c.polledAt
	c.sealed = protocol.Checkpoint{Epoch: c.stored.Completed, Began: c.polledAt, Latency: c.now - c.polledAt}
	c.noteCheckpoint(c.stored.Completed)
	c.beginWhenDue() // The next is due already if this one took the whole interval.
}
