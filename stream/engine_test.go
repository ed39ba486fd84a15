package stream_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise"
	"github.com/reprise-stream/reprise/stream"
)

// engineDeadline only turns a hang into a failure.
const engineDeadline = 30 * time.Second

func engineConfig(tasks int, checkpointEvery time.Duration) reprise.Config {
	cfg := reprise.DefaultConfig()
	cfg.Parallelism, cfg.CheckpointInterval = tasks, checkpointEvery
	cfg.Memory, cfg.RestartBackoff = 8<<20, time.Millisecond
	cfg.TemporaryState = true
	return cfg
}

func (w *world) job(build func(notes) lines) *stream.Job {
	job := stream.NewJob("test")
	build(stream.From(job, "in", worldSource{w})).To("out", worldSink{w})
	return job
}

func startEngine(t *testing.T, job *stream.Job, cfg reprise.Config) *reprise.Execution {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), engineDeadline)
	t.Cleanup(cancel)
	engine, err := reprise.Start(ctx, job, cfg)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, engine.Close()) })
	return engine
}

func waitUntil(t *testing.T, condition func() bool) {
	t.Helper()
	require.Eventually(t, condition, engineDeadline, time.Millisecond)
}

func (w *world) waitForWrites(t *testing.T, count int) {
	t.Helper()
	waitUntil(t, func() bool { return len(w.writes()) >= count })
}

func texts(s notes) lines { return stream.Map(s, noteText) }

// failAt returns trouble that strikes the nth of the calls with a prefix.
func failAt(prefix string, nth int64, err error) func(string) error {
	var calls atomic.Int64
	return func(call string) error {
		if strings.HasPrefix(call, prefix) && calls.Add(1) == nth {
			return err
		}
		return nil
	}
}

// chainedDraws emits "text key previous drawn", so that the lines of a key form a
// chain only if no replay has drawn another number.
func chainedDraws(s notes) lines {
	last := stream.NewValueState[string]("last")
	return stream.Process(byNoteKey(s), "draw", func(c *noteContext, n note) error {
		previous, _ := last.Get(c)
		drawn := fmt.Sprint(c.Rand().Uint64(), "@", c.Now().UnixNano())
		last.Set(c, drawn)
		return emitf(c, "%s %s %s %s", n.Text, n.Key, previous, drawn)
	}, last)
}

func TestAConnectorsFailureRestartsOnlyItsTask(t *testing.T) {
	const records = 400
	calls := map[string]int64{
		"Source.Open": 1, "Splits": 1, "OpenSplit": 1, "Read": 9,
		"Sink.Open": 1, "Discard": 1, "Write": 150, "Prepare": 1, "Persist": 1, "Commit": 1, "Commit's answer": 1,
	}
	for call, nth := range calls {
		for _, tasks := range []int{1, 3} {
			t.Run(fmt.Sprint(call, " ", tasks), func(t *testing.T) {
				w := newWorld(2)
				w.trouble = failAt(call, nth, errBusy)
				for i := range records {
					w.add(i%2, note{Key: strconv.Itoa(i % 10), Text: strconv.Itoa(i)})
				}
				w.end()
				engine := startEngine(t, w.job(chainedDraws), engineConfig(tasks, 5*time.Millisecond))
				require.NoError(t, engine.Wait())

				seen, last := map[string]bool{}, map[string]string{}
				for _, line := range w.committed() {
					fields := strings.Split(line, " ")
					require.False(t, seen[fields[0]], "%s is repeated", fields[0])
					require.Equal(t, last[fields[1]], fields[2])
					seen[fields[0]], last[fields[1]] = true, fields[3]
				}
				assert.Len(t, seen, records)
				assert.Zero(t, w.open, "connections left open")
				recoveries := engine.Status().Recoveries
				require.Len(t, recoveries, 1)
				assert.False(t, recoveries[0].Global)
				assert.Equal(t, 1, recoveries[0].Tasks)
				assert.Contains(t, recoveries[0].Cause, "busy")
			})
		}
	}
}

func TestRestartsBackOffUpToTheLimit(t *testing.T) {
	for _, failing := range []string{"Source.Open", "Read", "Write a", "Persist", "Commit"} {
		t.Run(failing, func(t *testing.T) {
			w := newWorld(1)
			var failures []time.Time
			w.trouble = func(call string) error {
				if call != failing {
					return nil
				}
				w.locked(func() { failures = append(failures, time.Now()) })
				return errBusy
			}
			w.addTexts("a")
			w.end()
			cfg := engineConfig(1, time.Hour)
			cfg.RestartLimit, cfg.RestartBackoff = 3, 5*time.Millisecond
			err := startEngine(t, w.job(texts), cfg).Wait()
			require.ErrorContains(t, err, "restart.limit")
			assert.ErrorIs(t, err, errBusy)
			require.Len(t, failures, 1+cfg.RestartLimit)
			for i := range cfg.RestartLimit {
				assert.GreaterOrEqual(t, failures[i+1].Sub(failures[i]), cfg.RestartBackoff<<i)
			}
			assert.Empty(t, w.committed())
			assert.Zero(t, w.open)
		})
	}
}

