package causallog

import (
	"sync"

	"github.com/reprise-stream/reprise/internal/storage/spill"
)

// spiller moves full chunks that the pool had no room for to disk. Writes happen
// outside the store's lock, so that they hold up no event loop. A spilled chunk is
// read under that lock, but only for a recovery or a peer that is far behind.
type spiller struct {
	waiting []*chunk
	unused  []spill.Block

	mu     sync.Mutex // guards the fields below
	spill  *spill.Spill
	read   []byte
	closed bool
}

// discard gives up a chunk that was truncated.
func (s *spiller) discard(c *chunk) {
	if c.buffer == nil {
		s.unused = append(s.unused, c.block)
		return
	}
	c.buffer.Release()
	c.buffer = nil
}

// bytes lends a chunk's content until the next call.
func (s *spiller) bytes(c *chunk) ([]byte, error) {
	if c.buffer != nil {
		return c.buffer.Bytes()[:c.length], nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if cap(s.read) < c.length {
		s.read = make([]byte, c.length)
	}
	return s.spill.Read(c.block, s.read[:0])
}

func (s *spiller) close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	return s.spill.Close()
}

// WantsSpill reports whether Spill has work.
func (s *Store) WantsSpill() bool { return len(s.spiller.waiting)+len(s.spiller.unused) > 0 }

// Spill writes one overflowing chunk to disk, and frees those that were truncated.
// The caller holds owner, the store's lock, which is let go for the disk's work.
// One Spill runs at a time. After an error the chunk is still in memory.
func (s *Store) Spill(owner sync.Locker) (written int, err error) {
	sp := &s.spiller
	for len(sp.waiting) > 0 && sp.waiting[0].buffer == nil {
		sp.waiting = sp.waiting[1:]
	}
	var data []byte
	if len(sp.waiting) > 0 {
		buffer := sp.waiting[0].buffer
		buffer.Retain()
		defer buffer.Release()
		data = buffer.Bytes()
	}
	unused := sp.unused
	sp.unused = nil

	owner.Unlock()
	block, err := sp.exchange(unused, data)
	owner.Lock()

	if err != nil || data == nil {
		return 0, err
	}
	c := sp.waiting[0]
	sp.waiting = sp.waiting[1:]
	if c.buffer == nil { // truncated meanwhile
		sp.unused = append(sp.unused, block)
	} else {
		c.buffer.Release()
		c.buffer, c.block = nil, block
	}
	return block.Stored(), nil
}

func (s *spiller) exchange(unused []spill.Block, data []byte) (spill.Block, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return spill.Block{}, nil
	}
	for _, block := range unused {
		s.spill.Free(block)
	}
	if data == nil {
		return spill.Block{}, nil
	}
	return s.spill.Write(data)
}
