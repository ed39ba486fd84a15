package causallog

import (
	"fmt"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/reprise-stream/reprise/bufpool"
	"github.com/reprise-stream/reprise/internal/storage/spill"
)

// Config describes a job's logs. Tasks are numbered from 0, vertex by vertex, so every
// task comes after those upstream of it.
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
// It is safe for concurrent use, with a lock for each log and none for the whole. Yet no
// delta may leave ahead of the deltas that it depends on. Order sees to that: logs are
// written upstream first and read downstream first, so whoever has read a determinant
// then finds its causes.
type Store struct {
	cfg       Config
	logs      []log
	firstTask []int // by vertex
	heldBytes atomic.Int64
	closed    atomic.Bool
	spiller   spiller
}

// log is the stretch [start, end) of one task's log.
type log struct {
	vertex, subtask int
	// hops is the fewest with which any part has arrived. One number is enough:
	// counts rise by at most one per worker, so if it is h, every byte here has
	// been on h other workers. A stale low count only shares more.
	hops atomic.Int32
	end  atomic.Uint64

	// mu guards what follows, and the writes of what is above.
	mu     sync.Mutex
	start  uint64
	chunks []*chunk
	// overflow is the chunks that wait to be spilled. unused is the blocks that wait to
	// be freed, which takes a moment without readers of the disk.
	overflow []*chunk
	unused   []spill.Block
	readers  int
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
	tasks := 0
	for _, parallelism := range cfg.Parallelism {
		s.firstTask = append(s.firstTask, tasks)
		tasks += parallelism
	}
	s.logs = make([]log, tasks)
	for vertex, parallelism := range cfg.Parallelism {
		for subtask := range parallelism {
			l := &s.logs[s.firstTask[vertex]+subtask]
			l.vertex, l.subtask = vertex, subtask
			l.hops.Store(math.MaxInt32)
		}
	}
	return s
}

// Own makes a task's log this worker's own, at 0 hops.
func (s *Store) Own(task int) {
	l := &s.logs[task]
	l.mu.Lock()
	defer l.mu.Unlock()
	l.hops.Store(0)
}

// Append adds whole determinants to a log. It never blocks and never drops: past
// the pool it takes heap memory, until Spill has moved that to disk.
func (s *Store) Append(task int, data []byte) {
	l := &s.logs[task]
	l.mu.Lock()
	defer l.mu.Unlock()
	s.append(l, data)
}

func (s *Store) append(l *log, data []byte) {
	if s.closed.Load() {
		return
	}
	s.heldBytes.Add(int64(len(data)))
	end := l.end.Load()
	for len(data) > 0 {
		if n := len(l.chunks); n == 0 || l.chunks[n-1].full() {
			l.chunks = append(l.chunks, &chunk{offset: end, buffer: s.cfg.Pool.Take(bufpool.Causal)})
		}
		tail := l.chunks[len(l.chunks)-1]
		n := copy(tail.buffer.Bytes()[tail.length:], data)
		tail.length += n
		end += uint64(n)
		data = data[n:]
		if tail.full() && tail.buffer.Overdrawn() {
			l.overflow = append(l.overflow, tail)
			s.spiller.wanted.Store(true)
		}
	}
	l.end.Store(end)
}

func (c *chunk) full() bool { return c.buffer == nil || c.length == len(c.buffer.Bytes()) }

// Truncate forgets a log before offset, which a completed checkpoint covers. A
// replica that had not come so far goes on from there.
func (s *Store) Truncate(task int, offset uint64) {
	l := &s.logs[task]
	l.mu.Lock()
	defer l.mu.Unlock()
	s.truncate(l, offset)
}

func (s *Store) truncate(l *log, offset uint64) {
	if offset <= l.start {
		return
	}
	end := l.end.Load()
	s.heldBytes.Add(-int64(min(offset, end) - l.start))
	l.start = offset
	l.end.Store(max(end, offset))
	covered := 0
	for _, c := range l.chunks {
		if c.offset+uint64(c.length) > offset {
			break
		}
		s.discard(l, c)
		covered++
	}
	l.chunks = slices.Delete(l.chunks, 0, covered)
}

// Since appends to dst what the store holds of a log from an offset on. It may read the disk.
func (s *Store) Since(dst []byte, task int, offset uint64) ([]byte, error) {
	dst, from, err := s.read(dst, &s.logs[task], offset)
	if err == nil && from != offset {
		err = fmt.Errorf("causallog: log %d is wanted from %d but truncated at %d", task, offset, from)
	}
	return dst, err
}

// read appends a log from an offset on, or from its start if that is later.
func (s *Store) read(dst []byte, l *log, offset uint64) (_ []byte, from uint64, err error) {
	var gaps []gap
	l.mu.Lock()
	from = max(offset, l.start)
	first := len(l.chunks)
	for first > 0 && l.chunks[first-1].offset+uint64(l.chunks[first-1].length) > from {
		first--
	}
	for _, c := range l.chunks[first:] {
		skip := int(max(from, c.offset) - c.offset)
		if c.buffer != nil {
			dst = append(dst, c.buffer.Bytes()[skip:c.length]...)
		} else {
			gaps = append(gaps, gap{at: len(dst), skip: skip, length: c.length, block: c.block})
			dst = append(dst, make([]byte, c.length-skip)...)
		}
	}
	if gaps != nil {
		l.readers++
	}
	l.mu.Unlock()
	if gaps != nil {
		err = s.fill(dst, l, gaps)
	}
	return dst, from, err
}

// HeldBytes returns the size of all logs, spilled parts included.
func (s *Store) HeldBytes() int { return int(s.heldBytes.Load()) }

// Close gives back every buffer and file. It waits for the disk.
func (s *Store) Close() error {
	s.closed.Store(true)
	for task := range s.logs {
		s.Truncate(task, math.MaxUint64)
	}
	return s.spiller.close()
}
