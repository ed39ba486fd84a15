package host

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"sync"

	"github.com/reprise-stream/reprise/encoding"
	"github.com/reprise-stream/reprise/internal/graph/dag"
	"github.com/reprise-stream/reprise/internal/graph/plan"
	"github.com/reprise-stream/reprise/stream"
)

// ErrFailed is the error of a Call whose request has gone to dead letters.
var ErrFailed = errors.New("the request has failed")

// A CallID ties a reply to its request. Its fields are Caller and Number.
type CallID = plan.CallID

// A Message is a request or its reply. A job copies the ID from one to the other.
type Message[T any] struct {
	ID    CallID
	Value T
}

// A Service lets the host program call a job like a function. A request is pushed into
// an [Input], and its reply comes from a sink that commits immediately. So the job
// handles each request once, and no failure can undo what a reply says.
type Service[Request, Reply any] struct {
	input   *Input[Message[Request]]
	replies *encoding.Codec[Reply]

	mu      sync.Mutex
	last    CallID
	waiting map[CallID]chan answer[Reply]
}

type answer[Reply any] struct {
	reply Reply
	err   error
}

// NewService adds a service to a job, as the steps name and name+".reply".
func NewService[Request, Reply any](job *stream.Job, name string) *Service[Request, Reply] {
	var caller [8]byte
	_, _ = rand.Read(caller[:]) // documented never to fail
	s := &Service[Request, Reply]{
		input: NewInput[Message[Request]](job, name),
		last:  CallID{Caller: binary.LittleEndian.Uint64(caller[:])}, waiting: map[CallID]chan answer[Reply]{},
	}
	s.replies = dag.Codec[Reply](s.step(), "its replies")
	s.step().OnNotice = s.onNotice
	return s
}

func (s *Service[Request, Reply]) step() *dag.Step {
	step, _ := dag.Stream[Message[Request]](s.input.Stream()).Direct()
	return step
}

// Requests returns the requests.
func (s *Service[Request, Reply]) Requests() stream.Stream[Message[Request]] { return s.input.Stream() }

// Reply gives the service its replies. Only the first for each request counts.
func (s *Service[Request, Reply]) Reply(replies stream.Stream[Message[Reply]]) {
	s.step().ReplySink = s.input.name + ".reply"
	// A notice can be lost with this process, so the sink's successor must not skip its reply.
	replies.To(s.step().ReplySink, repeating(func(ctx context.Context, _ string, reply Message[Reply]) error {
		if s.deliver(reply.ID, answer[Reply]{reply: reply.Value}) {
			return nil
		}
		courier, err := s.input.runs.Sender(ctx)
		if err == nil {
			courier.Notify(s.input.name, plan.Notice{ID: reply.ID, Reply: s.replies.Append(nil, &reply.Value)})
		}
		return err
	})).CommitImmediately()
}

// deliver reports whether the request was made through this value.
func (s *Service[Request, Reply]) deliver(id CallID, a answer[Reply]) (own bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if waiter := s.waiting[id]; waiter != nil {
		delete(s.waiting, id)
		waiter <- a
	}
	return id.Caller == s.last.Caller
}

func (s *Service[Request, Reply]) onNotice(notice plan.Notice) {
	var a answer[Reply]
	if notice.Failure != "" {
		a.err = fmt.Errorf("service %q: %w: %s", s.input.name, ErrFailed, notice.Failure)
	} else {
		_, a.err = s.replies.DecodeCopy(notice.Reply, &a.reply, nil)
	}
	s.deliver(notice.ID, a)
}

// Call pushes a request and waits for its reply, in any process of the job and through
// its recoveries. If a record with the request's ID goes to dead letters on its way to the
// replies, the error is [ErrFailed], with the cause. If the job may give no reply at all,
// ctx needs a deadline. After any other error the request may still be handled.
func (s *Service[Request, Reply]) Call(ctx context.Context, request Request) (reply Reply, err error) {
	if s.step().ReplySink == "" {
		return reply, errors.New("the service has no replies; call Reply when you build the job")
	}
	waiter := make(chan answer[Reply], 1)
	s.mu.Lock()
	s.last.Number++
	id := s.last
	s.waiting[id] = waiter
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.waiting, id)
	}()

	run, err := s.input.runs.Sender(ctx)
	if err == nil {
		// A reply needs the push to be stable, so this costs it no time.
		err = s.input.Push(ctx, Message[Request]{id, request})
	}
	if err != nil && len(waiter) == 0 {
		return reply, err
	}
	select {
	case a := <-waiter:
		return a.reply, a.err
	case <-ctx.Done():
		return reply, context.Cause(ctx)
	case <-run.Done():
		if len(waiter) > 0 {
			a := <-waiter
			return a.reply, a.err
		}
		return reply, fmt.Errorf("service %q: %w", s.input.name, s.input.runs.Ended())
	}
}
