package disk

import (
	"errors"
	"os"
)

// A log keeps this much room ahead of it: more as it grows, up to a limit.
const leastRoom, mostRoom = 32 << 10, 512 << 10

// A logFile is a new file that is written and synced a little at a time.
//
// A sync that makes a file longer has to commit the file system's own journal, which takes
// twice as long, and now and then waits for whatever else was written. So zeros are
// written ahead, and most syncs only replace those.
type logFile struct {
	file      *os.File
	end, room int64
	zeros     []byte
}

// ForLog speeds up the syncs of an empty file, whose readers must ignore zeros at its end.
func ForLog(file File) File {
	if onDisk, is := file.(*os.File); is {
		return &logFile{file: onDisk}
	}
	return file
}

func (f *logFile) Write(data []byte) (int, error) {
	n, err := f.file.WriteAt(data, f.end)
	if f.end += int64(n); err == nil && f.end > f.room {
		if size := int(min(max(f.end, leastRoom), mostRoom)); len(f.zeros) < size {
			f.zeros = make([]byte, size)
		}
		// On a full disk there is just less room.
		zeros, _ := f.file.WriteAt(f.zeros, f.end)
		f.room = f.end + int64(zeros)
	}
	return n, err
}

func (f *logFile) Sync() error { return syncData(f.file) }

func (f *logFile) Close() error { return errors.Join(f.file.Truncate(f.end), f.file.Close()) }
