package netio

import (
	"bytes"
	"encoding/binary"
	"io"
	"math/rand/v2"
	"net"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/bufpool"
)

func tcpNoise(n int) []byte {
	noise := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	return noise
}

func isBacklogged(conn Conn) bool {
	c := conn.(*tcpConn)
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.backlogged
}

// fillSocket sends to a peer that is not reading until a write falls short.
func fillSocket(t *testing.T, p *tcpPeer, conn Conn) (sent []tcpMessage) {
	t.Helper()
	noise := tcpNoise(64 << 10)
	for !isBacklogged(conn) {
		require.Less(t, len(sent), 2000, "the socket never filled")
		m := tcpMessage{head: noise[len(sent):], body: noise[:len(sent)+1]}
		conn.Send(m.head, p.pooled(m.body))
		sent = append(sent, m)
	}
	return sent
}

func TestTCPKeepsEachSendersOrder(t *testing.T) {
	onBothTransports(t, func(t *testing.T, newPeer peerMaker) {
		const senders, each = 4, 1000
		a, b := newPeer(), newPeer(func(p *tcpPeer) { p.onReceived = Conn.Send })
		conn, _ := a.connect(t, b)
		noise := tcpNoise(tcpTestBufferBytes)
		bodyOf := func(i uint32) []byte { return noise[:i%3*tcpTestBufferBytes/2] }
		var sending sync.WaitGroup
		defer sending.Wait()
		for sender := range byte(senders) {
			sending.Go(func() {
				for i := range uint32(each) {
					conn.Send(binary.LittleEndian.AppendUint32([]byte{sender}, i), a.pooled(bodyOf(i)))
				}
			})
		}
		var next [senders]uint32
		for range senders * each {
			echo := awaitTCP(t, a.received)
			sender, i := echo.head[0], binary.LittleEndian.Uint32(echo.head[1:])
			require.Equal(t, next[sender], i)
			require.True(t, bytes.Equal(bodyOf(i), echo.body))
			next[sender]++
		}
	})
}

func TestTCPQueuedMessagesLeaveWithTheNextSend(t *testing.T) {
	onBothTransports(t, func(t *testing.T, newPeer peerMaker) {
		a, b := newPeer(), newPeer()
		conn, _ := a.connect(t, b)
		noise := tcpNoise(tcpTestBufferBytes)
		for i := range byte(16) {
			conn.Queue([]byte{i}, a.pooled(noise[i:]))
		}
		conn.Send([]byte{16}, a.pooled(noise[16:]))
		for i := range byte(17) {
			m := awaitTCP(t, b.received)
			require.Equal(t, []byte{i}, m.head)
			require.True(t, bytes.Equal(noise[i:], m.body))
		}
		conn.Queue([]byte("given back on close"), a.pooled(noise))
	})
}

func TestTCPCarriesAHeadLargerThanAnyBuffer(t *testing.T) {
	onBothTransports(t, func(t *testing.T, newPeer peerMaker) {
		a, b := newPeer(), newPeer()
		conn, _ := a.connect(t, b)
		head := tcpNoise(12 << 20)
		conn.Send(head, a.pooled([]byte("body")))
		conn.Send([]byte("next"), bufpool.Slice{})
		big := awaitTCP(t, b.received)
		assert.True(t, bytes.Equal(head, big.head))
		assert.Equal(t, "body", string(big.body))
		assert.Equal(t, "next", string(awaitTCP(t, b.received).head))
	})
}

func TestTCPWorksOffABacklogAndWritesDirectlyAgain(t *testing.T) {
	entered, resume := make(chan struct{}), make(chan struct{})
	p := newTCPPeer(t, func(p *tcpPeer) {
		p.onReceived = func(Conn, []byte, bufpool.Slice) {
			entered <- struct{}{}
			<-resume
		}
	})
	socket, conn := p.barePeer(t)
	expect := func(messages ...tcpMessage) {
		want := tcpStream(messages...)
		got := make([]byte, len(want))
		_, err := io.ReadFull(socket, got)
		require.NoError(t, err)
		require.True(t, bytes.Equal(want, got))
	}
	holdLoop := func() {
		_, err := socket.Write(tcpStream(tcpMessage{}))
		require.NoError(t, err)
		awaitTCP(t, entered)
	}

	// With the loop held, one batch grows far past what a single writev takes.
	holdLoop()
	sent := fillSocket(t, p, conn)
	for i := range 3 * maxWritevSlices {
		m := tcpMessage{head: []byte{byte(i)}, body: []byte{byte(i >> 8)}}
		conn.Send(m.head, p.pooled(m.body))
		sent = append(sent, m)
	}
	resume <- struct{}{}
	expect(sent...)

	holdLoop()
	resume <- struct{}{}
	holdLoop()
	defer close(resume)
	conn.Send(nil, p.pooled([]byte("direct")))
	expect(tcpMessage{body: []byte("direct")})
}

func TestTCPDropsAPeerThatStopsReading(t *testing.T) {
	onBothTransports(t, func(t *testing.T, newPeer peerMaker) {
		const limit = 1 << 20
		p := newPeer(func(p *tcpPeer) { p.limits.unsentBytes = limit })
		_, conn := p.barePeer(t)
		head := make([]byte, limit/4)
		for range 200 {
			conn.Send(head, p.pooled([]byte("body")))
		}
		assert.ErrorContains(t, awaitTCP(t, p.closed), "not reading")
	})
}

