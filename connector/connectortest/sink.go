package connectortest

import (
	"context"
	"errors"
	"reflect"
	"testing"
	"time"

	"github.com/reprise-stream/reprise/internal/operator"
	"github.com/reprise-stream/reprise/stream"
)

// A Target is a sink with a place of its own to write to.
type Target[T any] struct {
	Sink stream.Sink[T]
	// Visible returns, in any order, the records that a consumer can see. It should
	// read as consumers do, and use none of the sink's code.
	Visible func() ([]T, error)
	// Leftovers, if set, names the uncommitted output that a Writer has stored.
	// Without it, the suite cannot tell whether Discard removes anything.
	Leftovers func() ([]string, error)
}

// Sink checks a sink in each commit mode that it has, as a [stream.Writer] or as a
// [stream.Appender], whichever it opens as. A sink lacks the immediate mode if it then
// opens as a Writer, or fails to with a [stream.Permanent] error.
//
// Each check calls newTarget for an empty target. For every n, record must return a
// record that differs from all others, and always the same one.
func Sink[T any](t *testing.T, record func(n int) T, newTarget func(t testing.TB) Target[T], options ...Option) {
	t.Helper()
	for _, name := range []string{"checkpoint", "immediate"} {
		mode := sinkMode[T]{apply(options), record, newTarget, name == "immediate"}
		t.Run(name, func(t *testing.T) {
			checks := mode.checks(t)
			if checks == nil {
				t.Skip("the sink commits only at checkpoints")
			}
			runChecks(t, checks)
		})
	}
}

type sinkMode[T any] struct {
	options   options
	record    func(int) T
	newTarget func(testing.TB) Target[T]
	immediate bool
}

// checks opens the sink once, to see of which kind it is.
func (m sinkMode[T]) checks(t testing.TB) []check {
	probe, err := m.begin(t).tryOpen(instance(0, 1, 1))
	switch {
	case m.immediate && errors.As(err, new(operator.PermanentError)):
		return nil
	case err != nil:
		t.Fatalf("Open failed: %v", err)
	}
	probe.close()
	var checks []check
	add := func(name string, run func(*sinkTrial[T])) {
		checks = append(checks, check{name, func(t testing.TB) { run(m.begin(t)) }})
	}
	switch _, appends := appenderOf(probe.raw); {
	case appends && m.options.unmarked:
		add("nothing shows before Append", (*sinkTrial[T]).hiddenUntilAppended)
		add("repeated records are dropped", (*sinkTrial[T]).repeatsDropped)
	case appends:
		add("nothing shows before Append", (*sinkTrial[T]).hiddenUntilAppended)
		add("a successor finds the mark", (*sinkTrial[T]).marksKept)
		add("lanes are independent", (*sinkTrial[T]).lanesApart)
		add("a tranche must follow the mark", (*sinkTrial[T]).marksCompared)
		add("a predecessor that wakes is fenced", (*sinkTrial[T]).appenderWakes)
		add("a late claim loses nothing", (*sinkTrial[T]).lateClaim)
	case m.immediate:
		return nil
	default:
		add("nothing shows before Commit", (*sinkTrial[T]).hiddenUntilCommitted)
		add("commits can be repeated", (*sinkTrial[T]).repeatedCommits)
		add("a successor commits what others prepared", (*sinkTrial[T]).inheritance)
		add("Discard removes only abandoned output", (*sinkTrial[T]).discarding)
		add("a predecessor that wakes does no harm", (*sinkTrial[T]).writerWakes)
	}
	add("a job survives restarts", (*sinkTrial[T]).restarts)
	return checks
}

func appenderOf[T any](writer stream.Writer[T]) (stream.Appender[T], bool) {
	// Like the engine, this takes only the result of Appending for an Appender.
	if reflect.TypeOf(writer) != reflect.TypeOf(stream.Appending[T](nil)) {
		return nil, false
	}
	appender, ok := writer.(stream.Appender[T])
	return appender, ok
}

type sinkTrial[T any] struct {
	trial[T]
	Target[T]
	record    func(int) T
	immediate bool
	// made counts the records so far. Those in due must be visible, and those in seen
	// have been.
	made      int
	due, seen bag
}

func (m sinkMode[T]) begin(t testing.TB) *sinkTrial[T] {
	return &sinkTrial[T]{trial: newTrial[T](t, m.options), Target: m.newTarget(t), record: m.record, immediate: m.immediate, due: bag{}}
}

// A span is the records with the numbers from first up to, but without, end.
type span struct{ first, end int }

func (s *sinkTrial[T]) fresh(records int) span {
	s.made += records
	return span{s.made - records, s.made}
}

// lend passes records in one variable, which it then clears, as a step may.
func (s *sinkTrial[T]) lend(records span, take func(*T, time.Time) error) error {
	var record, zero T
	for n := records.first; n < records.end; n++ {
		record = s.record(n)
		if err := take(&record, time.Date(2024, time.March, 1, 0, 0, n, 0, time.UTC)); err != nil {
			return err
		}
		record = zero
	}
	return nil
}

// expect requires that just these records have become visible since the last time.
func (s *sinkTrial[T]) expect(when string, more ...span) { s.expectOf(nil, when, more...) }

func (s *sinkTrial[T]) expectOf(ended <-chan error, when string, more ...span) {
	for _, records := range more {
		for n := records.first; n < records.end; n++ {
			record := s.record(n)
			key := s.key(&record)
			s.due[key]++
			if s.due[key] > 1 {
				s.Fatalf("the suite needs records that differ, but got %s twice", s.describe(key))
			}
		}
	}
	s.await(when, s.due, ended, func() bag {
		records, err := s.Visible()
		if err != nil {
			s.Fatalf("%s, Visible failed: %v", when, err)
		}
		now := s.bag(records)
		if gone := s.surplus(s.seen, now); gone != "" {
			s.Fatalf("%s, records that were visible are gone: %s", when, gone)
		}
		s.seen = now
		return now
	})
}

// An opened is a sink that has been opened for one task.
type opened[T any] struct {
	*sinkTrial[T]
	raw      stream.Writer[T]
	instance stream.Instance
	// abandon closes it, and returns the error that a fenced one may have.
	abandon func() error
}

func (s *sinkTrial[T]) tryOpen(instance stream.Instance) (opened[T], error) {
	ctx, cancel := context.WithCancel(context.Background())
	s.Cleanup(cancel)
	instance.Immediate = s.immediate
	o := opened[T]{sinkTrial: s, instance: instance}
	err := s.try("Open", func() (err error) { o.raw, err = s.Sink.Open(ctx, instance); return err })
	if err == nil {
		o.abandon = s.closer("Close", cancel, o.raw.Close)
	}
	return o, err
}

func (s *sinkTrial[T]) open(instance stream.Instance) opened[T] {
	o, err := s.tryOpen(instance)
	if err != nil {
		s.Fatalf("Open failed: %v", err)
	}
	return o
}

func (o opened[T]) close() {
	if err := o.abandon(); err != nil {
		o.Fatalf("Close failed: %v", err)
	}
}
