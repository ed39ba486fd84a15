//go:build !linux

package disk

import (
	"errors"
	"os"
)

// Probe returns a function that opens a file and closes it.
func Probe(path string) func() error {
	return func() error {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		return file.Close()
	}
}

func syncData(file *os.File) error { return file.Sync() }

func setDirect(*os.File, bool) error { return errors.ErrUnsupported }
