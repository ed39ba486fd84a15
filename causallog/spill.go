package causallog

import (
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/reprise-stream/reprise/bufpool"
	"github.com/reprise-stream/reprise/internal/storage/spill"
)

// spiller holds the full chunks that the pool had no room for. The disk is never used
// under a log's lock, so appending and merging never wait for it.
type spiller struct {
	wanted atomic.Bool

	mu     sync.Mutex // guards the fields below
	spill  *spill.Spill
	read   []byte
	closed bool
}

// A gap is the place for a spilled chunk, less its first bytes, in what is being read.
type gap struct {
	at, skip, length int
	block            spill.Block
}

// fill reads spilled chunks into dst, and ends a reader of the log.
func (s *Store) fill(dst []byte, l *log, gaps []gap) (err error) {
	for i := 0; i < len(gaps) && err == nil; i++ {
		err = s.spiller.fill(dst, gaps[i])
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.readers--
	if len(l.unused) > 0 {
		s.spiller.wanted.Store(true)
	}
	return err
}

func (s *spiller) fill(dst []byte, g gap) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return ErrClosed
	}
	if cap(s.read) < g.length {
		s.read = make([]byte, g.length)
	}
	data, err := s.spill.Read(g.block, s.read[:0])
	if err != nil {
		return fmt.Errorf("causallog: reading spilled determinants: %w", err)
	}
	copy(dst[g.at:], data[g.skip:])
	return nil
}

// discard gives up a chunk that was truncated.
func (s *Store) discard(l *log, c *chunk) {
	if c.buffer == nil {
		l.unused = append(l.unused, c.block)
		s.spiller.wanted.Store(true)
		return
	}
	c.buffer.Release()
	c.buffer = nil
}

// WantsSpill reports whether Spill has work.
func (s *Store) WantsSpill() bool { return s.spiller.wanted.Load() }

// Spill writes the overflowing chunks to disk, and frees those that were truncated.
// One Spill runs at a time. After an error the rest is still in memory.
func (s *Store) Spill() (written int, err error) {
	s.spiller.wanted.Store(false)
	for task := range s.logs {
		l := &s.logs[task]
		for buffer, unused := l.nextSpill(); buffer != nil || unused != nil; buffer, unused = l.nextSpill() {
			block, err := s.spiller.exchange(unused, buffer)
			if err != nil {
				s.spiller.wanted.Store(true)
				return written, err
			}
			if buffer != nil {
				l.spilled(block)
				written += block.Stored()
			}
		}
	}
	return written, nil
}

// nextSpill returns a reference to the first chunk that overflows, and the blocks to free.
func (l *log) nextSpill() (buffer *bufpool.Buffer, unused []spill.Block) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for len(l.overflow) > 0 && l.overflow[0].buffer == nil {
		l.overflow = l.overflow[1:]
	}
	if len(l.overflow) > 0 {
		buffer = l.overflow[0].buffer
		buffer.Retain()
	}
	if l.readers == 0 {
		unused, l.unused = l.unused, nil
	}
	return buffer, unused
}

// spilled replaces the first chunk that overflows with its block.
func (l *log) spilled(block spill.Block) {
	l.mu.Lock()
	defer l.mu.Unlock()
	c := l.overflow[0]
	l.overflow = l.overflow[1:]
	if c.buffer == nil { // truncated meanwhile
		l.unused = append(l.unused, block)
		return
	}
	c.buffer.Release()
	c.buffer, c.block = nil, block
}

// exchange frees some blocks, and writes and releases a buffer if there is one.
func (s *spiller) exchange(unused []spill.Block, buffer *bufpool.Buffer) (spill.Block, error) {
	if buffer != nil {
		defer buffer.Release()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return spill.Block{}, nil
	}
	for _, block := range unused {
		s.spill.Free(block)
	}
	if buffer == nil {
		return spill.Block{}, nil
	}
	return s.spill.Write(buffer.Bytes())
}

func (s *spiller) close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	return s.spill.Close()
}
