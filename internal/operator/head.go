package operator

import "github.com/reprise-stream/reprise/task"

// A Head is how a source steers its chain. For any other chain the task does that.
type Head struct{ step *Context }

// An Origin says where the record at the cursor came from.
type Origin interface {
	Place() string
	Position() (split string, offset int64)
}

// Head is for the first step of a chain that has no inputs.
func (c *Context) Head() Head { return Head{c} }

// Origin is nil unless the chain's source is emitting records.
func (c *Context) Origin() Origin { return c.chain.origin }

// SetOrigin precedes the records of a read, and follows them with nil.
func (h Head) SetOrigin(origin Origin) { h.step.chain.origin = origin }

// Enter makes the source the step that is blamed for a panic.
func (h Head) Enter() { h.step.chain.active = h.step }

// Watermark returns the chain's.
func (h Head) Watermark() int64 { return h.step.chain.watermark }

// RaiseWatermark never lowers it. The steps see it after the source's event.
func (h Head) RaiseWatermark(w int64) { h.step.chain.watermark = max(h.step.chain.watermark, w) }

// MarkActive ends idleness at once, ahead of what the source then emits.
func (h Head) MarkActive() { h.step.chain.Idle(false) }

// MarkIdle begins idleness after the source's event.
func (h Head) MarkIdle() { h.step.chain.idle = true }

// End ends the chain's input.
func (h Head) End() { h.step.chain.End() }

// Ended reports whether it has.
func (h Head) Ended() bool { return h.step.chain.drained }

// MustSendLoaded returns the job's start, if a step waits to learn that its backlog has been read.
func (h Head) MustSendLoaded() (start task.Start, owes bool) {
	return h.step.start(), h.step.spec.Loads && h.step.loaded < h.step.start()
}

// Loaded says that it has.
func (h Head) Loaded(start task.Start) { h.step.chain.caughtUp = start }

// Aligns reports that later steps hold state for as long as the source's tasks are apart in event time.
func (h Head) Aligns() bool { return h.step.spec.Aligns }

// SetAligning says whether the source has a backlog, but waits for its other tasks.
func (h Head) SetAligning(waits bool) { h.step.chain.aligning = waits }
