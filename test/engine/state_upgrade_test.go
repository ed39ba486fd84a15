package engine_test

import (
	"maps"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise"
	"github.com/reprise-stream/reprise/connector/file"
	"github.com/reprise-stream/reprise/internal/testutil/statetest"
	"github.com/reprise-stream/reprise/stream"
)

// keeping returns a job that has one key, for which it keeps and writes an S.
func keeping[S any](update func(*S)) func(*statetest.Feed, string) *stream.Job {
	return func(feed *statetest.Feed, out string) *stream.Job {
		job, kept := stream.NewJob("accounts"), stream.NewValueState[S]("account")
		keyed := stream.KeyBy(stream.From(job, "numbers", feed), func(int64) string { return "the key" })
		stream.Process(keyed, "keep", func(c *stream.Context[string, S], _ int64) error {
			value, _ := kept.Get(c)
			update(&value)
			kept.Set(c, value)
			c.Emit(value)
			return nil
		}, kept).To("accounts", file.Sink[S](out))
		return job
	}
}

type firstAccount struct {
	Owner   string
	Balance int32
	Legacy  bool
}

func stoppedAccount(t *testing.T) jobFolders {
	f := jobFoldersIn(t.TempDir())
	f.stopAt(t, 10, f.config(2), keeping(func(a *firstAccount) { *a = firstAccount{"Ada", a.Balance - 1, true} }))
	return f
}

// bothWays tries an upgrade on the job's own folder, and through a savepoint.
func bothWays(t *testing.T, stopped func(*testing.T) jobFolders, test func(*testing.T, jobFolders, reprise.Config)) {
	for name, fromSavepoint := range map[string]bool{"in place": false, "from a savepoint": true} {
		t.Run(name, func(t *testing.T) {
			f := stopped(t)
			cfg := f.config(2)
			if fromSavepoint {
				cfg.Restore = f.savepoint
			}
			test(t, f, cfg)
		})
	}
}

func TestFieldsCanBeAddedRemovedWidenedAndReordered(t *testing.T) {
	type account struct {
		Visits  int
		Balance int64
		Owner   string
	}
	bothWays(t, stoppedAccount, func(t *testing.T, f jobFolders, cfg reprise.Config) {
		assert.Regexp(t, `step "keep".*"keep/account".*Legacy is gone.*reprise:"Legacy".*add "keep:Legacy" to restore.drop-steps`,
			f.refusal(t, keeping(func(*account) {})(wholeFeed(11), f.out), cfg))
		require.NoError(t, cfg.Set("restore.drop-steps", "keep:Legacy"))
		statetest.Finish(t, keeping(func(*account) {})(wholeFeed(11), f.out), cfg)
		written := statetest.Output[account](t, f.out)
		require.Len(t, written, 11)
		assert.Equal(t, account{Visits: 0, Balance: -10, Owner: "Ada"}, written[10])
	})
}

func TestARenamedFieldIsRefusedUntilItIsTagged(t *testing.T) {
	type (
		renamed struct {
			Owner  string
			Sum    int32
			Legacy bool
		}
		tagged struct {
			Owner  string
			Sum    int32 `reprise:"Balance"`
			Legacy bool
		}
	)
	bothWays(t, stoppedAccount, func(t *testing.T, f jobFolders, cfg reprise.Config) {
		assert.Regexp(t, `reprise:"Balance".*"keep:Balance"`, f.refusal(t, keeping(func(*renamed) {})(wholeFeed(11), f.out), cfg))
		statetest.Finish(t, keeping(func(*tagged) {})(wholeFeed(11), f.out), cfg)
		assert.Equal(t, tagged{"Ada", -10, true}, statetest.Output[tagged](t, f.out)[10])
	})
}

