package bench

import (
	"context"
	"encoding/binary"
	"flag"
	"fmt"
	"io"
	"math"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise"
	"github.com/reprise-stream/reprise/connector/file"
	"github.com/reprise-stream/reprise/internal/state"
	"github.com/reprise-stream/reprise/internal/storage/checkpoint"
	"github.com/reprise-stream/reprise/internal/storage/disk"
	"github.com/reprise-stream/reprise/internal/testutil/statetest"
	"github.com/reprise-stream/reprise/stream"
)

var (
	fewKeys          = flag.Int64("state.few", 1_000_000, "keys in the small run of BenchmarkLargeState")
	manyKeys         = flag.Int64("state.many", 20_000_000, "keys in its large run")
	stateCheckpoints = flag.Int64("state.checkpoints", 64, "checkpoints that it measures, after half as many to warm up")
)

const (
	changesPerSecond = 100_000
	stateInterval    = 250 * time.Millisecond
)

// BenchmarkLargeState runs one job at two sizes of state and one rate of change, on
// two worker processes, and kills one. It measures in the other, which holds half
// of the keys and a standby for the rest. The ratios are of the large to the small.
func BenchmarkLargeState(b *testing.B) {
	if argument, child := statetest.Argument(); child {
		fields := strings.SplitN(argument, " ", 3)
		keys, err := strconv.ParseInt(fields[0], 10, 64)
		require.NoError(b, err)
		cfg := largeStateConfig(fields[2])
		cfg.Coordinator = fields[1]
		statetest.Start(b, largeStateJob(keys), cfg)
		statetest.Linger(b)
		return
	}
	var few map[string]float64
	for _, keys := range []int64{*fewKeys, *manyKeys} {
		b.Run(fmt.Sprint("keys=", keys), func(b *testing.B) {
			var figures map[string]float64
			for b.Loop() {
				figures = measureState(b, keys)
			}
			if keys == *fewKeys {
				few = figures
			}
			b.ReportMetric(0, "ns/op")
			for unit, value := range figures {
				b.ReportMetric(value, unit)
				if keys != *fewKeys && few != nil {
					b.ReportMetric(value/few[unit], unit[:strings.LastIndex(unit, "-")]+"-ratio")
				}
			}
		})
	}
}

// largeStateJob makes its keys as fast as it can, and then changes them in turn.
func largeStateJob(keys int64) *stream.Job {
	job, last := stream.NewJob("large-state"), stream.NewValueState[int64]("last")
	numbers := stream.From(job, "numbers", statetest.NewFeed(math.MaxInt64, math.MaxInt64).Paced(keys, changesPerSecond))
	stream.Process(stream.KeyBy(numbers, func(n int64) int64 { return n % keys }), "keep", func(c *stream.Context[int64, int64], n int64) error {
		last.Set(c, n)
		return nil
	}, last).To("nothing", file.Sink[int64](os.DevNull))
	return job
}

func largeStateConfig(dir string) reprise.Config {
	cfg := reprise.DefaultConfig()
	cfg.Listen, cfg.Workers, cfg.StateDir, cfg.CheckpointInterval = "127.0.0.1:0", 2, dir, stateInterval
	return cfg
}

func measureState(b *testing.B, keys int64) map[string]float64 {
	meter, cfg := &stateMeter{}, largeStateConfig(b.TempDir())
	meter.attach(&cfg)
	engine := statetest.Start(b, largeStateJob(keys), cfg)
	child := statetest.StartChild(b, fmt.Sprint(keys, " ", engine.Engine().Addr(), " ", cfg.StateDir))
	statetest.Await(b, engine, func() bool { return engine.Status().Records >= keys })
	statetest.AwaitCheckpoints(b, engine, *stateCheckpoints/2)

	meter.take()
	statetest.AwaitCheckpoints(b, engine, *stateCheckpoints)
	pauses, written := meter.take()
	slices.Sort(pauses)

	heap := uint64(math.MaxUint64)
	for range 40 {
		time.Sleep(stateInterval / 10)
		heap = min(heap, meter.heapBytes())
	}

	statetest.AwaitCheckpoints(b, engine, 1)
	time.Sleep(stateInterval / 2) // so that both sizes have as much to replay
	require.Empty(b, engine.Status().Recoveries)
	killed := time.Now()
	child.Kill()
	statetest.Await(b, engine, func() bool {
		recoveries := engine.Status().Recoveries
		return len(recoveries) > 0 && recoveries[0].Live
	})
	r := engine.Status().Recoveries[0]
	require.False(b, r.Global, r.Cause)
	require.NoError(b, engine.Close())
	return map[string]float64{
		"pause-max-ms":   slices.Max(pauses).Seconds() * 1000,
		"pause-p90-ms":   pauses[len(pauses)*9/10].Seconds() * 1000,
		"pause-p50-ms":   pauses[len(pauses)/2].Seconds() * 1000,
		"checkpoint-KiB": float64(written / *stateCheckpoints) / 1024,
		"gap-ms":         r.Began.Add(r.Detect+r.Restore+r.Replay).Sub(killed).Seconds() * 1000,
		"heap-MiB":       float64(heap) / (1 << 20),
	}
}

