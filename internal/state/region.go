package state

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// regionOrders gives the sizes of an arena's first regions, from 32 KiB up. All
// later ones have maxOrder.
var regionOrders = [...]uint8{3, 5, 8, 11, 14}

// maxHeapOrder is the largest region that lives on the Go heap, as plain bytes
// that the collector does not scan. It spares small stores all system calls.
const maxHeapOrder = 5

// A region is a stretch of memory, with a note about each of its pages.
type region struct {
	data    []byte
	pages   []pageInfo
	mapping []byte // nil on the Go heap
}

func newRegion(order uint8) (region, error) {
	pages, dataBytes := 1<<order, blockBytes(order)
	if order <= maxHeapOrder {
		return region{data: make([]byte, dataBytes), pages: make([]pageInfo, pages)}, nil
	}
	mapping, err := unix.Mmap(-1, 0, hugeBytes+dataBytes+pages*pageInfoBytes,
		unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return region{}, fmt.Errorf("map %d bytes for keyed state: %w; lower state.memory or use store/pebble", dataBytes, err)
	}
	aligned := mapping[padding(mapping, hugeBytes):]
	data := aligned[:dataBytes:dataBytes]
	if order >= hugeOrder {
		adviseHugePages(data)
	}
	return region{data: data, pages: sliceOf[pageInfo](aligned[dataBytes:], pages), mapping: mapping}, nil
}

func (r *region) close() error {
	mapping := r.mapping
	*r = region{}
	if mapping == nil {
		return nil
	}
	return unix.Munmap(mapping)
}

// dropPages lets the system take back mapped memory whose contents are dead.
// If it declines, the memory merely stays resident.
func dropPages(data []byte) { _ = unix.Madvise(data, unix.MADV_DONTNEED) }
