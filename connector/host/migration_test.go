package host_test

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise"
	"github.com/reprise-stream/reprise/connector/host"
	"github.com/reprise-stream/reprise/stream"
)

func positive(s stream.Stream[int]) stream.Stream[int] {
	return s.Filter(func(n int) bool { return n >= 0 })
}

func negated(s stream.Stream[int]) stream.Stream[int] {
	return stream.Map(s, func(n int) int { return -n })
}

// crash leaves 20 acknowledged pushes in a journal, after some that a checkpoint covers.
func crash(t *testing.T, out *list[int], cfg reprise.Config, covered int, steps ...step) (x *reprise.Execution, in *host.Input[int]) {
	job, in := copying(out.sink(), steps...)
	x = start(t, job, cfg)
	if covered > 0 {
		push(t, in, upTo(covered)...)
		require.NoError(t, x.Savepoint(t.Context(), t.TempDir()))
		out.await(t, covered)
	}
	push(t, in, upTo(covered + 20)[covered:]...)
	if cfg.SinkCommit == reprise.CommitImmediately {
		out.await(t, covered+20)
	}
	return x, in
}

func TestTheCuresForABadRecordKeepEveryPush(t *testing.T) {
	for _, cure := range []string{"dead letters", "a filter"} {
		for _, covered := range []int{0, 5} {
			t.Run(cure, func(t *testing.T) {
				inBothModes(t, func(t *testing.T, mode reprise.SinkCommit) {
					out, letters, cfg := &list[int]{}, &list[stream.DeadLetter]{}, crashing(t.TempDir())
					cfg.SinkCommit = mode
					acknowledged := make(chan struct{})
					x, in := crash(t, out, cfg, covered, func(s stream.Stream[int]) stream.Stream[int] {
						return checked(s.Filter(func(n int) bool {
							if n < 0 {
								<-acknowledged
							}
							return true
						}))
					})
					push(t, in, -1)
					close(acknowledged)
					require.ErrorIs(t, x.Wait(), errNegative)

					job, in := copying(out.sink(), deduplicated, positive, checked)
					if cure == "dead letters" {
						job, in = copying(out.sink(), checked)
						job.DeadLetters("failed", letters.sink())
					}
					require.NoError(t, finish(t, job, in, cfg))
					assert.Equal(t, upTo(covered+20), out.all())
					assert.Equal(t, cure == "dead letters", len(letters.all()) == 1)
				})
			})
		}
	}
}

func TestAChangedJobThatContradictsItsOutputIsInDoubtAndLosesNoPush(t *testing.T) {
	none := func(s stream.Stream[int]) stream.Stream[int] { return s.Filter(func(int) bool { return false }) }
	for name, c := range map[string]struct {
		steps       []step
		parallelism int
		doubt       string
		more        int
	}{
		"other records": {[]step{deduplicated, negated}, 1, "made some of them differently", 20},
		"fewer records": {[]step{deduplicated, none}, 1, "cannot make them again", 0},
		"more tasks":    {[]step{deduplicated}, 2, `sink "out" had 1 tasks and now has 2`, 20},
	} {
		t.Run(name, func(t *testing.T) {
			out, cfg := &list[int]{}, crashing(t.TempDir())
			cfg.SinkCommit = reprise.CommitImmediately
			x, _ := crash(t, out, cfg, 0)
			require.NoError(t, x.Close())

			cfg.Parallelism = c.parallelism
			job, in := copying(out.sink(), c.steps...)
			require.ErrorContains(t, finish(t, job, in, cfg), c.doubt)
			assert.Equal(t, upTo(20), out.all())

			cfg.InDoubt = reprise.ContinueInDoubt
			job, in = copying(out.sink(), c.steps...)
			x = start(t, job, cfg)
			require.NoError(t, in.End(t.Context()))
			require.NoError(t, x.Wait())
			assert.Len(t, out.all(), 20+c.more)
			assert.Equal(t, int64(20), x.Status().Records)
		})
	}
}

