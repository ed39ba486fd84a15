package bufpool

import "sync/atomic"

// A class is a set of buffers of one size. The free ones form a lock-free stack, since
// the buffer freed last is likeliest to be in cache.
type class struct {
	bufferBytes int
	all         []Buffer
	// top has the first free buffer's number, or 0, in its low half. Its high half counts
	// pops, so that a pop fails if that buffer has meanwhile gone and come back.
	top atomic.Uint64
}

const onePop = 1 << 32

func (c *class) carve(p *Pool, memory []byte, bufferBytes int) {
	c.bufferBytes, c.all = bufferBytes, make([]Buffer, len(memory)/bufferBytes)
	for number := len(c.all); number > 0; number-- {
		b, end := &c.all[number-1], number*bufferBytes
		b.pool, b.number, b.data = p, uint32(number), memory[end-bufferBytes:end:end]
		c.push(b)
	}
}

func (c *class) push(b *Buffer) {
	for {
		top := c.top.Load()
		b.below.Store(uint32(top))
		if c.top.CompareAndSwap(top, top&^(onePop-1)|uint64(b.number)) {
			return
		}
	}
}

// pop returns nil if no buffer is free.
func (c *class) pop() *Buffer {
	for {
		top := c.top.Load()
		if uint32(top) == 0 {
			return nil
		}
		b := &c.all[uint32(top)-1]
		if c.top.CompareAndSwap(top, top&^(onePop-1)+onePop|uint64(b.below.Load())) {
			return b
		}
	}
}
