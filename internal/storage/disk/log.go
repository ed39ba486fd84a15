package disk

import "os"

// A log keeps this much room ahead of it: more as it grows, up to a limit.
const leastRoom, mostRoom = 32 << 10, 512 << 10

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
	zeros     []byte
}

// ForLog speeds up the syncs of an empty file, whose readers must ignore zeros at its end.
// It changes only the files of OS.
func ForLog(file File) File {
	if onDisk, is := file.(*os.File); is {
		return &logFile{file: onDisk}
	}
	return file
}

func (f *logFile) Write(data []byte) (int, error) {
	end := f.end + int64(len(data))
	grows := end > f.size
	if grows {
		size := (end+min(max(end, leastRoom), mostRoom))/pageBytes*pageBytes - shortBytes
		if err := f.file.Truncate(size); err != nil {
			return 0, err
		}
		f.size = size
	}
	n, err := f.file.WriteAt(data, f.end)
	f.end += int64(n)
	if err == nil && grows {
		room := int(f.size - f.end)
		if len(f.zeros) < room {
			f.zeros = make([]byte, room)
		}
		_, _ = f.file.WriteAt(f.zeros[:room], f.end) // On a full disk the room stays a hole.
	}
	return n, err
}

func (f *logFile) Sync() error { return syncData(f.file) }

func (f *logFile) Close() error { return f.file.Close() }
