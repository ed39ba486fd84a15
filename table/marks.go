package table

import (
	"github.com/reprise-stream/reprise/internal/graph/dag"
	"github.com/reprise-stream/reprise/internal/operator"
	"github.com/reprise-stream/reprise/internal/state"
	"github.com/reprise-stream/reprise/task"
)

// marks holds one rising number for each key group. It stands in for what a step
// would otherwise have to remember about every deleted key: it is bounded, and it
// moves with the keys when the parallelism changes.
type marks struct{ table *operator.Table[int64] }

type storedMarks dag.Table[int64]

func newMarks(step *dag.Step, name string) storedMarks {
	return storedMarks(dag.NewTable[struct{}, int64](step, name))
}

func (s storedMarks) open(c *operator.Context) marks {
	return marks{dag.Entries(c, dag.Table[int64](s))}
}

// get returns the mark of a key's group, which starts at task.MinTime.
func (m marks) get(key []byte) (mark int64) {
	if !m.table.Get(key[:state.GroupBytes], &mark) {
		return task.MinTime
	}
	return mark
}

func (m marks) raise(key []byte, mark int64) {
	if mark > m.get(key) {
		m.table.Put(key[:state.GroupBytes], &mark)
	}
}

// next raises a mark by one, and returns it.
func (m marks) next(key []byte) int64 {
	mark := m.get(key) + 1
	m.table.Put(key[:state.GroupBytes], &mark)
	return mark
}

// read is get for a query, which has only the store.
func (s storedMarks) read(store state.Store, key []byte) (int64, error) {
	value, found := store.Table(s.Name).Get(key[:min(len(key), state.GroupBytes)])
	if !found {
		return task.MinTime, nil
	}
	return decode(s.Codec, value)
}
