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
	kibibytes, err := ProcNumber(pid, "status", field)
	return kibibytes << 10, err
}

// ProcNumber returns the number in a field of one of a living process's files in Linux's /proc.
func ProcNumber(pid int, file, field string) (number int64, err error) {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file))
	if err != nil {
		return 0, err
	}
	_, rest, _ := strings.Cut(string(text), field+":")
	if _, err := fmt.Sscan(rest, &number); err != nil {
		return 0, fmt.Errorf("process %d has no %s, so it has ended", pid, field)
	}
	return number, nil
}
