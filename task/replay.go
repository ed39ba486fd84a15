package task

import (
	"time"

	"github.com/reprise-stream/reprise/causallog"
	"github.com/reprise-stream/reprise/replay"
)

// refetchDelay is how soon a replay asks a source again that gave no wake.
const refetchDelay = time.Millisecond

// beginSession comes after the snapshot is restored.
func (t *Task) beginSession(receivers []string) (err error) {
	cfg := replay.Config{Task: t.cfg.Name, Log: t.cfg.Log, Exact: t.cfg.Recovery.Exact, Shared: t.cfg.Recovery.Shared}
	for i, input := range t.cfg.Inputs {
		cfg.Inputs = append(cfg.Inputs, replay.Channel{Peer: input.Sender, At: t.gate.channels[i].Position})
	}
	for i, receiver := range receivers {
		cfg.Outputs = append(cfg.Outputs, replay.Channel{Peer: receiver, At: t.writers[i].position})
	}
	t.logOffset += uint64(len(cfg.Log))
	t.session, t.claims, err = replay.NewSession(cfg)
	return err
}

func (t *Task) live() bool { return t.session.Phase() == replay.Live }

// replayTurn applies the log's next turn, or goes live at its end. It ignores
// backpressure: a receiver that is replaying too may be waiting, on another
// channel, for a frame that comes later in this log.
func (t *Task) replayTurn() {
	d, found, err := t.session.Next(len(t.inlets))
	t.fail(err)
	switch {
	case t.live():
		t.goLive()
	case !found:
	case t.repeat(d):
		t.effects.Wait = 0
	default:
		t.session.PutBack()
	}
}

// repeat applies a logged turn, unless that has to wait for its data or the task has failed.
func (t *Task) repeat(d causallog.Determinant) bool {
	if d.Kind == causallog.Input {
		frame, arrived := t.gate.channels[d.Index].peek()
		if !arrived {
			return false
		}
		t.fail(t.session.Consuming(d, frame))
	}
	if t.err == nil && t.apply(d) {
		return true
	}
	t.waitAtMost(refetchDelay)
	return false
}

func (t *Task) goLive() {
	for i := range t.writers {
		t.writers[i].log.ExemptBacklog()
	}
	if len(t.gate.channels) == 0 {
		t.setMuted(false)
	}
	t.effects.Wait = 0
}

func (t *Task) closed(channel int) {
	t.writers[channel].log.Pause()
	t.session.ReceiverAway(channel)
}

func (t *Task) opened(channel int, claim replay.Claim, credits int) {
	sendFrom, err := t.session.Claimed(channel, claim)
	t.fail(err)
	t.writers[channel].credits = credits
	t.writers[channel].log.Resume(sendFrom)
}
