package netio

import (
	"bytes"
	"crypto/tls"
	"log/slog"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/bufpool"
	"github.com/reprise-stream/reprise/internal/testutil/testca"
	"github.com/reprise-stream/reprise/netio/internal/wire"
)

const (
	tcpTestBufferBytes = 4096
	tcpPatience        = 30 * time.Second
)

// A tcpPeer is a job on a loopback Port, whose Handler puts all that it hears, and all
// that is logged, on channels.
type tcpPeer struct {
	*Port
	endpoint *Endpoint
	// These three may be adjusted.
	job     string
	options Options
	limits  limits

	pool      *bufpool.Pool
	connected chan tcpConnected
	failed    chan tcpFailed
	received  chan tcpMessage
	closed    chan error
	logged    tcpLog

	before     func(call string) // runs at the start of each Handler call
	onReceived func(c Conn, head []byte, body bufpool.Slice)
}

type tcpConnected struct {
	conn              Conn
	greeting, dialled string
}

type tcpFailed struct {
	addr    string
	refused bool
	err     error
}

type tcpMessage struct{ head, body []byte }

type tcpLog chan string

func (l tcpLog) Write(line []byte) (int, error) {
	select {
	case l <- string(line):
	default:
	}
	return len(line), nil
}

// newTCPPeer applies adjust before it listens, and checks for leaked buffers at the end.
func newTCPPeer(t *testing.T, adjust ...func(*tcpPeer)) *tcpPeer {
	t.Helper()
	pool, err := bufpool.New(bufpool.Config{Bytes: 64 * tcpTestBufferBytes, BufferBytes: tcpTestBufferBytes})
	require.NoError(t, err)
	p := &tcpPeer{
		job: "bids", options: Options{Cluster: "east"}, limits: defaultLimits(), pool: pool,
		connected: make(chan tcpConnected, 100),
		failed:    make(chan tcpFailed, 100),
		received:  make(chan tcpMessage, 20_000),
		closed:    make(chan error, 100),
		logged:    make(tcpLog, 100),
		before:    func(string) {},
	}
	p.onReceived = func(_ Conn, head []byte, body bufpool.Slice) {
		p.received <- tcpMessage{bytes.Clone(head), bytes.Clone(body.Data)}
		body.Release()
	}
	p.options.Logger = slog.New(slog.NewTextHandler(p.logged, nil))
	for _, f := range adjust {
		f(p)
	}
	if p.Port == nil {
		p.Port, err = listen("127.0.0.1:0", p.options, p.limits)
		require.NoError(t, err)
		t.Cleanup(func() { assert.NoError(t, p.Close()) })
	}
	p.endpoint, err = p.Join(p.job, pool)
	require.NoError(t, err)
	t.Cleanup(func() {
		p.endpoint.Close()
		assert.NoError(t, pool.Close())
	})
	p.endpoint.Serve(p)
	return p
}

func certified(files testca.Files) func(*tcpPeer) {
	return func(p *tcpPeer) { p.options.Cert, p.options.Key, p.options.CA = files.Cert, files.Key, files.CA }
}

type peerMaker func(adjust ...func(*tcpPeer)) *tcpPeer

// onBothTransports runs test with plain peers, and with peers that use TLS.
func onBothTransports(t *testing.T, test func(t *testing.T, newPeer peerMaker)) {
	for name, transport := range map[string]func(*tcpPeer){"plain": func(*tcpPeer) {}, "TLS": certified(testca.New(t, "ours").Issue(t))} {
		t.Run(name, func(t *testing.T) {
			test(t, func(adjust ...func(*tcpPeer)) *tcpPeer { return newTCPPeer(t, append(adjust, transport)...) })
		})
	}
}

func (p *tcpPeer) Dial(addr string, greeting []byte) { p.endpoint.Dial(addr, greeting) }

func (p *tcpPeer) Greeting() []byte {
	p.before("Greeting")
	return []byte("welcome")
}

func (p *tcpPeer) Connected(c Conn, greeting []byte, dialled string) {
	p.before("Connected")
	p.connected <- tcpConnected{c, string(greeting), dialled}
}

func (p *tcpPeer) DialFailed(addr string, refused bool, err error) {
	p.before("DialFailed")
	p.failed <- tcpFailed{addr, refused, err}
}

func (p *tcpPeer) Received(c Conn, head []byte, body bufpool.Slice) {
	p.before("Received")
	p.onReceived(c, head, body)
}

func (p *tcpPeer) Closed(_ Conn, err error) {
	p.before("Closed")
	p.closed <- err
}

func (p *tcpPeer) pooled(data []byte) bufpool.Slice {
	b := p.pool.Take(bufpool.Send)
	return bufpool.Slice{Buffer: b, Data: append(b.Bytes()[:0], data...)}
}

// connect returns both ends of a new connection.
func (p *tcpPeer) connect(t *testing.T, to *tcpPeer) (ours, theirs Conn) {
	t.Helper()
	p.Dial(to.Addr(), nil)
	return awaitTCP(t, p.connected).conn, awaitTCP(t, to.connected).conn
}

// plainSocket dials p with package net, and says nothing.
func (p *tcpPeer) plainSocket(t *testing.T) *net.TCPConn {
	t.Helper()
	socket, err := net.Dial("tcp", p.Addr())
	require.NoError(t, err)
	t.Cleanup(func() { _ = socket.Close() })
	require.NoError(t, socket.SetDeadline(time.Now().Add(tcpPatience)))
	return socket.(*net.TCPConn)
}

// bareStream is plainSocket, inside TLS if p uses that.
func (p *tcpPeer) bareStream(t *testing.T) net.Conn {
	t.Helper()
	if p.certs != nil {
		return tls.Client(p.plainSocket(t), p.certs.ClientConfig(Loopback))
	}
	return p.plainSocket(t)
}

// barePeer returns a stream that has shaken hands with p, and p's end of it.
func (p *tcpPeer) barePeer(t *testing.T) (net.Conn, Conn) {
	t.Helper()
	socket := p.bareStream(t)
	require.NoError(t, wire.WriteHello(socket, wire.Version, p.endpoint.hello(nil)))
	_, err := wire.ReadHello(socket)
	require.NoError(t, err)
	return socket, awaitTCP(t, p.connected).conn
}

// plainListener answers no handshake of its own accord.
func plainListener(t *testing.T) net.Listener {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func awaitTCP[T any, C ~chan T](t *testing.T, events C) (event T) {
	t.Helper()
	select {
	case event = <-events:
	case <-time.After(tcpPatience):
		require.FailNow(t, "nothing happened", "waited for a %T", event)
	}
	return event
}

func tcpStream(messages ...tcpMessage) []byte {
	var o wire.Outbox
	for _, m := range messages {
		o.Add(m.head, bufpool.Slice{Data: m.body})
	}
	return bytes.Join(o.Slices(), nil)
}
