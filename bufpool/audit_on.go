//go:build invariants

package bufpool

import (
	"bytes"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
)

const invariants = true

// poison fills freed buffers, so that a late reader sees nonsense and a late
// writer leaves a mark.
const poison = 0xDB

// An audit remembers who took a buffer last.
type audit struct {
	taker    [6]uintptr
	poisoned bool
}

func (a *audit) taken(data []byte) {
	if a.poisoned && bytes.Count(data, []byte{poison}) != len(data) {
		offset := slices.IndexFunc(data, func(b byte) bool { return b != poison })
		panic(fmt.Sprintf("bufpool: a freed buffer was written to at offset %d%s", offset, a.describe()))
	}
	const skip = 3 // Callers, taken and Take
	clear(a.taker[runtime.Callers(skip, a.taker[:]):])
}

func (a *audit) freed(data []byte) {
	data[0] = poison
	for filled := 1; filled < len(data); filled *= 2 {
		copy(data[filled:], data[:filled])
	}
	a.poisoned = true
}

func (a *audit) describe() string {
	var s strings.Builder
	s.WriteString(", taken by")
	frames := runtime.CallersFrames(a.taker[:])
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		if frame.Function != "" {
			fmt.Fprintf(&s, "\n\t%s (%s:%d)", frame.Function, frame.File, frame.Line)
		}
	}
	return s.String()
}

// describeHolders groups the pooled buffers that are held by who took them.
func describeHolders(classes ...[]Buffer) string {
	counts := map[string]int{}
	for _, buffers := range classes {
		for i := range buffers {
			if b := &buffers[i]; b.references.Load() > 0 {
				counts[b.audit.describe()]++
			}
		}
	}
	var s strings.Builder
	for _, taker := range slices.Sorted(maps.Keys(counts)) {
		fmt.Fprintf(&s, "\n%d held%s", counts[taker], taker)
	}
	return s.String()
}
