package journal

import (
	"errors"
	"fmt"
	"io/fs"
	"math"

	"github.com/reprise-stream/reprise/internal/storage/checkpoint"
	"github.com/reprise-stream/reprise/internal/storage/disk"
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
	// OnDisk reports that such files keep to disk.IsLogSize.
	OnDisk() bool
}

// A Writer appends to a journal. One goroutine at a time uses it.
type Writer struct {
	objects checkpoint.Objects
	id      ID
	current func() (bool, error)
	leased  bool

	// segments counts those that have been begun. file is the last, or nil.
	segments int
	// kept is the number of the last that is sure to exist. It is never trimmed.
	kept   int
	file   disk.File
	size   int
	buffer []byte
}

// NewWriter touches no file. current reads from the coordinator's record whether the
// journal is still its worker's own.
func NewWriter(objects checkpoint.Objects, id ID, current func() (bool, error)) *Writer {
	return &Writer{objects: objects, id: id, current: current}
}

// Append returns nil when an entry is sure to be among those that Seal returns. After
// an error it may be or not, and the writer can be used again.
func (w *Writer) Append(entry []byte) error {
	if len(entry) <= len(continues) || len(entry) > math.MaxInt32 {
		return fmt.Errorf("a journal cannot hold an entry of %d bytes", len(entry))
	}
	if err := w.lease(); err != nil {
		return err
	}
	if err := w.write(entry); err != nil {
		return errors.Join(err, w.drop())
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
	if err := w.open(); err != nil {
		return err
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

// open begins a segment, if files can grow and none is open.
func (w *Writer) open() (err error) {
	if folder, grows := w.objects.(growing); grows && w.file == nil {
		err = w.begin(folder)
	}
	return err
}

// begin makes a new segment the open one, and tells the one before it of that.
func (w *Writer) begin(folder growing) error {
	w.segments++
	file, err := folder.Begin(w.id.segment(w.segments-1), []byte(header))
	if err != nil {
		return err
	}
	_ = w.end(continues) // All that counts has been synced.
	w.file, w.size, w.kept = file, len(header), w.segments-1
	return nil
}

func (w *Writer) write(entry []byte) error {
	if err := w.open(); err != nil {
		return err
	}
	if w.file == nil {
		w.segments++
		err := checkpoint.Put(w.objects, w.id.segment(w.segments-1), sealedFile([][]byte{entry}))
		if err == nil {
			w.kept = w.segments - 1
		}
		return err
	}
	w.buffer = appendEntry(w.buffer[:0], w.size, entry)
	w.size += len(w.buffer)
	if _, err := w.file.Write(w.buffer); err != nil {
		return err
	}
	return w.file.Sync()
}

// Cut begins another segment if that is worth while. It returns how many segments
// can go, once a checkpoint covers all that has been appended.
func (w *Writer) Cut() (finished int) {
	if folder, grows := w.objects.(growing); grows && w.file != nil && w.size >= segmentBytes {
		_ = w.begin(folder) // The open one serves a little longer.
	}
	return w.kept
}

// Close ends the open segment.
func (w *Writer) Close() error { return w.end(ends) }

// end needs no sync. Its entry only helps to tell damage from a torn write.
func (w *Writer) end(last string) error {
	if w.file == nil {
		return nil
	}
	_, err := w.file.Write(appendEntry(nil, w.size, []byte(last)))
	return errors.Join(err, w.drop())
}

func (w *Writer) drop() error {
	file := w.file
	w.file = nil
	if file == nil {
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
