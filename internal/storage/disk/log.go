package disk

import (
	"errors"
	"os"
)

// A log that has used up its room gets so much more. Zeros are written and synced in pieces
// of that size, since a sync of another file may have to wait for them.
const roomStep = 128 << 10

// A log's size is a few bytes short of whole pages, and changes atomically. No crash
// leaves it another size, and whoever cuts it is unlikely to.
const pageBytes, shortBytes = 4096, 3

// IsLogSize reports whether a log that has been written to can have so many bytes.
func IsLogSize(bytes int) bool { return (bytes+shortBytes)%pageBytes == 0 }

// A logFile is a new file that is written and synced a little at a time.
//
// A sync that makes a file longer has to commit the file system's own journal, which takes
// twice as long, and now and then waits for whatever else was written. So zeros are
// written ahead, and most syncs only replace those.
type logFile struct {
	file      *os.File
	end, size int64
}

// ForLog speeds up the syncs of an empty file, whose readers must ignore zeros at its end.
// It makes room for some bytes, which takes a while. It changes only the files of OS.
func ForLog(file File, room int) (File, error) {
	onDisk, is := file.(*os.File)
	if !is {
		return file, nil
	}
	f := &logFile{file: onDisk}
	for f.size < int64(room)-pageBytes {
		if err := errors.Join(f.grow(f.size), f.Sync()); err != nil {
			return file, err
		}
	}
	return f, nil
}

// grow makes room beyond an offset.
func (f *logFile) grow(from int64) error {
	size := (from+shortBytes+roomStep)/pageBytes*pageBytes - shortBytes
	if err := f.file.Truncate(size); err != nil {
		return err
	}
	f.size = size
	_, _ = f.file.WriteAt(zeros[:size-from], from) // On a full disk the room stays a hole.
	return nil
}

// zeros is only read.
var zeros [roomStep]byte

func (f *logFile) Write(data []byte) (int, error) {
	if end := f.end + int64(len(data)); end > f.size {
		if err := f.grow(end); err != nil {
			return 0, err
		}
	}
	n, err := f.file.WriteAt(data, f.end)
	f.end += int64(n)
	return n, err
}

func (f *logFile) Sync() error { return syncData(f.file) }

func (f *logFile) Close() error { return f.file.Close() }