func TestAConnectorsPanicOrPermanentErrorEndsTheJob(t *testing.T) {
	steps := map[string]string{
		"Source.Open": "in", "Splits": "in", "OpenSplit": "in", "Read": "in",
		"Sink.Open": "out", "Discard": "out", "Write a": "out", "Prepare": "out", "Persist": "out", "Commit": "out",
	}
	for failing, step := range steps {
		for _, panics := range []bool{false, true} {
			w := newWorld(1)
			w.trouble = func(call string) error {
				if call != failing {
					return nil
				} else if panics {
					panic(errBad)
				}
				return stream.Permanent(errBad)
			}
			w.addTexts("a")
			w.end()
			engine := startEngine(t, w.job(texts), engineConfig(1, time.Hour))
			err := engine.Wait()
			assert.ErrorIs(t, err, errBad, failing)
			assert.ErrorContains(t, err, fmt.Sprintf("step %q", step), failing)
			assert.Empty(t, engine.Status().Recoveries, failing)
			assert.Zero(t, w.open, failing)
		}
	}
}

func TestNoPanicReachesTheHost(t *testing.T) {
	for name, build := range failingSteps() {
		w := newWorld(1)
		w.addTexts("a", "bad", "b")
		w.end()
		err := startEngine(t, w.job(build), engineConfig(2, time.Hour)).Wait()
		assert.ErrorIs(t, err, errBad, name)
		assert.Regexp(t, `step ".*" .*on record .*"bad"`, err, name)
		assert.Empty(t, w.committed(), name)
	}
}

func TestAFunctionThatEndsItsGoroutineEndsTheJob(t *testing.T) {
	steps := map[string]func(notes) lines{
		"map": func(s notes) lines { return stream.Map(s, func(note) string { runtime.Goexit(); return "" }) },
		"call": func(s notes) lines {
			return stream.Call(s, "call", func(context.Context, note) (string, error) { runtime.Goexit(); return "", nil })
		},
	}
	for name, build := range steps {
		w := newWorld(1)
		w.addTexts("a")
		w.end()
		assert.ErrorContains(t, startEngine(t, w.job(build), engineConfig(1, time.Hour)).Wait(), "goroutine", name)
		assert.Zero(t, w.open, name)
	}
}

// letterSink writes the causes of dead letters to a world.
type letterSink struct{ *world }

func (s letterSink) Open(context.Context, stream.Instance) (stream.Writer[stream.DeadLetter], error) {
	return letterWriter{&worldWriter{world: s.world}}, nil
}

type letterWriter struct{ *worldWriter }

func (w letterWriter) Write(letter *stream.DeadLetter, at time.Time) error {
	return w.worldWriter.Write(&letter.Cause, at)
}

func TestDeadLettersAreCommittedOnceAcrossARestart(t *testing.T) {
	w, dead := newWorld(1), newWorld(0)
	hiccup := failAt("Write last", 1, errBusy)
	w.trouble = func(call string) error {
		if call == "Write unwritable" {
			return stream.Reject(errors.New("no such column"))
		}
		return hiccup(call)
	}
	job := w.job(func(s notes) lines { return stream.Map(s, panicOnBad) })
	job.DeadLetters("dead", letterSink{dead})
	w.addTexts("a", "bad", "unwritable")
	engine := startEngine(t, job, engineConfig(1, time.Hour))
	dead.waitForWrites(t, 2)
	w.addTexts("last")
	w.end()
	require.NoError(t, engine.Wait())
	assert.Equal(t, []string{"a", "last"}, w.committed())
	assert.Equal(t, []string{"panic: it is bad", "no such column"}, dead.committed())
	assert.EqualValues(t, 2, engine.Status().Counters["dead-letters"])
	assert.Len(t, engine.Status().Recoveries, 1)
}

