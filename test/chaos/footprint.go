package chaos

import (
	"fmt"
	"os"
	"slices"

	"github.com/reprise-stream/reprise/internal/testutil/child"
)

// A footprint is samples of what one process holds.
type footprint struct{ kibibytes, files []int }

// Sample adds what the process holds now. Without Linux's /proc it adds nothing.
func (f *footprint) Sample(pid int) {
	bytes, memoryErr := child.MemoryBytes(pid, "RssAnon")
	files, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
	if memoryErr == nil && err == nil {
		f.kibibytes, f.files = append(f.kibibytes, int(bytes>>10)), append(f.files, len(files))
	}
}

// Growth compares the medians of the second and the last quarter of the samples.
// The first is for warming up. flat allows for tasks having moved in meanwhile.
func (f *footprint) Growth() (text string, flat bool) {
	if len(f.files) < 4 {
		return "not measured", true
	}
	memoryBefore, memoryAfter := medians(f.kibibytes)
	filesBefore, filesAfter := medians(f.files)
	const spareKibibytes, spareFiles = 16 << 10, 24
	return fmt.Sprintf("memory %.1f MiB, then %.1f MiB; open files %d, then %d", float64(memoryBefore)/1024, float64(memoryAfter)/1024, filesBefore, filesAfter),
		memoryAfter <= memoryBefore+spareKibibytes && filesAfter <= filesBefore+spareFiles
}

func medians(samples []int) (early, late int) {
	quarter := len(samples) / 4
	median := func(part []int) int { return slices.Sorted(slices.Values(part))[len(part)/2] }
	return median(samples[quarter : 2*quarter]), median(samples[len(samples)-quarter:])
}