// A stateMeter stands between an engine and its default stores.
type stateMeter struct {
	mu sync.Mutex
	// pauses are the times that tasks took to write their hot values back and freeze their state.
	pauses       []time.Duration
	writtenBytes int64
	// files is read-locked for each open file of a checkpoint.
	files sync.RWMutex
}

// heapBytes measures while no file is open. A file's buffer has the same size for any
// state, but on a busy machine it would be in every sample of one run only.
func (m *stateMeter) heapBytes() uint64 {
	m.files.Lock()
	defer m.files.Unlock()
	var memory runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&memory)
	return memory.HeapAlloc
}

func (m *stateMeter) attach(cfg *reprise.Config) {
	cfg.StateStore = state.NewDriver(func(_ string, memoryBytes int64) (state.Backend, func() error, error) {
		return meteredBackend{state.MemoryBackend(state.NewBudget(memoryBytes)), m}, func() error { return nil }, nil
	})
	cfg.Checkpoints = checkpoint.NewDriver("metered", func(context.Context) (checkpoint.Objects, func(), error) {
		return meteredFolder{checkpoint.Folder(disk.OS, cfg.StateDir), m}, func() {}, nil
	})
}

func (m *stateMeter) take() (pauses []time.Duration, writtenBytes int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	pauses, writtenBytes = m.pauses, m.writtenBytes
	m.pauses, m.writtenBytes = nil, 0
	return pauses, writtenBytes
}

func (m *stateMeter) Write(p []byte) (int, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.writtenBytes += int64(len(p))
	return len(p), nil
}

type meteredFolder struct {
	checkpoint.Objects
	meter *stateMeter
}

func (f meteredFolder) Put(name string, write func(io.Writer) error) error {
	f.meter.files.RLock()
	defer f.meter.files.RUnlock()
	return f.Objects.Put(name, func(w io.Writer) error { return write(io.MultiWriter(w, f.meter)) })
}

func (f meteredFolder) Get(name string) (io.ReadCloser, error) {
	f.meter.files.RLock()
	opened, err := f.Objects.Get(name)
	if err != nil {
		f.meter.files.RUnlock()
		return nil, err
	}
	return meteredFile{opened, f.meter}, nil
}

type meteredFile struct {
	io.ReadCloser
	meter *stateMeter
}

func (f meteredFile) Close() error {
	defer f.meter.files.RUnlock()
	return f.ReadCloser.Close()
}

type meteredBackend struct {
	state.Backend
	meter *stateMeter
}

func (b meteredBackend) Open() (state.Tracked, error) {
	store, err := b.Backend.Open()
	return &meteredStore{Tracked: store, meter: b.meter}, err
}

// A meteredStore times the pause at a barrier. That begins when hot values are written back,
// which is the first Put after the last record has been looked up.
type meteredStore struct {
	state.Tracked
	meter        *stateMeter
	writingSince time.Time
}

func (s *meteredStore) Table(name string) state.Table { return meteredTable{s.Tracked.Table(name), s} }

func (s *meteredStore) beginWriting() {
	if s.writingSince.IsZero() {
		s.writingSince = time.Now()
	}
}

func (s *meteredStore) Freeze(mark uint64, sweep state.Sweep) state.Delta {
	s.beginWriting()
	delta := s.Tracked.Freeze(mark, sweep)
	s.meter.mu.Lock()
	defer s.meter.mu.Unlock()
	s.meter.pauses, s.writingSince = append(s.meter.pauses, time.Since(s.writingSince)), time.Time{}
	return delta
}

type meteredTable struct {
	state.Table
	store *meteredStore
}

func (t meteredTable) Get(key []byte) ([]byte, bool) {
	t.store.writingSince = time.Time{}
	return t.Table.Get(key)
}

func (t meteredTable) Put(key, value []byte) {
	t.store.beginWriting()
	t.Table.Put(key, value)
}

// BenchmarkStateMemory fills a table whose keys are one int64. Its of-limit is the
// memory of an entry over twice its key and value plus 16 bytes; its growth-max-µs is
// the longest that 64 inserts in a row took.
func BenchmarkStateMemory(b *testing.B) {
	const keyBytes, batch = 8, 64
	for _, valueBytes := range []int{0, 8, 100, 1100} {
		b.Run(fmt.Sprint("value=", valueBytes), func(b *testing.B) {
			entries := min(int(*fewKeys), 256<<20/(keyBytes+valueBytes)) / batch * batch
			var usedBytes int64
			var longest time.Duration
			for b.Loop() {
				budget := state.NewBudget(math.MaxInt64)
				store := state.NewMemory(budget)
				table, key, value := store.Table("t"), []byte(nil), make([]byte, valueBytes)
				for first := 0; first < entries; first += batch {
					began := time.Now()
					for n := first; n < first+batch; n++ {
						key = binary.LittleEndian.AppendUint64(state.Group(n%state.Groups).Append(key[:0]), uint64(n))
						table.Put(key, value)
					}
					longest = max(longest, time.Since(began))
				}
				usedBytes = budget.Used()
				require.Equal(b, entries, table.Len())
				require.NoError(b, store.Close())
			}
			perEntry := float64(usedBytes) / float64(entries)
			b.ReportMetric(perEntry, "B/entry")
			b.ReportMetric(perEntry/float64(2*(keyBytes+valueBytes)+16), "of-limit")
			b.ReportMetric(float64(longest.Microseconds()), "growth-max-µs")
		})
	}
}
