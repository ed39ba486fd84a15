package reprisetest

import (
	"errors"
	"fmt"

	"github.com/reprise-stream/reprise/encoding"
	"github.com/reprise-stream/reprise/replay"
	"github.com/reprise-stream/reprise/task"
)

// credits is how many buffers may be on their way over one link.
const credits = 2

// A link is one channel between two tasks.
type link struct {
	from, to *runner
	// output and input are its numbers at the two ends.
	output, input int
	// claim is what the receiver has been given, and what its replay still needs.
	claim replay.Claim
	// held counts the deliveries that the receiver has not used up.
	held int
}

// deploy builds the job's tasks. After a rescaling they share out what former held.
func (d *Driver) deploy(former *savepoint) {
	if !d.compile() {
		return
	}
	d.vertices = make([][]*runner, len(d.graph.Vertices))
	for v := range d.graph.Vertices {
		vertex := &d.graph.Vertices[v]
		for subtask := range vertex.Parallelism {
			r := &runner{d: d, vertex: vertex, number: v, subtask: subtask, announced: task.MinTime}
			r.name = fmt.Sprintf("%s/%d", vertex.Name, subtask)
			if former != nil {
				r.saved = former.share(r)
			}
			d.vertices[v], d.runners = append(d.vertices[v], r), append(d.runners, r)
		}
	}
	inputEdges := make([]int, len(d.vertices))
	for _, edge := range d.graph.Edges {
		for _, from := range d.vertices[edge.From] {
			receivers := d.vertices[edge.To]
			if edge.Pointwise {
				receivers = receivers[from.subtask : from.subtask+1]
			}
			from.connect(receivers, inputEdges[edge.To])
		}
		inputEdges[edge.To]++
	}
	d.launch(d.runners)
	if d.graph.Connect != nil {
		d.disconnect = d.graph.Connect(querier{d})
	}
}

// connect adds an output edge, which its receivers know as their input edge.
func (r *runner) connect(receivers []*runner, edge int) {
	var names []string
	for _, to := range receivers {
		l := &link{from: r, to: to, output: len(r.out), input: len(to.in)}
		r.out, to.in = append(r.out, l), append(to.in, l)
		to.inputs = append(to.inputs, task.Input{Edge: edge, Sender: r.name})
		names = append(names, to.name)
	}
	r.outputs = append(r.outputs, names)
}

// launch starts a new incarnation of each runner, and opens the links at both its ends.
func (d *Driver) launch(runners []*runner) {
	d.incarnation++
	for _, r := range runners {
		d.fail(r.start())
		if d.err != nil {
			return
		}
		for i, claim := range r.task.Claims() {
			r.in[i].claim, r.in[i].held = claim, 0
		}
	}
	for _, r := range d.runners {
		for _, l := range r.out {
			if l.from.incarnation == d.incarnation || l.to.incarnation == d.incarnation {
				r.deliver(task.Mail{Kind: task.Opened, Channel: l.output, Claim: l.claim, Credits: credits - l.held})
			}
		}
		r.hearProgress()
	}
}

// carry hands frames to the link's receiver.
func (l *link) carry(send task.Send) {
	for rest := send.Frames.Data; len(rest) > 0; {
		frame, after, err := encoding.NextFrame(rest)
		if err != nil {
			l.from.d.fail(err)
			break
		}
		l.claim.Received, rest = l.claim.Received.After(frame), after
	}
	l.held++
	l.to.deliver(task.Mail{Kind: task.Frames, Channel: l.input, Frames: send.Frames})
}

func (l *link) credit() {
	l.held--
	l.from.deliver(task.Mail{Kind: task.Credited, Channel: l.output, Credits: 1, Claim: l.claim})
}

func (d *Driver) undeploy() error {
	if d.disconnect != nil {
		d.disconnect(nil)
	}
	var errs []error
	for _, r := range d.runners {
		if r.task != nil {
			for name, count := range r.task.Counters() {
				d.counted[name] += count
			}
		}
		errs = append(errs, r.stop())
	}
	d.disconnect, d.runners, d.vertices, d.background = nil, nil, nil, nil
	return errors.Join(errs...)
}
