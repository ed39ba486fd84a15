package operator

import (
	"fmt"

	"github.com/reprise-stream/reprise/encoding"
	"github.com/reprise-stream/reprise/internal/fetch"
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
func ByKey[K, T any](codec *encoding.Codec[K], keyOf KeyFunc[K, T]) Router[T] {
	return func(channels int, cursor *Cursor) func(Batch[T], []int) {
		key, room := new(K), new([]byte)
		return func(b Batch[T], to []int) {
			for k := range b.Selection {
				index := cursor.Move(b.Selection[k].Index)
				if keyOf.ByPointer != nil {
					*key = keyOf.ByPointer(&b.Records[index])
				} else {
					*key = keyOf.ByValue(b.Records[index])
				}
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
	// Requests says that each record has its request with it.
	Requests bool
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
	s := &sender[T]{TypedWire: w, chain: c.chain, edge: e, channels: e.out.Channels(), cursor: c.Cursor()}
	send := Guard(c, w.To, s.send, nil)
	if w.Router == nil {
		return send
	}
	route := w.Router(s.channels, s.cursor)
	return Guard(c, w.To, func(b Batch[T]) error {
		s.to = Sized(s.to, len(b.Selection))
		route(b, s.to)
		return nil
	}, func(b Batch[T]) {
		s.to = s.to[:len(b.Selection)]
		send(b)
	})
}

// A sender is one task's end of a TypedWire.
type sender[T any] struct {
	TypedWire[T]
	chain    *chain
	edge     *edge
	channels int
	cursor   *Cursor
	// to ends with the channels of the records that have yet to be sent, if there is a Router.
	to []int
	// usual is a size that few records exceed. With less room in its frame, a record is encoded in spare.
	usual int
	spare []byte
}

func (s *sender[T]) send(b Batch[T]) error {
	tails, routed := s.edge.out.Tails(), s.to[max(0, len(s.to)-len(b.Selection)):]
	if s.Broadcast {
		tails = nil
	}
	if s.Codec.HasText() {
		s.fetchText(b)
	}
	plain := s.Codec.PlainBytes() > 0 && tails != nil && s.Router != nil && !s.Requests
	for k := 0; k < len(b.Selection); k++ {
		if plain {
			k += copyPlain(s.Codec, b.Records, b.Selection[k:], routed[k:], tails)
			if k == len(b.Selection) {
				break
			}
		}
		at, index, channel := b.Selection[k].At, s.cursor.Move(b.Selection[k].Index), s.edge.cursor
		if s.Router != nil {
			channel = routed[k]
		}
		room, inFrame := s.spare[:0], false
		if tails != nil {
			if free, found := tails[channel].Room(s.usual); found {
				room, inFrame = free, true
			}
		}
		data := room
		if s.Requests {
			data = appendRequest(data, s.chain.requestAt(b.Selection[k].Origin))
		}
		data = s.Codec.Append(data, &b.Records[index])
		if inFrame && cap(data) == cap(room) { // Else it has outgrown that, and moved.
			tails[channel].Add(at, len(data))
		} else if err := s.copyToFrames(channel, at, data); err != nil {
			return err
		}
		if s.Router == nil && !s.Broadcast {
			s.edge.cursor++
			if s.edge.cursor == s.channels {
				s.edge.cursor = 0
			}
		}
	}
	return nil
}

// copyPlain sends records whose memory is their encoding, in a loop without a call. It returns
// how many went before one found its frame full.
func copyPlain[T any](codec *encoding.Codec[T], records []T, selection []Selected, to []int, tails []*task.Tail) int {
	size, to := codec.PlainBytes(), to[:len(selection)]
	for k := range selection {
		tail := tails[to[k]]
		room, found := tail.Room(size)
		if !found {
			return k
		}
		codec.PutPlain(room[:size], &records[selection[k].Index])
		tail.Add(selection[k].At, size)
	}
	return len(selection)
}

// fetchText passes over the records that are not selected, whose Views may be out of date.
func (s *sender[T]) fetchText(b Batch[T]) {
	var list fetch.List
	for rest := b.Selection; len(rest) > 0; {
		first, n := int(rest[0].Index), Adjacent(rest)
		s.Codec.FetchText(&list, b.Records[first:first+n])
		rest = rest[n:]
	}
	list.Fetch()
}

// copyToFrames keeps the memory of data, which is in no frame.
func (s *sender[T]) copyToFrames(channel int, at int64, data []byte) error {
	if len(data) > task.MaxRecordBytes {
		return fmt.Errorf("the record takes %d bytes, over the limit of %d", len(data), task.MaxRecordBytes)
	}
	const mostUsual = 8 << 10
	s.usual = max(s.usual, min(2*len(data), mostUsual))
	if cap(data) > cap(s.spare) {
		s.spare = data
	}
	if !s.Broadcast {
		s.edge.out.Record(channel, at, data)
		return nil
	}
	for channel := range s.channels {
		s.edge.out.Record(channel, at, data)
	}
	return nil
}

func (w TypedWire[T]) receiver(c *Context, port int) receiver {
	handle := c.inputs[port].(Handler[T])
	var b Batch[T]
	return func(times []int64, records [][]byte) {
		b.Records, b.Selection = Sized(b.Records, len(records)), selectAll(b.Selection, times)
		var err error
		if w.Requests {
			err = c.chain.takeRequests(records, b.Selection)
		}
		if err == nil {
			err = w.Codec.DecodeAll(records, b.Records, c.Slab)
		}
		if err != nil {
			c.Fail(fmt.Errorf("decoding a record: %w", err))
			return
		}
		Forward(c, b, handle)
	}
}

func selectAll(room []Selected, times []int64) []Selected {
	room = Sized(room, len(times))
	for i, at := range times {
		room[i] = Selected{At: at, Index: int32(i)}
	}
	return room
}