func TestAFieldOfAnotherTypeIsRefusedBeforeAByteChanges(t *testing.T) {
	type (
		text   struct{ Owner, Balance string }
		narrow struct{ Balance int16 }
	)
	bothWays(t, stoppedAccount, func(t *testing.T, f jobFolders, cfg reprise.Config) {
		for _, build := range []func(*statetest.Feed, string) *stream.Job{keeping(func(*text) {}), keeping(func(*narrow) {})} {
			assert.Regexp(t, `cannot restore step "keep".*Balance.*int32`, f.refusal(t, build(wholeFeed(11), f.out), cfg))
		}
		statetest.Finish(t, keeping(func(*firstAccount) {})(wholeFeed(11), f.out), cfg)
		assert.Equal(t, firstAccount{"Ada", -10, true}, statetest.Output[firstAccount](t, f.out)[10])
	})
}

// stepCounts holds the count of each step that a number has passed.
type stepCounts struct {
	N      int64
	Counts map[string]int
}

// chained returns a job in which each named step adds the length of its name to a count.
func chained[K comparable](key func(int64) K, steps ...string) func(*statetest.Feed, string) *stream.Job {
	return func(feed *statetest.Feed, out string) *stream.Job {
		job, count := stream.NewJob("chain"), stream.NewValueState[int]("count")
		records := stream.Map(stream.From(job, "numbers", feed), func(n int64) stepCounts { return stepCounts{N: n} })
		for _, name := range steps {
			keyed := stream.KeyBy(records, func(r stepCounts) K { return key(r.N) })
			records = stream.Process(keyed, name, func(c *stream.Context[K, stepCounts], r stepCounts) error {
				seen, _ := count.Get(c)
				count.Set(c, seen+len(name))
				counts := map[string]int{name: seen + len(name)}
				maps.Copy(counts, r.Counts)
				c.Emit(stepCounts{r.N, counts})
				return nil
			}, count)
		}
		records.To("counts", file.Sink[stepCounts](out))
		return job
	}
}

func stoppedChain(t *testing.T) jobFolders {
	f := jobFoldersIn(t.TempDir())
	f.stopAt(t, 300, f.config(2), chained(smallTally.Key, "a", "bb"))
	return f
}

// requireCounts looks at the numbers from 300 on, which is one for each key.
func requireCounts(t *testing.T, f jobFolders, want map[string]int) {
	written := statetest.Output[stepCounts](t, f.out)
	require.Len(t, written, 400)
	for _, record := range written[300:] {
		require.Equal(t, want, record.Counts, "number %d", record.N)
	}
}

func TestStepsCanBeAddedAndReordered(t *testing.T) {
	bothWays(t, stoppedChain, func(t *testing.T, f jobFolders, cfg reprise.Config) {
		statetest.Finish(t, chained(smallTally.Key, "bb", "new", "a")(wholeFeed(400), f.out), cfg)
		requireCounts(t, f, map[string]int{"a": 4, "bb": 8, "new": 3})
	})
}

func TestAStepIsRemovedOnlyWithTheUsersWord(t *testing.T) {
	bothWays(t, stoppedChain, func(t *testing.T, f jobFolders, cfg reprise.Config) {
		build := chained(smallTally.Key, "bb")
		assert.Regexp(t, `step "a".*no longer has it.*restore.drop-steps`, f.refusal(t, build(wholeFeed(400), f.out), cfg))
		require.NoError(t, cfg.Set("restore.drop-steps", "a"))
		statetest.Finish(t, build(wholeFeed(400), f.out), cfg)
		requireCounts(t, f, map[string]int{"bb": 8})
	})
}

func TestAnotherKeyOrKindOfStepIsRefused(t *testing.T) {
	bothWays(t, stoppedChain, func(t *testing.T, f jobFolders, cfg reprise.Config) {
		byText := chained(func(n int64) string { return strconv.FormatInt(n, 10) }, "a", "bb")
		assert.Regexp(t, `(?s)step "a".*int64.*string.*step "bb"`, f.refusal(t, byText(wholeFeed(400), f.out), cfg))

		job := stream.NewJob("chain")
		stream.Deduplicate(stream.KeyBy(stream.From(job, "numbers", wholeFeed(400)), smallTally.Key), "a").To("counts", file.Sink[int64](os.DevNull))
		assert.Contains(t, f.refusal(t, job, cfg), `step "a": it was "process"`)
	})
}

