package operator

import (
	"fmt"
	"strings"

	"github.com/reprise-stream/reprise/encoding"
	"github.com/reprise-stream/reprise/task"
)

// A Layout is a chain as the compiler describes it. Every task shares it.
type Layout struct {
	Job string
	// SharesRecords is the job's promise that no step changes a record that it is given.
	SharesRecords bool
	// Steps are in topological order. Only the first has inputs from other tasks.
	Steps []Step
	// Inputs are the vertex's input edges.
	Inputs []Input
	// DeadLetters is the output edge for failed records, or nil.
	DeadLetters *Output
}

// A Step is one operator of a Layout.
type Step struct {
	// Name is empty if nothing of the step has to outlive the job's shape.
	Name string
	Kind string
	// Label is what errors call the step.
	Label string
	// Keyed says that the step's input is partitioned by key.
	Keyed bool
	// Loads says that a later step waits for this one's output to load.
	Loads bool
	// Dates says that the step is a source with event time.
	Dates bool
	// Transparent says that no user's code is on the stack while the step emits.
	Transparent     bool
	Inputs, Outputs int
	Keeper          Keeper
	Open            func(*Context) (Hooks, error)
	// Services lists the inputs of the services whose replies depend on the step.
	Services []string
	// Feeds lists the steps of the same chain that read this one's outputs.
	Feeds []Feed
	// Sends lists the edges that do.
	Sends []Output
}

// Wiring describes all that the chain's own bytes in a checkpoint depend on. It leaves
// out labels, which change whenever a line is added to the job's source file.
func (l *Layout) Wiring() string {
	var text strings.Builder
	for _, input := range l.Inputs {
		fmt.Fprintf(&text, "input to %d\n", input.Port)
	}
	for _, step := range l.Steps {
		if step.Name != "" {
			fmt.Fprintf(&text, "%q", step.Name)
		} else {
			// Nothing migrates what a step without a name keeps.
			fmt.Fprintf(&text, "%s keeping %s", step.Kind, step.Keeper.Schema())
		}
		if step.Dates {
			text.WriteString(" with event time")
		}
		for _, feed := range step.Feeds {
			fmt.Fprintf(&text, ", %d to step %d.%d", feed.Port, feed.Step, feed.StepPort)
		}
		for _, send := range step.Sends {
			fmt.Fprintf(&text, ", %d to edge %d", send.Port, send.Edge)
		}
		text.WriteByte('\n')
	}
	return text.String()
}

// A Feed joins an output port to an input port of a later step in the chain.
type Feed struct{ Port, Step, StepPort int }

// An Input joins an edge to an input port of the chain's first step.
type Input struct {
	Port int
	Wire Wire
}

// An Output joins an output port to an edge.
type Output struct {
	Port, Edge int
	Wire       Wire
}

// A Wire is both ends of an edge. It hides the record's type from the chain:
// each any holds an Emit, which is unpacked once, when the chain opens.
type Wire interface {
	sender(c *Context, e *edge) any
	receiver(c *Context, port int) receiver
}

// A receiver decodes records, and hands them to a step.
type receiver func(times []int64, records [][]byte)

// A Router makes one task's function from a record to its channel.
type Router[T any] func(channels int) func(record *T) int

// A TypedWire is the Wire for records of one type. With neither Broadcast nor a
// Router, it deals records to the channels in turn.
type TypedWire[T any] struct {
	Codec     *encoding.Codec[T]
	Broadcast bool
	Router    Router[T]
	// To is the label of the step that the wire leads to.
	To string
}

// An edge is one task's end of an output edge.
type edge struct {
	out       task.Output
	watermark int64
	cursor    int
}

func (w TypedWire[T]) sender(c *Context, e *edge) any {
	var data []byte
	codec, out, channels := w.Codec, e.out, e.out.Channels()
	send := func(at int64, record *T) {
		data = encode(codec, data, record)
		out.Record(e.cursor, at, data)
		if e.cursor++; e.cursor == channels {
			e.cursor = 0
		}
	}
	switch {
	case w.Broadcast:
		send = func(at int64, record *T) {
			data = encode(codec, data, record)
			for channel := range channels {
				out.Record(channel, at, data)
			}
		}
	case w.Router != nil:
		route := w.Router(channels)
		send = func(at int64, record *T) {
			channel := route(record)
			if channel < 0 || channel >= channels {
				panic(fmt.Errorf("there is no subtask %d among %d", channel, channels))
			}
			data = encode(codec, data, record)
			out.Record(channel, at, data)
		}
	}
	// Key functions and custom encoders are the user's code, and the next step's.
	return guard(c.chain, w.To, send)
}

// encode reuses buffer. Like a user's encoder it panics, so that the record is blamed.
func encode[T any](codec *encoding.Codec[T], buffer []byte, record *T) []byte {
	data := codec.Append(buffer[:0], record)
	if len(data) > task.MaxRecordBytes {
		panic(fmt.Errorf("the record takes %d bytes, over the limit of %d", len(data), task.MaxRecordBytes))
	}
	return data
}

func (w TypedWire[T]) receiver(c *Context, port int) receiver {
	handle, codec, chain := c.inputs[port].(Emit[T]), w.Codec, c.chain
	foresee, _ := c.foresight[port].(func([]int64, []T))
	var decoded []T
	return func(times []int64, records [][]byte) {
		if len(decoded) < len(records) {
			decoded = make([]T, len(records))
		}
		for i, data := range records {
			if err := whole(codec.Decode(data, &decoded[i], c.Slab)); err != nil {
				c.Fail(fmt.Errorf("decoding a record: %w", err))
				return
			}
		}
		if foresee != nil && len(records) > 1 {
			foresee(times, decoded[:len(records)])
		}
		for i := 0; i < len(times) && !chain.failed; i++ {
			if handle(times[i], &decoded[i]); chain.moved {
				chain.settle()
			}
		}
	}
}

// whole checks the outcome of decoding a value that should fill its bytes.
func whole(rest []byte, err error) error {
	if err == nil && len(rest) > 0 {
		err = fmt.Errorf("%d bytes are left over", len(rest))
	}
	return err
}

// ByKey routes each record to the task that owns its key's group.
func ByKey[K, T any](codec *encoding.Codec[K], keyOf func(*T) K) Router[T] {
	return func(channels int) func(*T) int {
		key := NewKey(codec)
		return func(record *T) int {
			key.Set(keyOf(record))
			return key.Group().Owner(channels)
		}
	}
}

// Handle sets the handler of an input port. A panic in it is blamed on the
// record, as by Reject.
func Handle[T any](c *Context, port int, handle Emit[T]) {
	c.inputs[port] = guard(c.chain, c.Name(), handle)
}
