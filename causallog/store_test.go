package causallog_test

import (
	"bytes"
	"math/rand/v2"
	"sync"
	"syscall"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/bufpool"
	"github.com/reprise-stream/reprise/causallog"
	"github.com/reprise-stream/reprise/internal/storage/disk"
	"github.com/reprise-stream/reprise/internal/storage/spill"
)

const (
	chunkBytes  = 64
	poolBuffers = 4
)

// A worker is a store with a tiny pool and a disk of its own.
type worker struct {
	*causallog.Store
	pool      *bufpool.Pool
	disk      *disk.Sim
	process   *disk.SimProcess
	openFiles int
	cursors   map[*worker]*causallog.Cursor
}

type countedFile struct {
	spill.File
	open *int
}

func (f countedFile) Close() error {
	*f.open--
	return f.File.Close()
}

// newWorker checks, when the test ends, that closing gives everything back. Without
// a Past, each task is downstream of all tasks of the vertices before its own.
func newWorker(t testing.TB, cfg causallog.Config) *worker {
	t.Helper()
	pool, err := bufpool.New(bufpool.Config{Bytes: 4096, BufferBytes: chunkBytes, CausalFraction: 0.5, CausalBuffers: poolBuffers})
	require.NoError(t, err)
	w := &worker{pool: pool, disk: disk.NewSim(1), cursors: map[*worker]*causallog.Cursor{}}
	w.process = w.disk.Process()
	cfg.Pool = pool
	cfg.Scratch = func() (spill.File, error) {
		file, err := w.process.Scratch()
		w.openFiles++
		return countedFile{file, &w.openFiles}, err
	}
	if cfg.Past == nil {
		cfg.Past = func(task int) *roaring.Bitmap {
			past, first := roaring.BitmapOf(uint32(task)), 0
			for _, width := range cfg.Parallelism {
				if first+width > task {
					break
				}
				first += width
			}
			past.AddRange(0, uint64(first))
			return past
		}
	}
	w.Store = causallog.NewStore(cfg)
	t.Cleanup(func() {
		assert.NoError(t, w.Close())
		assert.Zero(t, w.HeldBytes())
		assert.Zero(t, w.openFiles)
		assert.NoError(t, pool.Close())
	})
	return w
}

func (w *worker) since(t *testing.T, task int, offset uint64) string {
	t.Helper()
	log, err := w.Since(nil, task, offset)
	require.NoError(t, err)
	return string(log)
}

func (w *worker) spillAll() error {
	var lock sync.Mutex
	lock.Lock()
	for w.WantsSpill() {
		if _, err := w.Spill(&lock); err != nil {
			return err
		}
	}
	return nil
}

func noise(seed uint64, n int) []byte {
	random, data := rand.New(rand.NewPCG(seed, 0)), make([]byte, n)
	for i := range data {
		data[i] = byte(random.Int())
	}
	return data
}

// overfull returns a worker whose only log is several times the size of its pool.
func overfull(t *testing.T) (*worker, string) {
	w, log := newWorker(t, causallog.Config{Parallelism: []int{1}, Depth: 1}), noise(1, 20*chunkBytes+5)
	w.Own(0)
	w.Append(0, log)
	return w, string(log)
}

func TestTruncationKeepsOffsetsAbsolute(t *testing.T) {
	w, log := overfull(t)
	w.Truncate(0, 130)
	w.Truncate(0, 10)
	assert.Equal(t, log[130:], w.since(t, 0, 130))
	assert.Equal(t, len(log)-130, w.HeldBytes())
	assert.Equal(t, 19, w.pool.Usage(bufpool.Causal).Held)
	_, err := w.Since(nil, 0, 129)
	assert.ErrorContains(t, err, "wanted from 129 but truncated at 130")

	w.Truncate(0, 5000)
	assert.Zero(t, w.pool.Usage(bufpool.Causal).Held)
	w.Append(0, []byte("next"))
	assert.Equal(t, "xt", w.since(t, 0, 5002))
}

func TestAFullPoolSpillsAndDropsNothing(t *testing.T) {
	w, log := overfull(t)
	require.Equal(t, 17, w.pool.Usage(bufpool.Causal).Overdrawn)
	require.NoError(t, w.spillAll())
	assert.Equal(t, 1, w.pool.Usage(bufpool.Causal).Overdrawn, "only the tail stays on the heap")
	for offset := range len(log) + 1 {
		require.Equal(t, log[offset:], w.since(t, 0, uint64(offset)))
	}

	w.Truncate(0, uint64(len(log)))
	require.NoError(t, w.spillAll())
	assert.Zero(t, w.openFiles)
}

func TestAFullDiskLosesNothing(t *testing.T) {
	w, log := overfull(t)
	w.disk.SetFull(true)
	require.ErrorIs(t, w.spillAll(), syscall.ENOSPC)
	assert.Equal(t, log, w.since(t, 0, 0))

	w.disk.SetFull(false)
	require.NoError(t, w.spillAll())
	assert.Equal(t, 1, w.pool.Usage(bufpool.Causal).Overdrawn)
	assert.Equal(t, log, w.since(t, 0, 0))
}

func TestAnUnreadableSpillIsAnError(t *testing.T) {
	w, _ := overfull(t)
	require.NoError(t, w.spillAll())
	w.process.Kill()
	_, err := w.AppendDeltas(nil, w.NewCursor(), 0)
	assert.ErrorIs(t, err, disk.ErrCrashed)
}

// meanwhile is a lock that another holder takes as soon as it is let go.
type meanwhile func()

func (m meanwhile) Unlock() { m() }
func (meanwhile) Lock()     {}

func TestAChunkCanGoWhileItIsBeingSpilled(t *testing.T) {
	for name, interfere := range map[string]func(*worker){
		"truncated": func(w *worker) { w.Truncate(0, 1<<20) },
		"closed":    func(w *worker) { assert.NoError(t, w.Close()) },
	} {
		w, _ := overfull(t)
		_, err := w.Spill(meanwhile(func() { interfere(w) }))
		require.NoError(t, err, name)
		require.NoError(t, w.spillAll(), name)
		assert.Zero(t, w.openFiles, name)
		assert.Zero(t, w.pool.Usage(bufpool.Causal).Held, name)
	}
}

func TestSpillRunsBesideTheStoresOtherUsers(t *testing.T) {
	w, random := newWorker(t, causallog.Config{Parallelism: []int{1}}), rand.New(rand.NewPCG(1, 2))
	var lock sync.Mutex
	var spiller sync.WaitGroup
	work := make(chan struct{})
	spiller.Go(func() {
		for range work {
			lock.Lock()
			_, err := w.Spill(&lock)
			lock.Unlock()
			assert.NoError(t, err)
		}
	})
	log, start := noise(2, 50_000), 0
	for end := 0; end < len(log); end += 50 {
		work <- struct{}{}
		lock.Lock()
		w.Append(0, log[end:end+50])
		if random.IntN(30) == 0 {
			start += random.IntN(end + 50 - start)
			w.Truncate(0, uint64(start))
		}
		got, err := w.Since(nil, 0, uint64(start))
		lock.Unlock()
		assert.NoError(t, err)
		assert.True(t, bytes.Equal(log[start:end+50], got), "from %d to %d", start, end+50)
	}
	close(work)
	spiller.Wait()
}