func TestPushesFollowAChangeOfTheirTypeAndOutlastARefusal(t *testing.T) {
	type before struct{ Amount int32 }
	type renamed struct{ Cents int64 }
	type after struct {
		Note  string
		Cents int64 `reprise:"Amount"`
	}
	cfg, out := crashing(t.TempDir()), &list[after]{}
	job := stream.NewJob("pay")
	old := host.NewInput[before](job, "in")
	old.Stream().To("out", (&list[before]{}).sink())
	x := start(t, job, cfg)
	require.NoError(t, old.Push(t.Context(), before{7}))
	require.NoError(t, x.Close())

	for name, refusal := range map[string]string{"in": "do not fit its type", "other": "the job no longer has it"} {
		job = stream.NewJob("pay")
		in := host.NewInput[renamed](job, name)
		in.Stream().To("out", (&list[renamed]{}).sink())
		require.ErrorContains(t, finish(t, job, in, cfg), refusal)
	}

	job = stream.NewJob("pay")
	in := host.NewInput[after](job, "in")
	in.Stream().To("out", out.sink())
	require.NoError(t, finish(t, job, in, cfg))
	assert.Equal(t, []after{{Cents: 7}}, out.all())
}

func TestASavepointCannotUndoAnAcknowledgedPush(t *testing.T) {
	out, cfg, savepoint := &list[int]{}, defaults(t.TempDir()), t.TempDir()
	job, in := copying(out.sink())
	x := start(t, job, cfg)
	push(t, in, 0)
	require.NoError(t, x.Savepoint(t.Context(), savepoint))
	push(t, in, 1)
	require.NoError(t, x.Close())

	cfg.Restore, cfg.InDoubt = savepoint, reprise.ContinueInDoubt
	job, in = copying(out.sink())
	assert.ErrorContains(t, finish(t, job, in, cfg), `could drop pushes that input "in" has acknowledged`)
}

func TestADamagedJournalIsNamed(t *testing.T) {
	for name, damage := range map[string]func(string) error{"deleted": os.Remove, "cut": func(path string) error { return os.Truncate(path, 40) }} {
		for _, steps := range [][]step{nil, {deduplicated}} {
			t.Run(name, func(t *testing.T) {
				out, cfg := &list[int]{}, crashing(t.TempDir())
				x, _ := crash(t, out, cfg, 0)
				require.NoError(t, x.Close())
				segments, err := filepath.Glob(filepath.Join(cfg.StateDir, "journal-*.segment-*"))
				require.NoError(t, err)
				require.Len(t, segments, 1)
				require.NoError(t, damage(segments[0]))

				job, in := copying(out.sink(), steps...)
				require.ErrorContains(t, finish(t, job, in, cfg), segments[0][:len(segments[0])-12])
				cfg.FallBack = true
				job, in = copying(out.sink(), steps...)
				require.NoError(t, finish(t, job, in, cfg))
			})
		}
	}
}

func deciding(verdict string) (*stream.Job, *host.Service[int, string]) {
	job, decided := stream.NewJob("payments"), stream.NewValueState[string]("decided")
	service := host.NewService[int, string](job, "pay")
	byPayment := stream.KeyBy(service.Requests(), func(m host.Message[int]) int { return m.Value })
	service.Reply(stream.Process(byPayment, "decide", func(c *stream.Context[int, host.Message[string]], m host.Message[int]) error {
		if m.Value < 0 && verdict != "anything goes" {
			return errNegative
		}
		answer, found := decided.Get(c)
		if !found {
			answer = verdict
			decided.Set(c, answer)
		}
		c.Emit(host.Message[string]{ID: m.ID, Value: answer})
		return nil
	}, decided))
	return job, service
}

func TestChangedCodeCannotContradictAReply(t *testing.T) {
	cfg := crashing(t.TempDir())
	ask := func(verdict string) (string, error) {
		job, service := deciding(verdict)
		x := start(t, job, cfg)
		defer func() { require.NoError(t, x.Close()) }()
		return service.Call(t.Context(), 1)
	}
	answer, err := ask("approved")
	require.NoError(t, err)
	require.Equal(t, "approved", answer)

	_, err = ask("declined")
	require.ErrorContains(t, err, "made some of them differently")

	answer, err = ask("approved")
	require.NoError(t, err)
	assert.Equal(t, "approved", answer)
}

