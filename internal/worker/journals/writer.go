// Package journals writes a worker's journal, and reads those of lost workers, for one
// generation. Package journal has their format.
package journals

import (
	"errors"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/reprise-stream/reprise/causallog"
	"github.com/reprise-stream/reprise/internal/cluster/coordinator"
	"github.com/reprise-stream/reprise/internal/cluster/registry"
	"github.com/reprise-stream/reprise/internal/sched"
	"github.com/reprise-stream/reprise/internal/storage/checkpoint"
	"github.com/reprise-stream/reprise/internal/storage/journal"
)

// Retry is the pause after a journal could not be written or read.
const Retry = 100 * time.Millisecond

// A Task asks for its determinants to be made stable.
type Task interface {
	// Unstable returns the last ticket that waits for the journal, or 0, and the logs
	// that it depends on.
	Unstable() (ticket uint64, past *roaring.Bitmap)
	// Stable says that the journal covers a ticket.
	Stable(ticket uint64)
}

// Config describes a Writer. Its functions are called with no lock held.
type Config struct {
	ID      journal.ID
	Logs    *causallog.Store
	Objects checkpoint.Objects
	Records registry.Records
	Runtime sched.Runtime
	Logger  *slog.Logger
	// FencedPause is how long a writer that is fenced waits before it tries again.
	FencedPause time.Duration
	// Begun hears of the first entry. Sealed hears that the journal was fenced, though its
	// worker is still a member: a changed job has sealed it, and was then refused.
	Begun, Sealed func()
}

// A Writer is a group commit, on a goroutine of its own: all tasks that ask during one
// write share the next. To the causal logs the journal is one more peer, with a cursor.
type Writer struct {
	cfg           Config
	wake          func()
	clients       atomic.Pointer[clients]
	begun, closed atomic.Bool

	// These belong to the goroutine.
	file   *journal.Writer
	cursor *causallog.Cursor
	// written is what the journal is sure to hold.
	written         []uint64
	entry           []byte
	serving         []request
	again           time.Duration
	opened, failing bool
	trimmer         trimmer
}

// clients is the tasks, and where their logs go on after the last checkpoint.
type clients struct {
	tasks   []Task
	offsets []uint64
}

type request struct {
	task   Task
	ticket uint64
	past   *roaring.Bitmap
}

// NewWriter starts a writer. It makes its files at once, so that no push waits for that.
func NewWriter(cfg Config) *Writer {
	w := &Writer{cfg: cfg, cursor: cfg.Logs.NewCursor()}
	w.written, w.file = w.cursor.Ends(nil), journal.NewWriter(cfg.Objects, cfg.ID, w.isCurrent)
	w.clients.Store(&clients{})
	w.wake = cfg.Runtime.Spawn(w.turn)
	return w
}

// Follow gives the writer the tasks and the offsets of a new view.
func (w *Writer) Follow(tasks []Task, offsets []uint64) {
	w.clients.Store(&clients{tasks, offsets})
	w.wake()
}

// Wake makes the writer ask the tasks what is unstable.
func (w *Writer) Wake() { w.wake() }

// Begun returns the journal's ID once it has an entry, and zero before.
func (w *Writer) Begun() (id journal.ID) {
	if w.begun.Load() {
		id = w.cfg.ID
	}
	return id
}

// Close ends the writer without waiting for it.
func (w *Writer) Close() {
	w.closed.Store(true)
	w.wake()
}

func (w *Writer) isCurrent() (bool, error) {
	_, stored, err := coordinator.ReadRecord(w.cfg.Records)
	return stored != nil && stored.Writes(w.cfg.ID), err
}

func (w *Writer) turn() time.Duration {
	if w.closed.Load() {
		_ = w.file.Close() // All that counts has been synced.
		return sched.Done
	}
	if !w.opened {
		w.opened = true
		_ = w.file.Open() // If this fails, the first write tries again.
	}
	clients, clock := w.clients.Load(), w.cfg.Runtime
	w.trimmer.trim(&w.cfg, clients.offsets)
	if early := w.again - clock.Elapsed(); early > 0 {
		return early
	}
	switch err := w.write(clients.tasks); {
	case w.closed.Load():
	case errors.Is(err, journal.ErrFenced):
		// Most likely a view that this worker has yet to see has replaced it.
		w.again = clock.Elapsed() + w.cfg.FencedPause
		if current, err := w.isCurrent(); err == nil && current {
			w.cfg.Sealed()
		}
	case err != nil:
		if !w.failing {
			w.cfg.Logger.Warn("the journal cannot be written; until it can, output waits for checkpoints", "error", err)
		}
		w.failing, w.again = true, clock.Elapsed()+Retry
		return Retry
	default:
		w.failing = false
		for _, served := range w.serving {
			served.task.Stable(served.ticket)
		}
		w.rotate(clients.offsets)
	}
	return sched.Forever // Whoever has asked meanwhile has woken this goroutine.
}

func (w *Writer) rotate(offsets []uint64) {
	if next := w.file.Rotate(w.cfg.Runtime.Elapsed()); next != nil {
		w.cfg.Runtime.Go(func() {
			next.Make()
			w.wake()
		})
	}
	w.trimmer.note(w.file.Finished(), w.written)
	// The last checkpoint may cover that already, and an idle job has no other.
	w.trimmer.trim(&w.cfg, offsets)
}

// write makes one entry of all that the tasks wait for.
func (w *Writer) write(tasks []Task) (err error) {
	w.serving = w.serving[:0]
	for _, t := range tasks {
		if ticket, past := t.Unstable(); ticket != 0 {
			w.serving = append(w.serving, request{t, ticket, past})
		}
	}
	if len(w.serving) == 0 {
		return nil
	}
	w.cursor.Rewind(w.written)
	w.entry, err = w.cfg.Logs.AppendLogs(w.entry[:0], w.cursor, func(log int) bool {
		return slices.ContainsFunc(w.serving, func(asked request) bool { return asked.past.ContainsInt(log) })
	})
	if err != nil {
		return err
	}
	if len(w.entry) == 0 {
		return w.file.Confirm() // A worker that was replaced must answer no query.
	}
	if err := w.file.Append(w.entry); err != nil {
		return err
	}
	w.written = w.cursor.Ends(w.written[:0])
	if !w.begun.Swap(true) {
		w.cfg.Begun()
	}
	return nil
}
