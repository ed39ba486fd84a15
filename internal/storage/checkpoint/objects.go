package checkpoint

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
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
