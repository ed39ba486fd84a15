package sink

// A target such as a database refuses a record only when it is written, which is after
// the checkpoint or the journal that made the record stable. To ask the target earlier
// would prove nothing, and to make a refusal stable before writing on would cost a
// checkpoint for each. So the target stores its refusals with its mark, and the task reads
// them as it would a source: a checkpoint holds how far it has read, and the causal log
// when it made dead letters of them.

import (
	"encoding/binary"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/reprise-stream/reprise/internal/operator"
	"github.com/reprise-stream/reprise/task"
)

// lettersPerEvent bounds the work of one turn.
const lettersPerEvent = 64

// A Refusal is that of package stream.
type Refusal struct {
	Position      uint64
	Record, Cause string
}

// refusals is the Inlet that turns a target's refusals into dead letters.
type refusals struct {
	c    *operator.Context
	lane string
	// stored is nil for a target that refuses nothing.
	stored func(lane string, from uint64) ([]Refusal, error)
	// snapshots says how far each checkpoint has read. It belongs to the task's goroutine.
	snapshots []pendingPosition

	mu sync.Mutex // guards the rest
	// read is by lane, since a task also finishes those of its predecessors.
	read    map[string]uint64
	waiting []Refusal
	// reported is how far the last completed checkpoint has read.
	reported uint64
}

func newRefusals(c *operator.Context, stored func(string, uint64) ([]Refusal, error)) *refusals {
	return &refusals{c: c, lane: laneName(c), stored: stored, read: map[string]uint64{}}
}

func (r *refusals) restore(lane string, former laneNotes) {
	r.read[lane], r.waiting = former.Read, append(r.waiting, former.Waiting...)
}

func (r *refusals) notes() laneNotes {
	r.mu.Lock()
	defer r.mu.Unlock()
	return laneNotes{Read: r.read[r.lane], Waiting: slices.Clone(r.waiting)}
}

// collect reads the refusals of a lane that has been written up to a position. Calls do
// not overlap.
func (r *refusals) collect(lane string, position uint64) error {
	r.mu.Lock()
	from := r.read[lane]
	r.mu.Unlock()
	if r.stored == nil || position <= from {
		return nil
	}
	found, err := r.stored(lane, from)
	if err != nil {
		return err
	}
	// A successor may have written on.
	found = slices.DeleteFunc(found, func(refusal Refusal) bool { return refusal.Position >= position })
	r.mu.Lock()
	defer r.mu.Unlock()
	r.read[lane], r.waiting = position, append(r.waiting, found...)
	return nil
}

// prepare precedes notes, so it claims no more than the snapshot holds.
func (r *refusals) prepare(epoch task.Epoch) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.snapshots = append(r.snapshots, pendingPosition{uint64(epoch), r.read[r.lane]})
}

func (r *refusals) complete(epoch task.Epoch) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.reported = max(r.reported, due(&r.snapshots, uint64(epoch)).position)
}

func (r *refusals) reportedIn(lane string) uint64 {
	if lane != r.lane {
		return 0
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.reported
}

// pendingLetters reports whether a dead letter may yet come of the records before a position.
func (r *refusals) pendingLetters(position uint64) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.waiting) > 0 || r.read[r.lane] < position
}

func (r *refusals) Reads() bool { return false }

// Poll gives only a count. A replay finds the same refusals, in the same order.
func (r *refusals) Poll(dst []byte) ([]byte, time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.waiting) == 0 {
		return dst, 0
	}
	return binary.AppendUvarint(dst, uint64(min(len(r.waiting), lettersPerEvent))), 0
}

func (r *refusals) Apply(event []byte) bool {
	count, size := binary.Uvarint(event)
	taken, ok := r.take(count)
	if size <= 0 || !ok {
		r.c.FailWith(&task.DoubtError{Text: "dead letters were made of the output " + r.lane + ", but the target has lost its refusals"})
	}
	for _, refusal := range taken {
		r.c.RejectAt("", refusal.Record, errors.New(refusal.Cause))
	}
	return true
}

func (r *refusals) take(count uint64) (taken []Refusal, ok bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if count > uint64(len(r.waiting)) {
		return nil, false
	}
	taken = r.waiting[:count]
	r.waiting = r.waiting[count:]
	if len(r.waiting) == 0 {
		r.waiting = nil
	}
	return taken, true
}
