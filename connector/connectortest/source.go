package connectortest

import (
	"bytes"
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/reprise-stream/reprise/connector/host"
	"github.com/reprise-stream/reprise/stream"
)

// Source checks a source whose input holds the wanted records, in any order, and does
// not change during the test. Records that the source rejects are left out of want.
// It is read many times: a few hundred records in a few splits make a good input.
func Source[T any](t *testing.T, source stream.Source[T], want []T, options ...Option) {
	t.Helper()
	runChecks(t, sourceChecks(source, want, apply(options)))
}

func sourceChecks[T any](source stream.Source[T], want []T, o options) []check {
	with := func(run func(*sourceTrial[T])) func(testing.TB) {
		return func(t testing.TB) {
			if len(want) == 0 {
				t.Fatalf("the suite needs a source with some records")
			}
			s := &sourceTrial[T]{trial: newTrial[T](t, o), source: source}
			s.want = s.bag(want)
			s.readAll(len(want))
			run(s)
		}
	}
	return []check{
		{"splits and slots are stable", with((*sourceTrial[T]).stableSplits)},
		{"batch sizes do not matter", with((*sourceTrial[T]).anyBatches)},
		{"reading resumes at any position", with((*sourceTrial[T]).anyPosition)},
		{"closing disturbs no other reader", with((*sourceTrial[T]).closing)},
		{"a job survives restarts", with((*sourceTrial[T]).restarts)},
	}
}

type sourceTrial[T any] struct {
	trial[T]
	source stream.Source[T]
	want   bag
	// splits is what the first reading found, which all others must match.
	splits       []*split
	incarnations uint64
}

type split struct {
	stream.Split
	start   stop
	entries []entry
	// resumed says that only the split's owner need list it.
	resumed bool
}

// An entry is a record, good or bad, with all that a replay compares.
type entry struct {
	offset   int64
	key      string
	rejected bool
	// witnessed is the hash of the raw bytes up to and with this record.
	witnessed uint64
}

// readAll reads all splits in turn, a record at a time, as one task would.
func (s *sourceTrial[T]) readAll(records int) {
	r := s.open(0, 1)
	var cursors []*cursor[T]
	got := bag{}
	for count, first := 0, true; ; first = false {
		for _, found := range r.list() {
			sp := &split{Split: found}
			_, sp.resumed = r.starts[found.Name]
			if first || sp.resumed {
				sp.start.position = bytes.Clone(found.Start)
			}
			s.splits, cursors = append(s.splits, sp), append(cursors, r.openSplit(sp, sp.start))
		}
		idle, ended := true, r.final
		for _, c := range cursors {
			if c.ended {
				continue
			}
			for _, e := range c.read(1, false) {
				c.split.entries, idle = append(c.split.entries, e), false
				if e.rejected {
					continue
				}
				got[e.key]++
				if got[e.key] > s.want[e.key] {
					s.Fatalf("split %q gives a record that is not wanted, or too often: %s", c.split.Name, s.describe(e.key))
				}
				count++
			}
			ended = ended && c.ended
		}
		if ended || idle && s.unbounded && count == records {
			break
		}
		if idle && count == records {
			r.wait("the source has given all its records but does not end; is it Unbounded?")
		} else if idle {
			r.wait("records are missing: " + s.surplus(s.want, got))
		}
	}
	if missing := s.surplus(s.want, got); missing != "" {
		s.Fatalf("the source has ended, but records are missing: %s", missing)
	}
	r.close(cursors...)
	for _, sp := range s.splits {
		seen := map[int64]bool{}
		for _, e := range sp.entries {
			if seen[e.offset] {
				s.Fatalf("split %q gives the offset %d to two records", sp.Name, e.offset)
			}
			seen[e.offset] = true
		}
	}
}

func (s *sourceTrial[T]) stableSplits() {
	const parallelism = 3
	for subtask := range parallelism {
		r, want := s.open(subtask, parallelism), map[string]int{}
		for _, sp := range s.splits {
			if !sp.resumed || r.instance.Owns(sp.Slot) {
				want[sp.Name] = sp.Slot
			}
		}
		for r.list(); !r.final && len(r.slots) < len(want); r.list() {
			r.wait("a task does not list all the splits")
		}
		if !maps.Equal(want, r.slots) {
			s.Fatalf("tasks disagree on the splits and their slots: one of 1 has %v, but subtask %d of %d has %v", want, subtask, parallelism, r.slots)
		}
		var cursors []*cursor[T]
		for _, sp := range s.splits {
			if r.instance.Owns(sp.Slot) {
				c := r.openSplit(sp, sp.start)
				c.finish(func() int { return fullBatch }, false)
				cursors = append(cursors, c)
			}
		}
		r.close(cursors...)
	}
}

