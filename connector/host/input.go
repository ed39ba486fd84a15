// Package host connects a job to the program that embeds it: an [Input] to push
// records in, a [Callback] to get them out, and a [Service] for request and reply.
package host

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/reprise-stream/reprise/encoding"
	"github.com/reprise-stream/reprise/internal/graph/dag"
	"github.com/reprise-stream/reprise/internal/graph/plan"
	"github.com/reprise-stream/reprise/internal/operator/source"
	"github.com/reprise-stream/reprise/stream"
)

const (
	// roomBytes is how much an Input may have waiting for acknowledgement. A push
	// counts as at least leastBytes, so there are at most 65,536.
	roomBytes  = 64 << 20
	leastBytes = 1 << 10

	maxRecordBytes   = 16 << 20
	maxProducerBytes = 256
)

// ErrEnded is the error of a push when the engine or the input has ended. A push that
// was under way may or may not have been taken.
var ErrEnded = plan.ErrEnded

// An Input is a source that the host program pushes records into. An acknowledged
// record is in the job exactly once, whatever fails: it is in a journal beside the
// checkpoints. Any process of the job can push, from any number of goroutines.
type Input[T any] struct {
	name    string
	stream  stream.Stream[T]
	runs    *dag.Runs
	records *encoding.Codec[T]
	state   *inputState
	scratch sync.Pool // of *scratch[T]

	// own is the producer of the pushes that name none, and pushes counts those.
	own    string
	pushes atomic.Uint64
}

// NewInput adds an input to a job. The name identifies it in checkpoints. It has one
// task, and a record may take up to 16 MiB.
func NewInput[T any](job *stream.Job, name string) *Input[T] {
	step, pushed, records := dag.Pushed[T]((*dag.Job)(job), name)
	in := &Input[T]{name: name, stream: stream.Stream[T](pushed), runs: step.Address().Runs, records: records, state: newInputState(name)}
	in.scratch.New = func() any { return new(scratch[T]) }
	in.own = source.ProcessPrefix + rand.Text()[:13]
	return in
}

// Stream returns the records. Those of one goroutine keep their order.
func (in *Input[T]) Stream() stream.Stream[T] { return in.stream }

// Push returns nil when the record is sure to survive. It waits for the job to start,
// and through its recoveries. After an error the record may still be taken, so push
// through a [Producer] if you will try again.
func (in *Input[T]) Push(ctx context.Context, record T) error {
	return in.pushAndWait(ctx, source.Push{Producer: in.own}, record)
}

// PushAsync is Push without the wait for the acknowledgement. It waits only while
// 65,536 pushes, or 64 MiB, are under way. After an error nothing was pushed.
func (in *Input[T]) PushAsync(ctx context.Context, record T) (*Ack, error) {
	return in.pushAsync(ctx, source.Push{Producer: in.own}, record)
}

// End ends the input for good, in every process, after what this one has pushed. A
// job ends when all its sources have. Later pushes fail, and a later End does no harm.
func (in *Input[T]) End(ctx context.Context) error {
	err := in.pushAndWait(ctx, source.Push{End: true}, *new(T))
	if errors.Is(err, plan.ErrFinished) {
		return nil
	}
	return err
}

// A Producer numbers its pushes, which makes it harmless to repeat one: in this process
// or another, and after any crash. An Input remembers 65,536 producers and refuses any more.
// Of each it remembers as many runs of consecutive numbers, and refuses the numbers below those.
type Producer[T any] struct {
	in   *Input[T]
	name string
}

// Producer returns the producer with a name of up to 256 bytes.
func (in *Input[T]) Producer(name string) Producer[T] { return Producer[T]{in, name} }

// Push is [Input.Push], except that a number which the producer has pushed before is
// only acknowledged. Numbers may come in any order.
func (p Producer[T]) Push(ctx context.Context, number uint64, record T) error {
	if err := p.check(); err != nil {
		return err
	}
	return p.in.pushAndWait(ctx, source.Push{Producer: p.name, Sequence: number}, record)
}

// PushAsync is to Push what [Input.PushAsync] is to [Input.Push].
func (p Producer[T]) PushAsync(ctx context.Context, number uint64, record T) (*Ack, error) {
	if err := p.check(); err != nil {
		return nil, err
	}
	return p.in.pushAsync(ctx, source.Push{Producer: p.name, Sequence: number}, record)
}

func (p Producer[T]) check() error {
	if len(p.name) > maxProducerBytes {
		return p.in.state.blame(fmt.Errorf("a producer's name of %d bytes is over the limit of %d", len(p.name), maxProducerBytes))
	}
	if strings.HasPrefix(p.name, source.ProcessPrefix) {
		return p.in.state.blame(errors.New("a producer's name cannot begin with a zero byte"))
	}
	return nil
}