// gathering returns a job that keeps Ss in a list, in a map and in a window. It
// writes them all at the end of its input.
func gathering[S any](size time.Duration, item func(int64) S) func(*statetest.Feed, string) *stream.Job {
	return func(feed *statetest.Feed, out string) *stream.Job {
		job, list, byNumber := stream.NewJob("gather"), stream.NewListState[S]("list"), stream.NewMapState[int64, S]("map")
		numbers := stream.From(job, "numbers", feed).EventTime(func(n int64) time.Time { return time.Unix(n, 0) }, 0)
		keyed := stream.KeyBy(numbers, func(n int64) int64 { return n % 2 })
		kept := stream.Process(keyed, "keep", func(c *stream.Context[int64, S], n int64) error {
			list.Append(c, item(n))
			byNumber.Put(c, n, item(n))
			c.SetTimer(time.Unix(1000, 0))
			return nil
		}, list, byNumber, stream.OnTimer(func(c *stream.Context[int64, S], _ stream.Timer) error {
			for s := range list.All(c) {
				c.Emit(s)
			}
			for _, s := range byNumber.All(c) {
				c.Emit(s)
			}
			return nil
		}))
		windows := stream.Fold(keyed.Window(stream.Tumbling(size)), "window", func(all []S, n int64) []S { return append(all, item(n)) })
		stream.Union(kept, stream.FlatMap(windows, func(r stream.Result[int64, []S], emit func(S)) {
			for _, s := range r.Value {
				emit(s)
			}
		})).To("items", file.Sink[S](out))
		return job
	}
}

func TestListsMapsAndWindowsFollowAChangedType(t *testing.T) {
	type (
		before struct{ N int16 }
		after  struct {
			Note string
			N    int64
		}
	)
	f, noted := jobFoldersIn(t.TempDir()), func(n int64) after { return after{"new", n} }
	f.stopAt(t, 3, f.config(2), gathering(time.Hour, func(n int64) before { return before{int16(n)} }))
	assert.Regexp(t, `step "window".*1h.*2h`, f.refusal(t, gathering(2*time.Hour, noted)(wholeFeed(4), f.out), f.config(2)))

	statetest.Finish(t, gathering(time.Hour, noted)(wholeFeed(4), f.out), f.config(2))
	assert.ElementsMatch(t, slices.Repeat([]after{{"", 0}, {"", 1}, {"", 2}, {"new", 3}}, 3), statetest.Output[after](t, f.out))
}

func TestATimeToLiveThatIsAddedAppliesToWhatIsStored(t *testing.T) {
	build := func(options ...stream.StateOption) func(*statetest.Feed, string) *stream.Job {
		return func(feed *statetest.Feed, out string) *stream.Job {
			job, value := stream.NewJob("expire"), stream.NewValueState[int64]("value", options...)
			list, byNumber := stream.NewListState[int64]("list", options...), stream.NewMapState[int64, int64]("map", options...)
			numbers := stream.From(job, "numbers", feed).EventTime(func(n int64) time.Time { return time.Unix(n, 0) }, 0)
			stream.Process(stream.KeyBy(numbers, func(n int64) int64 { return n % 3 }), "keep", func(c *stream.Context[int64, int], n int64) error {
				value.Set(c, n)
				list.Append(c, n)
				byNumber.Put(c, n, n)
				c.SetTimer(time.Unix(60, 0))
				c.SetTimer(time.Unix(7200, 0))
				return nil
			}, value, list, byNumber, stream.OnTimer(func(c *stream.Context[int64, int], _ stream.Timer) error {
				size := list.Len(c) + byNumber.Len(c)
				if _, found := value.Get(c); found {
					size++
				}
				c.Emit(size)
				return nil
			})).To("sizes", file.Sink[int](out))
			return job
		}
	}
	f := jobFoldersIn(t.TempDir())
	f.stopAt(t, 30, f.config(2), build())
	statetest.Finish(t, build(stream.EventTTL(time.Hour))(wholeFeed(31), f.out), f.config(2))
	assert.ElementsMatch(t, []int{23, 21, 21, 0, 0, 0}, statetest.Output[int](t, f.out))
}