func (s *sourceTrial[T]) anyBatches() {
	for _, size := range []int{2, 7, fullBatch} {
		for _, replay := range []bool{false, true} {
			r := s.open(0, 1)
			for _, sp := range s.splits {
				c := r.openSplit(sp, sp.start)
				c.finish(func() int { return size }, replay)
				c.close()
			}
			r.close()
		}
	}
}

// anyPosition resumes from a sample of positions, and again from positions that the
// resumed readers report. Each time the Reader is new, and has not listed.
func (s *sourceTrial[T]) anyPosition() {
	const samples = 4
	random := rand.New(rand.NewPCG(1, 2))
	resume := func(sp *split, from stop, most int) []stop {
		r := s.open(0, 1)
		c := r.openSplit(sp, from)
		stops := c.finish(func() int { return 1 + random.IntN(most) }, false)
		r.close(c)
		return stops
	}
	for _, sp := range s.splits {
		stops := resume(sp, sp.start, 1)
		last := len(stops) - 1
		picks := []int{0, min(1, last), max(last-1, 0), last}
		for range samples {
			picks = append(picks, random.IntN(len(stops)))
		}
		slices.Sort(picks)
		for i, pick := range slices.Compact(picks) {
			if later := resume(sp, stops[pick], 20); i%2 == 0 {
				resume(sp, later[len(later)/2], fullBatch)
			}
		}
	}
}

// closing has readers closed unused and half way, as failing tasks do, while a
// successor reads the same splits.
func (s *sourceTrial[T]) closing() {
	s.open(0, 1).close()
	old, successor := s.open(0, 1), s.open(0, 1)
	var abandoned, cursors []*cursor[T]
	for _, sp := range s.splits {
		old.openSplit(sp, sp.start).close()
		abandoned, cursors = append(abandoned, old.openSplit(sp, sp.start)), append(cursors, successor.openSplit(sp, sp.start))
	}
	for _, c := range slices.Concat(abandoned, cursors) {
		c.advance(1, false)
	}
	old.close(abandoned...)
	for _, c := range cursors {
		c.finish(func() int { return fullBatch }, false)
		c.close()
	}
	successor.close()
}

// restarts fails the job's tasks after some output is visible, which makes them read
// again exactly the batches in their journals. A checkpoint would empty the journals and
// leave nothing to replay, so none is due before the failures.
func (s *sourceTrial[T]) restarts() {
	var (
		mu    sync.Mutex
		got   = bag{}
		calls int
	)
	total := 0
	for _, n := range s.want {
		total += n
	}
	job := stream.NewJob(jobName)
	stream.From(job, stepName, s.source).To("records", host.Callback(func(_ context.Context, _ string, record T) error {
		mu.Lock()
		defer mu.Unlock()
		calls++
		if calls == total/3+1 || calls == total+1 {
			return errInjected
		}
		got[s.key(&record)]++
		return nil
	})).CommitImmediately()
	job.DeadLetters("rejected", host.Callback(func(context.Context, string, stream.DeadLetter) error { return nil }))
	// The end of all input brings a checkpoint too.
	empty := new(numbers)
	stream.From(job, "empty", empty).To("nothing", host.Callback(func(context.Context, string, int) error { return nil }))
	look := func() bag {
		mu.Lock()
		defer mu.Unlock()
		return maps.Clone(got)
	}
	cfg := s.config(2)
	cfg.CheckpointInterval = time.Hour
	r := s.start(job, cfg)
	s.await("after restarts", s.want, r.ended, look)
	empty.ended.Store(true)
	if s.unbounded {
		s.must("a checkpoint", func() error { return r.Savepoint(context.Background(), s.TempDir()) })
		s.must("closing the engine", r.Close)
	} else {
		s.must("the job", r.Wait)
	}
	s.await("at the end of the job", s.want, nil, look)
}
