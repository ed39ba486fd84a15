package host

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/reprise-stream/reprise/encoding"
	"github.com/reprise-stream/reprise/stream"
)

// Callback returns a sink that calls fn for each record, once no failure can change
// that record. Each of the sink's tasks calls it in order, on a goroutine of its own,
// in the process where the task runs.
//
// Each record comes once, also across a Close, Drain or Stop. Only after a process has died
// can records come again, since nobody knows what fn had done there. Their ids and contents
// are then the same, so fn can tell. If fn returns an error, the task restarts and calls it
// again for that record, unless the error is [stream.Permanent].
func Callback[T any](fn func(ctx context.Context, id string, record T) error) stream.Sink[T] {
	return &callback[T]{fn: fn, lanes: map[string]*lane{}}
}

// repeating is a Callback for an fn whose work can be lost after it has returned.
func repeating[T any](fn func(ctx context.Context, id string, record T) error) stream.Sink[T] {
	return &callback[T]{fn: fn}
}

type callback[T any] struct {
	fn func(context.Context, string, T) error
	mu sync.Mutex
	// lanes is nil if nothing is remembered, so that a restarted task delivers again from its checkpoint.
	lanes map[string]*lane
}

// A lane is what this process has seen of one task's output.
type lane struct {
	mu sync.Mutex
	// next is the position of the first record that fn has not taken.
	next atomic.Uint64
}

func (c *callback[T]) lane(name string) *lane {
	if c.lanes == nil {
		return &lane{}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.lanes[name] == nil {
		c.lanes[name] = &lane{}
	}
	return c.lanes[name]
}

func (c *callback[T]) Open(ctx context.Context, instance stream.Instance) (stream.Writer[T], error) {
	codec, err := encoding.NewCodec[T]()
	if c.fn == nil {
		err = errors.New("the callback is nil")
	}
	if err != nil {
		return nil, stream.Permanent(err)
	}
	return stream.Appending(&caller[T]{callback: c, ctx: ctx, instance: instance, codec: codec}), nil
}

type caller[T any] struct {
	*callback[T]
	ctx      context.Context
	instance stream.Instance
	codec    *encoding.Codec[T]
	// These belong to Append.
	record T
	ids    strings.Builder
}

const (
	// yieldEvery is how many records a callback gets before the host program may run.
	yieldEvery = 1024
	// idSlabBytes is the memory that ids share, and that one which is kept holds on to.
	idSlabBytes = 16 << 10
)

// id is Tranche.ID without an allocation of its own.
func (c *caller[T]) id(lane string, position uint64) string {
	var digits [20]byte
	if size := len(lane) + 1 + len(digits); c.ids.Cap()-c.ids.Len() < size {
		c.ids.Reset()
		c.ids.Grow(max(size, idSlabBytes))
	}
	start := c.ids.Len()
	c.ids.WriteString(lane)
	c.ids.WriteByte('/')
	c.ids.Write(strconv.AppendUint(digits[:0], position, 10))
	return c.ids.String()[start:]
}

func (c *caller[T]) Encode(dst []byte, record *T, _ time.Time) ([]byte, error) {
	return c.codec.Append(dst, record), nil
}

// Claim reports no mark. The engine keeps those of a callback.
func (*caller[T]) Claim(string) (stream.Mark, error) { return stream.Mark{}, nil }

// Delivered implements operator.Callback.
func (c *callback[T]) Delivered(name string) uint64 { return c.lane(name).next.Load() }

func (c *caller[T]) Append(tranche stream.Tranche) error {
	l := c.lane(tranche.Lane)
	l.mu.Lock()
	defer l.mu.Unlock()
	first := tranche.Mark.Position - uint64(len(tranche.Records))
	for i, data := range tranche.Records {
		if first+uint64(i) < l.next.Load() {
			continue
		}
		if i%yieldEvery == yieldEvery-1 {
			c.instance.Yield()
		}
		c.record = *new(T)
		if _, err := c.codec.DecodeCopy(data, &c.record, nil); err != nil {
			return stream.Permanent(fmt.Errorf("record %s was stored with another type; stop the job with a savepoint before you change it: %w", tranche.ID(i), err))
		}
		if err := c.ctx.Err(); err != nil {
			return err
		}
		if err := c.fn(c.ctx, c.id(tranche.Lane, first+uint64(i)), c.record); err != nil {
			return err
		}
		l.next.Store(first + uint64(i) + 1)
	}
	return nil
}

func (*caller[T]) Close() error { return nil }