func TestTCPRefusesAnOversizedBody(t *testing.T) {
	onBothTransports(t, func(t *testing.T, newPeer peerMaker) {
		p := newPeer()
		_, conn := p.barePeer(t)
		conn.Send(nil, bufpool.Slice{Data: make([]byte, tcpTestBufferBytes+1)})
		assert.ErrorContains(t, awaitTCP(t, p.closed), "4097 bytes does not fit in a buffer of 4096")
	})
}

func TestTCPClosesOnACorruptMessage(t *testing.T) {
	onBothTransports(t, func(t *testing.T, newPeer peerMaker) {
		p := newPeer()
		socket, _ := p.barePeer(t)
		stream := tcpStream(tcpMessage{head: []byte("good")}, tcpMessage{head: []byte("bad")})
		stream[len(stream)-1]++
		_, err := socket.Write(stream)
		require.NoError(t, err)
		err = awaitTCP(t, p.closed)
		assert.ErrorContains(t, err, "checksum")
		assert.ErrorContains(t, err, socket.LocalAddr().String())
		assert.Len(t, p.received, 1)
	})
}

func TestTCPReportsThePeersEnd(t *testing.T) {
	onBothTransports(t, func(t *testing.T, newPeer peerMaker) {
		p := newPeer()
		socket, _ := p.barePeer(t)
		_, err := socket.Write(tcpStream(tcpMessage{head: []byte("last words")}))
		require.NoError(t, err)
		require.NoError(t, socket.Close())
		assert.ErrorIs(t, awaitTCP(t, p.closed), io.EOF)
		assert.Len(t, p.received, 1)
	})
}

func TestTCPReportsAReset(t *testing.T) {
	p := newTCPPeer(t)
	for _, backlog := range []bool{false, true} {
		socket, conn := p.barePeer(t)
		if backlog {
			fillSocket(t, p, conn)
		}
		require.NoError(t, socket.(*net.TCPConn).SetLinger(0))
		require.NoError(t, socket.Close())
		assert.Error(t, awaitTCP(t, p.closed), "a reset")
	}
}

func TestTCPHandlerMayCloseItsConnection(t *testing.T) {
	onBothTransports(t, func(t *testing.T, newPeer peerMaker) {
		p := newPeer(func(p *tcpPeer) {
			record := p.onReceived
			p.onReceived = func(c Conn, head []byte, body bufpool.Slice) {
				record(c, head, body)
				c.Close()
				c.Send(head, p.pooled(head))
			}
		})
		socket, _ := p.barePeer(t)
		_, err := socket.Write(tcpStream(tcpMessage{head: []byte("one")}, tcpMessage{body: []byte("two")}))
		require.NoError(t, err)
		assert.ErrorIs(t, awaitTCP(t, p.closed), net.ErrClosed)
		assert.Len(t, p.received, 1)
	})
}

// Each round's connection reuses the descriptors of the one before, whose sender
// is still at work, under a lock that the Handler takes too.
func TestTCPAClosedConnectionNeverWritesToItsSuccessor(t *testing.T) {
	onBothTransports(t, func(t *testing.T, newPeer peerMaker) {
		var shared sync.Mutex
		var calls int
		a := newPeer(func(p *tcpPeer) {
			p.before = func(string) {
				shared.Lock()
				defer shared.Unlock()
				calls++
			}
		})
		b := newPeer()
		var old []Conn
		const rounds = 20
		for round := range byte(rounds) {
			ours, theirs := a.connect(t, b)
			old = append(old, ours)
			var sending sync.WaitGroup
			sending.Go(func() {
				for range 50 {
					for id, conn := range old {
						shared.Lock()
						conn.Send([]byte{byte(id)}, a.pooled([]byte("body")))
						shared.Unlock()
					}
				}
			})
			assert.Equal(t, []byte{round}, awaitTCP(t, b.received).head)
			[]Conn{ours, theirs}[round%2].Close()
			assert.Error(t, awaitTCP(t, a.closed))
			assert.Error(t, awaitTCP(t, b.closed))
			sending.Wait()
			for len(b.received) > 0 {
				require.Equal(t, []byte{round}, (<-b.received).head)
			}
		}
		require.NoError(t, a.Close())
		assert.Equal(t, 2*rounds, calls, "one Connected and one Closed for each")
	})
}

func TestTCPRoundTripAllocatesNothing(t *testing.T) {
	echoed := make(chan struct{}, 1)
	a := newTCPPeer(t, func(p *tcpPeer) {
		p.onReceived = func(_ Conn, _ []byte, body bufpool.Slice) {
			body.Release()
			echoed <- struct{}{}
		}
	})
	conn, _ := a.connect(t, newTCPPeer(t, func(p *tcpPeer) { p.onReceived = Conn.Send }))
	data := tcpNoise(tcpTestBufferBytes)
	assert.Zero(t, testing.AllocsPerRun(50, func() {
		conn.Send(data[:40], a.pooled(data))
		<-echoed
	}))
}
