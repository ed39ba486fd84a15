package hot

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/internal/state"
)

// A modelTimer is a Timer with its stored key in place of a slot.
type modelTimer struct {
	at, mark int64
	key      string
}

type timerModel map[modelTimer]bool

func modelOf(set *Set, t Timer) modelTimer {
	return modelTimer{t.At, t.Mark, string(set.Stored(t.Slot))}
}

func randomTimer(random *rand.Rand, set *Set, keys *Keys[string], spread int64) Timer {
	set.Begin(1)
	slot := keys.Find(new(fmt.Sprint("key ", random.IntN(400))), NoNumber)
	return Timer{At: random.Int64N(spread) - spread/2, Mark: random.Int64N(2) - 1, Slot: slot}
}

// fire pops up to a number of timers, which must be the model's first.
func (model timerModel) fire(t *testing.T, timers *Timers, upTo int64, most int) {
	sorted := slices.SortedFunc(maps.Keys(model), func(a, b modelTimer) int {
		return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(a.key, b.key), cmp.Compare(a.mark, b.mark))
	})
	for i, want := range sorted {
		next, found := timers.Next()
		require.True(t, found && next <= want.at)
		if i == most {
			return
		}
		timers.set.MakeRoom()
		got, due := timers.Pop(upTo)
		require.Equal(t, want.at <= upTo, due)
		if !due {
			return
		}
		require.Equal(t, want, modelOf(timers.set, got))
		delete(model, want)
	}
	_, due := timers.Pop(math.MaxInt64)
	require.False(t, due, "a timer fires once")
}

func TestTimersAreASortedSetWhateverIsHot(t *testing.T) {
	for _, spread := range []int64{2, 50, 1 << 62} {
		eachSize(t, func(t *testing.T, random *rand.Rand, config Config) {
			set, keys := open[string](t, config)
			timers, model := NewTimers(set, "timers", Marked), timerModel{}
			for range 40 {
				for range random.IntN(700) {
					if next := randomTimer(random, set, keys, spread); random.IntN(4) == 0 {
						timers.Remove(next)
						delete(model, modelOf(set, next))
					} else {
						timers.Add(next)
						model[modelOf(set, next)] = true
					}
				}
				if random.IntN(5) == 0 {
					require.Equal(t, len(model), timers.Len())
				}
				model.fire(t, timers, random.Int64N(spread)-spread/2, random.IntN(1000))
			}
		})
	}
}

func TestBundledTimersAreASortedSetThroughRestoresThatTurnBundlingOnAndOff(t *testing.T) {
	for _, spread := range []int64{2, 50} {
		eachSize(t, func(t *testing.T, random *rand.Rand, config Config) {
			model := timerModel{}
			for range 15 {
				set, keys := open[string](t, config)
				timers := NewTimers(set, "timers", Marked).Bundled("bundles", random.IntN(3) > 0)
				timers.Soon = random.IntN(2) == 0
				for range 3 {
					for range random.IntN(700) {
						next := randomTimer(random, set, keys, spread)
						timers.Add(next)
						model[modelOf(set, next)] = true
					}
					model.fire(t, timers, random.Int64N(spread)-spread/2, random.IntN(1000))
				}
				set.WriteBack(true)
			}
			set, _ := open[string](t, config)
			model.fire(t, NewTimers(set, "timers", Marked).Bundled("bundles", true), math.MaxInt64, -1)
		})
	}
}

func TestTheTimersOfAnInstantAreFewEntriesOfModestSize(t *testing.T) {
	const marks = 1000
	store := newStore(t, nil)
	set, keys := open[int](t, Config{Store: store})
	timers := NewTimers(set, "timers", Marked).Bundled("bundles", true)
	for mark := range int64(marks) {
		timers.Add(Timer{At: 5, Mark: mark, Slot: keys.Find(new(1), NoNumber)})
	}
	set.WriteBack(true)
	assert.Zero(t, store.Timers("timers").Len())
	bundles := store.Timers("bundles")
	require.Equal(t, 9, bundles.Len())
	for bundles.Len() > 0 {
		_, bundle, _ := bundles.Pop(5)
		assert.Less(t, len(bundle), maxBundleBytes+20)
	}
}

func TestAMalformedBundleFailsTheTask(t *testing.T) {
	good := state.AppendToBundle(nil, []byte("\x00\x0712345678"))
	for _, bundle := range []string{"\x00\x07", "\x00\x07\x80", "\x00\x07\x09short", "\x00\x07\x01a", string(good) + "\x08"} {
		var failure error
		store := newStore(t, nil)
		store.Timers("bundles").Add(5, []byte(bundle))
		set, _ := open[int64](t, Config{Store: store, Fail: func(err error) { failure = err }})
		NewTimers(set, "timers", NoSuffix).Bundled("bundles", true).Pop(5)
		assert.ErrorIs(t, failure, errBadKey, "%q", bundle)
	}
}

func TestValuesThatTimersWillSoonNeedStayHotUpToALimit(t *testing.T) {
	const limit = 100
	set, keys := open[int](t, Config{Store: newStore(t, nil), Keys: limit})
	counts, timers := NewColumn(set, "counts", codecOf[int](t)), NewTimers(set, "timers", NoSuffix)
	timers.Soon = true
	for n := range 20 * limit {
		set.Begin(1)
		slot := keys.Find(&n, NoNumber)
		counts.Get(slot)
		counts.Changed(slot)
		timers.Add(Timer{At: 5, Slot: slot})
		if n < 7*limit {
			require.Equal(t, n+1, set.Len())
		}
		require.LessOrEqual(t, set.Len(), 10*limit)
	}
}
