// Package freeport finds loopback addresses for servers that are killed and started again.
package freeport

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"syscall"
)

// Reserve returns an address on which a Go program can listen. Until release, Linux gives
// its port to nobody who asks for any port, and refuses connections while nobody listens.
func Reserve() (addr string, release func(), err error) {
	syscall.ForkLock.RLock()
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(socket)
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return "", nil, fmt.Errorf("reserve a port: %w", err)
	}
	holder := os.NewFile(uintptr(socket), "reserved port")
	release = func() { _ = holder.Close() }
	err = errors.Join(
		syscall.SetsockoptInt(socket, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1),
		syscall.Bind(socket, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	bound, nameErr := syscall.Getsockname(socket)
	if err = errors.Join(err, nameErr); err != nil {
		release()
		return "", nil, fmt.Errorf("reserve a port: %w", err)
	}
	if runtime.GOOS != "linux" { // Others let no second socket share the port.
		release()
	}
	return "127.0.0.1:" + strconv.Itoa(bound.(*syscall.SockaddrInet4).Port), release, nil
}
