package operator

import "github.com/reprise-stream/reprise/task"

// A key's later records and results must not inherit a wrong date. Distance from the
// watermark cannot tell one, as splits may be read years apart, but the clock can.
// A step that calls these must declare UsesClock.

// LastPlausible returns the latest time that is plausible by the clock alone.
func (c *Context) LastPlausible() int64 {
	now := c.Env.Now()
	if now == 0 {
		return task.MaxTime // The log is of a release in which the step had no clock.
	}
	return Later(now, MaxLeap)
}

// Misdated reports that a stored time is wrong, in the light of one that came after it: it
// is more than a day beyond both the clock and the watermark. If the other is that far
// beyond the clock too, the job's data lies in the future, and neither is wrong.
func (c *Context) Misdated(stored, at int64) bool {
	plausible := c.LastPlausible()
	return stored > plausible && at <= plausible && at != task.MinTime && stored > Later(c.watermark, MaxLeap)
}

// Latest returns the later of a stored time and a new one, unless the stored one is Misdated.
func (c *Context) Latest(stored, at int64) int64 {
	if at >= stored || c.Misdated(stored, at) {
		return at
	}
	return stored
}
