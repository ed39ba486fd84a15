package causallog

import (
	"fmt"
	"math"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/reprise-stream/reprise/bufpool"
	"github.com/reprise-stream/reprise/encoding"
	"github.com/reprise-stream/reprise/internal/storage/spill"
)

// Config describes a job's logs. Tasks are numbered from 0, vertex by vertex.
type Config struct {
	Pool *bufpool.Pool
	// Scratch opens a file to spill to.
	Scratch func() (spill.File, error)
	// Parallelism has an entry for each vertex.
	Parallelism []int
	// Past returns a task and all tasks upstream of it.
	Past func(task int) *roaring.Bitmap
	// Depth is the number of workers that a log travels; -1 has no limit.
	Depth int
	// Prune sends with a frame only the logs in its sender's past.
	Prune bool
	// Flat chooses the flat delta encoding over the hierarchical one.
	Flat bool
}

// A Store holds a prefix of each log, less what checkpoints have covered. Offsets
// are absolute within a generation, and a new generation gets a new Store.
//
// It is not safe for concurrent use. Its owner's lock makes a list of deltas
// arrive and leave whole, so none runs ahead of the deltas that it depends on.
type Store struct {
	cfg       Config
	logs      []log
	firstTask []int // by vertex
	// shared lists, in order, the logs held at fewer than Depth hops.
	all, shared []int
	heldBytes   int
	spiller     spiller

	deltas  []encoding.Delta
	scratch []byte
}

// log is the stretch [start, end) of one task's log.
type log struct {
	vertex, subtask int
	// hops is the fewest with which any part has arrived. One number is enough:
	// counts rise by at most one per worker, so if it is h, every byte here has
	// been on h other workers. A stale low count only shares more.
	hops       int
	start, end uint64
	chunks     []*chunk
}

// A chunk is a buffer's worth of log, in memory or spilled.
type chunk struct {
	offset uint64
	length int
	buffer *bufpool.Buffer
	block  spill.Block
}

// NewStore returns an empty store.
func NewStore(cfg Config) *Store {
	if cfg.Depth < 0 {
		cfg.Depth = math.MaxInt32
	}
	s := &Store{cfg: cfg}
	s.spiller.spill = spill.New(cfg.Scratch, spill.NoCompression)
	for vertex, parallelism := range cfg.Parallelism {
		s.firstTask = append(s.firstTask, len(s.logs))
		for subtask := range parallelism {
			s.all = append(s.all, len(s.logs))
			s.logs = append(s.logs, log{vertex: vertex, subtask: subtask, hops: math.MaxInt32})
		}
	}
	return s
}

// Own makes a task's log this worker's own, at 0 hops.
func (s *Store) Own(task int) { s.lowerHops(task, 0) }

func (s *Store) lowerHops(task, hops int) {
	l := &s.logs[task]
	if hops < s.cfg.Depth && l.hops >= s.cfg.Depth {
		at, _ := slices.BinarySearch(s.shared, task)
		s.shared = slices.Insert(s.shared, at, task)
	}
	l.hops = min(l.hops, hops)
}

// Append adds whole determinants to a log. It never blocks and never drops: past
// the pool it takes heap memory, until Spill has moved that to disk.
func (s *Store) Append(task int, data []byte) {
	l := &s.logs[task]
	for len(data) > 0 {
		if n := len(l.chunks); n == 0 || l.chunks[n-1].full() {
			l.chunks = append(l.chunks, &chunk{offset: l.end, buffer: s.cfg.Pool.Take(bufpool.Causal)})
		}
		tail := l.chunks[len(l.chunks)-1]
		n := copy(tail.buffer.Bytes()[tail.length:], data)
		tail.length += n
		l.end += uint64(n)
		s.heldBytes += n
		data = data[n:]
		if tail.full() && tail.buffer.Overdrawn() {
			s.spiller.waiting = append(s.spiller.waiting, tail)
		}
	}
}

func (c *chunk) full() bool { return c.buffer == nil || c.length == len(c.buffer.Bytes()) }

// Truncate forgets a log before offset, which a completed checkpoint covers. A
// replica that had not come so far goes on from there.
func (s *Store) Truncate(task int, offset uint64) {
	l := &s.logs[task]
	if offset <= l.start {
		return
	}
	s.heldBytes -= int(min(offset, l.end) - l.start)
	l.start, l.end = offset, max(l.end, offset)
	covered := 0
	for _, c := range l.chunks {
		if c.offset+uint64(c.length) > offset {
			break
		}
		s.spiller.discard(c)
		covered++
	}
	l.chunks = slices.Delete(l.chunks, 0, covered)
}

// Since appends to dst what the store holds of a log from an offset on.
func (s *Store) Since(dst []byte, task int, offset uint64) ([]byte, error) {
	l := &s.logs[task]
	if offset < l.start {
		return dst, fmt.Errorf("causallog: log %d is wanted from %d but truncated at %d", task, offset, l.start)
	}
	first := len(l.chunks)
	for first > 0 && l.chunks[first-1].offset+uint64(l.chunks[first-1].length) > offset {
		first--
	}
	for _, c := range l.chunks[first:] {
		data, err := s.spiller.bytes(c)
		if err != nil {
			return dst, fmt.Errorf("causallog: reading spilled determinants: %w", err)
		}
		dst = append(dst, data[max(offset, c.offset)-c.offset:]...)
	}
	return dst, nil
}

// HeldBytes returns the size of all logs, spilled parts included.
func (s *Store) HeldBytes() int { return s.heldBytes }

// Close gives back every buffer and file.
func (s *Store) Close() error {
	for task := range s.logs {
		s.Truncate(task, math.MaxUint64)
	}
	return s.spiller.close()
}