func TestBackpressureIsNotIdleness(t *testing.T) {
	const idleAfter, records = 30 * time.Millisecond, 3000
	w := newWorld(2)
	var blocked atomic.Bool
	var read, readWhileBlocked atomic.Int64
	w.trouble = func(call string) error {
		if strings.HasPrefix(call, "Write") && !blocked.Swap(true) {
			time.Sleep(3 * idleAfter)
			readWhileBlocked.Store(read.Load())
		}
		return nil
	}
	// One split runs far ahead in event time, so the other is late if it goes idle.
	padding := strings.Repeat("x", 200)
	for i := range int64(records) {
		w.add(0, note{Second: 100 * i, Text: padding})
		w.add(1, note{Second: i, Text: padding})
	}
	w.end()
	cfg := engineConfig(2, time.Hour)
	cfg.BufferSize = 1 << 10
	require.NoError(t, startEngine(t, w.job(func(s notes) lines {
		timed := s.EventTime(noteTime, 0, stream.IdleAfter(idleAfter)).Filter(func(note) bool { read.Add(1); return true })
		return stream.Process(byNoteKey(timed), "check",
			func(c *noteContext, _ note) error { return emitf(c, "late=%v", c.Time().Before(c.Watermark())) })
	}), cfg).Wait())
	assert.Len(t, w.committed(), 2*records)
	assert.Less(t, readWhileBlocked.Load(), int64(records), "the sink holds both splits back")
	assert.Equal(t, []string{"late=false"}, slices.Compact(w.committed()))
}

func TestIdleSplitsAndReadersLetAWindowClose(t *testing.T) {
	w := newWorld(2)
	w.add(0, notesAt(1, 2, 15)...)
	startEngine(t, w.job(func(s notes) lines {
		return countByTens(s.EventTime(noteTime, 0, stream.IdleAfter(10*time.Millisecond)))
	}), engineConfig(4, 5*time.Millisecond))
	waitUntil(t, func() bool { return len(w.committed()) > 0 })
	assert.Equal(t, []string{"0:2"}, w.committed())
}

func TestAlignedSplitsInSeveralTasksAllGetRead(t *testing.T) {
	const records, drift, step, batch = 2000, 50, 4, 16
	w := newWorld(2)
	for i := range int64(records) {
		w.add(0, note{Key: "fast", Second: step * i})
		w.add(1, note{Key: "slow", Second: i})
	}
	w.end()
	var slow, lead atomic.Int64
	require.NoError(t, startEngine(t, w.job(func(s notes) lines {
		return stream.Map(s.EventTime(noteTime, 0, stream.MaxDrift(drift*time.Second)), func(n note) string {
			if n.Key == "slow" {
				slow.Store(n.Second)
			} else if behind := slow.Load(); behind < records-1 {
				lead.Store(max(lead.Load(), n.Second-behind))
			}
			return n.Key
		})
	}), engineConfig(3, 5*time.Millisecond)).Wait())
	assert.Len(t, w.committed(), 2*records)
	assert.LessOrEqual(t, lead.Load(), int64(drift+batch*step))
}

// allocationsInSteps counts what tasks have allocated. It leaves out the engine's
// periodic reports, whose number depends on how long a run takes.
func allocationsInSteps() (objects int64) {
	runtime.GC()
	runtime.GC() // the profile lags by a cycle
	size, _ := runtime.MemProfile(nil, true)
	sites := make([]runtime.MemProfileRecord, 2*size+1000)
	size, _ = runtime.MemProfile(sites, true)
	for _, site := range sites[:size] {
		if slices.ContainsFunc(site.Stack(), func(pc uintptr) bool {
			name := runtime.FuncForPC(pc).Name()
			return strings.Contains(name, "task.(*Task).Step") || strings.Contains(name, "reprise/internal/operator.")
		}) {
			objects += site.AllocObjects
		}
	}
	return objects
}

func TestTheEngineDoesNotAllocateForEachRecord(t *testing.T) {
	const records = 100_000
	w := newWorld(2)
	for i := range int64(records) {
		w.add(int(i%2), note{Second: i})
	}
	count := stream.NewValueState[int]("count")
	engine := startEngine(t, w.job(func(s notes) lines {
		keyed := stream.KeyBy(s.EventTime(noteTime, 0), func(n note) int64 { return n.Second % 100 })
		return stream.Process(keyed, "count", func(c *stream.Context[int64, string], _ note) error {
			seen, _ := count.Get(c)
			count.Set(c, seen+1)
			if seen+1 == 2*records/100 {
				c.Emit("done")
			}
			return nil
		}, count)
	}), engineConfig(2, time.Hour))
	waitUntil(t, func() bool { return engine.Status().Records == records })

	defer func(rate int) { runtime.MemProfileRate = rate }(runtime.MemProfileRate)
	runtime.MemProfileRate = 1
	before := allocationsInSteps()
	w.publish(func() {
		for i, split := range w.splits {
			w.splits[i] = append(split, split...)
		}
		w.ended = true
	})
	require.NoError(t, engine.Wait())
	assert.Len(t, w.committed(), 100)
	// Fewer than one for a hundred records, but not none: the last checkpoint makes some.
	allocated := allocationsInSteps() - before
	assert.Positive(t, allocated)
	assert.Less(t, allocated, int64(records/100))
}
