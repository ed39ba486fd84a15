package netio

import (
	"errors"
	"fmt"

	"github.com/reprise-stream/reprise/bufpool"
	"github.com/reprise-stream/reprise/encoding"
)

// A Link carries channels to one worker, which may be this one. Its methods do not wait
// for the other end.
type Link interface {
	// SendFrames sends a task's frames, and takes over their reference. With more, others
	// follow at once.
	SendFrames(sender int, h Head, frames bufpool.Slice, more bool)
	// SendCredits sends an Open or a Credit.
	SendCredits(h Head)
}

// A Route is the way between the two ends of a channel. Whenever it changes, since a task
// has restarted or a connection is new, the sender stops, and the receiver opens the
// channel again with the frame that it wants next. That one rule serves the first start,
// a broken connection and a recovery. What comes along an earlier route is ignored.
type Route struct {
	// Fence is as in a Head.
	Fence uint64
	// Link is nil while the other end cannot be reached.
	Link Link
}

// Inbound is the receiving end of a channel. Each of its credits is at the sender,
// under way, queued as a delivery, or owed. It owns at least one, so no channel on
// a connection can block another.
type Inbound struct {
	// Task and Channel are the sender's.
	Task, Channel int
	// Lossy accepts frames whose numbers jump, for the weaker guarantees.
	Lossy bool

	route Route
	// window is the number of credits, and 0 until Start.
	window, queued, owed int
	received             encoding.Position
	consumed             uint64
}

// Start opens the channel with so many credits. received and consumed are as in a Head.
func (in *Inbound) Start(window int, received encoding.Position, consumed uint64) {
	in.window, in.received, in.consumed = window, received, consumed
	in.open()
}

// Reroute takes the channel's present route, and opens that if it is new.
func (in *Inbound) Reroute(route Route) {
	former := in.route
	in.route = route
	if route == former || in.window == 0 {
		return
	}
	if in.Lossy && route.Fence != former.Fence {
		in.received = encoding.Position{} // The new sender starts over at its snapshot.
	}
	in.open()
}

func (in *Inbound) open() {
	in.owed = 0
	in.grant(Open, in.window-in.queued)
}

func (in *Inbound) grant(signal Signal, credits int) {
	if in.route.Link != nil {
		in.route.Link.SendCredits(Head{
			Signal: signal, Task: in.Task, Channel: in.Channel, Fence: in.route.Fence,
			Credits: credits, Received: in.received, Consumed: in.consumed,
		})
	}
}

// Accept counts one delivery of frames. Unless it is accepted, nothing has changed.
func (in *Inbound) Accept(came Route, frames []byte) (accepted bool, err error) {
	if came != in.route || in.window == 0 {
		return false, nil
	}
	if in.queued+in.owed >= in.window {
		return false, errors.New("netio: frames arrived without a credit")
	}
	at := in.received
	for more := true; more; more = len(frames) > 0 {
		frame, rest, err := encoding.NextFrame(frames)
		if err != nil {
			return false, err
		}
		if frame.Sequence != at.Next && !in.Lossy {
			return false, fmt.Errorf("netio: frame %d arrived in place of frame %d", frame.Sequence, at.Next)
		}
		at, frames = at.After(frame), rest
	}
	in.received = at
	in.queued++
	return true, nil
}

// Release counts a delivery as used up. Credits go back half a window at a time, to
// save messages.
func (in *Inbound) Release() {
	in.queued--
	in.owed++
	if 2*in.owed >= in.window {
		in.grant(Credit, in.owed)
		in.owed = 0
	}
}

// Outbound is the sending end of a channel. A copy of it keeps sending along the route
// that was open when it was made, which is the one that the sender's credits are for.
type Outbound struct {
	// Task and Channel are the receiver's.
	Task, Channel int

	route Route
	open  bool
}

// Reroute takes the channel's present route, and reports whether that closes the channel.
func (out *Outbound) Reroute(route Route) (closed bool) {
	if route == out.route {
		return false
	}
	closed = out.open
	out.route, out.open = route, false
	return closed
}

// Accept reports whether an Open or a Credit counts.
func (out *Outbound) Accept(came Route, signal Signal) bool {
	if came != out.route {
		return false
	}
	out.open = out.open || signal == Open
	return out.open
}

// Send spends a credit. Its arguments are those of Link.SendFrames.
func (out *Outbound) Send(sender int, frames bufpool.Slice, more bool) {
	out.route.Link.SendFrames(sender, Head{Signal: Data, Task: out.Task, Channel: out.Channel, Fence: out.route.Fence}, frames, more)
}
