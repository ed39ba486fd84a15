package stream_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise"
	"github.com/reprise-stream/reprise/reprisetest"
	"github.com/reprise-stream/reprise/stream"
)

// A picky is a target that refuses the multiples of 7, but only when they are written.
type picky struct {
	mu       sync.Mutex
	rows     []int
	marks    map[string]stream.Mark
	refusals map[string][]stream.Refusal
	// failEvery makes some writes fail after they have taken effect.
	failEvery, writes int
}

func newPicky() *picky {
	return &picky{marks: map[string]stream.Mark{}, refusals: map[string][]stream.Refusal{}}
}

func (p *picky) Open(context.Context, stream.Instance) (stream.Writer[int], error) {
	return stream.Appending(p), nil
}

func (p *picky) Encode(dst []byte, n *int, _ time.Time) ([]byte, error) {
	return strconv.AppendInt(dst, int64(*n), 10), nil
}

func (p *picky) Claim(lane string) (stream.Mark, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	mark := p.marks[lane]
	p.marks[lane] = mark
	return mark, nil
}

func (p *picky) Reclaim(lane string) (stream.Mark, bool, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	mark, found := p.marks[lane]
	return mark, found, nil
}

func (p *picky) Append(tranche stream.Tranche) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.marks[tranche.Lane] != tranche.Previous {
		return errors.New("another task has written to the lane")
	}
	var rows []int
	refusals := slices.DeleteFunc(slices.Clone(p.refusals[tranche.Lane]), func(r stream.Refusal) bool { return r.Position < tranche.Reported })
	for i, record := range tranche.Records {
		switch n, _ := strconv.Atoi(string(record)); {
		case n%7 != 0:
			rows = append(rows, n)
		case tranche.SkipRefused:
			refusals = append(refusals, stream.Refusal{Position: tranche.Position(i), Record: string(record), Cause: "no sevens"})
		default:
			return stream.Permanent(fmt.Errorf("%d is refused", n))
		}
	}
	p.rows, p.refusals[tranche.Lane], p.marks[tranche.Lane] = append(p.rows, rows...), refusals, tranche.Mark
	p.writes++
	if p.failEvery > 0 && p.writes%p.failEvery == 0 {
		return errors.New("the answer was lost")
	}
	return nil
}

func (p *picky) Refusals(lane string, from uint64) ([]stream.Refusal, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(p.refusals[lane]), func(r stream.Refusal) bool { return r.Position < from }), nil
}

func (*picky) Close() error { return nil }

func (p *picky) assertEachOnce(t *testing.T, count int, letters []string) {
	t.Helper()
	var rows []int
	var refused []string
	for n := 1; n <= count; n++ {
		if n%7 != 0 {
			rows = append(rows, n)
		} else {
			refused = append(refused, fmt.Sprint("out: no sevens: ", n))
		}
	}
	assert.Equal(t, rows, slices.Sorted(slices.Values(p.rows)))
	assert.ElementsMatch(t, refused, letters)
}

func TestARefusedRecordIsOneDeadLetterThroughCrashes(t *testing.T) {
	for seed := range uint64(40) {
		d := reprisetest.New(t, reprisetest.Parallelism(2), reprisetest.Seed(seed), reprisetest.Faults())
		target, in, dead := newPicky(), reprisetest.NewInput[int](d), reprisetest.NewOutput[stream.DeadLetter](d)
		job := stream.NewJob("picky")
		stream.From(job, "in", in).Rebalance().To("out", target)
		job.DeadLetters("dead", dead)
		d.Start(job)
		for n := 1; n <= 70; n++ {
			in.Send(n)
			if n%9 == 0 {
				d.Checkpoint()
			}
		}
		d.Finish()
		var letters []string
		for _, letter := range dead.Committed() {
			letters = append(letters, letterText(&letter))
		}
		target.assertEachOnce(t, 70, letters)
		for _, stored := range target.refusals {
			assert.Less(t, len(stored), 4, "the target must be told to forget")
		}
	}
}

func letterText(l *stream.DeadLetter) string { return l.Step + ": " + l.Cause + ": " + l.Record }

// A refusalSink writes dead letters to a world.
type refusalSink struct{ *world }

type refusalWriter struct{ stream.Writer[string] }

func (s refusalSink) Open(ctx context.Context, instance stream.Instance) (stream.Writer[stream.DeadLetter], error) {
	writer, err := worldSink(s).Open(ctx, instance)
	return refusalWriter{writer}, err
}

