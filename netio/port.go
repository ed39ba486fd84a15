package netio

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/panjf2000/gnet/v2"

	"github.com/reprise-stream/reprise/bufpool"
	"github.com/reprise-stream/reprise/netio/internal/certs"
	"github.com/reprise-stream/reprise/netio/internal/wire"
)

// Options steer a Port. The zero value keeps it to loopback.
type Options struct {
	// Cluster is a name that every peer must share.
	Cluster string
	// Cert, Key and CA are PEM files, which turn on mutual TLS. They are watched
	// for changes.
	Cert, Key, CA string
	// Insecure allows plain connections beyond loopback.
	Insecure bool
	// Logger may be nil.
	Logger *slog.Logger
}

// limits are fields rather than constants so that tests can reach them quickly.
type limits struct {
	handshakeTime time.Duration
	handshakes    int
	unsentBytes   int
	reloadEvery   time.Duration
	// lastWrite is how long a closed TLS connection may take over what was sent before.
	lastWrite time.Duration
}

func defaultLimits() limits {
	return limits{
		handshakeTime: 10 * time.Second, handshakes: 512, unsentBytes: wire.MaxHeadBytes + 512<<20,
		reloadEvery: 500 * time.Millisecond, lastWrite: 250 * time.Millisecond,
	}
}

// A Port is where one process meets the others, for all its jobs. It makes
// connections with package net and shakes hands on a goroutine for each. Then plain
// connections move to gnet's event loops, and those with TLS keep goroutines.
//
// A hello with its greeting may have 64 KiB, a head 1 GiB, and a body one buffer of
// the pool. Dialling and shaking hands may take 10 s each. Of more than 512 peers
// that shake hands at once, the slowest is dropped. So is a peer that leaves 1.5 GiB
// unread.
type Port struct {
	options  Options
	limits   limits
	listener net.Listener
	// Exactly one of these is nil.
	loops *gnet.Client
	certs *certs.Watcher

	handshakeLimiter *handshakeLimiter
	warnings         *warnings

	ctx        context.Context // cancelled, under mu, by Close
	cancel     context.CancelFunc
	goroutines sync.WaitGroup
	closeOnce  sync.Once
	closeErr   error

	mu   sync.Mutex
	jobs map[string]*Endpoint
}

// Listen binds addr, whose port may be 0, and answers peers from then on.
func Listen(addr string, options Options) (*Port, error) {
	return listen(addr, options, defaultLimits())
}

func listen(addr string, options Options, limits limits) (_ *Port, err error) {
	if err := wire.CheckName(options.Cluster); err != nil {
		return nil, fmt.Errorf("cluster.name: %w", err)
	}
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	p := &Port{
		options: options, limits: limits, jobs: map[string]*Endpoint{},
		handshakeLimiter: newHandshakeLimiter(limits.handshakes), warnings: newWarnings(options.Logger),
	}
	if files := (certs.Files{Cert: options.Cert, Key: options.Key, CA: options.CA}); files != (certs.Files{}) {
		if p.certs, err = certs.Load(files); err != nil {
			return nil, err
		}
	}
	config := net.ListenConfig{Control: p.checkExposure}
	config.SetMultipathTCP(false)
	if p.listener, err = config.Listen(context.Background(), "tcp", addr); err != nil {
		return nil, fmt.Errorf("cluster.listen: %w", err)
	}
	if p.certs == nil {
		if p.loops, err = startEventLoops(options.Logger); err != nil {
			return nil, errors.Join(fmt.Errorf("netio: start the event loops: %w", err), p.listener.Close())
		}
	}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	p.goroutines.Go(p.accept)
	if p.certs != nil {
		p.goroutines.Go(p.reloadCertificates)
	}
	return p, nil
}

// Loopback is the host that is dialled if an address names none.
const Loopback = "127.0.0.1"

// ErrExposed reports an address that others could reach or overhear unchecked.
var ErrExposed = errors.New("an address beyond loopback needs mutual TLS (tls.cert, tls.key and tls.ca) or cluster.insecure=true")

// checkExposure sees each address after its name is resolved, and before it is
// bound or dialled.
func (p *Port) checkExposure(_, addr string, _ syscall.RawConn) error {
	host, _, _ := net.SplitHostPort(addr)
	if p.certs != nil || p.options.Insecure || net.ParseIP(host).IsLoopback() {
		return nil
	}
	return mismatch{"exposure", ErrExposed}
}

// Addr returns the address that was bound.
func (p *Port) Addr() string { return p.listener.Addr().String() }

// Join takes a job's name for a new Endpoint, until that is closed. Bodies are
// received into pool, which must stay open for as long.
func (p *Port) Join(job string, pool *bufpool.Pool) (*Endpoint, error) {
	if err := wire.CheckName(job); err != nil {
		return nil, fmt.Errorf("netio: the job's name: %w", err)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.ctx.Err() != nil:
		return nil, fmt.Errorf("netio: %w", net.ErrClosed)
	case p.jobs[job] != nil:
		return nil, fmt.Errorf("netio: the port serves a job %q already", job)
	}
	e := &Endpoint{port: p, job: job, pool: pool, serving: make(chan struct{}), conns: map[conn]struct{}{}}
	e.ctx, e.cancel = context.WithCancel(p.ctx)
	p.jobs[job] = e
	return e, nil
}

// route returns the job's Endpoint, which the caller has then entered, or else the
// names of the jobs that there are.
func (p *Port) route(job string) (*Endpoint, []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if e := p.jobs[job]; e != nil && e.enter() {
		return e, nil
	}
	return nil, slices.DeleteFunc(slices.Sorted(maps.Keys(p.jobs)), func(name string) bool { return name == job })
}

func (p *Port) accept() {
	for {
		socket, err := p.listener.Accept()
		if err == nil {
			ctx, leave := p.handshakeLimiter.admit(p.ctx)
			p.goroutines.Go(func() { p.answer(ctx, socket, leave) })
			continue
		}
		if p.ctx.Err() != nil {
			return
		}
		// The process may be out of descriptors, and that can pass.
		p.warnings.warn("cannot accept a connection", "", err)
		select {
		case <-p.ctx.Done():
		case <-time.After(100 * time.Millisecond):
		}
	}
}

func (p *Port) reloadCertificates() {
	ticker := time.NewTicker(p.limits.reloadEvery)
	defer ticker.Stop()
	for {
		select {
		case <-p.ctx.Done():
			return
		case <-ticker.C:
		}
		if changed, err := p.certs.Poll(); err != nil {
			p.warnings.warn("cannot reload the certificates, so the earlier ones stay in use", "", err)
		} else if changed {
			leaf := p.certs.Leaf()
			p.options.Logger.Info("reloaded the certificates", "serial", leaf.SerialNumber.Text(16), "expires", leaf.NotAfter)
		}
	}
}

// Close closes every Endpoint too, and so must not be called from a Handler or
// under a lock that one takes. When it returns, the Port has no goroutine,
// descriptor or buffer left.
func (p *Port) Close() error {
	p.closeOnce.Do(func() {
		p.mu.Lock()
		p.cancel()
		endpoints := slices.Collect(maps.Values(p.jobs))
		p.mu.Unlock()
		err := p.listener.Close()
		for _, e := range endpoints {
			e.Close()
		}
		// Handshakes end first: one that enrolled on a stopped loop would wait for ever.
		p.goroutines.Wait()
		if p.loops != nil {
			err = errors.Join(err, p.loops.Stop())
		}
		if err != nil {
			p.closeErr = fmt.Errorf("netio: close: %w", err)
		}
	})
	return p.closeErr
}
