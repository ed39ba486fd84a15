package operator

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/reprise-stream/reprise/task"
)

const (
	chunkBytes   = 256 << 10
	trancheBytes = 8 << 20
	// backlogBytes is how much stable output may wait for a slow target before the
	// task stops taking input.
	backlogBytes = 2 * trancheBytes
	// maxHeldBytes is how much output a task may hold back.
	maxHeldBytes = 512 << 20
	spareChunks  = 8
)

// A release gives an Appender its records once they are stable, which is when no
// failure can change them: when a checkpoint covers them or, if the sink is immediate,
// when their determinants are secured. A replay makes the same records again, and
// skips those before the target's mark.
//
//	committed | stable, in the queue | not stable, in the queue | open
type release struct {
	c         *Context
	user      *connection
	target    Appender
	claim     *claim
	immediate bool

	// These belong to the task's goroutine.
	open chunk
	// asked is the last position for which stability has been asked.
	asked uint64
	// tickets and snapshots say which positions will become stable with each.
	tickets, snapshots []promise
	// owed is the positions of completed checkpoints that are not committed yet.
	owed      []promise
	committed task.Epoch

	// records belongs to run.
	records [][]byte

	mu        sync.Mutex // guards the rest
	queue     []chunk
	spare     [][]byte
	heldBytes int
	stable    uint64
	// released is the place before the queue.
	released  place
	releasing bool
	err       error
}

// A chunk is consecutive records, each behind its length.
type chunk struct {
	data []byte
	end  place
}

// A promise ties a position to a ticket or an epoch.
type promise struct{ by, position uint64 }

// due takes the promises up to one, and returns the position of the last of them.
func due(promises *[]promise, by uint64) (last promise) {
	n := 0
	for ; n < len(*promises) && (*promises)[n].by <= by; n++ {
		last = (*promises)[n]
	}
	*promises = slices.Delete(*promises, 0, n)
	return last
}

func openRelease(c *Context, user *connection, target Appender, former []SinkState, immediate bool) (*release, error) {
	own := Lane{Name: fmt.Sprintf("%s/%s/%s/%d", c.Job, c.Name(), c.Lineage, c.Subtask)}
	lanes := ownLanes(c, former)
	if len(lanes) == 1 && lanes[0].Name == own.Name {
		own, lanes = lanes[0], nil
	}
	if err := finishLanes(c, target, lanes); err != nil {
		return nil, err
	}
	start := place{own.Position, own.Sum}
	r := &release{c: c, user: user, target: target, immediate: immediate, open: chunk{end: start}, released: start}
	held, err := unpack(nil, own.Held)
	if err == nil {
		r.claim, err = claimLane(c, target, own.Name, start)
	}
	for i := 0; i < len(held) && err == nil; i++ {
		err = r.add(append(r.begin(), held[i]...))
	}
	if err != nil {
		return nil, err
	}
	r.prepare(c.Restored.Epoch)
	r.complete(c.Restored.Epoch)
	return r, nil
}

func (r *release) hooks() Hooks {
	hooks := Hooks{Prepare: r.prepare, Completed: r.complete, Committed: r.report, Busy: r.busy, Close: r.user.end}
	if r.immediate {
		hooks.Flush, hooks.End = r.secure, r.secure
	}
	return hooks
}

// begin returns the open chunk's data with room for the length of one more record.
func (r *release) begin() []byte { return append(r.open.data, make([]byte, lengthBytes)...) }

// add takes what begin returned, with a record appended.
func (r *release) add(data []byte) error {
	start := len(r.open.data)
	record := data[start+lengthBytes:]
	if len(record) > task.MaxRecordBytes {
		return RejectedError{fmt.Errorf("a record of %d bytes is over the limit of %d", len(record), task.MaxRecordBytes)}
	}
	r.open.end = r.open.end.after(record)
	if held, err := r.claim.holds(r.open.end); held {
		// Nothing has been queued yet, so no other goroutine reads released.
		r.released, r.open.data = r.open.end, data[:start]
		return err
	}
	binary.LittleEndian.PutUint32(data[start:], uint32(len(record)))
	if r.open.data = data; len(data) >= chunkBytes {
		return r.cut()
	}
	return nil
}

var errTooMuchHeld = PermanentError{fmt.Errorf("a task holds over %d MiB of output that no checkpoint covers; "+
	"shorten checkpoint.interval, raise the parallelism, or set sink.commit=immediate", maxHeldBytes>>20)}

