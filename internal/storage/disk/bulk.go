package disk

import (
	"bufio"
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// A large file that is written once and read once gains nothing from the page cache. It would push
// out the host's own files, and keeping its pages costs five times the work of writing them.
// So it goes straight to the disk and back, in pieces of bulkBytes. Go gives a buffer of that
// size whole pages, as such transfers need.
const bulkBytes = 1 << 20

// ForBulk gathers the writes to an empty file until Sync. It changes only the files of OS.
func ForBulk(file File) File {
	if onDisk, is := file.(*os.File); is {
		return &bulkFile{directFile: directFile{file: onDisk}}
	}
	return file
}

type bulkFile struct {
	directFile
	buf []byte
}

func (f *bulkFile) Write(data []byte) (written int, err error) {
	const smallBytes = bulkBytes / 16
	if len(f.buf)+len(data) > smallBytes && cap(f.buf) < bulkBytes {
		f.buf = append(make([]byte, 0, bulkBytes), f.buf...)
	}
	for written < len(data) && err == nil {
		n := min(len(data)-written, bulkBytes-len(f.buf))
		f.buf, written = append(f.buf, data[written:written+n]...), written+n
		if len(f.buf) == bulkBytes {
			err = f.flush()
		}
	}
	return written, err
}

func (f *bulkFile) flush() error {
	_, err := f.transfer(f.file.Write, f.buf)
	f.buf = f.buf[:0]
	return err
}

func (f *bulkFile) Sync() error {
	if err := f.flush(); err != nil {
		return err
	}
	return f.file.Sync()
}

// InBulk reads a file that was written ForBulk. It changes only the large files of OS.
func InBulk(file io.ReadCloser) io.ReadCloser {
	onDisk, is := file.(*os.File)
	if !is {
		return file
	}
	if info, err := onDisk.Stat(); err != nil || info.Size() < bulkBytes {
		return file
	}
	return struct {
		io.Reader
		io.Closer
	}{bufio.NewReaderSize(&directFile{file: onDisk}, bulkBytes), file}
}

// A directFile passes by the page cache with whole pieces, until the file system refuses one.
type directFile struct {
	file            *os.File
	direct, refused bool
}

func (f *directFile) Read(into []byte) (int, error) { return f.transfer(f.file.Read, into) }

func (f *directFile) Close() error { return f.file.Close() }

func (f *directFile) transfer(move func([]byte) (int, error), data []byte) (int, error) {
	if direct := len(data) == bulkBytes && !f.refused; direct != f.direct {
		if err := setDirect(f.file, direct); err == nil {
			f.direct = direct
		} else if direct {
			f.refused = true
		} else {
			return 0, &os.PathError{Op: "fcntl", Path: f.file.Name(), Err: err}
		}
	}
	n, err := move(data)
	if !f.direct || !errors.Is(err, unix.EINVAL) {
		return n, err
	}
	f.refused = true
	more, err := f.transfer(move, data[n:])
	return n + more, err
}
