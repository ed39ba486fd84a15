package connectortest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"testing"
	"time"

	"github.com/reprise-stream/reprise"
	"github.com/reprise-stream/reprise/encoding"
	"github.com/reprise-stream/reprise/internal/backoff"
	"github.com/reprise-stream/reprise/internal/operator"
	"github.com/reprise-stream/reprise/stream"
)

// A check tests one promise. It fails its TB only through Fatalf.
type check struct {
	name string
	run  func(testing.TB)
}

func runChecks(t *testing.T, checks []check) {
	for _, c := range checks {
		t.Run(c.name, func(t *testing.T) { c.run(t) })
	}
}

// A trial is one run of a check.
type trial[T any] struct {
	testing.TB
	options
	codec *encoding.Codec[T]
}

func newTrial[T any](t testing.TB, o options) trial[T] {
	codec, err := encoding.NewCodec[T]()
	if err != nil {
		t.Fatalf("the suite cannot compare these records: %v", err)
	}
	return trial[T]{t, o, codec}
}

// try makes a call that may fail, but may neither panic nor hang.
func (t trial[T]) try(what string, call func() error) error {
	done := make(chan error, 1)
	go func() { done <- operator.Safely(call) }()
	select {
	case err := <-done:
		if panicked := new(operator.PanicError); errors.As(err, &panicked) {
			t.Fatalf("%s: %v", what, err)
		}
		return err
	case <-time.After(t.patience):
		t.Fatalf("%s did not return within %v", what, t.patience)
		return nil
	}
}

func (t trial[T]) must(what string, call func() error) {
	if err := t.try(what, call); err != nil {
		t.Fatalf("%s failed: %v", what, err)
	}
}

// closer returns a function that closes something once. The end of the trial does so
// at the latest, and then ignores an error, since the connector may have been fenced.
func (t trial[T]) closer(what string, cancel context.CancelFunc, closeIt func() error) func() error {
	closed := false
	once := func() error {
		if closed {
			return nil
		}
		closed = true
		cancel()
		return t.try(what, closeIt)
	}
	t.Cleanup(func() { _ = once() })
	return once
}

// The names of the job and of the connector's step, in every check.
const (
	jobName  = "conformance"
	stepName = "connector"
)

func instance(subtask, parallelism int, incarnation uint64) stream.Instance {
	began := time.Now()
	return stream.Instance{
		Job: jobName, Step: stepName, Subtask: subtask, Parallelism: parallelism, Incarnation: incarnation,
		Logger: slog.New(slog.DiscardHandler), Wake: func() {}, Elapsed: func() time.Duration { return time.Since(began) },
	}
}

// A bag counts records by their bytes.
type bag map[string]int

func (t trial[T]) key(record *T) string { return string(t.codec.Append(nil, record)) }

func (t trial[T]) bag(records []T) bag {
	b := bag{}
	for i := range records {
		b[t.key(&records[i])]++
	}
	return b
}

func (t trial[T]) describe(key string) string {
	var record T
	if _, err := t.codec.DecodeCopy([]byte(key), &record, nil); err != nil {
		return fmt.Sprintf("%q", key)
	}
	return fmt.Sprintf("%.200s", fmt.Sprintf("%+v", record))
}

// surplus describes what one bag has more of than another, or returns "".
func (t trial[T]) surplus(b, over bag) string {
	var keys []string
	for key, n := range b {
		if n > over[key] {
			keys = append(keys, key)
		}
	}
	if len(keys) == 0 {
		return ""
	}
	return fmt.Sprintf("%d, such as %s", len(keys), t.describe(slices.Min(keys)))
}

// await waits until look returns just the wanted records. Any other fails at once,
// and so does the end of an engine, if there is one, with an error.
func (t trial[T]) await(when string, want bag, ended <-chan error, look func() bag) {
	deadline := time.Now().Add(t.patience)
	for tries := 0; ; tries++ {
		got := look()
		if extra := t.surplus(got, want); extra != "" {
			t.Fatalf("%s, records show too early or too often: %s", when, extra)
		}
		missing := t.surplus(want, got)
		if missing == "" {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("%s, records are missing: %s", when, missing)
		}
		select {
		case err := <-ended:
			ended = nil
			if err != nil {
				t.Fatalf("%s, the job failed: %v", when, err)
			}
		case <-time.After(backoff.Delay(time.Millisecond, 50*time.Millisecond, tries)):
		}
	}
}

func (t trial[T]) config(parallelism int) reprise.Config {
	cfg := reprise.DefaultConfig()
	cfg.Parallelism, cfg.StateDir, cfg.Memory = parallelism, t.TempDir(), 32<<20
	cfg.CheckpointInterval, cfg.RestartBackoff = 20*time.Millisecond, time.Millisecond
	cfg.CloseTimeout = 0 // Close stands in for a crash.
	return cfg
}

// A run is a job on the real engine.
type run struct {
	*reprise.Execution
	ended chan error
}

func (t trial[T]) start(job *stream.Job, cfg reprise.Config) run {
	engine, err := reprise.Start(context.Background(), job, cfg)
	if err != nil {
		t.Fatalf("starting the job failed: %v", err)
	}
	t.closer("closing the engine", func() {}, engine.Close)
	r := run{engine, make(chan error, 1)}
	go func() { r.ended <- engine.Wait() }()
	return r
}

var errInjected = errors.New("a failure that the conformance suite injected")
