package bench

import (
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// newNap returns a way to sleep for less than the millisecond that time.Sleep takes. It waits
// as a server waits for requests, in Go's poller. In a system call it would keep a processor.
func newNap(b *testing.B) func(time.Duration) {
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	require.NoError(b, err)
	timer, expiries := os.NewFile(uintptr(fd), "timer"), make([]byte, 8)
	b.Cleanup(func() { require.NoError(b, timer.Close()) })
	return func(d time.Duration) {
		err := unix.TimerfdSettime(fd, 0, &unix.ItimerSpec{Value: unix.NsecToTimespec(int64(d))}, nil)
		if err == nil {
			_, err = timer.Read(expiries)
		}
		if err != nil {
			b.Fatal(err)
		}
	}
}
