package worker

import (
	"fmt"
	"slices"
	"time"

	"github.com/reprise-stream/reprise/bufpool"
	"github.com/reprise-stream/reprise/causallog"
	"github.com/reprise-stream/reprise/internal/cluster/protocol"
	"github.com/reprise-stream/reprise/netio"
)

type connections struct {
	network netio.Network // nil in a job of one process
	// links is in the order of their making, so that a simulation repeats.
	links  []*link
	byConn map[netio.Conn]*link
	byID   map[protocol.ID]*link
	// loopback stands for the way to this worker's own tasks.
	loopback    *link
	coordinator *link
	dials       map[string]*dial
	// cutOff counts the heartbeats for which a member has had no link.
	cutOff map[protocol.ID]int
	head   []byte
	// lastMisfit keeps a process that dials again and again from filling the log.
	lastMisfit string
}

// A link is one connection to another process. What a broken one may have lost is
// said again on the next, so nothing here outlives the connection.
type link struct {
	conn netio.Conn // nil for the loopback
	peer protocol.Member
	// member says that both ends are in this worker's view.
	member      bool
	silentTicks int
	// view is the last one sent, and orders likewise.
	view   *protocol.View
	orders *protocol.Orders
	cursor *causallog.Cursor
	// echoSent and echoed are the Notices of the last Echo each way.
	echoSent, echoed uint64
}

func (c *connections) init(self protocol.Member) {
	c.byConn, c.byID = map[netio.Conn]*link{}, map[protocol.ID]*link{}
	c.dials, c.cutOff = map[string]*dial{}, map[protocol.ID]int{}
	c.loopback = &link{peer: self, member: true}
}

// linkTo returns the way to a member, or nil if there is none now.
func (n *Node) linkTo(id protocol.ID) *link {
	if id == n.self.ID {
		return n.loopback
	}
	if l := n.byID[id]; l != nil && l.member {
		return l
	}
	return nil
}

// Greeting implements netio.Handler.
func (n *Node) Greeting() []byte {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.greeting(false)
}

func (n *Node) greeting(probe bool) []byte {
	greeting, err := (&protocol.Greeting{Member: n.self, Coordinator: n.leader != nil, Probe: probe, Signature: n.terms}).Bytes()
	if err != nil {
		n.finish(err)
	}
	return greeting
}

// Connected implements netio.Handler.
func (n *Node) Connected(conn netio.Conn, greeting []byte, dialled string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	peer, err := protocol.ParseGreeting(greeting)
	if err == nil {
		err = n.terms.Conflict(peer.Signature)
	}
	if dialled != "" && !n.answered(dialled, peer, err) || n.over || peer != nil && peer.Probe {
		conn.Close()
		return
	}
	if err != nil {
		if err.Error() != n.lastMisfit {
			n.cfg.Logger.Warn("turned away a process that does not fit the job", "error", err)
		}
		n.lastMisfit = err.Error()
		conn.Close()
		return
	}
	if former := n.byID[peer.ID]; former != nil {
		n.drop(former)
	}
	l := &link{conn: conn, peer: peer.Member, member: n.member && n.view.Has(peer.ID)}
	n.links, n.byConn[conn], n.byID[peer.ID] = append(n.links, l), l, l
	if dialled != "" && dialled == n.cfg.Coordinator {
		n.obeyLink(l)
	}
	n.followSeat()
	n.tell(l, protocol.Message{})
	n.gossip(l)
	n.repeatNotices(l)
	n.linksChanged()
	n.wake()
}

// Closed implements netio.Handler.
func (n *Node) Closed(conn netio.Conn, err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if l := n.byConn[conn]; l != nil {
		n.cfg.Logger.Info("connection lost", "peer", l.peer.Name, "error", err)
		n.drop(l)
		n.linksChanged()
	}
}

// drop forgets a link. The caller then calls linksChanged.
func (n *Node) drop(l *link) {
	if n.byConn[l.conn] != l {
		return
	}
	l.conn.Close()
	l.member = false
	delete(n.byConn, l.conn)
	delete(n.byID, l.peer.ID)
	n.links = slices.DeleteFunc(n.links, func(other *link) bool { return other == l })
	if n.coordinator == l {
		n.obeyLink(nil)
	}
	if n.leader != nil {
		n.leader.Disconnected(n.cfg.Runtime.Elapsed(), l.peer.ID)
	}
	n.wake()
}

