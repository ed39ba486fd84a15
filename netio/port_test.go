package netio

import (
	"io"
	"net"
	"os"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/panjf2000/gnet/v2/pkg/logging"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/bufpool"
	"github.com/reprise-stream/reprise/netio/internal/wire"
)

func TestTCPExchangesGreetings(t *testing.T) {
	onBothTransports(t, func(t *testing.T, newPeer peerMaker) {
		a, b := newPeer(), newPeer()
		greeting := []byte("hello")
		a.Dial(b.Addr(), greeting)
		clear(greeting)
		dialler, acceptor := awaitTCP(t, a.connected), awaitTCP(t, b.connected)
		assert.Equal(t, "welcome", dialler.greeting)
		assert.Equal(t, b.Addr(), dialler.dialled)
		assert.Equal(t, "hello", acceptor.greeting)
		assert.Empty(t, acceptor.dialled)
	})
}

func TestTCPListenReportsATakenPort(t *testing.T) {
	p := newTCPPeer(t)
	_, err := Listen(p.Addr(), Options{})
	assert.ErrorIs(t, err, syscall.EADDRINUSE)
}

func TestTCPOnlyAClosedPortCountsAsRefused(t *testing.T) {
	p := newTCPPeer(t, func(p *tcpPeer) { p.limits.handshakeTime = 50 * time.Millisecond })
	p.Dial(plainListener(t).Addr().String(), nil)
	silent := awaitTCP(t, p.failed)
	assert.False(t, silent.refused)
	assert.ErrorContains(t, silent.err, "timeout")

	// The port of an outgoing socket is ours, so no other test can be listening on it.
	p, other := newTCPPeer(t), newTCPPeer(t)
	addr := other.plainSocket(t).LocalAddr().String()
	p.Dial(addr, nil)
	closed := awaitTCP(t, p.failed)
	assert.True(t, closed.refused, closed.err)
	assert.Equal(t, addr, closed.addr)

	p.Dial(other.Addr(), make([]byte, wire.MaxHelloBytes))
	long := awaitTCP(t, p.failed)
	assert.False(t, long.refused)
	assert.ErrorContains(t, long.err, "over the limit")
}

func TestTCPNamesBothVersionsOnBothSides(t *testing.T) {
	const want = "protocol version 77, and this build version 2"
	p := newTCPPeer(t)
	socket := p.plainSocket(t)
	require.NoError(t, wire.WriteHello(socket, 77, wire.Hello{}))
	answer, err := wire.ReadHello(socket)
	require.NoError(t, err)
	assert.Empty(t, answer.Greeting)
	require.NoError(t, socket.Close())
	assert.Contains(t, awaitTCP(t, p.logged), want)
	assert.Empty(t, p.connected)

	listener := plainListener(t)
	p.Dial(listener.Addr().String(), nil)
	accepted, err := listener.Accept()
	require.NoError(t, err)
	require.NoError(t, wire.WriteHello(accepted, 77, wire.Hello{}))
	failed := awaitTCP(t, p.failed)
	assert.ErrorContains(t, failed.err, want)
	assert.False(t, failed.refused)
	assert.Contains(t, awaitTCP(t, p.logged), want)
	assert.NoError(t, accepted.Close())
}

func assertHungUp(t *testing.T, socket net.Conn) {
	t.Helper()
	if _, err := io.Copy(io.Discard, socket); err != nil {
		assert.ErrorIs(t, err, syscall.ECONNRESET)
	}
}

func TestTCPTurnsAwayOtherProtocols(t *testing.T) {
	onBothTransports(t, func(t *testing.T, newPeer peerMaker) {
		p := newPeer()
		socket := p.plainSocket(t)
		_, err := io.WriteString(socket, "GET / HTTP/1.1\r\n")
		require.NoError(t, err)
		assertHungUp(t, socket)
		assert.Contains(t, awaitTCP(t, p.logged), "not a Reprise worker")
		assert.Empty(t, p.connected)
	})
}

func TestTCPGivesUpOnASlowHandshake(t *testing.T) {
	onBothTransports(t, func(t *testing.T, newPeer peerMaker) {
		p := newPeer(func(p *tcpPeer) { p.limits.handshakeTime = 20 * time.Millisecond })
		assertHungUp(t, p.plainSocket(t))
		assert.Contains(t, awaitTCP(t, p.logged), "timeout")
	})
}

