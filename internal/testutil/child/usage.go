package child

import (
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// CPU returns the processor time that all the child's threads have used. Before its end,
// that needs Linux.
func (p *Process) CPU() (time.Duration, error) {
	if p.Ended() {
		return p.cmd.ProcessState.UserTime() + p.cmd.ProcessState.SystemTime(), nil
	}
	// This is Linux's clock_getcpuclockid. /proc counts only in hundredths of a second.
	const schedulerClock = 2
	var used unix.Timespec
	if err := unix.ClockGettime(int32(^p.PID()<<3|schedulerClock), &used); err != nil {
		return 0, fmt.Errorf("the processor time of process %d: %w", p.PID(), err)
	}
	return time.Duration(used.Nano()), nil
}

// MemoryBytes returns a field, such as VmHWM, of a living process's status in Linux's /proc.
func MemoryBytes(pid int, field string) (int64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return 0, err
	}
	var kibibytes int64
	_, rest, _ := strings.Cut(string(status), field+":")
	if _, err := fmt.Sscan(rest, &kibibytes); err != nil {
		return 0, fmt.Errorf("process %d has no %s, so it has ended", pid, field)
	}
	return kibibytes << 10, nil
}
