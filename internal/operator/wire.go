package operator

import (
	"fmt"

	"github.com/reprise-stream/reprise/encoding"
	"github.com/reprise-stream/reprise/internal/state"
	"github.com/reprise-stream/reprise/task"
)

// A Wire is both ends of an edge. It hides the record's type from the chain:
// each any holds a Handler, which is unpacked once, when the chain opens.
type Wire interface {
	sender(c *Context, e *edge) any
	receiver(c *Context, port int) receiver
}

// A receiver decodes records, and hands them to a step.
type receiver func(times []int64, records [][]byte)

// A Router makes one task's function that sets the channel of each record that is selected.
// That moves the cursor to each.
type Router[T any] func(channels int, cursor *Cursor) func(b Batch[T], to []int)

// ByKey routes each record to the task that owns its key's group.
//
//go:noinline
func ByKey[K, T any](codec *encoding.Codec[K], keyOf func(T) K) Router[T] {
	return func(channels int, cursor *Cursor) func(Batch[T], []int) {
		key, room := new(K), new([]byte)
		return func(b Batch[T], to []int) {
			for k := range b.Selection {
				index := cursor.Move(b.Selection[k].Index)
				*key = keyOf(b.Records[index])
				to[k] = state.GroupOf(codec.Encode(room, key)).Owner(channels)
			}
		}
	}
}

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

// sender blames the next step for a failure, as key functions and encoders are that one's.
func (w TypedWire[T]) sender(c *Context, e *edge) any {
	var room []byte
	var to []int // for the records that have yet to be sent
	codec, out, channels, cursor := w.Codec, e.out, e.out.Channels(), c.Cursor()
	send := Guard(c, w.To, func(b Batch[T]) error {
		routed := to[max(0, len(to)-len(b.Selection)):]
		for k := range b.Selection {
			s := &b.Selection[k]
			cursor.Move(s.Index)
			data := codec.Encode(&room, &b.Records[s.Index])
			switch {
			case len(data) > task.MaxRecordBytes:
				return fmt.Errorf("the record takes %d bytes, over the limit of %d", len(data), task.MaxRecordBytes)
			case w.Broadcast:
				for channel := range channels {
					out.Record(channel, s.At, data)
				}
			case w.Router != nil:
				out.Record(routed[k], s.At, data)
			default:
				out.Record(e.cursor, s.At, data)
				if e.cursor++; e.cursor == channels {
					e.cursor = 0
				}
			}
		}
		return nil
	}, nil)
	if w.Router == nil {
		return send
	}
	route := w.Router(channels, cursor)
	return Guard(c, w.To, func(b Batch[T]) error {
		to = sized(to, len(b.Selection))
		route(b, to)
		return nil
	}, func(b Batch[T]) {
		to = to[:len(b.Selection)]
		send(b)
	})
}

func (w TypedWire[T]) receiver(c *Context, port int) receiver {
	handle := c.inputs[port].(Handler[T])
	var b Batch[T]
	return func(times []int64, records [][]byte) {
		b.Records, b.Selection = sized(b.Records, len(records)), selectAll(b.Selection, times)
		if err := w.Codec.DecodeAll(records, b.Records, c.Slab); err != nil {
			c.Fail(fmt.Errorf("decoding a record: %w", err))
			return
		}
		HandOn(c, b, handle)
	}
}

func selectAll(room []Selected, times []int64) []Selected {
	room = sized(room, len(times))
	for i, at := range times {
		room[i] = Selected{At: at, Index: int32(i)}
	}
	return room
}
