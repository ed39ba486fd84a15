package table

import (
	"github.com/reprise-stream/reprise/internal/graph/dag"
	"github.com/reprise-stream/reprise/internal/graph/plan"
	"github.com/reprise-stream/reprise/internal/operator"
	"github.com/reprise-stream/reprise/internal/state"
	"github.com/reprise-stream/reprise/internal/state/keyed"
)

// waiting holds a stream's records until a table is ready for them.
type waiting[T any] struct {
	c       *operator.Context
	records *operator.Table[timestamped[T]] // by key and arrival
	// requests is by the same keys, and nil unless the records belong to requests.
	requests *operator.Table[plan.CallID]
	due      state.Timers
	// arrivals numbers the records, so that those of a key keep their order.
	arrivals int64
	key      []byte
	record   timestamped[T]
	request  plan.CallID
}

// newWaiting declares the state, and returns the function that opens a task's.
func newWaiting[K, T any](step *dag.Step) func(*operator.Context) *waiting[T] {
	records, due := dag.NewTable[K, timestamped[T]](step, "waiting"), dag.NewTimers[K](step, "due")
	taskState := dag.NewTaskState[int64](step)
	var requests *dag.Table[plan.CallID]
	if step.KeepRequests() {
		requests = new(dag.NewTable[K, plan.CallID](step, "waiting-requests"))
	}
	return func(c *operator.Context) *waiting[T] {
		w := &waiting[T]{c: c, records: dag.Entries(c, records), due: due.Open(c)}
		if requests != nil {
			w.requests = dag.Entries(c, *requests)
		}
		for _, former := range taskState.Open(c, func() int64 { return w.arrivals }) {
			w.arrivals = max(w.arrivals, former)
		}
		return w
	}
}

// add keeps a record under a key of a group that the task owns.
func (w *waiting[T]) add(key []byte, due, at int64, record *T) {
	w.arrivals++
	w.key = keyed.With(w.key, key, w.arrivals)
	w.records.Put(w.key, &timestamped[T]{At: at, Value: *record})
	w.due.Add(due, w.key)
	if w.requests != nil {
		w.request = w.c.Request()
		w.requests.Put(w.key, &w.request)
	}
}

// release hands over the records that are due up to a time, earliest first.
func (w *waiting[T]) release(upTo int64, handle func(at int64, key []byte, record *T)) {
	for !w.c.Stopped() {
		_, numbered, found := w.due.Pop(upTo)
		if !found {
			return
		}
		if w.requests != nil && w.requests.Get(numbered, &w.request) {
			w.requests.Delete(numbered)
		}
		if w.records.Get(numbered, &w.record) {
			w.records.Delete(numbered)
			key, _ := keyed.Cut(numbered)
			former := w.c.EnterRequest(w.request)
			handle(w.record.At, key, &w.record.Value)
			w.c.LeaveRequest(former)
		}
	}
}
