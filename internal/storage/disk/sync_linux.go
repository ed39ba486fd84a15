package disk

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// syncData syncs a file's bytes and its length, but not its times.
func syncData(file *os.File) error {
	for {
		if err := unix.Fdatasync(int(file.Fd())); err == nil {
			return nil
		} else if !errors.Is(err, unix.EINTR) {
			return &os.PathError{Op: "sync", Path: file.Name(), Err: err}
		}
	}
}