// cut moves the open chunk to the queue.
func (r *release) cut() error {
	if len(r.open.data) == 0 {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.queue, r.heldBytes, r.open.data = append(r.queue, r.open), r.heldBytes+len(r.open.data), nil
	if n := len(r.spare) - 1; n >= 0 {
		r.open.data, r.spare = r.spare[n], r.spare[:n]
	}
	if r.heldBytes > maxHeldBytes {
		return errTooMuchHeld
	}
	return nil
}

func (r *release) check(err error) {
	if err != nil {
		r.c.chain.fail(r.c.sinkError(err))
	}
}

// secure asks for the output so far to become stable.
func (r *release) secure() {
	// After a change of shape, a key's earlier output may be in a lane that another task
	// is still finishing. The first checkpoint shows that all have.
	if r.c.Restored.Reshaped && r.committed <= r.c.Restored.Epoch {
		return
	}
	if position := r.open.end.position; position > max(r.asked, r.claim.found.Position) {
		r.check(r.cut())
		r.asked, r.tickets = position, append(r.tickets, promise{r.c.Env.Secure(), position})
	}
}

func (r *release) prepare(epoch task.Epoch) (persist func() error) {
	r.check(r.cut())
	r.snapshots = append(r.snapshots, promise{uint64(epoch), r.open.end.position})
	return nil
}

func (r *release) state() SinkState {
	r.mu.Lock()
	defer r.mu.Unlock()
	lane := Lane{Name: r.claim.lane, Position: r.released.position, Sum: r.released.sum, Held: make([]byte, 0, r.heldBytes)}
	for _, c := range r.queue {
		lane.Held = append(lane.Held, c.data...)
	}
	return SinkState{Lane: lane}
}

func (r *release) complete(epoch task.Epoch) {
	covered := due(&r.snapshots, uint64(epoch))
	r.owed = append(r.owed, promise{uint64(epoch), covered.position})
	r.tickets = slices.DeleteFunc(r.tickets, func(p promise) bool { return p.position <= covered.position })
	r.allow(covered.position)
}

// allow lets the records before a position go.
func (r *release) allow(position uint64) {
	r.mu.Lock()
	r.stable = max(r.stable, position)
	start := !r.releasing && r.err == nil && r.stable > r.released.position
	r.releasing = r.releasing || start
	r.mu.Unlock()
	if start {
		r.c.Env.Go(r.run)
	}
}

// report runs after every step.
func (r *release) report() task.Epoch {
	if secured := due(&r.tickets, r.c.Env.Secured()); secured.position > 0 {
		r.allow(secured.position)
	}
	r.mu.Lock()
	released, err := r.released.position, r.err
	r.mu.Unlock()
	if err == nil && r.c.Env.Live() {
		err = r.claim.reproduced(r.open.end)
	}
	r.check(err)
	for len(r.owed) > 0 && r.owed[0].position <= released {
		r.committed, r.owed = max(r.committed, task.Epoch(r.owed[0].by)), r.owed[1:]
		if r.immediate && r.c.Restored.Reshaped {
			r.secure()
		}
	}
	return r.committed
}

// busy counts only what is stable, since the rest may be waiting for a barrier.
func (r *release) busy() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.heldBytes <= backlogBytes {
		return false
	}
	_, bytes := r.ready(backlogBytes)
	return bytes >= backlogBytes
}

// ready counts the stable chunks at the head of the queue, until they reach a size.
func (r *release) ready(enough int) (chunks, bytes int) {
	for ; chunks < len(r.queue) && r.queue[chunks].end.position <= r.stable && bytes < enough; chunks++ {
		bytes += len(r.queue[chunks].data)
	}
	return chunks, bytes
}

// run appends in the background. All that becomes stable during one write goes into
// the next, so a slow target gets larger ones.
func (r *release) run() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for r.err == nil {
		n, bytes := r.ready(trancheBytes)
		if n == 0 {
			break
		}
		tranche := r.queue[:n]
		r.mu.Unlock()
		err := r.user.use(func() (err error) {
			r.records = r.records[:0]
			defer func() { clear(r.records) }()
			for _, c := range tranche {
				if r.records, err = unpack(r.records, c.data); err != nil {
					return err
				}
			}
			return r.claim.append(r.target, r.records, tranche[n-1].end)
		})
		r.mu.Lock()
		if r.err = err; err == nil {
			r.retire(n, bytes)
		}
		r.c.Env.Wake()
	}
	r.releasing = false
}

func (r *release) retire(chunks, bytes int) {
	r.released, r.heldBytes = r.queue[chunks-1].end, r.heldBytes-bytes
	for _, c := range r.queue[:chunks] {
		if len(r.spare) < spareChunks && cap(c.data) <= 2*chunkBytes {
			r.spare = append(r.spare, c.data[:0])
		}
	}
	r.queue = slices.Delete(r.queue, 0, chunks)
}

// sinkError decides what a sink's error does to the job.
func (c *Context) sinkError(err error) error {
	if doubt := new(task.DoubtError); errors.As(err, &doubt) {
		return doubt
	}
	return c.connectorError(err)
}
