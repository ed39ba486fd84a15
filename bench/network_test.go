package bench

import (
	"fmt"
	"io"
	"net"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/bufpool"
	"github.com/reprise-stream/reprise/internal/testutil/testca"
	"github.com/reprise-stream/reprise/netio"
)

const messageHeadBytes = 48

// A creditedLink carries messages one way, and a small credit back for each.
type creditedLink struct {
	send    func()
	credits chan struct{} // closed if the link fails
}

// creditHandler is both ends of a link of package netio. Only messages have bodies.
type creditHandler struct {
	dialled chan netio.Conn
	credits chan struct{}
}

func (creditHandler) Greeting() []byte { return nil }

func (h creditHandler) Connected(c netio.Conn, _ []byte, dialled string) {
	if dialled != "" {
		h.dialled <- c
	}
}

func (h creditHandler) DialFailed(string, bool, error) { close(h.dialled) }

func (h creditHandler) Received(c netio.Conn, head []byte, body bufpool.Slice) {
	if body.Buffer == nil {
		h.credits <- struct{}{}
		return
	}
	body.Release()
	c.Send(head, bufpool.Slice{})
}

func (h creditHandler) Closed(netio.Conn, error) { close(h.credits) }

func tcpLink(b *testing.B, bodyBytes, credits int) creditedLink {
	return netioLink(b, netio.Options{}, bodyBytes, credits)
}

func tlsLink(b *testing.B, bodyBytes, credits int) creditedLink {
	files := testca.New(b, "bench").Issue(b)
	return netioLink(b, netio.Options{Cert: files.Cert, Key: files.Key, CA: files.CA}, bodyBytes, credits)
}

func netioLink(b *testing.B, options netio.Options, bodyBytes, credits int) creditedLink {
	pool := newBufferPool(b)
	start := func() (string, *netio.Endpoint, creditHandler) {
		port, err := netio.Listen("127.0.0.1:0", options)
		require.NoError(b, err)
		b.Cleanup(func() { require.NoError(b, port.Close()) })
		endpoint, err := port.Join("bench", pool)
		require.NoError(b, err)
		h := creditHandler{dialled: make(chan netio.Conn, 1), credits: make(chan struct{}, credits)}
		endpoint.Serve(h)
		return port.Addr(), endpoint, h
	}
	_, sender, h := start()
	receiver, _, _ := start()
	sender.Dial(receiver, nil)
	conn, head := <-h.dialled, make([]byte, messageHeadBytes)
	require.NotNil(b, conn)
	return creditedLink{credits: h.credits, send: func() {
		buffer := pool.Take(bufpool.Send)
		conn.Send(head, bufpool.Slice{Buffer: buffer, Data: buffer.Bytes()[:bodyBytes]})
	}}
}

// plainLink is the yardstick: net.Conn with fixed sizes, and no framing or checksums.
func plainLink(b *testing.B, bodyBytes, credits int) creditedLink {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(b, err)
	sender, err := net.Dial("tcp", listener.Addr().String())
	require.NoError(b, err)
	receiver, err := listener.Accept()
	require.NoError(b, err)
	b.Cleanup(func() { _, _, _ = listener.Close(), sender.Close(), receiver.Close() })

	message := make([]byte, messageHeadBytes+bodyBytes)
	link := creditedLink{credits: make(chan struct{}, credits), send: func() { _, _ = sender.Write(message) }}
	readEach := func(conn net.Conn, bytes int, each func()) {
		for into := make([]byte, bytes); ; each() {
			if _, err := io.ReadFull(conn, into); err != nil {
				return
			}
		}
	}
	go readEach(receiver, len(message), func() { _, _ = receiver.Write(message[:messageHeadBytes]) })
	go func() {
		defer close(link.credits)
		readEach(sender, messageHeadBytes, func() { link.credits <- struct{}{} })
	}()
	return link
}

// BenchmarkNetwork sends messages over loopback under credit. With one credit,
// an operation is a round trip; with many, it shows throughput.
func BenchmarkNetwork(b *testing.B) {
	for _, load := range []struct{ bodyBytes, credits int }{{100, 1}, {100, 32}, {pooledBufferBytes, 32}} {
		for _, via := range []struct {
			name string
			open func(b *testing.B, bodyBytes, credits int) creditedLink
		}{{"netio", tcpLink}, {"netio+TLS", tlsLink}, {"net.Conn", plainLink}} {
			b.Run(fmt.Sprintf("body=%d/credits=%d/via=%s", load.bodyBytes, load.credits, via.name), func(b *testing.B) {
				link := via.open(b, load.bodyBytes, load.credits)
				for range load.credits {
					link.send()
				}
				b.SetBytes(int64(load.bodyBytes))
				b.ReportAllocs()
				for b.Loop() {
					if _, ok := <-link.credits; !ok {
						b.Fatal("the link failed")
					}
					link.send()
				}
			})
		}
	}
}
