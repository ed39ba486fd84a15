package file

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/reprise-stream/reprise/internal/storage/disk"
)

// A fileSystem is the operations that the sink's safety rests on, so that tests can stop a
// writer between any two. A change is durable only after a sync: of the file for its
// bytes, and of the folder for its name.
type fileSystem interface {
	// create makes a file that does not exist yet, and extend adds to one that does.
	create(path string, data []byte) error
	extend(path string, data []byte) error
	read(path string) ([]byte, error)
	list(dir string) ([]string, error)
	// rename fails with fs.ErrExist rather than replace a file.
	rename(from, to string) error
	// replace is a rename that may replace a file. It is atomic everywhere.
	replace(from, to string) error
	// remove accepts a file that is already gone.
	remove(path string) error
	sync(path string) error
	// makeDir durably creates an absolute path's missing folders.
	makeDir(dir string) error
	exists(path string) bool
}

type osDisk struct{}

func (osDisk) create(path string, data []byte) error { return write(path, os.O_CREATE|os.O_EXCL, data) }
func (osDisk) extend(path string, data []byte) error { return write(path, os.O_APPEND, data) }
func (osDisk) read(path string) ([]byte, error)      { return os.ReadFile(path) }
func (osDisk) list(dir string) ([]string, error)     { return disk.OS.List(dir) }
func (osDisk) sync(path string) error                { return disk.OS.SyncDir(path) }
func (osDisk) rename(from, to string) error          { return renameExclusive(from, to) }
func (osDisk) replace(from, to string) error         { return os.Rename(from, to) }

func write(path string, flags int, data []byte) error {
	f, err := os.OpenFile(path, os.O_WRONLY|flags, 0o666)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	return errors.Join(err, f.Close())
}

func (osDisk) remove(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (d osDisk) makeDir(dir string) error {
	if d.exists(dir) {
		return nil
	}
	if err := d.makeDir(filepath.Dir(dir)); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o777); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return d.sync(filepath.Dir(dir))
}

func (osDisk) exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// renameByLink is renameExclusive in two calls. It finishes an interrupted one.
func renameByLink(from, to string) error {
	err := os.Link(from, to)
	if errors.Is(err, fs.ErrExist) {
		source, statErr := os.Lstat(from)
		if statErr != nil {
			return statErr
		}
		if target, statErr := os.Lstat(to); statErr == nil && os.SameFile(source, target) {
			err = nil
		}
	}
	if err != nil {
		return err
	}
	return osDisk{}.remove(from)
}

// createSynced makes a file whose bytes are durable. Its name is not yet.
func createSynced(d fileSystem, path string, data []byte) error {
	if err := d.create(path, data); err != nil {
		return err
	}
	return d.sync(path)
}

// writeOnce returns the content of a file that is written once. If there is none yet it
// offers a proposal, by way of a draft, and the first to do so wins.
func writeOnce(d fileSystem, path, draft, proposal string) (string, error) {
	if err := createSynced(d, draft, []byte(proposal)); err != nil {
		return "", err
	}
	if err := d.sync(filepath.Dir(draft)); err != nil {
		return "", err
	}
	if err := d.rename(draft, path); err != nil && !errors.Is(err, fs.ErrExist) {
		return "", err
	}
	agreed, err := d.read(path)
	return string(agreed), errors.Join(err, d.remove(draft), d.sync(filepath.Dir(path)))
}
