package task

// gatheredBuffers is how many full buffers a busy task sends together. A system call, and
// waking the receiver, cost more than copying one does.
const gatheredBuffers = 4

// send spends the credits at hand, and then looks after the in-flight log.
func (t *Task) send() {
	gathers := t.gathers && t.effects.Snapshot == nil
	t.gathers = false
	for i := range t.writers {
		w := &t.writers[i]
		if gathers && w.log.Waiting() < min(gatheredBuffers, t.cfg.InFlight.Backlog) {
			continue
		}
		for ; w.credits > 0; w.credits-- {
			frames, err := w.log.Next()
			if err != nil {
				t.fail(&LostFramesError{Task: t.cfg.Name, Err: err})
				return
			}
			if frames.Buffer == nil {
				break
			}
			t.effects.Sends = append(t.effects.Sends, Send{Channel: i, Frames: frames})
		}
	}
	if len(t.effects.Sends) > 0 {
		t.effects.Wait = 0 // backpressure may have lifted
	}
	t.spill()
	if err := t.log.Prefetch(); err != nil {
		t.fail(&LostFramesError{Task: t.cfg.Name, Err: err})
	}
}

// spill writes what the policy asks for. A failure only leaves the frames in
// memory; the worker then throttles the sources, as for a log that cannot spill.
func (t *Task) spill() {
	if !t.log.Spillable() {
		t.spillErr = nil
		return
	}
	t.waitAtMost(t.cfg.SpillPoll)
	if t.spillErr != nil && t.cfg.Host.Elapsed() < t.spillAgain {
		return
	}
	var more bool
	more, t.spillErr = t.log.Spill()
	if more {
		t.effects.Wait = 0
	} else if t.spillErr != nil {
		t.spillAgain = t.cfg.Host.Elapsed() + t.cfg.SpillPoll
	}
}

// congested reports backpressure. A receiver that is away causes none, so that the
// other channels keep flowing, unless the log is not meant to hold frames for long.
func (t *Task) congested() bool {
	for i := range t.writers {
		if log := t.writers[i].log; log.Congested() || !log.Open() && !t.cfg.Recovery.Retains {
			return true
		}
	}
	return false
}
