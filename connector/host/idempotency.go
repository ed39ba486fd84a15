package host

import (
	"time"

	"github.com/reprise-stream/reprise/internal/graph/dag"
	"github.com/reprise-stream/reprise/internal/graph/plan"
	"github.com/reprise-stream/reprise/stream"
)

// A service that remembers has a step at each end:
//
//	input ─► NAME.keys ─► the job's steps ─► NAME.answers ─► NAME.reply
//	             └───────────── retries ──────────┘
//
// The first knows which request has had a key, and lets no other through. The second keeps that
// request's answer, and gives it to each retry, whether that comes before the answer or after.

const (
	maxKeyBytes = 256
	// maxRetries is how many retries may wait for one request's answer.
	maxRetries = 1024
	// keyedBit is set in the Number of a request with a key.
	keyedBit = 1 << 63
	// clockSlack keeps an answer for longer than its key, though the two may go by different clocks.
	clockSlack      = time.Minute
	longestLifetime = 100 * 365 * 24 * time.Hour
	// crowded stands in for the failure of a retry that may not wait. No step's error reads so.
	crowded = "crowded"
)

// A ServiceOption adjusts a [Service].
type ServiceOption func(*serviceConfig)

type serviceConfig struct {
	remembers bool
	lifetime  time.Duration
}

// RememberFor lets calls have an [IdempotencyKey]. The job keeps each key with its answer in
// its state, for that long after the first call, and at most 100 years.
func RememberFor(lifetime time.Duration) ServiceOption {
	return func(c *serviceConfig) { c.remembers, c.lifetime = true, lifetime }
}

// A CallOption adjusts one [Service.Call].
type CallOption struct{ key string }

// IdempotencyKey names a request, in 1 to 256 bytes. A later call with the same key runs nothing,
// whatever its request, and gets the first call's reply or [ErrFailed]. That holds in every
// process, and through failures. The service needs [RememberFor].
func IdempotencyKey(key string) CallOption { return CallOption{key} }

// keyed is a Message with the key that its call had, if any.
type keyed[T any] struct {
	ID    CallID
	Value T
	Key   string
}

// An outcome is a request's reply, or why it has none.
type outcome[T any] struct {
	ID      CallID
	Value   T
	Failure string
}

// news is an outcome, or if Retry is set a call that wants the outcome of the request ID.
type news[T any] struct {
	Outcome outcome[T]
	Retry   CallID
}

func (n news[T]) request() CallID { return n.Outcome.ID }

// firstCalls has one task, as its input has, so requests keep their order.
func firstCalls[Request, Reply any](calls stream.Stream[keyed[Request]], service string, lifetime time.Duration) (stream.Stream[Message[Request]], stream.Stream[news[Reply]]) {
	first, retries := stream.NewValueState[CallID]("first", stream.TTL(lifetime)), stream.NewSideOutput[news[Reply]]()
	byKey := stream.KeyBy(calls, func(call keyed[Request]) string { return call.Key })
	requests := stream.Process(byKey, service+".keys", func(c *stream.Context[string, Message[Request]], call keyed[Request]) error {
		if id, found := first.Get(c); found {
			retries.Emit(c, news[Reply]{Outcome: outcome[Reply]{ID: id}, Retry: call.ID})
			return nil
		}
		if call.Key != "" {
			first.Set(c, call.ID)
		}
		c.Emit(Message[Request]{call.ID, call.Value})
		return nil
	}, first, retries).Parallelism(1)
	return requests, retries.Stream()
}

func rememberAnswers[T any](replies stream.Stream[Message[T]], retries stream.Stream[news[T]], service string, lifetime time.Duration) stream.Stream[outcome[T]] {
	ttl := stream.TTL(lifetime + clockSlack)
	answer, waiting := stream.NewValueState[outcome[T]]("answer", ttl), stream.NewListState[CallID]("waiting", ttl)
	outcomes := stream.Map(replies, func(m Message[T]) news[T] { return news[T]{Outcome: outcome[T]{ID: m.ID, Value: m.Value}} })
	byRequest := stream.KeyBy(stream.Union(outcomes, retries), news[T].request)
	answers := stream.Process(byRequest, service+".answers", func(c *stream.Context[CallID, outcome[T]], n news[T]) error {
		known, answered := answer.Get(c)
		switch isRetry := n.Retry != (CallID{}); {
		case isRetry && answered:
			c.Emit(outcome[T]{n.Retry, known.Value, known.Failure})
		case isRetry && waiting.Len(c) >= maxRetries:
			c.Emit(outcome[T]{ID: n.Retry, Failure: crowded})
		case isRetry:
			waiting.Append(c, n.Retry)
		case !answered:
			c.Emit(n.Outcome)
			for retry := range waiting.All(c) {
				c.Emit(outcome[T]{retry, n.Outcome.Value, n.Outcome.Failure})
			}
			waiting.Clear(c)
			if n.request().Number&keyedBit != 0 {
				answer.Set(c, n.Outcome)
			}
		}
		return nil
	}, answer, waiting)
	dag.TakeFailures(producer(answers), service, news[T].request, func(failed plan.Notice) news[T] {
		return news[T]{Outcome: outcome[T]{ID: failed.ID, Failure: failed.Failure}}
	})
	return answers
}

func producer[T any](s stream.Stream[T]) *dag.Step { return dag.Stream[T](s).Producers()[0] }
