package checkpoint

import (
	"slices"

	"github.com/reprise-stream/reprise/internal/state"
)

// A loader makes stored changes in a store. They are all there after finish.
type loader struct {
	store state.Store
	// writer belongs to the last run of a table.
	writer *state.Writer
	table  string
	queues []state.Timers
}

// run returns what makes the changes of a run.
func (l *loader) run(run state.Run) func(key, value []byte) error {
	if run.Timers {
		timers := l.store.Timers(run.Name)
		if !slices.Contains(l.queues, timers) {
			l.queues = append(l.queues, timers)
		}
		change := timers.Add
		if run.Op == state.Delete {
			change = timers.Remove
		}
		return func(key, _ []byte) error {
			change(state.SplitTimerKey(key))
			return l.store.Err()
		}
	}
	l.flush()
	if l.table != run.Name || l.writer == nil {
		l.table, l.writer = run.Name, state.NewWriter(l.store.Table(run.Name))
	}
	return func(key, value []byte) error {
		if run.Op == state.Delete {
			l.writer.Delete(key)
		} else {
			l.writer.Put(key, value)
		}
		return l.store.Err()
	}
}

// finish returns the store's failure, such as that the last changes have not fitted.
func (l *loader) finish() error {
	l.flush()
	for _, timers := range l.queues {
		timers.Flush()
	}
	return l.store.Err()
}

func (l *loader) flush() {
	if l.writer != nil {
		l.writer.Flush()
	}
}
