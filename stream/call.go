package stream

import (
	"context"
	"fmt"

	"github.com/reprise-stream/reprise/internal/graph/dag"
	"github.com/reprise-stream/reprise/internal/operator"
	"github.com/reprise-stream/reprise/internal/operator/call"
	"github.com/reprise-stream/reprise/internal/operator/process"
)

// Call turns each record into another by asking the outside world, for many records
// at once. Each result is logged, and a replay takes it from the log. A record is
// asked about again only if its result was lost with a failure, so the request is
// at-least-once and its effect on the stream exactly-once; see [IdempotencyKey].
//
// fn runs on other goroutines. It must return when its context is done, and must
// not change what the record points to. A result may take up to 16 MiB. Results keep
// the event time of their records, and no watermark overtakes them.
//
// When the last attempt fails, so does the record, unless the step has a [Fallback].
// The error is logged as its text and the type and text of each error that it wraps.
// So [errors.Is] works on it, in a replay too, but [errors.As] does not.
func Call[In, Out any](s Stream[In], name string, fn func(context.Context, In) (Out, error), options ...CallOption) Stream[Out] {
	step := dag.NewStep(s.node().Job(), name, "call")
	in, out := dag.Consume(step, s.node()), dag.Produce[Out](step)
	step.KeepRequests()
	config := newCallConfig(options)
	spec := &call.Call[In, Out]{
		Callee: newCallee(step, fn, config), Policy: config.policy, Positioned: positioned(s),
		Records: dag.Codec[In](step, "its input"), Events: dag.Codec[[]call.Completion](step, "its log"),
		KeyOf:    optionFunc[func(In) string](step, "IdempotencyKeyOf", config.keyOf),
		Fallback: optionFunc[func(In, error) (Out, error)](step, "Fallback", config.fallback),
	}
	if spec.Records == nil {
		return Stream[Out](out.Stream())
	}
	taskState := dag.NewTaskState[call.State[In]](step)
	step.Open = func(c *operator.Context) (operator.Hooks, error) {
		handle, hooks := spec.Open(c, taskState, out.Open(c))
		in.Handle(c, handle)
		return hooks, nil
	}
	return Stream[Out](out.Stream())
}

func newCallee[In, Out any](step *dag.Step, fn func(context.Context, In) (Out, error), config callConfig) call.Callee[In, Out] {
	if fn == nil {
		step.Errorf("the function to call is nil")
	}
	config.report(step)
	codec := dag.Codec[call.Outcome[Out]](step, "the result of its call")
	return call.Callee[In, Out]{Fn: fn, Codec: codec, Timeout: config.timeout, Targets: config.targets}
}

// optionFunc gives an option's function back its type.
func optionFunc[F any](step *dag.Step, option string, given any) F {
	fn, ok := given.(F)
	if !ok && given != nil {
		step.Errorf("%s needs a %T, not a %T", option, fn, given)
	}
	return fn
}

// IdempotencyKey returns, from the context of a [Call], a key that is the same for
// every request about one record, whatever has failed in between. A service can use
// it to act only once.
//
// The key is that of [IdempotencyKeyOf], or else 32 hex digits made of the names of
// the job and step and the record's place in its source, or its request to a service. That is
// known only if nothing but maps and filters lie between there and the call, all with the same
// parallelism. Otherwise there is no key.
func IdempotencyKey(ctx context.Context) (key string, ok bool) { return call.IdempotencyKey(ctx) }

// A LoggedCall lets the callbacks of a [Process] ask the outside world and wait for
// the answer. Answers and errors are logged as by [Call]. The task does nothing else
// meanwhile, so prefer Call unless the request depends on state.
type LoggedCall[In, Out any] struct {
	fn      func(context.Context, In) (Out, error)
	options []CallOption
}

// NewLoggedCall returns a call to give to [Process]. Of the options, only [Timeout]
// and [MatchErrors] apply.
func NewLoggedCall[In, Out any](fn func(context.Context, In) (Out, error), options ...CallOption) *LoggedCall[In, Out] {
	return &LoggedCall[In, Out]{fn: fn, options: options}
}

// Do makes the call, or in a replay returns what it returned before.
func (l *LoggedCall[In, Out]) Do(c Scope, request In) (Out, error) {
	s := process.ScopeOf(c).Writing()
	return process.Bound[*call.Callee[In, Out]](s, l).Logged(s.C, request)
}

// String describes the call in errors.
func (l *LoggedCall[In, Out]) String() string { return fmt.Sprintf("a logged call of a %T", l.fn) }

func (*LoggedCall[In, Out]) processOption() {}

func (l *LoggedCall[In, Out]) declare(step *dag.Step) func(*process.Scope) any {
	config := newCallConfig(l.options)
	if config.policy != newCallConfig(nil).policy || config.keyOf != nil || config.fallback != nil {
		step.Errorf("%s takes no options but Timeout and MatchErrors", l)
	}
	callee := newCallee(step, l.fn, config)
	return func(*process.Scope) any { return &callee }
}
