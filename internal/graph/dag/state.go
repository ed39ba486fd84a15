package dag

import (
	"fmt"
	"slices"

	"github.com/reprise-stream/reprise/encoding"
	"github.com/reprise-stream/reprise/internal/graph/plan"
	"github.com/reprise-stream/reprise/internal/operator"
	"github.com/reprise-stream/reprise/internal/state"
	"github.com/reprise-stream/reprise/internal/state/hot"
)

// StoreName returns the name in the store of a step's table or timer queue.
func StoreName(step, name string) string { return step + "/" + name }

// A Table is a table that a step has declared.
type Table[V any] struct {
	// Name is the table's name in the store.
	Name  string
	Codec *encoding.Codec[V]
}

// NewTable declares a table of Vs. K stands for the users' types within its keys;
// the bytes of a key are the step's to lay out, after the group.
func NewTable[K, V any](step *Step, name string) Table[V] {
	return newTable[V](step, name, keySchema[K](step, name))
}

// NewKeyedTable is NewTable for the keys of a step that has called ConsumeKeyed.
func NewKeyedTable[V any](step *Step, name string) Table[V] {
	return newTable[V](step, name, step.keySchema)
}

// NewChunkedTable is NewKeyedTable for a table that is to hold Chunks.
func NewChunkedTable[V any](step *Step, name string) Table[V] {
	table := NewKeyedTable[V](step, name)
	step.chunked = append(step.chunked, table.Name)
	return table
}

func newTable[V any](step *Step, name string, key encoding.Schema) Table[V] {
	table := declare(step, name, key, step.tables)
	codec := Codec[V](step, fmt.Sprintf("the value of state %q", name))
	if codec != nil {
		table.Value = codec.Schema()
	}
	step.tables = append(step.tables, table)
	return Table[V]{Name: table.Name, Codec: codec}
}

// A task opens each table once, in one of these ways. They are no methods, since the compiler
// would make the code of all of them for every table.

// Column returns values to change in place.
func Column[V any](c *operator.Context, t Table[V]) *hot.Column[V] {
	return hot.NewColumn(c.Hot, t.Name, t.Codec)
}

// Values returns values to read and write as copies.
func Values[V any](c *operator.Context, t Table[V]) *hot.Values[V] {
	return hot.NewValues(c.Hot, t.Name, t.Codec)
}

// Chunks returns sequences of rows.
func Chunks[V any](c *operator.Context, t Table[V]) *hot.Chunks[V] {
	return hot.NewChunks(c.Hot, c.Store.Table(t.Name), t.Codec)
}

// Entries returns values by the bytes of their keys.
func Entries[V any](c *operator.Context, t Table[V]) *operator.Table[V] {
	return operator.OpenTable(c, t.Name, t.Codec)
}

// Timers is a timer queue that a step has declared.
type Timers struct {
	// Name is the queue's name in the store.
	Name string
}

// NewTimers declares a timer queue, with K as in NewTable. Nothing fires by
// itself: the step pops what is due in its Watermark or Tick hook.
func NewTimers[K any](step *Step, name string) Timers {
	return newTimers(step, name, keySchema[K](step, name))
}

// NewKeyedTimers is NewTimers for the keys of a step that has called ConsumeKeyed.
func NewKeyedTimers(step *Step, name string) Timers { return newTimers(step, name, step.keySchema) }

func newTimers(step *Step, name string, key encoding.Schema) Timers {
	timers := declare(step, name, key, step.timers)
	step.timers = append(step.timers, timers)
	return Timers{Name: timers.Name}
}

// Hot returns the task's queue, for timers by slot.
func (t Timers) Hot(c *operator.Context, suffix hot.Suffix) *hot.Timers {
	return hot.NewTimers(c.Hot, t.Name, suffix)
}

// Bundles is a timer queue whose timers tend to share their instants, as the ends of windows do.
type Bundles struct{ singles, bundles Timers }

// NewBundles is like NewTimers.
func NewBundles[K any](step *Step, name string) Bundles {
	return Bundles{NewTimers[K](step, name), NewTimers[K](step, state.BundledName(name))}
}

// Hot is that of Timers; see hot.Timers.Bundled.
func (b Bundles) Hot(c *operator.Context, suffix hot.Suffix, bundling bool) *hot.Timers {
	return b.singles.Hot(c, suffix).Bundled(b.bundles.Name, bundling)
}

// Open returns the task's queue, for timers by the bytes of their keys.
func (t Timers) Open(c *operator.Context) state.Timers { return c.Store.Timers(t.Name) }

func declare(step *Step, name string, key encoding.Schema, others []plan.Table) plan.Table {
	table := plan.Table{Name: StoreName(step.name, name), Key: key}
	if slices.ContainsFunc(others, func(other plan.Table) bool { return other.Name == table.Name }) {
		step.Errorf("it has two states named %q", name)
	}
	return table
}

func keySchema[K any](step *Step, name string) encoding.Schema {
	if codec := Codec[K](step, fmt.Sprintf("the key of state %q", name)); codec != nil {
		return codec.Schema()
	}
	return ""
}

// NewTaskState declares the one value that each of a step's tasks holds outside the keyed
// store. It is encoded whole at every checkpoint, so it should be small.
func NewTaskState[S any](step *Step) operator.TaskState[S] {
	taskState, err := operator.NewTaskState[S]()
	if err != nil {
		step.Errorf("its state: %w", err)
		return taskState
	}
	step.taskState = taskState
	return taskState
}
