package table

import (
	"github.com/reprise-stream/reprise/internal/graph/dag"
	"github.com/reprise-stream/reprise/internal/operator"
	"github.com/reprise-stream/reprise/internal/state"
	"github.com/reprise-stream/reprise/task"
)

// groupCounters holds one rising number for each key group. It stands in for what a step
// would otherwise have to remember about every deleted key: it is bounded, and it
// moves with the keys when the parallelism changes.
type groupCounters struct{ table *operator.Table[int64] }

type storedCounters dag.Table[int64]

func newCounters(step *dag.Step, name string) storedCounters {
	return storedCounters(dag.NewTable[struct{}, int64](step, name))
}

func (s storedCounters) open(c *operator.Context) groupCounters {
	return groupCounters{dag.Entries(c, dag.Table[int64](s))}
}

// get returns the counter of a key's group, which starts at task.MinTime.
func (m groupCounters) get(key []byte) (counter int64) {
	if !m.table.Get(key[:state.GroupBytes], &counter) {
		return task.MinTime
	}
	return counter
}

func (m groupCounters) raise(key []byte, counter int64) {
	if counter > m.get(key) {
		m.table.Put(key[:state.GroupBytes], &counter)
	}
}

// next raises a counter by one, and returns it.
func (m groupCounters) next(key []byte) int64 {
	counter := m.get(key) + 1
	m.table.Put(key[:state.GroupBytes], &counter)
	return counter
}
