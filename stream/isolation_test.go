package stream_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/reprisetest"
	"github.com/reprise-stream/reprise/stream"
)

// A ledger's callbacks have every kind of effect, and then fail on an amount of 1000.
type ledgerJob struct {
	d        *reprisetest.Driver
	in       *reprisetest.Input[int]
	out      *reprisetest.Output[[]int]
	side     *reprisetest.Output[[]int]
	letters  *reprisetest.Output[stream.DeadLetter]
	balance  *stream.ValueState[int]
	history  *stream.ListState[int]
	byAmount *stream.MapState[int, int]
}

type ledgerContext = stream.Context[bool, []int]

func startLedger(t *testing.T, fail func() error, options ...reprisetest.Option) *ledgerJob {
	d := reprisetest.New(t, options...)
	l := &ledgerJob{
		d: d, in: reprisetest.NewInput[int](d), out: reprisetest.NewOutput[[]int](d), side: reprisetest.NewOutput[[]int](d),
		letters: reprisetest.NewOutput[stream.DeadLetter](d), balance: stream.NewValueState[int]("balance", stream.TTL(24*time.Hour)),
		history: stream.NewListState[int]("history"), byAmount: stream.NewMapState[int, int]("amounts"),
	}
	job, side := stream.NewJob("ledger"), stream.NewSideOutput[[]int]()
	book := func(c *ledgerContext, amount int) error {
		balance, _ := l.balance.Get(c)
		l.balance.Set(c, balance+amount)
		if amount == 1000 {
			l.history.Clear(c)
			l.byAmount.Delete(c, 10)
			c.CancelClockTimer(c.Now().Add(10 * time.Second))
		}
		l.history.Append(c, amount)
		l.byAmount.Put(c, amount, balance)
		c.SetClockTimer(c.Now().Add(time.Duration(amount) * time.Second))
		c.Count("booked", 1)
		reused := []int{balance + amount}
		c.Emit(reused)
		reused[0] = amount
		side.Emit(c, reused)
		for range -amount {
			c.Emit(nil)
		}
		if amount == 1000 || amount < 0 {
			return fail()
		}
		return nil
	}
	onTimer := func(c *ledgerContext, _ stream.Timer) error {
		side.Emit(c, nil)
		return nil
	}
	daily := func(c *ledgerContext, _ time.Time) error {
		for range c.Keys() {
			_ = book(c, 1)
		}
		return fail()
	}
	keyed := stream.KeyBy(stream.From(job, "in", l.in), func(int) bool { return true })
	stream.Process(keyed, "book", book, l.balance, l.history, l.byAmount, side, stream.OnTimer(onTimer), stream.EveryClock(time.Hour, daily)).To("out", l.out)
	side.Stream().To("side", l.side)
	job.DeadLetters("failed", l.letters)
	d.Start(job)
	return l
}

func TestACallbackThatFailsIntoDeadLettersLeavesNothingBehind(t *testing.T) {
	for name, fail := range map[string]func() error{"error": func() error { return errBad }, "panic": func() error { panic(errBad) }} {
		t.Run(name, func(t *testing.T) {
			l := startLedger(t, fail)
			l.in.Queue(10, 1000, 5)
			l.d.Settle()
			l.d.Crash()
			l.d.Advance(90 * time.Minute)

			assert.Equal(t, [][]int{{10}, {15}}, l.out.Records())
			assert.Equal(t, [][]int{{10}, {5}, nil, nil}, l.side.Records(), "the timers of 10 and 5 have fired, and no other")
			assert.Len(t, l.letters.Records(), 2)
			assert.Equal(t, int64(2), l.d.Counter("booked"))
			state := l.d.State("book", true)
			balance, _ := l.balance.Get(state)
			assert.Equal(t, 15, balance)
			assert.Equal(t, []int{10, 5}, slices.Collect(l.history.All(state)))
			assert.Equal(t, 2, l.byAmount.Len(state))
		})
	}
}

func TestACallbackThatHasDoneTooMuchToUndoEndsTheJobIfItFails(t *testing.T) {
	l := startLedger(t, func() error { return nil })
	l.in.Send(-70_000)
	assert.Len(t, l.out.Records(), 70_001)

	l = startLedger(t, func() error { return errBad }, reprisetest.MayFail())
	l.in.Send(-70_000)
	assert.ErrorContains(t, l.d.Err(), "cannot be undone")
}

func TestAFlatMapThatFailsIntoDeadLettersEmitsNothing(t *testing.T) {
	d, job := reprisetest.New(t), stream.NewJob("halves")
	in, out := reprisetest.NewInput[int](d), reprisetest.NewOutput[int](d)
	stream.FlatMap(stream.From(job, "in", in), func(n int, emit func(int)) {
		emit(n)
		emit(8 / n)
	}).To("out", out)
	job.DeadLetters("failed", reprisetest.NewOutput[stream.DeadLetter](d))
	d.Start(job)
	in.Send(1, 0, 2)
	assert.Equal(t, []int{1, 8, 2, 4}, out.Records())
}

func TestAStepCannotChangeARecordThatAnotherSees(t *testing.T) {
	for _, promised := range []bool{false, true} {
		d, job := reprisetest.New(t), stream.NewJob("readers")
		if promised {
			job.ShareRecords()
		}
		in := reprisetest.NewInput[int](d)
		lists := stream.Map(stream.From(job, "in", in), func(int) []int { return []int{3, 1, 2} })
		var seen []*reprisetest.Output[int]
		for i, reader := range []stream.Stream[[]int]{lists, lists, lists.Rebalance()} {
			seen = append(seen, reprisetest.NewOutput[int](d))
			stream.Map(reader, func(list []int) int {
				defer slices.Sort(list)
				return list[0]
			}).To(string(rune('a'+i)), seen[i])
		}
		d.Start(job)
		in.Send(0)
		for i, out := range seen {
			require.Equal(t, promised && i > 0, out.Records()[0] == 1, "reader %d", i)
		}
	}
}

func TestAStepCannotChangeWhatTheOneBeforeEmitsAgainOrKeeps(t *testing.T) {
	type lists = stream.Stream[[]int]
	keyed := func(s lists) stream.Keyed[bool, []int] { return stream.KeyBy(s, func([]int) bool { return true }) }
	for name, steps := range map[string]func(lists) lists{
		"flat map": func(s lists) lists {
			return stream.FlatMap(s, func(list []int, emit func([]int)) {
				emit(list)
				emit(list)
			})
		},
		"process": func(s lists) lists {
			side := stream.NewSideOutput[[]int]()
			main := stream.Process(keyed(s), "twice", func(c *stream.Context[bool, []int], list []int) error {
				c.Emit(list)
				side.Emit(c, list)
				c.Emit(list)
				return nil
			}, side)
			return stream.Union(main, side.Stream())
		},
		"reduce": func(s lists) lists {
			firsts := stream.Reduce(keyed(s).Running(), "first", func(first, _ []int) []int { return first })
			return stream.Map(firsts, func(r stream.Result[bool, []int]) []int { return r.Value })
		},
		"join": func(s lists) lists {
			return stream.Join(keyed(s), keyed(s), "pairs", stream.Forever(), func(left, _ []int) []int { return left })
		},
	} {
		got, err := reprisetest.Run([][]int{{0}, {0}, {0}}, func(s lists) stream.Stream[int] {
			return stream.Map(steps(s), func(list []int) int {
				list[0]++
				return list[0]
			})
		})
		require.NoError(t, err, name)
		assert.GreaterOrEqual(t, len(got), 3, name)
		assert.Equal(t, []int{1}, slices.Compact(got), name)
	}
}
