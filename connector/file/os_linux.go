package file

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// inodeOf returns a number that a rename keeps and a copy does not, or 0. It includes the
// time of birth where there is one, since a new file often gets the inode of a removed one.
func inodeOf(file *os.File) uint64 {
	var stat unix.Statx_t
	if unix.Statx(int(file.Fd()), "", unix.AT_EMPTY_PATH, unix.STATX_INO|unix.STATX_BTIME, &stat) != nil {
		return 0
	}
	if stat.Mask&unix.STATX_BTIME == 0 {
		return stat.Ino
	}
	return stat.Ino<<32 ^ stat.Ino>>32 ^ uint64(stat.Btime.Sec*1e9+int64(stat.Btime.Nsec))
}

// dataStart returns an offset before which a file has only zeros.
func dataStart(file *os.File) int64 {
	offset, err := file.Seek(0, unix.SEEK_DATA)
	if err != nil {
		return 0
	}
	return offset
}

// renameExclusive renames a file, but fails with fs.ErrExist rather than replace another.
func renameExclusive(from, to string) error {
	err := unix.Renameat2(unix.AT_FDCWD, from, unix.AT_FDCWD, to, unix.RENAME_NOREPLACE)
	switch {
	case err == nil:
		return nil
	case errors.Is(err, unix.EINVAL), errors.Is(err, unix.ENOSYS), errors.Is(err, unix.EEXIST):
		// NFS lacks the flag, and there an existing target may be our own link.
		return renameByLink(from, to)
	}
	return &os.LinkError{Op: "rename", Old: from, New: to, Err: err}
}
