package netio

import (
	"bufio"
	"crypto/tls"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/reprise-stream/reprise/bufpool"
	"github.com/reprise-stream/reprise/netio/internal/wire"
)

// tlsRecordBytes is the most that one read returns, and that one record holds.
const tlsRecordBytes = 16 << 10

// A tlsConn is one connection with TLS. Package tls blocks, so it cannot run on an
// event loop: one goroutine reads, and another writes what Send has queued.
//
// A plain connection writes at once, so a last message before Close arrives if the
// socket has room. To match that, the writer empties the queue once more after Close.
type tlsConn struct {
	*established
	stream *tls.Conn
	// wake tells the writer of a message or of the end.
	wake  chan struct{}
	ended atomic.Bool // written under mu

	mu           sync.Mutex
	queue        wire.Outbox
	writingBytes int   // what the writer has taken from the queue
	cause        error // why it ended
}

// startTLSConn takes stream, and returns when the Handler has heard Connected.
func startTLSConn(stream *tls.Conn, m *established) {
	c := &tlsConn{established: m, stream: stream, wake: make(chan struct{}, 1)}
	c.begin(c)
	go func() {
		var writer sync.WaitGroup
		writer.Go(c.write)
		if err := c.endpoint.guard(c.read); err != nil {
			c.end(err)
		}
		writer.Wait()
		c.finish(c, c.cause)
	}()
}

// Send implements Conn.
func (c *tlsConn) Send(head []byte, body bufpool.Slice) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.checkSend(head, body, c.writingBytes+c.queue.Len()); err != nil {
		c.endLocked(err, 0)
	}
	if c.ended.Load() {
		body.Release()
		return
	}
	c.queue.Add(head, body)
	c.wakeWriter()
}

// Queue implements Conn. The writer gathers messages by itself.
func (c *tlsConn) Queue(head []byte, body bufpool.Slice) { c.Send(head, body) }

func (c *tlsConn) wakeWriter() {
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

// Close implements Conn.
func (c *tlsConn) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.endLocked(net.ErrClosed, c.endpoint.port.limits.lastWrite)
}

func (c *tlsConn) end(cause error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.endLocked(cause, 0)
}

// endLocked leaves the socket to the writer, whose closing it stops the reader.
func (c *tlsConn) endLocked(cause error, grace time.Duration) {
	if !c.ended.Swap(true) {
		c.cause = cause
		_ = c.stream.SetWriteDeadline(time.Now().Add(grace))
		c.wakeWriter()
	}
}

// read returns only when the connection has ended.
func (c *tlsConn) read() {
	parser := wire.NewParser(c.endpoint.pool)
	defer parser.Release()
	for buffer := make([]byte, tlsRecordBytes); !c.ended.Load(); {
		n, readErr := c.stream.Read(buffer)
		for input := buffer[:n]; !c.ended.Load(); {
			m, ok, err := parser.Next(&input)
			if err != nil {
				c.end(err)
			}
			if !ok {
				break
			}
			c.endpoint.handler.Received(c, m.Head, m.Body)
		}
		if readErr != nil {
			c.end(readErr)
		}
	}
}

func (c *tlsConn) write() {
	// Closing the stream itself would wait to send an alert. Messages have lengths, so
	// a cut is noticed without one.
	defer func() { _ = c.stream.NetConn().Close() }()
	// Small messages share a record, and so a system call.
	records := bufio.NewWriterSize(c.stream, tlsRecordBytes)
	var batch wire.Outbox
	for last := false; !last; {
		<-c.wake
		c.mu.Lock()
		c.queue, batch = batch, c.queue
		c.writingBytes, last = batch.Len(), c.ended.Load()
		c.mu.Unlock()

		for _, part := range batch.Slices() {
			_, _ = records.Write(part) // Flush repeats the error
		}
		batch.Reset()
		err := records.Flush()

		c.mu.Lock()
		c.writingBytes = 0
		if err != nil {
			c.endLocked(err, 0)
		}
		c.mu.Unlock()
	}
}
