package reprisetest

import (
	"context"
	"fmt"

	"github.com/reprise-stream/reprise/internal/operator/process"
	"github.com/reprise-stream/reprise/stream"
)

// Counter returns the sum of one of the job's counters over all tasks.
func (d *Driver) Counter(name string) int64 {
	sum := d.counted[name]
	for _, r := range d.runners {
		if r.task != nil {
			sum += r.task.Counters()[name]
		}
	}
	return sum
}

// StateSize returns the number of entries and timers that the whole job has stored.
// Use it to check that state is freed; what a step stores for each key may change.
func (d *Driver) StateSize() (size int) {
	for _, r := range d.runners {
		if r.store == nil {
			continue
		}
		if r.task != nil {
			r.task.WriteBack(true)
		}
		size += len(dump(r.store, r.vertex.Steps).withBundlesOpened())
	}
	return size
}

// State lets a test read what a [stream.Process] holds for a key, until the driver
// next moves:
//
//	total, found := totals.Get(d.State("risk", "card-7"))
//
// Without such a step, or with a key of another type, it fails the test, or panics if
// there is none.
func (d *Driver) State(step string, key any) stream.Scope {
	for _, r := range d.tasksOf(step) {
		scope, owned, err := process.Inspect(r.chain, step, key)
		d.fail(err)
		if owned {
			return scope
		}
	}
	if d.t != nil {
		d.t.Helper()
		d.t.Fatalf("reprisetest: %v", d.err)
	}
	panic(d.err)
}

// A querier answers queries at once, as no failure in a driver can undo anything.
type querier struct{ d *Driver }

func (q querier) Query(ctx context.Context, step string, subtask int, request []byte, _ bool) (answer []byte, stale bool, err error) {
	if err := ctx.Err(); err != nil {
		return nil, false, err
	}
	if q.d.err != nil {
		return nil, false, q.d.err
	}
	for _, r := range q.d.runners {
		if found := r.find(step); found != nil && found.Answer != nil && r.subtask == subtask {
			r.task.WriteBack(found.AnswersWithRows)
			answer, err = found.Answer(r.store, request)
			return answer, false, err
		}
	}
	return nil, false, fmt.Errorf("step %q has no subtask %d that answers queries", step, subtask)
}
