package nexmark

import (
	"context"
	"encoding/binary"
	"fmt"

	"github.com/reprise-stream/reprise/stream"
)

// SideRowsCounter counts the records that a job reads besides its events.
const SideRowsCounter = "side-input-rows"

// numbers returns the integers from 0 to end-1, as a second input.
func (in input) numbers(end int64) stream.Stream[int64] {
	numbers := stream.KeyBy(stream.From[int64](in.job, "side-input", counter{end: end}), itself)
	return stream.Process(numbers, "side-rows", func(c *stream.Context[int64, int64], n int64) error {
		c.Count(SideRowsCounter, 1)
		c.Emit(n)
		return nil
	})
}

// A counter is about the smallest source there can be: it has one split, and is
// its own reader.
type counter struct{ next, end int64 }

func (c counter) Open(context.Context, stream.Instance) (stream.Reader[int64], error) { return c, nil }

func (counter) Splits() (stream.Listing, error) {
	return stream.Listing{Splits: []stream.Split{{Name: "numbers"}}, Final: true}, nil
}

func (c counter) OpenSplit(_ string, position []byte) (stream.SplitReader[int64], error) {
	next, _ := binary.Varint(position)
	return &counting{counter{next, c.end}}, nil
}

func (counter) Close() error { return nil }

type counting struct{ counter }

func (c *counting) Read(batch *stream.Batch[int64]) error {
	for ; c.next < c.end && batch.Room() > 0; c.next++ {
		*batch.Add(c.next) = c.next
	}
	if c.next == c.end {
		batch.End()
	}
	return nil
}

func (c *counting) Position(dst []byte) []byte { return binary.AppendVarint(dst, c.next) }

func (*counting) Place(offset int64) string { return fmt.Sprint("number ", offset) }
