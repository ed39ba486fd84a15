package stream

import (
	"time"

	"github.com/reprise-stream/reprise/internal/operator/call"
)

const (
	defaultConcurrency = 16
	maxConcurrency     = 1 << 16
	defaultCallTimeout = 30 * time.Second
)

// A CallOption adjusts a [Call].
type CallOption func(*callConfig)

type callConfig struct {
	policy          call.Policy
	timeout         time.Duration
	targets         []error
	keyOf, fallback any // functions of the step's types
	mistakes
}

func newCallConfig(options []CallOption) callConfig {
	config := callConfig{policy: call.Policy{Concurrency: defaultConcurrency}, timeout: defaultCallTimeout}
	applyOptions(&config, &config.mistakes, options)
	return config
}

// Concurrency limits the calls that each task has under way, to at most 65,536. The
// default is 16. A task stops taking input while twice as many records await results.
func Concurrency(calls int) CallOption {
	return func(c *callConfig) {
		c.require(calls >= 1 && calls <= maxConcurrency, "Concurrency %d is not from 1 to %d", calls, maxConcurrency)
		c.policy.Concurrency = calls
	}
}

// Timeout sets the deadline of each attempt's context. The default is 30 seconds.
func Timeout(limit time.Duration) CallOption {
	return func(c *callConfig) {
		c.require(limit > 0, "Timeout needs a positive duration, not %v", limit)
		c.timeout = limit
	}
}

// Retries tries a failed call again up to that many times; by default, never. The
// first wait is backoff, and each further one doubles, up to a minute. Panics and
// [Permanent] errors are not retried. After a recovery the count begins anew.
func Retries(times int, backoff time.Duration) CallOption {
	return func(c *callConfig) {
		c.require(times >= 0 && backoff >= 0, "Retries(%d, %v) is negative", times, backoff)
		c.policy.Retries, c.policy.Backoff = times, backoff
	}
}

// Unordered emits each result as soon as it arrives. By default a task emits results
// in the order of its records, so one slow call delays those behind it.
func Unordered() CallOption { return func(c *callConfig) { c.policy.Unordered = true } }

// Fallback handles the error of a record's last attempt, unless that was a panic. It
// returns a result to emit in its place, or an error that fails the record. It runs
// again in a replay, so it must be deterministic.
func Fallback[In, Out any](fn func(record In, err error) (Out, error)) CallOption {
	return func(c *callConfig) { c.fallback = fn }
}

// IdempotencyKeyOf derives a record's [IdempotencyKey] from the record alone.
func IdempotencyKeyOf[In any](fn func(record In) string) CallOption {
	return func(c *callConfig) { c.keyOf = fn }
}

// MatchErrors names errors that a call's error may match through an Is method, without
// wrapping them, so that the match is logged. Those of the standard library's
// context, errors, io/fs and os packages that are matched so need no naming.
func MatchErrors(targets ...error) CallOption {
	return func(c *callConfig) { c.targets = append(c.targets, targets...) }
}
