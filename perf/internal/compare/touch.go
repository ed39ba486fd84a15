package compare

import (
	"fmt"

	"golang.org/x/sys/unix"
)

const mostTouched = 2 << 30

// touchFor returns about how much new memory an event takes, from one of our runs. The half
// on top is for checkpoint files. Flink needs only those.
func touchFor(run Run) float64 { return 1.5 * float64(run.Growth) / float64(run.Events) }

// touchMemory uses some memory and frees it again.
//
// The host of a virtual machine may take back what has been free for a few seconds. The
// next process to touch that then waits for the host, up to fifty times as long as for its
// own kernel. Flink's heap is touched before it is timed, but neither our state nor either
// side's checkpoint files can be.
func touchMemory(bytes int64) error {
	if bytes <= 0 {
		return nil
	}
	memory, err := unix.Mmap(-1, 0, int(bytes), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return fmt.Errorf("mapping %d bytes to touch: %w", bytes, err)
	}
	const hugePages = 14 // MADV_HUGEPAGE, which only Linux names
	_ = unix.Madvise(memory, hugePages)
	for i := 0; i < len(memory); i += 4096 {
		memory[i] = 1
	}
	return unix.Munmap(memory)
}
