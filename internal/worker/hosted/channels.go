package hosted

import (
	"fmt"

	"github.com/reprise-stream/reprise/bufpool"
	"github.com/reprise-stream/reprise/internal/cluster/protocol"
	"github.com/reprise-stream/reprise/internal/settings"
	"github.com/reprise-stream/reprise/netio"
	"github.com/reprise-stream/reprise/replay"
	"github.com/reprise-stream/reprise/task"
)

// channels is a task's ends of its channels.
type channels struct {
	inputs  []netio.Inbound
	outputs []netio.Outbound
	// sending is outputs as of the mail that the task has had, and opened says that it is out of
	// date. So a turn sends along the routes that its credits came by, without a lock. If one has
	// changed meanwhile the receiver ignores the frames, and the task will send them again.
	sending []netio.Outbound
	opened  bool
}

func (r *runner) initChannels() {
	// Under these settings a restarted task does not take up its channels where they were.
	lossy := r.cfg.Settings.Guarantee != settings.ExactlyOnce && r.cfg.Settings.Failover != settings.FullFailover
	for _, far := range r.info.Inputs {
		r.inputs = append(r.inputs, netio.Inbound{Task: far.Task, Channel: far.Channel, Lossy: lossy})
	}
	for _, far := range r.info.Outputs {
		r.outputs = append(r.outputs, netio.Outbound{Task: far.Task, Channel: far.Channel})
	}
}

// Reroute follows a view with a new Number, or a change of links. It says again, wherever
// the way to the listener is new, all that must be heard. Senders come first, so that they
// expect the routes that their receivers then open.
func (s *Set) Reroute() {
	s.each(func(r *runner) {
		for i := range r.outputs {
			if closed := r.outputs[i].Reroute(r.routeTo(r.outputs[i].Task)); closed {
				r.post(task.Mail{Kind: task.Closed, Channel: i})
			}
		}
		for i := range r.inputs {
			r.inputs[i].Reroute(r.routeTo(r.inputs[i].Task))
		}
		r.repeatProgress()
		r.repeatReplication()
	})
}

func (r *runner) routeTo(far int) netio.Route {
	a := &r.view.Tasks[far]
	route := netio.Route{Fence: max(r.id.Number, a.Incarnation)}
	if a.Worker == r.worker() {
		route.Link = &r.generation.local
	} else if peer := r.generation.Logs.Peer(a.Worker); peer != nil {
		route.Link = peer
	}
	return route
}

func (r *runner) worker() protocol.ID { return r.view.Tasks[r.id.Task].Worker }

func (r *runner) collectRoutes() {
	if r.opened {
		r.sending, r.opened = append(r.sending[:0], r.outputs...), false
	}
}

func (r *runner) send(sends []task.Send) {
	for i, s := range sends {
		r.sending[s.Channel].Send(r.id.Task, s.Frames, i+1 < len(sends) && sends[i+1].Channel == s.Channel)
	}
}

// OnSignal takes what has come along a channel, and borrows frames. Any goroutine may call it.
func (s *Set) OnSignal(from netio.Link, h netio.Head, frames bufpool.Slice) error {
	r, came := s.placement.Load().runners[h.Task], netio.Route{Fence: h.Fence, Link: from}
	// What fits no channel here is for a task that has gone.
	switch {
	case r == nil:
	case h.Signal == netio.Data && h.Channel < len(r.inputs):
		return r.onFrames(h.Channel, came, frames)
	case h.Signal != netio.Data && h.Channel < len(r.outputs):
		r.onCredits(h, came)
	}
	return nil
}

func (r *runner) onFrames(channel int, came netio.Route, frames bufpool.Slice) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	accepted, err := r.inputs[channel].Accept(came, frames.Data)
	if accepted && !r.stopped {
		frames.Buffer.Retain()
		r.post(task.Mail{Kind: task.Frames, Channel: channel, Frames: frames})
	}
	return err
}

func (r *runner) onCredits(h netio.Head, came netio.Route) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.stopped || !r.outputs[h.Channel].Accept(came, h.Signal) {
		return
	}
	m := task.Mail{Kind: task.Credited, Channel: h.Channel, Credits: h.Credits, Claim: replay.Claim{Received: h.Received, Consumed: h.Consumed}}
	if h.Signal == netio.Open {
		m.Kind, r.opened = task.Opened, true
	}
	r.post(m)
}

// A localLink carries channels between two tasks of this worker. Frames pass by reference, and
// no determinants go with them, since both tasks use the same logs.
type localLink struct{ set *Set }

func (l *localLink) SendFrames(_ int, h netio.Head, frames bufpool.Slice, _ bool) {
	defer frames.Release()
	if err := l.set.OnSignal(l, h, frames); err != nil {
		panic(fmt.Sprintf("a channel into task %d: %v", h.Task, err))
	}
}

func (l *localLink) SendCredits(h netio.Head) {
	_ = l.set.OnSignal(l, h, bufpool.Slice{}) // Only frames can be wrong.
}