// linksChanged says again, wherever the way to the listener is new, all that must
// be heard.
func (n *Node) linksChanged() {
	for _, r := range n.hosted {
		r.connect()
		r.announce()
		r.replicate()
	}
	for _, o := range n.outboxes {
		n.dispatch(o, len(o.parcels))
	}
	n.askForLogs()
	n.routeQueries()
	n.checkHeard()
}

// tickLinks sends heartbeats and closes the links that have brought none.
func (n *Node) tickLinks(now time.Duration) {
	before := len(n.links)
	for _, l := range slices.Clone(n.links) {
		l.silentTicks++
		if l.silentTicks > protocol.SilentTicks {
			n.cfg.Logger.Warn("connection silent for failure.timeout", "peer", l.peer.Name)
			n.drop(l)
		} else if l != n.coordinator {
			n.tell(l, protocol.Message{})
		}
	}
	if len(n.links) < before {
		n.linksChanged()
	}
	cutOff := map[protocol.ID]int{}
	for _, m := range n.view.Members {
		if n.member && n.linkTo(m.ID) == nil {
			cutOff[m.ID] = n.cutOff[m.ID] + 1
		}
	}
	n.cutOff = cutOff
	n.forgetDials(now)
}

// tell sends a control message.
func (n *Node) tell(l *link, m protocol.Message) {
	m.From = n.self.ID
	if l.conn == nil { // the loopback, or one from before a rejoin
		n.onMessage(l, &m)
		return
	}
	head, err := m.Append(nil)
	if err != nil {
		n.fail(err)
		return
	}
	l.conn.Send(head, bufpool.Slice{})
}

// Received implements netio.Handler. Parsing and checksums need no lock.
func (n *Node) Received(conn netio.Conn, head []byte, body bufpool.Slice) {
	if protocol.Is(head) {
		body.Release()
		m, err := protocol.Parse(head)
		n.receive(conn, func(l *link) error {
			if err != nil {
				return err
			}
			if m.From != l.peer.ID {
				return fmt.Errorf("worker %s has started afresh since it connected", l.peer.Name)
			}
			if m.View != nil {
				return n.onView(l, m.View)
			}
			if m.Fits(len(n.topology.Tasks)) {
				n.onMessage(l, m)
			}
			return nil
		})
		return
	}
	defer body.Release()
	h, deltas, err := parseSignal(head, body)
	n.receive(conn, func(l *link) error {
		if err != nil || !l.member {
			return err
		}
		return n.onRemoteSignal(l, h, deltas, body)
	})
}

// receive handles a message under the lock. One that makes no sense costs the
// connection, and the next one starts again from what is known to have arrived.
func (n *Node) receive(conn netio.Conn, handle func(*link) error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	l := n.byConn[conn]
	if l == nil {
		return
	}
	l.silentTicks = 0
	if err := handle(l); err != nil {
		n.cfg.Logger.Warn("closing a connection after a bad message", "peer", l.peer.Name, "error", err)
		n.drop(l)
		n.linksChanged()
	}
}

func (n *Node) onMessage(l *link, m *protocol.Message) {
	switch {
	case m.Report != nil && n.leader != nil:
		n.leader.Report(n.cfg.Runtime.Elapsed(), l.peer, m.Report)
		n.wake()
	case m.Orders != nil && l == n.coordinator:
		n.obey(*m.Orders)
	case m.Request != nil:
		n.onRequest(l, *m.Request)
	case m.Reply != nil:
		n.onReply(l, m.Reply)
	case m.Query != nil:
		n.onQuery(l, m.Query)
	case m.Answer != nil:
		n.onAnswer(m.Answer)
	case m.Push != nil:
		n.onPush(l, m.Push.Pushed, m.Push.Data)
	case m.Pushed != nil:
		n.onPushed(l, m.Pushed)
	case m.Notice != nil:
		n.onNotice(m.Notice)
	case m.Echo != nil:
		n.onEcho(l, *m.Echo)
	case !l.member:
	case m.Replicate != nil:
		n.onReplicate(l, m.Replicate)
	case m.Replicated != nil:
		n.onReplicated(l, m.Replicated)
	case m.Gather != nil:
		n.onGather(l, m.Gather)
	case m.Gathered != nil:
		n.onGathered(l, m.Gathered)
	case m.Progress != nil:
		n.onProgress(m.Progress)
	}
}
