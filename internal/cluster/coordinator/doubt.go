package coordinator

import (
	"fmt"

	"github.com/reprise-stream/reprise/internal/settings"
)

// replayFailed rolls the job back. If that was what it was doing, the journals would only
// lead to the same place again. Their pushes are then fed anew, and the sinks compare what
// comes of that with their marks.
func (c *Coordinator) replayFailed(id int, why string) {
	v := c.wanted
	switch {
	case v.Tasks[id].Incarnation != v.Generation || len(v.OutputCommit.Lost) == 0 || c.allLive():
		c.rollBack(c.now, cause{summary: why})
	case v.OutputCommit.Unmarked && c.cfg.Immediate:
		c.doubt("output may have been released that the journals cannot reproduce: " + why)
	default:
		c.rollBack(c.now, cause{summary: why})
		v.AbandonJournals()
	}
}

// doubt stops the job, or with the user's word gives up all but the pushes.
func (c *Coordinator) doubt(why string) {
	v := c.wanted
	if c.cfg.Settings.InDoubt != settings.ContinueInDoubt {
		c.End(fmt.Errorf("%s; sink.in-doubt=continue goes on from checkpoint %d, which can repeat or contradict that output", why, v.Completed))
		return
	}
	if c.doubted && len(v.OutputCommit.Lost) == 0 && v.OutputCommit.History == v.Generation {
		c.End(fmt.Errorf("even new output is in doubt: %s", why))
		return
	}
	c.rollBack(c.now, cause{summary: why})
	v.AbandonJournals()
	c.doubted, v.OutputCommit.History = true, v.Number
}

// setStopping begins a view, so that every worker knows before it can see a barrier.
func (c *Coordinator) setStopping(stopping bool) {
	if commit := &c.wanted.OutputCommit; c.cfg.Releases && commit.Stopping != stopping {
		c.newView()
		commit.Stopping = stopping
	}
}
