package task

import (
	"fmt"
	"time"

	"github.com/reprise-stream/reprise/causallog"
	"github.com/reprise-stream/reprise/replay"
)

// refetchDelay is how soon a replay asks a source again that gave no wake.
const refetchDelay = time.Millisecond

// replayStep applies the log's next step, or goes live at its end. It ignores
// backpressure: a receiver that is replaying too may be waiting, on another
// channel, for a frame that comes later in this log.
func (t *Task) replayStep() {
	if !t.session.Ready() {
		return
	}
	d, found := t.session.Peek()
	if !found {
		t.goLive()
		return
	}
	if !t.canReplay(d) {
		return
	}
	mark := t.session.Take()
	if !t.apply(d) {
		t.session.Rewind(mark)
		t.waitAtMost(refetchDelay)
		return
	}
	t.effects.Wait = 0
}

// canReplay reports whether a logged step can be applied now. If it never can, the
// task has failed.
func (t *Task) canReplay(d causallog.Determinant) bool {
	switch {
	case !d.Kind.BeginsStep():
		t.fail(t.session.Diverged("the log has a %s that the code did not ask for", d.Kind))
	case d.Kind == causallog.Input && d.Index >= len(t.gate.channels),
		(d.Kind == causallog.Read || d.Kind == causallog.Completion) && d.Index >= len(t.inlets):
		t.fail(t.session.Diverged("the log has a %s from number %d, which the task lacks", d.Kind, d.Index))
	case d.Kind == causallog.Input:
		frame, arrived := t.gate.channels[d.Index].peek()
		if arrived && uint64(frame.Checksum) != d.Value {
			t.fail(&replay.DivergedError{
				Task:     t.cfg.Inputs[d.Index].Sender,
				Evidence: fmt.Sprintf("its frame %d differs from the one that %s consumed before", frame.Sequence, t.cfg.Name),
			})
		}
		return arrived && t.err == nil
	}
	return t.err == nil
}

func (t *Task) goLive() {
	for i := range t.writers {
		if t.cfg.Recovery.Exact {
			t.fail(t.session.Settle(i, t.writers[i].position))
		}
		t.writers[i].log.ExemptBacklog()
	}
	t.logOffset += uint64(t.session.Length())
	t.session = nil
	if len(t.gate.channels) == 0 {
		t.setMuted(false)
	}
	t.effects.Wait = 0
}

func (t *Task) closed(channel int) {
	t.writers[channel].log.Pause()
	if t.session != nil {
		t.session.Forget(channel)
	}
}

func (t *Task) opened(channel int, claim replay.Claim, credits int) {
	w := &t.writers[channel]
	w.credits = credits
	w.log.Resume(claim.Received.Next)
	if t.session == nil {
		return
	}
	if err := t.session.Heard(channel, claim, w.position); t.cfg.Recovery.Exact {
		t.fail(err)
	}
}
