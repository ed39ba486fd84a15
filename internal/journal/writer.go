package journal

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"

	"github.com/reprise-stream/reprise/internal/checkpoint"
	"github.com/reprise-stream/reprise/internal/disk"
)

// segmentBytes is the least that a segment holds before another is begun. Beginning
// one takes two more syncs.
const segmentBytes = 4 << 20

// ErrFenced means that the journal's worker has been replaced.
var ErrFenced = errors.New("the journal has been fenced")

// growing is a store whose files can be appended to. On any other, each entry is a
// segment of its own.
type growing interface {
	// Begin durably makes a file that holds start.
	Begin(name string, start []byte) (disk.File, error)
}

// A Writer appends to a journal. One goroutine at a time uses it.
type Writer struct {
	objects checkpoint.Objects
	id      ID
	current func() (bool, error)
	leased  bool

	// segments counts those that have been begun. file is the last, or nil.
	segments int
	file     disk.File
	size     int
	buffer   []byte
}

// NewWriter touches no file. current reads from the coordinator's record whether the
// journal is still its worker's own.
func NewWriter(objects checkpoint.Objects, id ID, current func() (bool, error)) *Writer {
	return &Writer{objects: objects, id: id, current: current}
}

// Append returns nil when an entry is sure to be among those that Seal returns. After
// an error it may be or not, and the writer can be used again.
func (w *Writer) Append(entry []byte) error {
	if len(entry) == 0 || len(entry) > math.MaxInt32 {
		return fmt.Errorf("a journal cannot hold an entry of %d bytes", len(entry))
	}
	if err := w.lease(); err != nil {
		return err
	}
	if err := w.write(entry); err != nil {
		return errors.Join(err, w.Close())
	}
	lease, err := w.objects.Get(w.id.file(leaseSuffix))
	if errors.Is(err, fs.ErrNotExist) {
		return ErrFenced
	}
	if err != nil {
		return err
	}
	return lease.Close()
}

// lease makes the lease, and then looks at the record. If that still has the journal,
// nobody has begun to seal it, and whoever does will remove this lease.
func (w *Writer) lease() error {
	if w.leased {
		return nil
	}
	if err := w.objects.Create(w.id.file(leaseSuffix), []byte(header)); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	var err error
	if w.leased, err = w.current(); err == nil && !w.leased {
		return ErrFenced
	}
	return err
}

func (w *Writer) write(entry []byte) (err error) {
	if w.file == nil {
		name := w.id.segment(w.segments)
		w.segments, w.size = w.segments+1, len(header)
		folder, grows := w.objects.(growing)
		if !grows {
			w.buffer = appendEntry(append(w.buffer[:0], header...), w.size, entry)
			return w.objects.Put(name, func(to io.Writer) error {
				_, err := to.Write(w.buffer)
				return err
			})
		}
		if w.file, err = folder.Begin(name, []byte(header)); err != nil {
			return err
		}
	}
	w.buffer = appendEntry(w.buffer[:0], w.size, entry)
	w.size += len(w.buffer)
	if _, err := w.file.Write(w.buffer); err != nil {
		return err
	}
	return w.file.Sync()
}

// Cut ends the last segment if that is worth while. It returns how many segments
// are finished.
func (w *Writer) Cut() (finished int) {
	if w.file != nil && w.size < segmentBytes {
		return w.segments - 1
	}
	_ = w.Close() // All that counts has been synced.
	return w.segments
}

// Close closes the last segment.
func (w *Writer) Close() error {
	file := w.file
	if w.file = nil; file == nil {
		return nil
	}
	return file.Close()
}

// Trim removes a range of a journal's finished segments, which a checkpoint covers.
func Trim(objects checkpoint.Objects, id ID, from, to int) (err error) {
	for number := from; number < to && err == nil; number++ {
		err = objects.Delete(id.segment(number))
	}
	return err
}
