// Package bufpool is a worker's memory for data on the move: one mapping, cut
// into reference-counted buffers that the garbage collector never scans.
//
// The pool has two classes of buffer. Network buffers hold frames, whether they
// are being filled, kept for replay, received or read back from a spill. Causal
// buffers hold determinants. Neither class can starve the other.
//
// The pool never makes a caller wait, because the caller may be an event loop,
// or a task that must pass on the very barrier that frees memory. When nothing
// is free it overdraws from the heap, and reports the pressure so that its users
// slow down or spill.
//
// With the invariants build tag, freed buffers are poisoned and checked on
// reuse, and Close says who took the buffers that were never given back.
package bufpool

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
)

// Config sizes a Pool.
type Config struct {
	// Bytes is the size of the whole pool, and BufferBytes of one network buffer.
	Bytes, BufferBytes int
	// The causal share is CausalFraction of Bytes or CausalBuffers buffers,
	// whichever is less. The rest of the pool is network buffers.
	CausalFraction float64
	// CausalBufferBytes is the size of one causal buffer. Zero means BufferBytes.
	CausalBufferBytes, CausalBuffers int
	// LowFraction is the threshold of Pool.Low.
	LowFraction float64
	// OnLow, if set, is called each time the pool has become low, by the Take
	// that notices, on its goroutine and outside the pool's lock.
	OnLow func()
}

func (c Config) check() error {
	switch {
	case c.Bytes <= 0 || c.BufferBytes <= 0:
		return fmt.Errorf("bufpool: Bytes (%d) and BufferBytes (%d) must be positive", c.Bytes, c.BufferBytes)
	case c.CausalBufferBytes < 0 || c.CausalBuffers < 0:
		return fmt.Errorf("bufpool: CausalBufferBytes (%d) and CausalBuffers (%d) must not be negative", c.CausalBufferBytes, c.CausalBuffers)
	case !isFraction(c.CausalFraction):
		return fmt.Errorf("bufpool: CausalFraction is %v, but must be between 0 and 1", c.CausalFraction)
	case !isFraction(c.LowFraction):
		return fmt.Errorf("bufpool: LowFraction is %v, but must be between 0 and 1", c.LowFraction)
	}
	return nil
}

func isFraction(f float64) bool { return f >= 0 && f <= 1 }

// Purpose is what a buffer is taken for. Memory is counted and reserved by purpose.
type Purpose uint8

// Send, Receive and Prefetch share the network buffers. Causal has its own.
const (
	Send Purpose = iota
	Receive
	Prefetch
	Causal
	purposes
)

// String returns the purpose's name in lower case.
func (p Purpose) String() string {
	if p >= purposes {
		return fmt.Sprintf("purpose %d", uint8(p))
	}
	return [purposes]string{"send", "receive", "prefetch", "causal"}[p]
}

// Usage is the account of one Purpose, in buffers.
type Usage struct {
	Held      int // taken and not yet released, including Overdrawn
	Overdrawn int // held on the heap
	Reserved  int // set aside by Reserve, whether held or not
	Capacity  int // of the class that the purpose draws on
}

// A Pool hands out buffers. It is safe for concurrent use.
type Pool struct {
	onLow      func()
	lowBuffers int

	// sendable is how many buffers Send could take without overdrawing. It is
	// written under mu and read without.
	sendable atomic.Int64

	mu              sync.Mutex
	network, causal class
	accounts        [purposes]account
	lowReported     bool
	region          region
}

// A class is a set of buffers of one size.
type class struct {
	bufferBytes int
	all         []Buffer
	free        []*Buffer // a stack: the buffer freed last is likeliest to be in cache
}

type account struct{ pooled, overdrawn, reserved int }

// New maps the pool's memory. Buffers are reused last in, first out, so only as much
// becomes resident as was ever held at once.
func New(c Config) (*Pool, error) {
	if err := c.check(); err != nil {
		return nil, err
	}
	if c.CausalBufferBytes == 0 {
		c.CausalBufferBytes = c.BufferBytes
	}
	causalBuffers := min(c.CausalBuffers, int(c.CausalFraction*float64(c.Bytes))/c.CausalBufferBytes)
	causalBytes := causalBuffers * c.CausalBufferBytes
	networkBuffers := (c.Bytes - causalBytes) / c.BufferBytes
	if networkBuffers == 0 {
		return nil, fmt.Errorf("bufpool: %d bytes, less %d for causal logs, leave no room for a buffer of %d",
			c.Bytes, causalBytes, c.BufferBytes)
	}
	networkBytes := networkBuffers * c.BufferBytes
	region, err := newRegion(networkBytes + causalBytes)
	if err != nil {
		return nil, err
	}
	p := &Pool{onLow: c.OnLow, lowBuffers: int(c.LowFraction * float64(networkBuffers)), region: region}
	p.network = p.carve(region.memory[:networkBytes], c.BufferBytes)
	p.causal = p.carve(region.memory[networkBytes:], c.CausalBufferBytes)
	p.publish()
	return p, nil
}

