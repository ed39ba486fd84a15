package netio

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"runtime/debug"
	"slices"
	"sync"
	"syscall"

	"github.com/reprise-stream/reprise/bufpool"
	"github.com/reprise-stream/reprise/netio/internal/wire"
)

// An Endpoint is one job's part of a Port, and the Network of real sockets.
//
// A Handler call that panics ends its connection, not the process. One that blocks
// may hold up other connections, also those of other jobs.
type Endpoint struct {
	port *Port
	job  string
	pool *bufpool.Pool

	ctx    context.Context
	cancel context.CancelFunc
	// busy counts the handshakes and connections that may yet call the handler.
	busy sync.WaitGroup
	// serving is closed once handler is set.
	serving chan struct{}
	handler Handler

	mu    sync.Mutex
	conns map[conn]struct{}
}

var _ Network = (*Endpoint)(nil)

// Serve names the Handler. Call it once, before Dial. Peers that come earlier wait.
func (e *Endpoint) Serve(h Handler) {
	e.handler = h
	close(e.serving)
}

// enter counts the caller as busy, unless the Endpoint is closed.
func (e *Endpoint) enter() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.ctx.Err() != nil {
		return false
	}
	e.busy.Add(1)
	return true
}

// Dial implements Network. It copies greeting. After Close it does nothing.
//
// A dial counts as refused only on proof that the job is not at addr: nothing
// listens there, or the process that does has another cluster or lacks the job.
func (e *Endpoint) Dial(addr string, greeting []byte) {
	if !e.enter() {
		return
	}
	greeting = bytes.Clone(greeting)
	go func() {
		defer e.busy.Done()
		err := e.dial(addr, greeting)
		if err == nil {
			return
		}
		m, mismatched := errors.AsType[mismatch](err)
		if mismatched {
			e.port.warnings.warn("cannot connect to a peer", addr, err)
		}
		refused := errors.Is(err, syscall.ECONNREFUSED) || m.provesAbsence()
		_ = e.guard(func() { e.handler.DialFailed(addr, refused, fmt.Errorf("netio: connect to %s: %w", addr, err)) })
	}()
}

// guard makes a call to the Handler, and turns its panic into an error.
func (e *Endpoint) guard(call func()) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the handler panicked: %v", cause)
			e.port.options.Logger.Error("a network handler panicked", "job", e.job, "panic", cause, "stack", string(debug.Stack()))
		}
	}()
	call()
	return nil
}

// Close ends the job's connections and dials, and waits for the Handler to hear of
// it. So it must not be called from a Handler, or under a lock that one takes. When
// it returns, the Handler is called no more, no buffer of the pool is held, and the
// job's name is free.
func (e *Endpoint) Close() {
	e.mu.Lock()
	e.cancel()
	conns := slices.Collect(maps.Keys(e.conns))
	e.mu.Unlock()
	for _, c := range conns {
		c.Close()
	}
	e.busy.Wait()

	e.port.mu.Lock()
	defer e.port.mu.Unlock()
	if e.port.jobs[e.job] == e {
		delete(e.port.jobs, e.job)
	}
}

// A conn is a connection on either transport.
type conn interface {
	Conn
	// end closes it for a reason. Only the first one counts.
	end(cause error)
}

// An established is the outcome of a handshake, and what the two transports have in common.
type established struct {
	endpoint      *Endpoint
	peer, dialled string
	greeting      []byte
}

// begin makes c known. The handshake must still count as busy.
func (m *established) begin(c conn) {
	e := m.endpoint
	e.mu.Lock()
	e.busy.Add(1)
	e.conns[c] = struct{}{}
	late := e.ctx.Err() != nil
	e.mu.Unlock()
	if err := e.guard(func() { e.handler.Connected(c, m.greeting, m.dialled) }); err != nil {
		c.end(err)
	} else if late {
		c.end(net.ErrClosed)
	}
}

// finish follows begin, when c holds no more buffers.
func (m *established) finish(c conn, cause error) {
	e := m.endpoint
	_ = e.guard(func() { e.handler.Closed(c, fmt.Errorf("netio: connection with %s: %w", m.peer, cause)) })
	e.mu.Lock()
	delete(e.conns, c)
	e.mu.Unlock()
	e.busy.Done()
}

// checkSend reports a message that may not be queued behind unsentBytes.
func (m *established) checkSend(head []byte, body bufpool.Slice, unsentBytes int) error {
	if err := wire.CheckLengths(int64(len(head)), int64(len(body.Data)), int64(m.endpoint.pool.BufferBytes())); err != nil {
		return err
	}
	return m.checkUnsent(unsentBytes + len(head) + len(body.Data))
}

func (m *established) checkUnsent(bytes int) error {
	if limit := m.endpoint.port.limits.unsentBytes; bytes > limit {
		return fmt.Errorf("the peer is not reading: %d bytes are unsent, over the limit of %d", bytes, limit)
	}
	return nil
}
