package sim

import "time"

// drain has a process hand over its tasks, restarts it, and then calls next.
func (w *world) drain(p *process, downtime time.Duration, next func()) {
	w.after(0, p, func() {
		if p.dead || p.drained != nil {
			return
		}
		p.drained, p.onDrained = p.node.Drain(), func() {
			w.note("%s is drained", p.name)
			w.count(Count(Drain), 1)
			w.kill(p, false, downtime)
			w.after(downtime, nil, next)
		}
	})
}

// roll restarts the machines from one on, each when the one before it has joined again.
func (w *world) roll(slot int, downtime time.Duration) {
	switch {
	case w.over() || slot == len(w.slots):
	case slot > 0 && !w.slots[slot-1].node.Standing().Joined:
		w.after(ms, nil, func() { w.roll(slot, downtime) })
	default:
		w.drain(w.slots[slot], downtime, func() { w.roll(slot+1, downtime) })
	}
}
