package sim

import (
	"cmp"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/reprise-stream/reprise/bufpool"
	"github.com/reprise-stream/reprise/netio"
)

var (
	errRefused = errors.New("connection refused")
	errTimeout = errors.New("connection timed out")
)

// network is the paths between the machines, each of which runs one process at a time.
type network struct {
	listeners map[string]*process
	paths     map[[2]int]*path
}

// A path is one direction between two machines. Like TCP, one that is cut loses
// nothing: it holds what is sent until it heals.
type path struct {
	cutUntil, slowUntil time.Duration
	// garble has the next frames arrive with a flipped bit.
	garble bool
}

func (w *world) path(from, to int) *path {
	key := [2]int{from, to}
	if w.paths[key] == nil {
		w.paths[key] = &path{}
	}
	return w.paths[key]
}

// A conn is one end of a connection.
type conn struct {
	owner *process
	far   *conn
	// in is the path by which messages come to this end.
	in      *path
	dialled string

	arriving          []message
	pumping           bool
	connected, closed bool
}

// A message is a greeting if it is the first, and the end if err is set.
type message struct {
	at   time.Duration
	head []byte
	// body stays in the sender's pool until it arrives, as it may with a real socket.
	body bufpool.Slice
	err  error
}

// Dial implements netio.Network.
func (p *process) Dial(addr string, greeting []byte) {
	w, listener := p.w, p.w.listeners[addr]
	if p.dead {
		return
	}
	near := &conn{owner: p, dialled: addr, in: w.path(listener.slot, p.slot)}
	near.far = &conn{owner: listener, far: near, in: w.path(p.slot, listener.slot)}
	p.conns, listener.conns = append(p.conns, near), append(listener.conns, near.far)
	near.far.expect(message{head: greeting})
	w.after(w.Settings.FailureTimeout, p, func() {
		if !near.connected {
			near.end(errTimeout)
		}
	})
}

func (c *conn) Send(head []byte, body bufpool.Slice) {
	if c.closed || c.owner.dead {
		body.Release()
		return
	}
	if w := c.owner.w; len(body.Data) > 0 {
		_, deltas, _ := netio.ParseHead(head)
		w.count(Batches, 1)
		w.count(FrameBytes, len(body.Data))
		w.count(DeltaBytes, len(deltas))
	} else if w.recovering && netio.Signal(head[0]) != netio.Credit {
		w.count(ControlMessages, 1)
	}
	c.far.expect(message{head: slices.Clone(head), body: body})
}

func (c *conn) Close() { c.end(io.ErrClosedPipe) }

// end closes this end. Of what it has sent, the other end gets a prefix.
func (c *conn) end(err error) {
	if c.closed {
		return
	}
	p, w := c.owner, c.owner.w
	c.closed = true
	c.lose(0)
	p.conns = slices.DeleteFunc(p.conns, func(other *conn) bool { return other == c })
	if n := len(c.far.arriving); n > 0 && (c.far.connected || p.dead) {
		c.far.lose(w.random.IntN(n + 1))
	}
	if !p.silent {
		c.far.expect(message{err: io.EOF})
	}
	w.after(0, p, func() {
		switch {
		case p.dead:
		case c.connected:
			p.node.Closed(c, err)
		case c.dialled != "":
			p.node.DialFailed(c.dialled, errors.Is(err, errRefused), err)
		}
	})
}

func (c *conn) lose(from int) {
	for _, m := range c.arriving[from:] {
		m.body.Release()
	}
	c.arriving = c.arriving[:from]
}

// expect puts a message on its way to this end.
func (c *conn) expect(m message) {
	w := c.owner.w
	if c.closed {
		m.body.Release()
		return
	}
	m.at = w.now + w.upTo(w.Latency)
	if w.now < c.in.slowUntil {
		m.at += w.upTo(cmp.Or(w.LeastSilence, w.Settings.FailureTimeout) / 4)
	}
	c.arriving = append(c.arriving, m)
	c.pump()
}

func (c *conn) pump() {
	if c.pumping || len(c.arriving) == 0 {
		return
	}
	w := c.owner.w
	c.pumping = true
	w.after(max(c.arriving[0].at, c.in.cutUntil, w.now)-w.now, c.owner, func() {
		if len(c.arriving) > 0 && c.in.cutUntil <= w.now {
			m := c.arriving[0]
			c.arriving = c.arriving[1:]
			c.receive(m)
			m.body.Release()
		}
		c.pumping = false
		c.pump()
	})
}

func (c *conn) receive(m message) {
	p, w := c.owner, c.owner.w
	w.digest(xxh3.Hash(m.head), xxh3.Hash(m.body.Data))
	switch {
	case m.err != nil:
		c.end(m.err)
	case p.dead && p.silent:
	case p.dead:
		c.far.expect(message{err: errRefused})
	case !c.connected:
		if c.dialled == "" {
			c.far.expect(message{head: p.node.Greeting()})
		}
		c.connected = true
		p.node.Connected(c, m.head, c.dialled)
	case len(m.body.Data) == 0:
		w.sawSignal(c.far.owner, m.head)
		p.node.Received(c, m.head, bufpool.Slice{})
	default:
		buffer := p.node.Pool().Take(bufpool.Receive)
		body := buffer.Bytes()[:copy(buffer.Bytes(), m.body.Data)]
		if c.in.garble {
			c.in.garble = false
			body[w.random.IntN(len(body))] ^= 1 << w.random.IntN(8)
			w.count(Count(Garble), 1)
		}
		p.node.Received(c, m.head, bufpool.Slice{Buffer: buffer, Data: body})
	}
}

var _ netio.Network = (*process)(nil)

// Queue implements netio.Conn.
func (c *conn) Queue(head []byte, body bufpool.Slice) { c.Send(head, body) }
