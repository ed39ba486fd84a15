package stream_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/reprisetest"
	"github.com/reprise-stream/reprise/stream"
)

var (
	errBusy    = errors.New("busy")
	errUnknown = errors.New("unknown card")
)

// slowForAMinute answers with a note's text. For the text "slow" it fails at first, so
// that with Retries the call stays under way.
func slowForAMinute(r *trial) func(context.Context, note) (string, error) {
	until := r.Now().Add(time.Minute)
	return func(_ context.Context, n note) (string, error) {
		if n.Text == "slow" && r.Now().Before(until) {
			return "", errBusy
		}
		return n.Text, nil
	}
}

func patiently() stream.CallOption { return stream.Retries(100, time.Second) }

func TestAReplayTakesResultsFromTheLog(t *testing.T) {
	r, calls := newTrial(t), 0
	r.start(func(s notes) lines {
		return stream.Call(s, "call", func(context.Context, note) (string, error) {
			calls++
			return fmt.Sprint(calls), nil
		})
	})
	r.sendTexts("", "")
	r.Crash()
	r.sendTexts("")
	r.expect("1", "2", "3")
}

func TestOrderedResultsWaitForASlowCall(t *testing.T) {
	whateverHappens(t, func(r *trial) {
		r.start(func(s notes) lines { return stream.Call(s, "call", slowForAMinute(r), patiently()) })
		r.sendTexts("a", "slow", "b")
		r.expect("a")
		r.finish()
		r.expect("slow", "b")
	})
}

func TestUnorderedResultsPassASlowCallButTheWatermarkDoesNot(t *testing.T) {
	whateverHappens(t, func(r *trial) {
		r.start(func(s notes) lines {
			results := stream.Call(marked(s), "call", slowForAMinute(r), patiently(), stream.Unordered())
			return stream.Union(results, alarms(stream.Map(results, func(text string) note { return note{Key: text} })))
		})
		r.send(note{Second: 1, Text: "slow"}, note{Second: 2, Text: "fast"})
		r.watermark(10)
		r.expect("fast")
		r.wait(time.Hour)
		r.expectAnyOrder("slow", "slow@1", "fast@2")
	})
}

func TestATaskWithCallsUnderWayIsNotIdle(t *testing.T) {
	whateverFails(t, func(r *trial) {
		r.useSplits(2)
		r.start(func(s notes) lines {
			slow := slowForAMinute(r)
			timed := s.Parallelism(2).EventTime(noteTime, 0, stream.IdleAfter(time.Second))
			return countByTens(stream.Call(timed, "call", func(ctx context.Context, n note) (note, error) {
				_, err := slow(ctx, n)
				return n, err
			}, patiently()))
		})
		r.send(note{Key: "k", Second: 1, Text: "slow"}, note{Key: "k", Second: 50})
		r.sendTo(1, 51)
		r.wait(time.Hour)
		r.expect("0:1")
	})
}

func TestRetriesBackOffAndThenGiveUp(t *testing.T) {
	attempts := func(failure error) (seconds []int) {
		r := newTrial(t, reprisetest.MayFail())
		start := r.Now()
		r.start(func(s notes) lines {
			return stream.Call(s, "call", func(context.Context, note) (string, error) {
				seconds = append(seconds, int(r.Now().Sub(start).Seconds()))
				if failure == nil {
					panic(errBusy)
				}
				return "", failure
			}, stream.Retries(5, 10*time.Second))
		})
		r.sendTexts("x")
		r.Finish()
		assert.ErrorIs(t, r.Err(), errBusy)
		assert.ErrorContains(t, r.Err(), `step "call" at in/0:1 on record {Key:"k" Second:0 Text:"x"}`)
		return seconds
	}
	assert.Equal(t, []int{0, 10, 30, 70, 130, 190}, attempts(errBusy))
	assert.Equal(t, []int{0}, attempts(stream.Permanent(errBusy)))
	assert.Equal(t, []int{0}, attempts(nil))
}

// A statusError matches errUnknown without wrapping it.
type statusError int

func (e statusError) Error() string { return fmt.Sprint("status ", int(e)) }

func (e statusError) Is(target error) bool { return e == 404 && target == errUnknown }

func failAsTold(_ context.Context, n note) (string, error) {
	return "", map[string]error{
		"wrapped": fmt.Errorf("asking: %w", errBusy),
		"joined":  errors.Join(errBusy, errUnknown),
		"matched": statusError(404),
		"system":  &fs.PathError{Op: "open", Path: "x", Err: syscall.ENOENT},
		"other":   statusError(500),
	}[n.Text]
}

func classify(_ note, err error) (string, error) {
	var matches []string
	for _, target := range []error{errBusy, errUnknown, fs.ErrNotExist, statusError(404)} {
		if errors.Is(err, target) {
			matches = append(matches, target.Error())
		}
	}
	return strings.Join(matches, ","), nil
}

