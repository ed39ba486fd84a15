package compare

import (
	"context"
	"fmt"
	"os"
	"runtime/debug"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// touchFor returns about how much new memory an event takes, from one of our runs. As much
// again is for checkpoint files and spills. Flink needs only such files.
func touchFor(run Run) float64 { return 2 * float64(run.Growth) / float64(run.Events) }

// A reserve is memory that has been touched, and is freed just ahead of a run's need.
//
// The host of a virtual machine may take back what has been free for two seconds. The
// next process to touch that then waits for the host, up to fifty times as long as for its
// own kernel. Flink's heap is touched before it is timed, but neither our state nor either
// side's checkpoint files can be.
type reserve struct {
	pieces [][]byte
	// level is how much free memory the machine is to have.
	level uint64
}

const pieceBytes, piecesAhead = 32 << 20, 6

// newReserve takes at most half of the memory that is free.
func newReserve(bytes int64) (*reserve, error) {
	free, err := freeMemory()
	r := new(reserve)
	for left := min(bytes, int64(free/2)); left > 0 && err == nil; left -= pieceBytes {
		err = r.touchPiece()
	}
	if err == nil {
		r.release(piecesAhead)
		r.level, err = freeMemory()
	}
	if err != nil {
		r.close()
	}
	return r, err
}

func (r *reserve) touchPiece() error {
	piece, err := unix.Mmap(-1, 0, pieceBytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return fmt.Errorf("mapping memory to touch: %w", err)
	}
	adviseHugePages(piece)
	for i := 0; i < len(piece); i += 4096 {
		piece[i] = 1
	}
	r.pieces = append(r.pieces, piece)
	return nil
}

// supply frees as much as others take, until the context ends.
func (r *reserve) supply(ctx context.Context) {
	defer r.close()
	ticker := time.NewTicker(20 * time.Millisecond)
	defer ticker.Stop()
	for len(r.pieces) > 0 {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		if free, err := freeMemory(); err == nil && free < r.level {
			r.release(int((r.level - free) / pieceBytes))
		}
	}
}

func (r *reserve) release(pieces int) {
	kept := max(0, len(r.pieces)-pieces)
	for _, piece := range r.pieces[kept:] {
		_ = unix.Munmap(piece) // It fails only for what is not mapped.
	}
	r.pieces = r.pieces[:kept]
}

func (r *reserve) close() { r.release(len(r.pieces)) }

func freeMemory() (bytes uint64, err error) {
	text, err := os.ReadFile("/proc/meminfo")
	if err != nil {
		return 0, err
	}
	_, line, _ := strings.Cut(string(text), "MemFree:")
	if _, err := fmt.Sscan(line, &bytes); err != nil {
		return 0, fmt.Errorf("/proc/meminfo: %w", err)
	}
	return bytes << 10, nil
}

// giveHeapHugePages does what -XX:+UseTransparentHugePages does for Flink, and a kernel that
// has them "always" for any program. Go has no such flag, but it uses a freed range again.
func giveHeapHugePages() {
	adviseHugePages(make([]byte, 1<<30))
	debug.FreeOSMemory()
}

func adviseHugePages(memory []byte) {
	const hugePages = 14 // MADV_HUGEPAGE, which only Linux names
	_ = unix.Madvise(memory, hugePages)
}
