package coordinator

import (
	"slices"
	"time"

	"github.com/reprise-stream/reprise/internal/cluster/protocol"
)

// rateWindow is the least time over which a rate is taken.
const rateWindow = 500 * time.Millisecond

// A meter turns an incarnation's totals into rates.
type meter struct {
	protocol.TaskStatus
	since protocol.Gauges
}

// read takes no rate until the task is live, since a restore and a replay bring back old records.
func (m *meter) read(now protocol.Gauges, live bool) {
	m.Gauges = now
	switch passed := now.At - m.since.At; {
	case !live:
	case m.since.At == 0:
		m.since = now
	case passed >= rateWindow:
		m.InRate, m.OutRate = float64(now.In-m.since.In)/passed.Seconds(), float64(now.Out-m.since.Out)/passed.Seconds()
		m.BusyShare = min(float64(now.Busy-m.since.Busy)/float64(passed), 1)
		m.CongestedShare = min(float64(now.Congested-m.since.Congested)/float64(passed), 1)
		m.since = now
	}
}

// restart keeps the rates, which stand in once the task is live until it has its own.
func (m *meter) restart() { m.Gauges, m.since = protocol.Gauges{}, protocol.Gauges{} }

func (m *meter) status(live bool) protocol.TaskStatus {
	if !live {
		return protocol.TaskStatus{Gauges: m.Gauges}
	}
	s := m.TaskStatus
	s.Live = true
	return s
}

// Status returns a copy of what the coordinator knows.
func (c *Coordinator) Status() *protocol.Status {
	s := &protocol.Status{
		Coordinator: c.cfg.Self.Name, View: c.stored,
		Running:     c.resumed && !c.over && (len(c.recoveries) > 0 || c.checkpointCount > 0 || c.allLive()),
		Checkpoints: c.checkpointCount, FailedCheckpoints: c.failedCheckpoints, Handovers: c.handoverCount,
		SpilledBytes: c.spilledBytes, DeterminantBytes: c.determinantBytes,
		Counters: map[string]int64{}, Recent: slices.Clone(c.recent), Problems: c.problems(),
	}
	if c.resumed {
		s.Recoveries = slices.Clone(c.recoveries)
	}
	for i := range c.tasks {
		for name, count := range c.tasks[i].Counters {
			s.Counters[name] += count
		}
	}
	if c.stored == nil {
		return s
	}
	s.Pools = make([]protocol.Pool, len(c.stored.Members))
	for i, m := range c.stored.Members {
		if w := c.workers[m.ID]; w != nil {
			s.Pools[i] = w.pool
		}
	}
	for i := 0; i < len(c.tasks) && c.stored.Rescaled == c.wanted.Rescaled; i++ {
		s.Tasks = append(s.Tasks, c.tasks[i].meter.status(c.tasks[i].Phase == protocol.Live))
	}
	return s
}
