package reprisetest

import (
	"encoding/binary"
	"slices"

	"github.com/reprise-stream/reprise/internal/graph/plan"
	"github.com/reprise-stream/reprise/internal/state"
	"github.com/reprise-stream/reprise/task"
)

// A checkpoint is what one task restores from.
type checkpoint struct {
	restored  plan.Restored
	entries   entries
	engine    []byte
	formers   [][]byte
	logOffset uint64
	// pendingLetters is as in the task's snapshot.
	pendingLetters bool
}

// Checkpoint completes a checkpoint, which commits the sinks' output. A later crash
// replays from here. Time passes only if the checkpoint has to wait for a retry.
func (d *Driver) Checkpoint() { d.act(d.checkpoint) }

func (d *Driver) checkpoint() {
	// One that Faults began may not cover all that has happened.
	d.runUntil(func() bool { return d.pending == 0 }, "finish its checkpoint")
	for before := d.completed; d.err == nil && d.completed == before; {
		d.trigger()
		d.runUntil(func() bool { return d.pending == 0 }, "finish its checkpoint")
	}
}

func (d *Driver) trigger() {
	d.pending = max(d.completed, d.aborted) + 1
	for _, r := range d.runners {
		r.taken = nil
		if len(r.in) == 0 {
			r.deliver(task.Mail{Kind: task.Trigger, Epoch: d.pending})
		}
	}
}

func (d *Driver) acknowledge(r *runner, snapshot *task.Snapshot) {
	if snapshot.Epoch != d.pending {
		return
	}
	if snapshot.Persist != nil {
		d.fail(snapshot.Persist())
	}
	r.taken = &checkpoint{
		restored: plan.Restored{Epoch: snapshot.Epoch, Steps: map[string][][]byte{}},
		entries:  dump(r.store, r.vertex.Steps), engine: snapshot.Engine, logOffset: snapshot.LogOffset, pendingLetters: snapshot.Pending,
	}
	for name, data := range snapshot.Steps {
		r.taken.restored.Steps[name] = [][]byte{data}
	}
	if d.err != nil || slices.ContainsFunc(d.runners, func(r *runner) bool { return r.taken == nil }) {
		return
	}
	for _, r := range d.runners {
		r.log = slices.Clone(r.log[r.taken.logOffset-r.saved.logOffset:])
		r.saved = r.taken
	}
	d.completed, d.pending = d.pending, 0
	d.announceDecided()
}

func (d *Driver) announceDecided() {
	for _, r := range d.runners {
		r.deliver(task.Mail{Kind: task.Decided, Epoch: d.completed, Aborted: d.aborted})
	}
}

// Rescale stops the job with a checkpoint, and restores it at another default
// parallelism.
func (d *Driver) Rescale(parallelism int) {
	d.act(func() {
		// Nothing may follow the checkpoint, as no replay could repeat it.
		faults := d.faults
		d.faults = false
		d.checkpoint()
		d.faults = faults
		if d.err != nil {
			return
		}
		former := d.savepoint()
		d.fail(d.undeploy())
		d.parallelism = parallelism
		d.shape++
		d.deploy(former)
	})
}

// A savepoint is the checkpoints of all tasks together.
type savepoint struct {
	epoch   task.Epoch
	steps   map[string][][]byte
	engines [][]byte
	entries entries
}

func (d *Driver) savepoint() *savepoint {
	s := &savepoint{epoch: d.completed, steps: map[string][][]byte{}}
	for _, r := range d.runners {
		s.engines = append(s.engines, r.saved.engine)
		for name, data := range r.saved.restored.Steps {
			s.steps[name] = append(s.steps[name], data...)
		}
		for _, e := range r.saved.entries {
			if e.group() != state.BroadcastGroup || r.subtask == 0 {
				s.entries = append(s.entries, e)
			}
		}
	}
	return s
}

func (s *savepoint) share(r *runner) *checkpoint {
	c := &checkpoint{restored: plan.Restored{Epoch: s.epoch, Reshaped: true, Steps: s.steps}, formers: s.engines}
	for _, e := range s.entries {
		inChain := slices.ContainsFunc(r.vertex.Steps, func(step plan.Step) bool { return step.Name == e.step })
		if inChain && (e.group() == state.BroadcastGroup || e.group().Owner(r.vertex.Parallelism) == r.subtask) {
			c.entries = append(c.entries, e)
		}
	}
	return c
}

func (e entry) group() state.Group { return state.Group(binary.BigEndian.Uint16([]byte(e.key))) }
