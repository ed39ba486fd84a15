package bufpool

import (
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"
)

const hugePageBytes = 2 << 20

// A region is the memory of a pool.
//
// Huge pages matter for recovery as well as for speed: the kernel tears down a
// killed process's pages before it closes its sockets, so the fewer there are,
// the sooner its peers learn of the death.
type region struct {
	memory  []byte
	mapping []byte // surrounds memory; nil if that is on the heap
}

func newRegion(bytes int) (region, error) {
	if bytes < hugePageBytes {
		// Too small to matter to the collector, or to be worth the system calls.
		return region{memory: make([]byte, bytes)}, nil
	}
	// The slack that alignment needs is never touched, so it costs only addresses.
	mapping, err := unix.Mmap(-1, 0, bytes+hugePageBytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return region{}, fmt.Errorf("bufpool: map %d bytes: %w", bytes, err)
	}
	start := int(-uintptr(unsafe.Pointer(&mapping[0])) % hugePageBytes)
	return region{memory: mapping[start : start+bytes], mapping: mapping}, nil
}

// useHugePages leaves the start of a range in small pages. A job that has little to do
// touches only a few of those.
func (r *region) useHugePages(from, to int) {
	from = (from + 2*hugePageBytes - 1) / hugePageBytes * hugePageBytes
	if r.mapping != nil && from < to {
		adviseHugePages(r.memory[from:to])
	}
}

func (r *region) free() error {
	mapping := r.mapping
	*r = region{}
	if mapping == nil {
		return nil
	}
	if err := unix.Munmap(mapping); err != nil {
		return fmt.Errorf("bufpool: unmap %d bytes: %w", len(mapping), err)
	}
	return nil
}
