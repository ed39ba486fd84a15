package file

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"time"

	"github.com/reprise-stream/reprise/stream"
)

// maxPartsPerCheckpoint bounds the files that one task adds with one checkpoint.
const maxPartsPerCheckpoint = 10_000

// A writer commits at checkpoints: it fills pending files, and renames them.
//
// It needs no lock against a predecessor that was paused and wakes. That one can
// commit only what a completed checkpoint holds, which its successor commits
// too, and can discard only files older than itself.
type writer[T any] struct {
	*folder
	encoder[T]
	spool     spool
	partition []byte
	discarded bool
}

func (w *writer[T]) Write(record *T, _ time.Time) (err error) {
	if len(w.levels) > 0 {
		if w.partition, err = appendPartition(w.partition[:0], w.levels, record); err != nil {
			return stream.Reject(err)
		}
	}
	p := w.spool.part(w.partition)
	if len(w.spool.parts) > maxPartsPerCheckpoint {
		return stream.Permanent(fmt.Errorf("a task would add over %d files to %s with one checkpoint; "+
			"partition by fewer values, raise file.RollAt or shorten checkpoint.interval", maxPartsPerCheckpoint, w.dir))
	}
	text, err := w.appendLine(p.text, record)
	if err != nil {
		return stream.Reject(err)
	}
	return w.spool.add(p, text)
}

// Prepare gives a receipt even without output: after a restore, that is how the
// writer learns which folder the checkpoint belongs to.
func (w *writer[T]) Prepare(epoch uint64) (stream.Prepared, error) {
	// Open cannot ask this. After a change of mode, a writer is opened just to commit
	// what the checkpoint holds, when other tasks may be appending already.
	if err := w.checkReleased(""); err != nil {
		return stream.Prepared{}, err
	}
	moves, err := w.spool.seal(checkpointStem(epoch, w.instance.Subtask))
	if err != nil {
		return stream.Prepared{}, err
	}
	prepared := stream.Prepared{Data: receipt{w.given, w.id, moves}.marshal()}
	if len(moves) > 0 {
		prepared.Persist = func() error { return errors.Join(w.spool.persist(moves), w.disk.sync(w.dir)) }
	}
	return prepared, nil
}

func (w *writer[T]) Commit(pending stream.Pending) error {
	r, err := parseReceipt(pending.Data)
	if err != nil {
		return stream.Permanent(err)
	}
	dir := w.dir
	if r.folderID != w.id {
		// Output belongs where it was written.
		if dir, err = filepath.Abs(r.dir); err != nil {
			return err
		}
		if err := w.checkMove(dir, pending.Epoch); err != nil {
			return err
		}
	}
	gone, err := publish(w.disk, dir, dir, r.moves)
	if len(gone) == 0 {
		return err
	}
	if pending.Epoch > w.instance.Restored {
		return stream.Permanent(fmt.Errorf("%s was deleted before it was committed; does something else use the folder?",
			filepath.Join(dir, gone[0].pending)))
	}
	// Consumers may take committed files away.
	w.instance.Logger.Warn("output of the restored checkpoint is gone; taking it as committed and since moved",
		"file", filepath.Join(dir, gone[0].target), "files", len(gone))
	return nil
}

// checkMove decides whether a checkpoint that wrote elsewhere may go on here.
func (w *writer[T]) checkMove(from string, epoch uint64) error {
	switch {
	case epoch != w.instance.Restored:
		return nil
	case w.inherited != "":
		return w.foreign(w.inherited)
	case from == w.dir:
		return stream.Permanent(fmt.Errorf("the output folder %s was deleted or replaced after checkpoint %d, which the job starts from; "+
			"start without that checkpoint to write everything again, or name another folder for the rest", w.dir, epoch))
	}
	return nil
}

func (w *writer[T]) Discard() error {
	if err := w.own(); err != nil {
		return err
	}
	w.discarded = true
	return classify(sweep(w.disk, w.dir, func(subtask int, incarnation uint64) bool {
		return w.instance.Owns(subtask) && incarnation < w.instance.Incarnation
	}))
}

func (w *writer[T]) Close() error {
	err := w.spool.drop()
	if w.discarded {
		// A predecessor that was only paused may have written more since.
		if failure := w.Discard(); !errors.Is(failure, fs.ErrNotExist) {
			err = errors.Join(err, failure)
		}
	}
	return err
}
