package checkpoint

import (
	"github.com/reprise-stream/reprise/internal/state"
	"github.com/reprise-stream/reprise/task"
)

// A history is compacted by a sweep: each snapshot repeats some unchanged entries,
// and once all have been repeated the parts from before the sweep are dropped. A
// full snapshot now and then would be simpler, but would delay its checkpoint, and
// the output that waits for it, by a time that grows with the state.
const (
	// A sweep begins when a history has this many parts, or this many times the
	// bytes of the live state.
	sweepAtParts  = 32
	sweepAtFactor = 2
	// It repeats as much as has changed, but enough to end within sweepParts.
	sweepParts    = 4096
	minSweepBytes = 64 << 10
)

func planSweep(parts []partRef, usage state.Usage) state.Sweep {
	if usage.ChangedBytes == 0 {
		return state.Sweep{}
	}
	var storedBytes int64
	for _, ref := range parts {
		storedBytes += ref.Bytes
	}
	return state.Sweep{
		Begin: len(parts) >= sweepAtParts || storedBytes > sweepAtFactor*usage.LiveBytes,
		Bytes: max(usage.ChangedBytes, usage.LiveBytes/sweepParts, minSweepBytes),
	}
}

// extended returns the history with a new part, and without those that hold no
// change or come before whole.
func (h *history) extended(own partRef, whole task.Epoch) *history {
	next := &history{Task: h.Task, From: h.From, Parts: make([]partRef, 0, len(h.Parts)+1)}
	for _, ref := range h.Parts {
		switch {
		case ref.Bytes == 0:
		case ref.Epoch < whole:
			next.From = max(next.From, ref.Epoch)
		default:
			next.Parts = append(next.Parts, ref)
		}
	}
	next.Parts = append(next.Parts, own)
	return next
}
