package host

import (
	"context"
	"fmt"
	"sync/atomic"

	"golang.org/x/sync/semaphore"
)

// An Ack is the outcome of a push.
type Ack struct {
	// outcome is nil until the push is answered or someone asks. Most never need a
	// channel of their own.
	outcome atomic.Pointer[ackOutcome]
	state   *inputState
	weight  int64
}

// An ackOutcome's error may be read once its channel is closed.
type ackOutcome struct {
	done chan struct{}
	err  error
}

// An inputState is what the pushes of one Input share.
type inputState struct {
	name string
	room *semaphore.Weighted
	// taken is the outcome of every push that succeeds before anyone asks.
	taken *ackOutcome
}

func newInputState(name string) *inputState {
	a := &inputState{name: name, room: semaphore.NewWeighted(roomBytes), taken: &ackOutcome{done: make(chan struct{})}}
	close(a.taken.done)
	return a
}

// blame makes an error name the input.
func (s *inputState) blame(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("input %q: %w", s.name, err)
}

// Done is closed when Wait no longer waits.
func (a *Ack) Done() <-chan struct{} { return a.awaited().done }

func (a *Ack) awaited() *ackOutcome {
	if a.outcome.Load() == nil {
		a.outcome.CompareAndSwap(nil, &ackOutcome{done: make(chan struct{})})
	}
	return a.outcome.Load()
}

// Wait returns what Push would have. It may be called again after ctx has ended.
func (a *Ack) Wait(ctx context.Context) error {
	o := a.awaited()
	select {
	case <-o.done:
	case <-ctx.Done():
		select {
		case <-o.done:
		default:
			return context.Cause(ctx)
		}
	}
	return o.err
}

// A receipt is an Ack as the engine sees it.
type receipt Ack

// Answer implements plan.Receipt.
func (r *receipt) Answer(err error) {
	if err != nil || !r.outcome.CompareAndSwap(nil, r.state.taken) {
		o := (*Ack)(r).awaited()
		o.err = r.state.blame(err)
		close(o.done)
	}
	r.state.room.Release(r.weight)
}
