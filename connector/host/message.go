package host

import (
	"errors"

	"github.com/reprise-stream/reprise/internal/graph/dag"
	"github.com/reprise-stream/reprise/internal/graph/plan"
	"github.com/reprise-stream/reprise/internal/operator"
	"github.com/reprise-stream/reprise/stream"
)

// A CallID ties a reply to its request. Its fields are Caller and Number.
type CallID = plan.CallID

// A Message is a record with the ID of its request. Steps that work on messages must copy the
// ID themselves, and can keep it in state or take it through a window.
type Message[T any] struct {
	ID    CallID
	Value T
}

// Values takes the IDs out of messages, and has the engine carry them instead: through maps,
// filters, calls, look-ups and Process, until [Messages].
func Values[T any](messages stream.Stream[Message[T]]) stream.Stream[T] {
	s := dag.Stream[Message[T]](messages)
	step := dag.NewUnnamedStep(s.Job(), "values of requests")
	in, out := dag.Consume(step, s), dag.Produce[T](step)
	step.BeginRequests()
	step.Open = func(c *operator.Context) (operator.Hooks, error) {
		emit := out.Open(c)
		in.Handle(c, func(at int64, m *Message[T]) {
			defer c.LeaveRequest(c.EnterRequest(m.ID))
			emit(at, &m.Value)
		})
		return operator.Hooks{}, nil
	}
	return stream.Stream[T](out.Stream())
}

var errNoRequest = errors.New("it belongs to no request, as what a timer or a periodic callback emits does not; " +
	"send it to a side output, or keep the request's host.Message in state")

// Messages undoes [Values]. A record that belongs to no request fails.
func Messages[T any](values stream.Stream[T]) stream.Stream[Message[T]] {
	s := dag.Stream[T](values)
	step := dag.NewUnnamedStep(s.Job(), "messages of requests")
	in, out := dag.Consume(step, s), dag.Produce[Message[T]](step)
	step.NeedRequests()
	step.Open = func(c *operator.Context) (operator.Hooks, error) {
		emit, m := out.Open(c), new(Message[T])
		in.Handle(c, func(at int64, value *T) {
			m.ID, m.Value = c.Request(), *value
			if m.ID == (CallID{}) {
				c.Reject(operator.Describe(value), errNoRequest)
				return
			}
			emit(at, m)
		})
		return operator.Hooks{}, nil
	}
	return stream.Stream[Message[T]](out.Stream())
}