func TestARequestThatFailsAnswersItsCallerInAnyProcess(t *testing.T) {
	cfg, letters := defaults(t.TempDir()), &list[stream.DeadLetter]{}
	cfg.Listen, cfg.CoordinatorOnly = "127.0.0.1:0", true
	var services []*host.Service[int, string]
	for range 2 {
		job, service := deciding("approved")
		stream.TryMap(service.Requests(), func(host.Message[int]) (int, error) { return 0, os.ErrPermission }).To("audit", (&list[int]{}).sink())
		job.DeadLetters("failed", letters.sink())
		x := start(t, job, cfg)
		cfg.Coordinator, cfg.CoordinatorOnly, services = x.Engine().Addr(), false, append(services, service)
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for _, service := range services {
		_, err := service.Call(ctx, -1)
		require.ErrorIs(t, err, host.ErrFailed)
		assert.ErrorContains(t, err, `step "decide": it is negative`)
		answer, err := service.Call(ctx, 1)
		require.NoError(t, err, "a failure beside the way to the reply is none of the caller's")
		assert.Equal(t, "approved", answer)
	}
}

func TestAProducerPastTheLimitIsRefusedAndARetryIsStillDropped(t *testing.T) {
	const producers = 65536
	out := &list[int]{}
	job, in := copying(out.sink())
	x := start(t, job, defaults(t.TempDir()))
	name := func(n int) string { return string(rune(0x10000 + n)) }
	for n := range producers {
		_, err := in.Producer(name(n)).PushAsync(t.Context(), 1, n)
		require.NoError(t, err)
	}
	assert.ErrorContains(t, in.Producer("one more").Push(t.Context(), 1, -1), "remembers 65536 already")
	require.NoError(t, in.Producer(name(0)).Push(t.Context(), 1, -1))
	require.NoError(t, in.Push(t.Context(), producers))
	require.NoError(t, x.Close())
	assert.True(t, slices.Equal(upTo(producers+1), out.all()))
}

func TestChangedCodeCannotApplyARequestThatWasAnsweredAsFailed(t *testing.T) {
	for name, addsStep := range map[string]bool{"a function": false, "a step": true} {
		t.Run(name, func(t *testing.T) {
			cfg := crashing(t.TempDir())
			ask := func(verdict string, addsStep bool, payment int) error {
				job, service := deciding(verdict)
				job.DeadLetters("failed", (&list[stream.DeadLetter]{}).sink())
				if addsStep {
					service.Requests().To("audit", (&list[host.Message[int]]{}).sink())
				}
				x, err := reprise.Start(t.Context(), job, cfg)
				if err == nil {
					defer func() { require.NoError(t, x.Close()) }()
					_, err = service.Call(t.Context(), payment)
				}
				return err
			}
			require.ErrorIs(t, ask("approved", false, -1), host.ErrFailed)
			require.ErrorIs(t, ask("approved", false, -2), host.ErrFailed)
			require.ErrorContains(t, ask("anything goes", addsStep, 1), "which was answered as failed")
			cfg.InDoubt = reprise.ContinueInDoubt
			require.NoError(t, ask("anything goes", addsStep, 1))
		})
	}
}

func TestAJournalWithoutItsRecordIsNotDropped(t *testing.T) {
	t.Chdir(t.TempDir())
	x, _ := crash(t, &list[int]{}, crashing(""), 0)
	require.NoError(t, x.Close())
	records, err := filepath.Glob(".reprise/copy/record-*")
	require.NoError(t, err)
	for _, record := range records {
		require.NoError(t, os.Remove(record))
	}
	for range 2 {
		job, in := copying((&list[int]{}).sink())
		require.ErrorContains(t, finish(t, job, in, defaults("")), "record is missing")
	}
}
