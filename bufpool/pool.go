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
//
// Beyond the names that the user docs show, this package may change freely.
package bufpool

import (
	"fmt"
	"strings"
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
	// that notices, on its goroutine.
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

// A Pool hands out buffers. It is safe for concurrent use, and has no lock, since every
// task and event loop of a worker draws on it. Takes that race may therefore dip into
// another purpose's reservation, by a buffer each. That purpose then overdraws.
type Pool struct {
	onLow       func()
	lowBuffers  int
	lowReported atomic.Bool

	network, causal class
	accounts        [purposes]account
	region          region
}

type account struct{ pooled, overdrawn, reserved atomic.Int64 }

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
	region.useHugePages(0, networkBytes)
	region.useHugePages(networkBytes, networkBytes+causalBytes)
	p := &Pool{onLow: c.OnLow, lowBuffers: int(c.LowFraction * float64(networkBuffers)), region: region}
	p.network.carve(p, region.memory[:networkBytes], c.BufferBytes)
	p.causal.carve(p, region.memory[networkBytes:], c.CausalBufferBytes)
	return p, nil
}

// Take returns a buffer with one reference and arbitrary contents. It never
// blocks: if none is free for this purpose it overdraws one from the heap.
func (p *Pool) Take(purpose Purpose) *Buffer {
	var b *Buffer
	c := p.classOf(purpose)
	if p.available(purpose) > 0 {
		b = c.pop()
	}
	if b != nil {
		p.accounts[purpose].pooled.Add(1)
	} else {
		p.accounts[purpose].overdrawn.Add(1)
		b = &Buffer{pool: p, data: make([]byte, c.bufferBytes), overdrawn: true}
	}
	b.purpose = purpose
	b.audit.taken(b.data)
	b.references.Store(1)
	if p.onLow != nil && p.Low() && !p.lowReported.Swap(true) {
		p.onLow()
	}
	return b
}

func (p *Pool) put(b *Buffer) {
	a := &p.accounts[b.purpose]
	if b.overdrawn {
		a.overdrawn.Add(-1)
		return
	}
	p.classOf(b.purpose).push(b)
	a.pooled.Add(-1)
	p.rearmOnLow()
}

func (p *Pool) rearmOnLow() {
	if p.lowReported.Load() && !p.Low() {
		p.lowReported.Store(false)
	}
}

// Reserve changes by delta the number of buffers set aside for a purpose, which
// other purposes may not take. The buffers it holds count towards that number.
// Reservations may exceed the pool; giving back more than was reserved panics.
func (p *Pool) Reserve(purpose Purpose, delta int) {
	reserved := &p.accounts[purpose].reserved
	if before := int(reserved.Load()); before+delta < 0 {
		panic(fmt.Sprintf("bufpool: %d %s buffers unreserved, but only %d were reserved", -delta, purpose, before))
	}
	reserved.Add(int64(delta))
	p.rearmOnLow()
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
		return len(p.causal.all) - int(p.accounts[Causal].pooled.Load())
	}
	free := len(p.network.all)
	var owedToOthers, owedToThis int
	for each := range Causal {
		pooled, reserved := int(p.accounts[each].pooled.Load()), int(p.accounts[each].reserved.Load())
		free -= pooled
		if each == purpose {
			owedToThis = reserved - pooled
		} else {
			owedToOthers += max(0, reserved-pooled)
		}
	}
	// Where reservations exceed the pool they are met first come, first served.
	return max(0, free-owedToOthers, min(owedToThis, free))
}

// Low reports whether the fraction of network buffers that Send could still
// take is at most Config.LowFraction.
func (p *Pool) Low() bool { return p.available(Send) <= p.lowBuffers }

// Exhausted reports whether Take(Send) would overdraw.
func (p *Pool) Exhausted() bool { return p.available(Send) == 0 }

// Usage returns the account of one purpose.
func (p *Pool) Usage(purpose Purpose) Usage {
	a := &p.accounts[purpose]
	overdrawn := int(a.overdrawn.Load())
	return Usage{
		Held:      int(a.pooled.Load()) + overdrawn,
		Overdrawn: overdrawn,
		Reserved:  int(a.reserved.Load()),
		Capacity:  len(p.classOf(purpose).all),
	}
}

// BufferBytes returns the size of a network buffer.
func (p *Pool) BufferBytes() int { return p.network.bufferBytes }

// Close gives the memory back. If buffers are still held it returns an error and
// leaves the memory mapped, since unmapping would crash their holders. A closed
// pool has no buffers of its own, and overdraws if asked for one. No other call may
// run beside Close.
func (p *Pool) Close() error {
	var held []string
	for purpose := range purposes {
		if n := p.Usage(purpose).Held; n > 0 {
			held = append(held, fmt.Sprintf("%d for %s", n, purpose))
		}
	}
	if held != nil {
		return fmt.Errorf("bufpool: closed with buffers still held: %s%s",
			strings.Join(held, ", "), describeHolders(p.network.all, p.causal.all))
	}
	p.network.all, p.causal.all = nil, nil
	return p.region.free()
}
