package bufpool

import "sync/atomic"

// A Buffer is a piece of a Pool. It goes back to the pool when its last
// reference is released, and must not be touched after that. References may be
// retained and released from any goroutine.
type Buffer struct {
	audit      audit
	pool       *Pool
	data       []byte
	references atomic.Int32
	purpose    Purpose
	overdrawn  bool
	// number counts from 1 in its class, and below is that of the next free buffer.
	number uint32
	below  atomic.Uint32
}

// Bytes returns the whole buffer, which is valid while the caller has a reference.
func (b *Buffer) Bytes() []byte {
	if invariants && b.references.Load() <= 0 {
		panic("bufpool: use of a freed buffer" + b.audit.describe())
	}
	return b.data
}

// Retain adds a reference. The caller must already have one.
func (b *Buffer) Retain() {
	if b.references.Add(1) <= 1 {
		panic("bufpool: retain of a freed buffer" + b.audit.describe())
	}
}

// Release gives up a reference. It panics if there is none.
func (b *Buffer) Release() {
	switch left := b.references.Add(-1); {
	case left == 0:
		b.audit.freed(b.data)
		b.pool.put(b)
	case left < 0:
		panic("bufpool: release of a freed buffer" + b.audit.describe())
	}
}

// Overdrawn reports whether the buffer came from the heap because the pool had
// none free.
func (b *Buffer) Overdrawn() bool { return b.overdrawn }

// A Slice is a part of a Buffer, together with one reference to it.
type Slice struct {
	Buffer *Buffer
	Data   []byte
}

// Release gives up the slice's reference. It does nothing if there is no Buffer.
func (s Slice) Release() {
	if s.Buffer != nil {
		s.Buffer.Release()
	}
}