func TestTCPIdleConnectionsMakeWayForRealPeers(t *testing.T) {
	onBothTransports(t, func(t *testing.T, newPeer peerMaker) {
		a, b := newPeer(), newPeer(func(p *tcpPeer) { p.limits.handshakes, p.limits.handshakeTime = 2, time.Hour })
		idle := []net.Conn{b.plainSocket(t), b.plainSocket(t), b.bareStream(t)}
		assertHungUp(t, idle[0])
		assert.Contains(t, awaitTCP(t, b.logged), "slowest of more than 2 handshakes")
		for range 3 {
			a.connect(t, b)
		}
		assertHungUp(t, idle[1])

		// Each finished handshake freed its place, so the last idle one still has its own.
		require.NoError(t, wire.WriteHello(idle[2], wire.Version, b.endpoint.hello(nil)))
		awaitTCP(t, b.connected)
	})
}

func TestTCPSurvivesAPanicInAnyHandlerCall(t *testing.T) {
	for _, call := range []string{"Greeting", "Connected", "Received", "Closed", "DialFailed"} {
		t.Run(call, func(t *testing.T) {
			onBothTransports(t, func(t *testing.T, newPeer peerMaker) {
				p := newPeer(func(p *tcpPeer) {
					p.before = func(now string) {
						if now == call {
							panic("trouble in " + call)
						}
					}
				})
				socket := p.bareStream(t)
				require.NoError(t, wire.WriteHello(socket, wire.Version, p.endpoint.hello(nil)))
				switch call {
				case "Received":
					_, err := socket.Write(tcpStream(tcpMessage{}))
					require.NoError(t, err)
				case "Closed":
					require.NoError(t, socket.(interface{ CloseWrite() error }).CloseWrite())
				case "DialFailed":
					p.Dial(socket.LocalAddr().String(), nil)
				}
				assert.Contains(t, awaitTCP(t, p.logged), "trouble in "+call)
				if call != "DialFailed" {
					assertHungUp(t, socket)
				}
				if call == "Connected" || call == "Received" {
					assert.ErrorContains(t, awaitTCP(t, p.closed), "trouble in "+call)
				}
			})
		})
	}
}

func countDescriptors(t *testing.T) int {
	dir, err := os.Open("/dev/fd")
	require.NoError(t, err)
	names, err := dir.Readdirnames(0)
	require.NoError(t, err)
	require.NoError(t, dir.Close())
	return len(names)
}

func hasTCPGoroutines() bool {
	stacks := make([]byte, 1<<20)
	all := string(stacks[:runtime.Stack(stacks, true)])
	return slices.ContainsFunc([]string{"netio.(*Port).", "netio.(*Endpoint).dial", "netio.(*tlsConn).", "gnet/v2.(*eventloop)"},
		func(name string) bool { return strings.Contains(all, name) })
}

func TestTCPCloseGivesEverythingBack(t *testing.T) {
	require.NoError(t, plainListener(t).Close()) // the runtime's poller stays for good
	descriptors, gnetLogger := countDescriptors(t), logging.GetDefaultLogger()

	onBothTransports(t, func(t *testing.T, newPeer peerMaker) {
		p := newPeer(func(p *tcpPeer) { p.limits.handshakeTime = time.Hour })
		p.plainSocket(t)
		p.Dial(plainListener(t).Addr().String(), nil)
		socket, conn := p.barePeer(t)
		conn.Send(make([]byte, 16<<20), p.pooled([]byte("more than the socket takes")))
		conn.Send(nil, p.pooled([]byte("queued")))
		stream := tcpStream(tcpMessage{}, tcpMessage{body: []byte("never finished")})
		_, err := socket.Write(stream[:len(stream)-1])
		require.NoError(t, err)
		awaitTCP(t, p.received)
		require.True(t, hasTCPGoroutines())

		require.NoError(t, p.Close())
		assert.False(t, hasTCPGoroutines())
		assert.Len(t, p.closed, 1)
		conn.Send(nil, p.pooled([]byte("late")))
		conn.Close()
		p.Dial(p.Addr(), nil)
		assert.False(t, hasTCPGoroutines())
		assert.Len(t, p.failed, 1)
		assert.Zero(t, p.pool.Usage(bufpool.Send).Held+p.pool.Usage(bufpool.Receive).Held)
	})
	assert.Equal(t, descriptors, countDescriptors(t))
	assert.Same(t, gnetLogger, logging.GetDefaultLogger())
}

func TestTCPEveryDialHasOneOutcomeDespiteClose(t *testing.T) {
	onBothTransports(t, func(t *testing.T, newPeer peerMaker) {
		const dials = 8
		b := newPeer()
		for round := range dials {
			a := newPeer()
			for range dials {
				a.Dial(b.Addr(), nil)
			}
			for range round {
				awaitTCP(t, a.connected)
			}
			require.NoError(t, a.Close())
			connected := round + len(a.connected)
			require.Equal(t, dials, connected+len(a.failed))
			require.Len(t, a.closed, connected)
		}
		require.NoError(t, b.Close())
		assert.Len(t, b.closed, len(b.connected))
	})
}