func (p *Pool) carve(memory []byte, bufferBytes int) class {
	warm(memory)
	n := len(memory) / bufferBytes
	c := class{bufferBytes: bufferBytes, all: make([]Buffer, n), free: make([]*Buffer, n)}
	for i := range c.all {
		b, end := &c.all[i], (i+1)*bufferBytes
		b.pool, b.data = p, memory[end-bufferBytes:end:end]
		c.free[n-1-i] = b
	}
	return c
}

// Take returns a buffer with one reference and arbitrary contents. It never
// blocks: if none is free for this purpose it overdraws one from the heap.
func (p *Pool) Take(purpose Purpose) *Buffer {
	var b *Buffer
	c := p.classOf(purpose)

	p.mu.Lock()
	if p.available(purpose) > 0 {
		last := len(c.free) - 1
		b, c.free = c.free[last], c.free[:last]
		p.accounts[purpose].pooled++
	} else {
		p.accounts[purpose].overdrawn++
	}
	p.publish()
	becameLow := !p.lowReported && p.Low()
	if becameLow {
		p.lowReported = true
	}
	p.mu.Unlock()

	if b == nil {
		b = &Buffer{pool: p, data: make([]byte, c.bufferBytes), overdrawn: true}
	}
	b.purpose = purpose
	b.audit.taken(b.data)
	b.references.Store(1)
	if becameLow && p.onLow != nil {
		p.onLow()
	}
	return b
}

func (p *Pool) put(b *Buffer) {
	p.mu.Lock()
	if b.overdrawn {
		p.accounts[b.purpose].overdrawn--
	} else {
		c := p.classOf(b.purpose)
		c.free = append(c.free, b)
		p.accounts[b.purpose].pooled--
		p.publish()
	}
	p.mu.Unlock()
}

// Reserve changes by delta the number of buffers set aside for a purpose, which
// other purposes may not take. The buffers it holds count towards that number.
// Reservations may exceed the pool; giving back more than was reserved panics.
func (p *Pool) Reserve(purpose Purpose, delta int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	a := &p.accounts[purpose]
	if a.reserved+delta < 0 {
		panic(fmt.Sprintf("bufpool: %d %s buffers unreserved, but only %d were reserved", -delta, purpose, a.reserved))
	}
	a.reserved += delta
	p.publish()
}

func (p *Pool) classOf(purpose Purpose) *class {
	if purpose == Causal {
		return &p.causal
	}
	return &p.network
}

// available counts the free buffers that are not owed to another purpose.
func (p *Pool) available(purpose Purpose) int {
	if purpose == Causal {
		return len(p.causal.free)
	}
	n := len(p.network.free)
	for other := range Causal {
		if a := &p.accounts[other]; other != purpose {
			n -= max(0, a.reserved-a.pooled)
		}
	}
	// Where reservations exceed the pool they are met first come, first served.
	own := &p.accounts[purpose]
	return max(0, n, min(own.reserved-own.pooled, len(p.network.free)))
}

func (p *Pool) publish() {
	n := p.available(Send)
	p.sendable.Store(int64(n))
	if n > p.lowBuffers {
		p.lowReported = false
	}
}

// Low reports whether the fraction of network buffers that Send could still
// take is at most Config.LowFraction. It takes no lock.
func (p *Pool) Low() bool { return p.sendable.Load() <= int64(p.lowBuffers) }

// Exhausted reports whether Take(Send) would overdraw. It takes no lock.
func (p *Pool) Exhausted() bool { return p.sendable.Load() == 0 }

// Usage returns the account of one purpose.
func (p *Pool) Usage(purpose Purpose) Usage {
	p.mu.Lock()
	defer p.mu.Unlock()
	a := p.accounts[purpose]
	return Usage{
		Held:      a.pooled + a.overdrawn,
		Overdrawn: a.overdrawn,
		Reserved:  a.reserved,
		Capacity:  len(p.classOf(purpose).all),
	}
}

// BufferBytes returns the size of a network buffer.
func (p *Pool) BufferBytes() int { return p.network.bufferBytes }

// Close gives the memory back. If buffers are still held it returns an error and
// leaves the memory mapped, since unmapping would crash their holders. A closed
// pool has no buffers of its own, and overdraws if asked for one.
func (p *Pool) Close() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	var held []string
	for purpose, a := range p.accounts {
		if n := a.pooled + a.overdrawn; n > 0 {
			held = append(held, fmt.Sprintf("%d for %s", n, Purpose(purpose)))
		}
	}
	if held != nil {
		return fmt.Errorf("bufpool: closed with buffers still held: %s%s",
			strings.Join(held, ", "), describeHolders(p.network.all, p.causal.all))
	}
	p.network.all, p.network.free = nil, nil
	p.causal.all, p.causal.free = nil, nil
	p.publish()
	return p.region.free()
}