func TestLoggedErrorsMatchWhatTheOriginalsMatched(t *testing.T) {
	steps := map[string]func(notes) lines{
		"Call": func(s notes) lines {
			return stream.Call(s, "call", failAsTold, stream.Fallback(classify), stream.MatchErrors(errUnknown))
		},
		"LoggedCall": func(s notes) lines {
			call := stream.NewLoggedCall(failAsTold, stream.MatchErrors(errUnknown))
			return stream.Process(byNoteKey(s), "step", func(c *noteContext, n note) error {
				_, err := call.Do(c, n)
				line, _ := classify(n, err)
				return emitf(c, "%s", line)
			}, call)
		},
	}
	for name, build := range steps {
		t.Run(name, func(t *testing.T) {
			whateverFails(t, func(r *trial) {
				r.start(build)
				r.sendTexts("wrapped", "joined", "matched", "system", "other")
				r.expect("busy", "busy,unknown card", "unknown card,status 404", "file does not exist", "")
			})
		})
	}
}

func TestALoggedCallIsNotMadeAgainInAReplay(t *testing.T) {
	r, calls := newTrial(t), 0
	call := stream.NewLoggedCall(func(_ context.Context, by int) (int, error) { calls += by; return calls, nil })
	r.start(func(s notes) lines {
		return stream.Process(byNoteKey(s), "step", func(c *noteContext, _ note) error {
			first, _ := call.Do(c, 1)
			second, _ := call.Do(c, 10)
			return emitf(c, "%d %d", first, second)
		}, call)
	})
	r.sendTexts("")
	r.Crash()
	r.sendTexts("")
	r.expect("1 11", "12 22")
}

func TestALoggedCallMayNotDrawRandomNumbers(t *testing.T) {
	r := newTrial(t, reprisetest.MayFail())
	call := stream.NewLoggedCall(func(_ context.Context, c *noteContext) (int, error) { return c.Rand().Int(), nil })
	r.start(func(s notes) lines {
		return stream.Process(byNoteKey(s), "step", func(c *noteContext, _ note) error {
			_, err := call.Do(c, c)
			return err
		}, call)
	})
	r.sendTexts("")
	assert.ErrorContains(t, r.Err(), "a logged call must not use Rand")
}

func TestARecordHasOneIdempotencyKeyOfItsOwn(t *testing.T) {
	whateverHappens(t, func(r *trial) {
		r.useSplits(2)
		keys, slow := map[string]string{}, slowForAMinute(r)
		r.start(func(s notes) lines {
			twins := stream.FlatMap(s, func(n note, emit func(note)) {
				emit(note{Key: n.Key + "1", Text: n.Text})
				emit(note{Key: n.Key + "2", Text: n.Text})
			})
			return stream.Call(twins, "call", func(ctx context.Context, n note) (string, error) {
				key, _ := stream.IdempotencyKey(ctx)
				assert.Regexp(r.t, "^[0-9a-f]{32}$", key)
				keys[key] = n.Key
				return slow(ctx, n)
			}, patiently())
		})
		r.send(note{Key: "a", Text: "slow"}, note{Key: "b"}, note{Key: "c"})
		r.finish()
		require.Equal(r.t, []string{"a1", "a2", "b1", "b2", "c1", "c2"}, slices.Sorted(maps.Values(keys)))
	})
}

func TestAfterAShuffleOnlyTheRecordGivesAnIdempotencyKey(t *testing.T) {
	answer := func(ctx context.Context, _ note) (string, error) {
		key, ok := stream.IdempotencyKey(ctx)
		return fmt.Sprintf("%q %v", key, ok), ctx.Err()
	}
	whateverHappens(t, func(r *trial) {
		r.start(func(s notes) lines {
			once := stream.Deduplicate(byNoteKey(s), "once")
			return stream.Union(stream.Call(once, "bare", answer), stream.Call(once, "keyed", answer, stream.IdempotencyKeyOf(noteText)))
		})
		r.sendTexts("order-7")
		r.expectAnyOrder(`"" false`, `"order-7" true`)
	})
}

func TestAFullCallStopsItsSource(t *testing.T) {
	r, read := newTrial(t), 0
	r.start(func(s notes) lines {
		counted := s.Filter(func(note) bool { read++; return true })
		return stream.Call(counted, "call", slowForAMinute(r), patiently(), stream.Concurrency(2))
	})
	r.sendTexts("slow", "1", "2", "3", "4", "5")
	assert.Equal(t, 4, read)
	r.Checkpoint()
	r.finish()
	r.expect("slow", "1", "2", "3", "4", "5")
}

func TestAResultOverTheLimitFailsItsRecord(t *testing.T) {
	r := newTrial(t, reprisetest.MayFail())
	r.start(func(s notes) lines {
		return stream.Call(s, "call", func(context.Context, note) (string, error) { return strings.Repeat("x", 16<<20), nil })
	})
	r.sendTexts("")
	assert.ErrorContains(t, r.Err(), "over the limit of 16777216")
}
