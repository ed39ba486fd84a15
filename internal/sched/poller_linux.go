package sched

import (
	"encoding/binary"
	"errors"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// A poller yields by way of Go's network poller.
//
// runtime.Gosched would not do. It puts a goroutine on the run queue, and Go polls the network
// only when that is empty. So busy tasks would leave the host's sockets unnoticed for 10 ms. A
// goroutine that waits for an event which it has just raised comes back with all that are ready.
type poller struct {
	file *os.File
	conn syscall.RawConn
	// These belong to the holder of conn's lock for reading.
	raised bool
	one    [8]byte
	step   func(fd uintptr) (done bool)
}

func newPoller() (*poller, error) {
	fd, err := unix.Eventfd(0, unix.EFD_NONBLOCK|unix.EFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	p := &poller{file: os.NewFile(uintptr(fd), "yield")}
	binary.NativeEndian.PutUint64(p.one[:], 1)
	p.step = p.raise
	if p.conn, err = p.file.SyscallConn(); err != nil {
		return nil, errors.Join(err, p.file.Close())
	}
	return p, nil
}

// raise is called before the wait and after it. Each write is an event, so nothing needs reading.
func (p *poller) raise(fd uintptr) (done bool) {
	if !p.raised {
		_, err := unix.Write(int(fd), p.one[:])
		p.raised = err == nil
		return !p.raised
	}
	p.raised = false
	return true
}

func (p *poller) yield() { _ = p.conn.Read(p.step) } // It fails only once it is closed.

func (p *poller) close() error { return p.file.Close() }

// yieldCore lets the kernel run another thread.
func yieldCore() { _, _ = unix.RawSyscallNoError(unix.SYS_SCHED_YIELD, 0, 0, 0) }
