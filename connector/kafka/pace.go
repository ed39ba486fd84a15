package kafka

import "time"

const (
	// longestRest bounds what pacing adds to a record's delay.
	longestRest = 20 * time.Millisecond
	// A transaction of largeRecords costs the broker little for each, and more are likely to be waiting.
	largeRecords = 4096
)

// A pace spaces a lane's transactions. Each costs the broker about the same, however few records
// it has, so back to back they make it the queue in which they wait. The time that they take
// beyond the quickest is that wait, and the lane rests for as long. Its transactions then grow.
type pace struct{ usual, quickest time.Duration }

// restAfter notes how long a transaction took.
func (p *pace) restAfter(took time.Duration, records int) time.Duration {
	if records >= largeRecords {
		return 0
	}
	if p.usual == 0 {
		p.usual, p.quickest = took, took
	}
	p.usual += (took - p.usual) / 8
	// The quickest drifts up, since a partition may move to a broker that is further away.
	p.quickest = min(took, p.quickest+(took-p.quickest)/1024)
	return min(max(p.usual-p.quickest, 0), longestRest)
}
