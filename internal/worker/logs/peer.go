package logs

import (
	"errors"
	"sync"

	"github.com/reprise-stream/reprise/bufpool"
	"github.com/reprise-stream/reprise/causallog"
	"github.com/reprise-stream/reprise/internal/cluster/peers"
	"github.com/reprise-stream/reprise/internal/cluster/protocol"
	"github.com/reprise-stream/reprise/netio"
)

// A Peer is another member, for as long as the link to it and the generation last. It is
// the netio.Link of the channels that go there. Sending and receiving do not wait for each other.
type Peer struct {
	replicas *Replicas
	link     *peers.Link
	cursor   *causallog.Cursor

	// sending makes deltas leave in the order in which the cursor has passed them.
	sending sync.Mutex
	head    []byte
	broken  bool

	receiving sync.Mutex
	fenced    bool

	crediting  sync.Mutex
	creditHead []byte
}

// Link returns the way for control messages.
func (p *Peer) Link() *peers.Link { return p.link }

// SendFrames implements netio.Link. With the frames go the determinants that they depend on,
// as far as the peer lacks those.
func (p *Peer) SendFrames(sender int, h netio.Head, frames bufpool.Slice, more bool) {
	sent := p.send(func() (err error) {
		p.head, err = p.replicas.AppendDeltas(h.Append(p.head[:0]), p.cursor, sender)
		if err == nil && more {
			p.link.Conn().Queue(p.head, frames)
		} else if err == nil {
			p.link.Conn().Send(p.head, frames)
		}
		return err
	})
	if !sent {
		frames.Release()
	}
}

// SendCredits implements netio.Link.
func (p *Peer) SendCredits(h netio.Head) {
	p.crediting.Lock()
	defer p.crediting.Unlock()
	p.creditHead = h.Append(p.creditHead[:0])
	p.link.Conn().Send(p.creditHead, bufpool.Slice{})
}

// Replicate asks the peer to hold a task's past. That goes as with a frame.
func (p *Peer) Replicate(request protocol.Replicated) {
	p.send(func() error {
		deltas, err := p.replicas.AppendDeltas(nil, p.cursor, request.Task)
		if err == nil {
			p.link.Send(protocol.Message{Replicate: &protocol.Replicate{Replicated: request, Deltas: deltas}})
		}
		return err
	})
}

// Answer sends what this worker holds of lost tasks' logs. It may read the disk.
func (p *Peer) Answer(request protocol.Gather) {
	p.send(func() error {
		deltas, err := p.replicas.AppendGathered(nil, p.cursor, request.Tasks)
		if err == nil {
			p.link.Send(protocol.Message{Gathered: &protocol.Gathered{Gather: request, Deltas: deltas}})
		}
		return err
	})
}

// send runs a function that moves the cursor. If that fails the cursor is wrong for good.
func (p *Peer) send(write func() error) (sent bool) {
	p.sending.Lock()
	defer p.sending.Unlock()
	if p.broken {
		return false
	}
	err := write()
	p.broken = err != nil
	if err != nil && !errors.Is(err, causallog.ErrClosed) {
		cfg := &p.replicas.cfg
		cfg.Runtime.Go(func() { cfg.Lost(p.link, err) })
	}
	return err == nil
}

// Merge stores deltas that the peer has sent. It reports false if the peer is fenced, and
// what came with them must then be dropped too.
func (p *Peer) Merge(deltas []byte) (merged bool, err error) {
	p.receiving.Lock()
	defer p.receiving.Unlock()
	if p.fenced {
		return false, nil
	}
	if len(deltas) > 0 {
		err = p.replicas.Merge(p.cursor, deltas)
	}
	return err == nil, err
}

func (p *Peer) fence() {
	p.receiving.Lock()
	defer p.receiving.Unlock()
	p.fenced = true
}
