package host

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/reprise-stream/reprise/internal/graph/plan"
	"github.com/reprise-stream/reprise/internal/operator"
	"github.com/reprise-stream/reprise/internal/operator/source"
)

// Garbage is what delays a host at high rates. So the bytes of pushes and their Acks are cut
// from larger pieces, and the rest is used again.
const (
	slabBytes   = 32 << 10
	acksPerSlab = 512
	// framingBytes is the most that a push takes besides its producer and its record.
	framingBytes = 3 * binary.MaxVarintLen64
)

// A scratch is what one goroutine pushes with.
type scratch[T any] struct {
	record        T
	encoded, slab []byte
	acks          []Ack
	waiter        *waiter
}

func (in *Input[T]) pushAndWait(ctx context.Context, push source.Push, record T) error {
	s := in.scratch.Get().(*scratch[T])
	defer in.scratch.Put(s)
	sender, data, weight, err := in.prepare(ctx, s, push, record)
	if err != nil {
		return in.state.blame(err)
	}
	if s.waiter == nil {
		s.waiter = &waiter{state: in.state, answered: make(chan error, 1)}
	}
	s.waiter.weight = weight
	sender.Push(in.name, data, s.waiter)
	select {
	case err := <-s.waiter.answered:
		return err
	case <-ctx.Done():
		abandoned := s.waiter
		s.waiter = nil
		if len(abandoned.answered) > 0 {
			return <-abandoned.answered
		}
		return context.Cause(ctx)
	}
}

func (in *Input[T]) pushAsync(ctx context.Context, push source.Push, record T) (*Ack, error) {
	s := in.scratch.Get().(*scratch[T])
	defer in.scratch.Put(s)
	sender, data, weight, err := in.prepare(ctx, s, push, record)
	if err != nil {
		return nil, in.state.blame(err)
	}
	if len(s.acks) == 0 {
		s.acks = make([]Ack, acksPerSlab)
	}
	ack := &s.acks[0]
	s.acks, ack.state, ack.weight = s.acks[1:], in.state, weight
	sender.Push(in.name, data, (*receipt)(ack))
	return ack, nil
}

// prepare encodes a push, and waits for the job and for room.
func (in *Input[T]) prepare(ctx context.Context, s *scratch[T], push source.Push, record T) (_ plan.Sender, data []byte, weight int64, err error) {
	if !push.End {
		if push.Record, err = in.encode(s, record); err != nil {
			return nil, nil, 0, err
		}
	}
	sender, err := in.runs.Sender(ctx)
	if err != nil {
		return nil, nil, 0, err
	}
	size := len(push.Producer) + len(push.Record) + framingBytes
	weight = int64(max(size, leastBytes))
	if err := in.state.room.Acquire(ctx, weight); err != nil {
		return nil, nil, 0, context.Cause(ctx)
	}
	if push.Producer == in.own {
		push.Sequence = in.pushes.Add(1) // only now, so that a push which gave up leaves no gap
	}
	if cap(s.slab) < size {
		s.slab = make([]byte, 0, max(size, slabBytes))
	}
	data = push.Append(s.slab)
	s.slab = data[len(data):]
	return sender, slices.Clip(data), weight, nil
}

func (in *Input[T]) encode(s *scratch[T], record T) (_ []byte, err error) {
	if in.records == nil {
		return nil, errors.New("its records cannot be encoded; running the job says why")
	}
	defer operator.Catch(&err)
	s.record = record
	s.encoded = in.records.Append(s.encoded[:0], &s.record)
	s.record = *new(T)
	if len(s.encoded) > maxRecordBytes {
		return nil, fmt.Errorf("a record of %d bytes is over the limit of %d", len(s.encoded), maxRecordBytes)
	}
	return s.encoded, nil
}

// A waiter is the receipt of a push whose caller waits for it.
type waiter struct {
	state    *inputState
	weight   int64
	answered chan error
}

// Answer implements plan.Receipt.
func (w *waiter) Answer(err error) {
	w.state.room.Release(w.weight)
	w.answered <- w.state.blame(err)
}
