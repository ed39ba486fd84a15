package record

import "time"

const (
	firstChunkBytes = 512
	chunkBytes      = 32 << 10
	// Larger values get their own allocation, so little of a chunk is wasted.
	maxSharedBytes = chunkBytes / 8
)

// A Slab hands out pieces of heap chunks. The garbage
// collector frees a chunk with its last piece. A nil Slab allocates each piece.
type Slab struct {
	chunk []byte
	used  int

	zone       *time.Location // the last one decoded
	zoneOffset int
}

// take returns n > 0 zero bytes.
func (s *Slab) take(n int) []byte {
	if s == nil || n > len(s.chunk)-s.used {
		return s.refill(n)
	}
	s.used += n
	return s.chunk[s.used-n : s.used]
}

func (s *Slab) refill(n int) []byte {
	if s == nil || n > maxSharedBytes {
		return make([]byte, n)
	}
	// Chunks start small, for the sake of slabs that decode a single value.
	s.chunk = make([]byte, min(max(2*len(s.chunk), 2*n, firstChunkBytes), chunkBytes))
	s.used = n
	return s.chunk[:n]
}

// allocate returns zeroed memory for count values that hold no pointers. It is
// never nil, and never points past the end of a chunk.
func (s *Slab) allocate(p *Program, count int) address {
	if count*p.size == 0 {
		return addressOfBytes([]byte{})
	}
	b := s.take(count*p.size + p.align - 1)
	return addressOfBytes(b[misalignment(b, p.align):])
}

// fixedZone saves the allocation for each time that is not in UTC.
func (s *Slab) fixedZone(offset int) *time.Location {
	if s == nil {
		return time.FixedZone("", offset)
	}
	if s.zone == nil || s.zoneOffset != offset {
		s.zone, s.zoneOffset = time.FixedZone("", offset), offset
	}
	return s.zone
}