func (w refusalWriter) Write(letter *stream.DeadLetter, at time.Time) error {
	return w.Writer.Write(new(letterText(letter)), at)
}

// pickyJob writes the numbers that a world has as texts.
func pickyJob(w *world, target *picky, letters bool) *stream.Job {
	job := stream.NewJob("picky")
	stream.Map(stream.From(job, "in", worldSource{w}), func(n note) int {
		number, _ := strconv.Atoi(n.Text)
		return number
	}).To("out", target)
	if letters {
		job.DeadLetters("dead", refusalSink{w}).CommitAtCheckpoints()
	}
	return job
}

func (w *world) addNumbers(first, last int) {
	for n := first; n <= last; n++ {
		w.add(n%len(w.splits), note{Text: strconv.Itoa(n)})
	}
}

func inBothModes(t *testing.T, test func(*testing.T, reprise.Config)) {
	for _, mode := range []reprise.SinkCommit{reprise.CommitAtCheckpoints, reprise.CommitImmediately} {
		t.Run(string(mode), func(t *testing.T) {
			cfg := engineConfig(2, time.Hour)
			cfg.SinkCommit, cfg.StateDir = mode, t.TempDir()
			test(t, cfg)
		})
	}
}

func TestARefusalOutlastsALostAnswerAndTheEndOfInput(t *testing.T) {
	inBothModes(t, func(t *testing.T, cfg reprise.Config) {
		w, target := newWorld(2), newPicky()
		target.failEvery, cfg.RestartLimit = 1, 1000
		w.addNumbers(1, 1000)
		w.end()
		require.NoError(t, startEngine(t, pickyJob(w, target, true), cfg).Wait())
		target.assertEachOnce(t, 1000, w.committed())
	})
}

func TestDeadLettersCureARefusedRecordThatACheckpointHolds(t *testing.T) {
	w, target, cfg := newWorld(2), newPicky(), engineConfig(2, time.Hour)
	cfg.StateDir = t.TempDir()
	w.addNumbers(1, 100)
	w.end()
	failed := startEngine(t, pickyJob(w, target, false), cfg)
	require.ErrorContains(t, failed.Wait(), "is refused")
	require.NoError(t, failed.Close())

	cfg.Parallelism = 1
	require.NoError(t, startEngine(t, pickyJob(w, target, true), cfg).Wait())
	target.assertEachOnce(t, 100, w.committed())
}

func TestWhatTheCommitOfAStopRefusesIsADeadLetterAfterTheRestore(t *testing.T) {
	inBothModes(t, func(t *testing.T, cfg reprise.Config) {
		w, target, savepoint := newWorld(2), newPicky(), t.TempDir()
		w.addNumbers(1, 100)
		first := startEngine(t, pickyJob(w, target, true), cfg)
		waitUntil(t, func() bool { return first.Status().Records == 100 })
		require.NoError(t, first.Stop(t.Context(), savepoint))
		require.NoError(t, first.Close())
		assert.Len(t, target.rows, 86)

		w.addNumbers(101, 200)
		w.end()
		cfg.Restore, cfg.Parallelism = savepoint, 3
		require.NoError(t, startEngine(t, pickyJob(w, target, true), cfg).Wait())
		target.assertEachOnce(t, 200, w.committed())
	})
}

func TestALostMarkIsDoubtEvenIfTheCheckpointHoldsAllOutput(t *testing.T) {
	w, target, cfg := newWorld(1), newPicky(), engineConfig(1, time.Hour)
	cfg.StateDir = t.TempDir()
	w.addNumbers(1, 3)
	w.end()
	target.failEvery, cfg.RestartLimit = 1, 0
	first := startEngine(t, pickyJob(w, target, false), cfg)
	require.ErrorContains(t, first.Wait(), "the answer was lost")
	require.NoError(t, first.Close())
	require.Equal(t, []int{1, 2, 3}, target.rows)

	clear(target.marks)
	target.failEvery = 0
	for range 2 { // A restart does not clear it.
		again := startEngine(t, pickyJob(w, target, false), cfg)
		require.ErrorContains(t, again.Wait(), "has lost the mark of the output picky/out/")
		require.NoError(t, again.Close())
		require.Equal(t, []int{1, 2, 3}, target.rows)
	}
	require.NoError(t, cfg.Set("sink.in-doubt", "continue"))
	require.NoError(t, startEngine(t, pickyJob(w, target, false), cfg).Wait())
	assert.Equal(t, []int{1, 2, 3, 1, 2, 3}, target.rows, "what is in doubt may repeat, but is not dropped")
}
