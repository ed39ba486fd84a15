package host

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/reprise-stream/reprise/internal/graph/plan"
)

// An Ack is the outcome of a push.
type Ack struct {
	// outcome is nil until the push is answered or someone asks. Most never need a
	// channel of their own, and garbage is what delays a host at high rates.
	outcome atomic.Pointer[outcome]
	state   *inputState
	weight  int32
	ends    bool
}

// An outcome's error may be read once its channel is closed.
type outcome struct {
	done chan struct{}
	err  error
}

// An inputState is what the pushes of one Input share.
type inputState struct {
	name string
	room *semaphore.Weighted
	// taken is the outcome of every push that succeeds before anyone asks.
	taken *outcome
}

func newInputState(name string) *inputState {
	a := &inputState{name: name, room: semaphore.NewWeighted(roomBytes), taken: &outcome{done: make(chan struct{})}}
	close(a.taken.done)
	return a
}

// Done is closed when Wait no longer waits.
func (a *Ack) Done() <-chan struct{} { return a.awaited().done }

func (a *Ack) awaited() *outcome {
	if a.outcome.Load() == nil {
		a.outcome.CompareAndSwap(nil, &outcome{done: make(chan struct{})})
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
	// An input that has ended already is what End asks for.
	if err != nil && (!r.ends || !errors.Is(err, plan.ErrFinished)) {
		err = fmt.Errorf("input %q: %w", r.state.name, err)
	} else {
		err = nil
	}
	if err != nil || !r.outcome.CompareAndSwap(nil, r.state.taken) {
		o := (*Ack)(r).awaited()
		o.err = err
		close(o.done)
	}
	r.state.room.Release(int64(r.weight))
}
