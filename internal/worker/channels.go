package worker

import (
	"fmt"

	"github.com/reprise-stream/reprise/bufpool"
	"github.com/reprise-stream/reprise/encoding"
	"github.com/reprise-stream/reprise/internal/cluster/protocol"
	"github.com/reprise-stream/reprise/internal/graph/topology"
	"github.com/reprise-stream/reprise/netio"
	"github.com/reprise-stream/reprise/replay"
	"github.com/reprise-stream/reprise/task"
)

// A route is the way between the two ends of a channel. Whenever it changes, since
// a task has restarted or a connection is new, the sender stops, and the receiver
// opens the channel again with the frame that it wants next. That one rule serves
// the first start, a broken connection and a recovery.
type route struct {
	fence uint64
	link  *link // nil while the other end cannot be reached
}

type input struct {
	netio.Inbound
	route
	// consumed is where the task's gathered log takes this channel.
	consumed uint64
}

type output struct {
	route
	// session counts the Opened and Closed that were posted to the task.
	session int
}

func (r *runner) routeTo(far topology.End) route {
	a := r.node.view.Tasks[far.Task]
	return route{fence: max(r.incarnation, a.Incarnation), link: r.node.linkTo(a.Worker)}
}

// connect brings the task's channels in line with the view and the links.
func (r *runner) connect() {
	for i := range r.outputs {
		if out := &r.outputs[i]; out.link != nil && out.route != r.routeTo(r.info.Outputs[i]) {
			out.route = route{}
			out.session++
			r.post(task.Mail{Kind: task.Closed, Channel: i})
		}
	}
	for i := range r.inputs {
		in, now := &r.inputs[i], r.routeTo(r.info.Inputs[i])
		if in.route == now {
			continue
		}
		if in.Lossy && in.fence != 0 && in.fence != now.fence {
			in.Received = encoding.Position{} // the new sender starts over at its snapshot
		}
		in.route = now
		r.grant(i, netio.Open, in.Open())
	}
}

func (r *runner) consumed(channel int) {
	if credits := r.inputs[channel].Release(); credits > 0 {
		r.grant(channel, netio.Credit, credits)
	}
}

func (r *runner) grant(channel int, signal netio.Signal, credits int) {
	n, in, far := r.node, &r.inputs[channel], r.info.Inputs[channel]
	h := netio.Head{
		Signal: signal, Task: far.Task, Channel: far.Channel, Fence: in.fence,
		Credits: credits, Received: in.Received, Consumed: in.consumed,
	}
	switch in.link {
	case nil:
	case n.loopback:
		n.onLocalSignal(h, bufpool.Slice{})
	default:
		n.head = h.Append(n.head[:0])
		in.link.conn.Send(n.head, bufpool.Slice{})
	}
}

// send passes frames on: by reference to a task next door, and to another worker
// together with the determinants that it lacks.
func (r *runner) send(s task.Send, moreFollow bool) {
	n, out, far := r.node, &r.outputs[s.Channel], r.info.Outputs[s.Channel]
	if out.session != r.sessions[s.Channel] {
		// The route changed during the step. The task will send these again.
		s.Frames.Release()
		return
	}
	h := netio.Head{Signal: netio.Data, Task: far.Task, Channel: far.Channel, Fence: out.fence}
	if out.link == n.loopback {
		n.onLocalSignal(h, s.Frames)
		s.Frames.Release()
		return
	}
	var err error
	if n.head, err = n.logs.AppendDeltas(h.Append(n.head[:0]), n.cursor(out.link), r.id); err != nil {
		s.Frames.Release()
		n.logsLost(out.link, err)
		return
	}
	if moreFollow {
		out.link.conn.Queue(n.head, s.Frames)
	} else {
		out.link.conn.Send(n.head, s.Frames)
	}
}

func parseSignal(head []byte, body bufpool.Slice) (h netio.Head, deltas []byte, err error) {
	if h, deltas, err = netio.ParseHead(head); err == nil {
		err = encoding.VerifyFrames(body.Data)
	}
	return h, deltas, err
}

func (n *Node) onLocalSignal(h netio.Head, frames bufpool.Slice) {
	if err := n.onSignal(n.loopback, h, frames); err != nil {
		n.fail(fmt.Errorf("reprise: internal error: a channel of task %s: %w", n.topology.Tasks[h.Task].Name, err))
	}
}

func (n *Node) onRemoteSignal(from *link, h netio.Head, deltas []byte, frames bufpool.Slice) error {
	if n.logs == nil || h.Fence < n.view.Generation {
		return nil
	}
	if h.Task >= len(n.runners) {
		return fmt.Errorf("the job has no task %d", h.Task)
	}
	// The deltas count even if the frames are for a task that has gone, because the
	// sender's cursor has moved past them.
	if len(deltas) > 0 {
		if err := n.logs.Merge(n.cursor(from), deltas); err != nil {
			return err
		}
		n.gauge()
	}
	return n.onSignal(from, h, frames)
}

// onSignal borrows frames. It ignores what was sent along an earlier route.
func (n *Node) onSignal(from *link, h netio.Head, frames bufpool.Slice) error {
	r, came := n.runners[h.Task], route{fence: h.Fence, link: from}
	switch {
	case r == nil:
		return nil
	case h.Signal == netio.Data && h.Channel < len(r.info.Inputs):
		return r.onFrames(h.Channel, came, frames)
	case h.Signal != netio.Data && h.Channel < len(r.outputs):
		r.onGrant(h, came)
		return nil
	}
	return fmt.Errorf("task %s has no channel %d", r.info.Name, h.Channel)
}

func (r *runner) onFrames(channel int, came route, frames bufpool.Slice) error {
	if r.inputs == nil || r.inputs[channel].route != came {
		return nil
	}
	if err := r.inputs[channel].Accept(frames.Data); err != nil {
		return err
	}
	frames.Buffer.Retain()
	r.post(task.Mail{Kind: task.Frames, Channel: channel, Frames: frames})
	return nil
}

func (r *runner) onGrant(h netio.Head, came route) {
	out := &r.outputs[h.Channel]
	m := task.Mail{Channel: h.Channel, Credits: h.Credits, Claim: replay.Claim{Received: h.Received, Consumed: h.Consumed}}
	switch {
	case h.Signal == netio.Open && came == r.routeTo(r.info.Outputs[h.Channel]):
		out.route, m.Kind = came, task.Opened
		out.session++
		r.post(m)
	case h.Signal == netio.Credit && came == out.route:
		m.Kind = task.Credited
		r.post(m)
	}
}

// logsLost handles spilled determinants that cannot be read back. The link's cursor
// is then wrong, and only a new generation does without them.
func (n *Node) logsLost(l *link, err error) {
	for _, r := range n.hosted {
		r.failed(protocol.NewFault(protocol.RollBack, err))
	}
	if len(n.hosted) == 0 {
		n.rejoin()
		return
	}
	n.drop(l)
	n.linksChanged()
}
