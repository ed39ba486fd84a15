package source

import (
	"github.com/reprise-stream/reprise/internal/operator"
	"github.com/reprise-stream/reprise/task"
)

// An eventClock follows the times of a series of records, so that one wrong date cannot
// take it far. It looks at each record in turn, so batches make no difference to it.
type eventClock struct {
	// Latest is the highest time that is believed, or task.MinTime.
	Latest int64
	// Suspect is the time of the last record if that was too far beyond Latest, as a first
	// record always is. Otherwise it is task.MinTime.
	Suspect int64
}

// observe takes a holdable time.
func (c *eventClock) observe(at int64) {
	if c.Suspect == task.MinTime && at-operator.MaxLeap <= c.Latest {
		c.Latest = max(c.Latest, at)
	} else {
		c.confirm(at)
	}
}

// observeAll is see for each record. It keeps the clock in registers.
func (c *eventClock) observeAll(selection []operator.Selected) {
	for len(selection) > 0 {
		latest, n := c.Latest, 0
		for trusting := c.Suspect == task.MinTime; trusting && n < len(selection) && selection[n].At-operator.MaxLeap <= latest; n++ {
			latest = max(latest, selection[n].At)
		}
		c.Latest = latest
		if n == len(selection) {
			return
		}
		c.confirm(selection[n].At)
		selection = selection[n+1:]
	}
}

// confirm believes the earlier of two records in a row, since at most one of them is wrong.
// The very same time may come from the same wrong line, so it is no second opinion.
func (c *eventClock) confirm(at int64) {
	if at == c.Suspect {
		return
	}
	earlier, later := min(c.Suspect, at), max(c.Suspect, at)
	c.Latest, c.Suspect = max(c.Latest, earlier), task.MinTime
	if later-operator.MaxLeap <= c.Latest {
		c.Latest = max(c.Latest, later)
	} else if later == at {
		c.Suspect = at
	}
}
