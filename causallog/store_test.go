package causallog_test

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"slices"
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
	// onDisk is called in each read and write of a file.
	onDisk  func()
	cursors map[*worker]*causallog.Cursor
}

type countedFile struct {
	spill.File
	w *worker
}

func (f countedFile) WriteAt(data []byte, offset int64) (int, error) {
	f.w.onDisk()
	return f.File.WriteAt(data, offset)
}

func (f countedFile) ReadAt(data []byte, offset int64) (int, error) {
	f.w.onDisk()
	return f.File.ReadAt(data, offset)
}

func (f countedFile) Close() error {
	f.w.openFiles--
	return f.File.Close()
}

// newWorker checks, when the test ends, that closing gives everything back. Without
// a Past, each task is downstream of all tasks of the vertices before its own.
func newWorker(t testing.TB, cfg causallog.Config) *worker {
	t.Helper()
	pool, err := bufpool.New(bufpool.Config{Bytes: 4096, BufferBytes: chunkBytes, CausalFraction: 0.5, CausalBuffers: poolBuffers})
	require.NoError(t, err)
	w := &worker{pool: pool, onDisk: func() {}, disk: disk.NewSim(1), cursors: map[*worker]*causallog.Cursor{}}
	w.process = w.disk.Process()
	cfg.Pool = pool
	cfg.Scratch = func() (spill.File, error) {
		file, err := w.process.Scratch()
		w.openFiles++
		return countedFile{file, w}, err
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
	for w.WantsSpill() {
		if _, err := w.Spill(); err != nil {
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

func TestAChunkCanGoWhileItIsBeingSpilled(t *testing.T) {
	w, _ := overfull(t)
	w.onDisk = func() { w.Truncate(0, 1<<20) }
	require.NoError(t, w.spillAll())
	assert.Zero(t, w.openFiles)
	assert.Zero(t, w.pool.Usage(bufpool.Causal).Held)
}

func TestALogGoesOnWhileItsSpillIsRead(t *testing.T) {
	w, log := overfull(t)
	require.NoError(t, w.spillAll())
	w.onDisk = func() {
		w.Append(0, []byte("x"))
		w.Truncate(0, uint64(len(log)))
	}
	assert.Equal(t, log, w.since(t, 0, 0))
	require.NoError(t, w.spillAll())
	assert.Zero(t, w.openFiles)
}

func TestAClosedStoreTakesAndGivesNothing(t *testing.T) {
	w, _ := overfull(t)
	require.NoError(t, w.Close())
	w.Append(0, []byte("late"))
	assert.Zero(t, w.pool.Usage(bufpool.Causal).Held)
	_, err := w.AppendDeltas(nil, w.NewCursor(), 0)
	assert.ErrorIs(t, err, causallog.ErrClosed)
}

func TestSpillRunsBesideTheStoresOtherUsers(t *testing.T) {
	w, random := newWorker(t, causallog.Config{Parallelism: []int{1}}), rand.New(rand.NewPCG(1, 2))
	var spiller sync.WaitGroup
	work := make(chan struct{})
	spiller.Go(func() {
		for range work {
			_, err := w.Spill()
			assert.NoError(t, err)
		}
	})
	log, start := noise(2, 50_000), 0
	for end := 0; end < len(log); end += 50 {
		work <- struct{}{}
		w.Append(0, log[end:end+50])
		if random.IntN(30) == 0 {
			start += random.IntN(end + 50 - start)
			w.Truncate(0, uint64(start))
		}
		got, err := w.Since(nil, 0, uint64(start))
		assert.NoError(t, err)
		assert.True(t, bytes.Equal(log[start:end+50], got), "from %d to %d", start, end+50)
	}
	close(work)
	spiller.Wait()
}

// Each byte of a task's log follows from one of the task before it. Whatever a relay has
// passed on at any moment, no log may be longer than the one upstream of it.
func TestNoDeltaLeavesAheadOfItsCausesWhileOthersWrite(t *testing.T) {
	const tasks, steps = 8, 5000
	cfg := causallog.Config{Parallelism: slices.Repeat([]int{1}, tasks), Depth: -1}
	origin, relay := newWorker(t, cfg), newWorker(t, cfg)
	done := make(chan struct{})
	go func() {
		defer close(done)
		sent, received := origin.NewCursor(), relay.NewCursor()
		for range steps {
			for task := range tasks {
				origin.Own(task)
				origin.Append(task, []byte{1})
			}
			deltas, err := origin.AppendDeltas(nil, sent, tasks-1)
			assert.NoError(t, errors.Join(err, relay.Merge(received, deltas)))
		}
	}()
	defer func() { <-done }()
	next := relay.NewCursor()
	for ends := next.Ends(nil); ends[tasks-1] < steps && !t.Failed(); {
		_, err := relay.AppendDeltas(nil, next, tasks-1)
		require.NoError(t, err)
		ends = next.Ends(ends[:0])
		for task := 1; task < tasks; task++ {
			require.LessOrEqual(t, ends[task], ends[task-1])
		}
	}
}
