package pebble

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/reprise-stream/reprise/internal/state"
)

// A backend is one database, which all the stores of a worker share, so that they
// share its memory too. It opens with the first store.
type backend struct {
	parent      string
	memoryBytes int64
	// failure is the first error of the database's background work.
	failure atomic.Pointer[error]

	mu     sync.Mutex
	db     *pebble.DB
	folder workFolder
	stores uint64 // how many there have been
	users  int    // the open stores, and the worker until it stops
}

func (b *backend) Open() (state.Tracked, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.users == 0 {
		return nil, errClosed
	}
	if b.db == nil {
		if err := b.openDatabase(); err != nil {
			return nil, fmt.Errorf("store/pebble: %w", err)
		}
	}
	b.users++
	b.stores++
	return newStore(b, b.stores), nil
}

// share returns a fraction of the memory, within bounds.
func (b *backend) share(divisor, least, most int64) int64 {
	return min(max(b.memoryBytes/divisor, least), most)
}

func (b *backend) memTableBytes() uint64 { return uint64(b.share(16, 256<<10, 64<<20)) }

// Writes wait while there are so many full memtables, or layers of files in the first level.
const mostMemTables, mostSublevels, never = 4, 100, 1 << 16

// awaitRoom returns when the disk has caught up with the writes, or has failed. A write
// that Pebble itself holds back would wait for a failed disk for ever.
func (b *backend) awaitRoom() {
	for b.failure.Load() == nil {
		if m := b.db.Metrics(); m.MemTable.Size < mostMemTables*b.memTableBytes() && m.Levels[0].Sublevels < mostSublevels {
			return
		}
		time.Sleep(time.Millisecond)
	}
}

func (b *backend) openDatabase() (err error) {
	if b.folder, err = claimFolder(b.parent); err != nil {
		return err
	}
	options := &pebble.Options{
		FS:                 disposableFS{vfs.Default},
		DisableWAL:         true,
		FormatMajorVersion: pebble.FormatNewest,
		// Pebble takes the memtables out of the cache's size.
		CacheSize:    b.share(2, 2<<20, 1<<40),
		MemTableSize: b.memTableBytes(),
		// awaitRoom holds writes back long before these would.
		MemTableStopWritesThreshold: never,
		L0StopWritesThreshold:       never,
		Logger:                      discardLogger{},
		EventListener: &pebble.EventListener{
			BackgroundError: b.fail,
			DataCorruption:  func(info pebble.DataCorruptionInfo) { b.fail(info.Details) },
		},
	}
	options.Levels[0].FilterPolicy = bloom.FilterPolicy(10) // the other levels inherit it
	if b.db, err = pebble.Open(b.folder.path, options); err != nil {
		return errors.Join(err, b.folder.remove())
	}
	return nil
}

// fail makes every store fail. Pebble would try again for ever.
func (b *backend) fail(err error) {
	if !errors.Is(err, pebble.ErrCancelledCompaction) {
		b.failure.CompareAndSwap(nil, &err)
	}
}

func (b *backend) release() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.users--
	if b.users > 0 || b.db == nil {
		return nil
	}
	return errors.Join(b.db.Close(), b.folder.remove())
}

// discardLogger replaces a logger that prints, and that exits the process.
type discardLogger struct{}

func (discardLogger) Infof(string, ...any)  {}
func (discardLogger) Errorf(string, ...any) {}

// Fatalf must not return. Pebble calls it when one of its invariants is broken.
func (discardLogger) Fatalf(format string, args ...any) {
	panic("store/pebble: " + fmt.Sprintf(format, args...))
}
