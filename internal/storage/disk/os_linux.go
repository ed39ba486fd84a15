package disk

import (
	"errors"
	"io/fs"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Probe returns a function that opens a file and closes it, without an allocation. Only
// opening makes NFS ask its server whether the file is still there.
func Probe(path string) func() error {
	name, dir := []byte(path+"\x00"), unix.AT_FDCWD
	return func() error {
		for {
			fd, _, errno := unix.Syscall(unix.SYS_OPENAT, uintptr(dir), uintptr(unsafe.Pointer(&name[0])), unix.O_RDONLY|unix.O_CLOEXEC)
			if errno == 0 {
				return unix.Close(int(fd))
			}
			if errno != unix.EINTR {
				return &fs.PathError{Op: "open", Path: path, Err: errno}
			}
		}
	}
}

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

// setDirect turns the page cache off or on. The file has no other flag that this could clear.
func setDirect(file *os.File, direct bool) error {
	flags := 0
	if direct {
		flags = unix.O_DIRECT
	}
	_, err := unix.FcntlInt(file.Fd(), unix.F_SETFL, flags)
	return err
}
