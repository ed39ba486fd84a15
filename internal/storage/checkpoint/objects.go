package checkpoint

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"path/filepath"

	"github.com/reprise-stream/reprise/internal/storage/disk"
)

// Objects is a flat set of named files: a folder, or a prefix in a bucket. It is
// safe for concurrent use. A file appears whole or not at all, and is durable
// once the call that made it has returned nil.
type Objects interface {
	// Put makes or replaces a file. It may call write again, to start afresh.
	Put(name string, write func(io.Writer) error) error
	// Create makes a file, or fails with fs.ErrExist.
	Create(name string, data []byte) error
	// Get opens a file, or fails with fs.ErrNotExist.
	Get(name string) (io.ReadCloser, error)
	// List returns the names that start with prefix, sorted.
	List(prefix string) ([]string, error)
	// Delete removes a file, if it is there.
	Delete(name string) error
	// Locate returns a file's path or address, for messages.
	Locate(name string) string
}

// Put makes or replaces a file that holds data.
func Put(objects Objects, name string, data []byte) error { return objects.Put(name, writing(data)) }

func writing(data []byte) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	}
}

// holds reports whether a file exists and holds exactly data.
func holds(objects Objects, name string, data []byte) (bool, error) {
	file, err := objects.Get(name)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	stored, err := io.ReadAll(io.LimitReader(file, int64(len(data))+1))
	return bytes.Equal(stored, data), errors.Join(err, file.Close())
}

// A Driver stands for a place for checkpoints in a configuration. It has no
// methods, so users can pass one on without anything here being promised to them.
type Driver struct {
	place   string
	connect ConnectFunc
}

// A ConnectFunc returns Objects that fail at once, also in calls under way, when
// ctx has ended or after disconnect.
type ConnectFunc func(ctx context.Context) (objects Objects, disconnect func(), err error)

// NewDriver wraps the ConnectFunc of a place, such as a bucket's address.
func NewDriver(place string, connect ConnectFunc) *Driver { return &Driver{place, connect} }

// Place names where a driver, or else a folder, keeps checkpoints. It is empty for neither.
func Place(d *Driver, dir string) string {
	if d != nil && d.connect != nil {
		return d.place
	}
	if absolute, err := filepath.Abs(dir); err == nil && dir != "" {
		return absolute
	}
	return dir
}

// Connect returns a driver's Objects. A nil or zero Driver is the folder dir.
func Connect(ctx context.Context, d *Driver, dir string) (objects Objects, disconnect func(), err error) {
	if d == nil || d.connect == nil {
		return Folder(disk.OS, dir), func() {}, nil
	}
	return d.connect(ctx)
}
