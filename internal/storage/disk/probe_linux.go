package disk

import (
	"io/fs"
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
