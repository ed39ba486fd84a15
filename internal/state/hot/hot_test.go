package hot

import (
	"bytes"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/encoding"
	"github.com/reprise-stream/reprise/internal/state"
)

func codecOf[V any](t *testing.T) *encoding.Codec[V] {
	codec, err := encoding.NewCodec[V]()
	require.NoError(t, err)
	return codec
}

func newStore(t *testing.T, budget *state.Budget) *state.Memory {
	store := state.NewMemory(budget)
	t.Cleanup(func() { require.NoError(t, store.Close()) })
	return store
}

func open[K any](t *testing.T, config Config) (*Set, *Keys[K]) {
	codec, err := encoding.NewKeyCodec[K]()
	require.NoError(t, err)
	config.Form = FormOf(codec)
	if config.Fail == nil {
		config.Fail = func(err error) { t.Fatal(err) }
	}
	set := NewSet(config)
	t.Cleanup(set.Close)
	return set, NewKeys(set.Index, codec)
}

// eachSize runs a test with seeds and limits, down to one key.
func eachSize(t *testing.T, test func(t *testing.T, random *rand.Rand, config Config)) {
	for seed, config := range []Config{{}, {Keys: 1}, {Keys: 3}, {Keys: 40}, {Bytes: 1}, {Bytes: 8 << 10}} {
		t.Run(fmt.Sprint(config.Keys, " keys, ", config.Bytes, " bytes"), func(t *testing.T) {
			config.Store = newStore(t, nil)
			test(t, rand.New(rand.NewPCG(uint64(seed), 1)), config)
		})
	}
}

func testKeys[K any](t *testing.T, kind formKind, keyOf func(n int) K) {
	set, keys := open[K](t, Config{Store: newStore(t, nil)})
	require.Equal(t, kind, set.form.kind)
	slots := map[Slot]int{}
	for round := range 2 {
		for n := range 200 {
			slot := keys.Find(new(keyOf(n)), NoNumber)
			if round == 0 {
				require.NotContains(t, slots, slot)
				slots[slot] = n
			}
			require.Equal(t, n, slots[slot])

			encoded := keys.codec.Append(nil, new(keyOf(n)))
			require.Equal(t, append(state.GroupOf(encoded).Append(nil), encoded...), set.Stored(slot))
			require.Equal(t, set.Group(slot), state.GroupOf(keys.codec.Encode(new([]byte), new(keyOf(n)))))
			loaded, err := set.Load(bytes.Clone(set.Stored(slot)), NoNumber)
			require.NoError(t, err)
			require.Equal(t, slot, loaded)

			numbered := set.With(slot, -5)
			require.NotEqual(t, slot, numbered)
			require.Equal(t, numbered, keys.Find(new(keyOf(n)), -5))
			var decoded K
			require.NoError(t, keys.Decode(numbered, &decoded, nil))
			require.Equal(t, encoded, keys.codec.Append(nil, &decoded))
		}
	}
	batch, found := make([]K, 600), make([]Slot, 600)
	for i := range batch {
		batch[i] = keyOf(i * 7 % 250) // Some are new, and all come again.
	}
	keys.FindAll(batch, NoNumber, found)
	for i, slot := range found {
		if _, known := slots[slot]; !known {
			slots[slot] = i * 7 % 250
		}
		require.Equal(t, i*7%250, slots[slot])
	}
	require.Len(t, slots, 250)
	set.Reset()
	assert.EqualValues(t, 0, keys.Find(new(keyOf(7)), NoNumber))
	testTransientKeys(t, keys.codec, batch)
}

// testTransientKeys takes keys that repeat after 250.
func testTransientKeys[K any](t *testing.T, codec *encoding.Codec[K], batch []K) {
	keys, slots := NewTransientKeys(codec), make([]Slot, len(batch))
	for range 2 {
		for number := range 3 {
			keys.FindAll(batch, int64(number), slots)
			for i, slot := range slots {
				var decoded K
				require.EqualValues(t, 250*number+i%250, slot, "slots are in the order of the keys' coming")
				require.NoError(t, keys.Decode(slot, &decoded, nil))
				require.Equal(t, codec.Append(nil, &batch[i]), codec.Append(nil, &decoded))
			}
		}
		keys.Reset()
		slices.Reverse(batch)
	}
}

func TestEveryTypeOfKeyHasOneSlotAndItsStoredBytes(t *testing.T) {
	type pair struct{ A, B int64 }
	type named struct {
		Name string
		N    int8
	}
	testKeys(t, inWords, func(n int) int64 { return int64(n) << 40 })
	testKeys(t, inWords, func(n int) uint8 { return uint8(n) })
	testKeys(t, inWords, func(n int) pair { return pair{1, int64(n)} })
	testKeys(t, inWords, func(n int) [3]int32 { return [3]int32{2: int32(n)} })
	testKeys(t, asText, func(n int) string { return strings.Repeat("\x00", n) })
	testKeys(t, asText, func(n int) encoding.View { return encoding.View(fmt.Sprint(n)) })
	testKeys(t, asEncoded, func(n int) named { return named{fmt.Sprint(n / 2), int8(n % 2)} })
	testKeys(t, asEncoded, func(n int) float64 { return math.Sqrt(float64(n - 1)) }) // The first is a NaN.
	testKeys(t, asEncoded, func(n int) time.Time { return time.Unix(int64(n), 0).In(time.FixedZone("", n)) })
}

func TestAMalformedStoredKeyIsRefused(t *testing.T) {
	numbers, _ := open[int64](t, Config{Store: newStore(t, nil)})
	texts, _ := open[string](t, Config{Store: newStore(t, nil)})
	for _, key := range []string{"", "\x00", "\x00\x00", "\x00\x00\x05abc"} {
		for _, set := range []*Set{numbers, texts} {
			_, err := set.Load([]byte(key), NoNumber)
			assert.ErrorIs(t, err, errBadKey, "%q", key)
		}
	}
}

func testValues[V any](t *testing.T, valueOf func(n int) V) {
	eachSize(t, func(t *testing.T, random *rand.Rand, config Config) {
		set, keys := open[int](t, config)
		values, model := NewValues(set, "values", codecOf[V](t)), map[int]V{}
		for step := range 3000 {
			set.Begin(1)
			key := random.IntN(60)
			slot := keys.Find(&key, NoNumber)
			var got V
			want, known := model[key]
			switch random.IntN(8) {
			case 0, 1:
				model[key] = valueOf(step)
				values.Set(slot, new(valueOf(step)))
			case 2:
				edited := values.Edit(slot)
				require.Equal(t, want, *edited)
				model[key], *edited = valueOf(step), valueOf(step)
			case 3:
				delete(model, key)
				values.Delete(slot)
			case 4:
				if step%20 == 0 { // a restore
					set.WriteBack(true)
					require.Len(t, values.Keys(), len(model))
					set, keys = open[int](t, config)
					values = NewValues(set, "values", codecOf[V](t))
				}
			default:
				require.Equal(t, known, values.Get(slot, &got))
				require.Equal(t, want, got)
			}
		}
	})
}

func TestValuesAreAMapWhateverIsHot(t *testing.T) {
	testValues(t, func(n int) int { return n })
	testValues(t, func(n int) string { return strings.Repeat("x", n%1500) })
	testValues(t, func(n int) []int { return make([]int, n%300) })
}

func TestChunksAreSequencesWhateverIsHot(t *testing.T) {
	eachSize(t, func(t *testing.T, random *rand.Rand, config Config) {
		set, keys := open[int](t, config)
		table := config.Store.Table("rows")
		chunks, model := NewChunks(set, table, codecOf[string](t)), map[int][]string{}
		var row string
		for step := range 3000 {
			set.Begin(1)
			key := random.IntN(10)
			slot, rows := keys.Find(&key, NoNumber), uint64(len(model[key]))
			switch choice := random.IntN(100); {
			case choice < 75:
				model[key] = append(model[key], fmt.Sprint(step))
				chunks.Append(slot, rows, new(fmt.Sprint(step)))
			case choice < 77:
				for number := uint64(0); number < rows; {
					deleted := chunks.Delete(slot, number, &row, nil)
					require.Positive(t, deleted)
					number += deleted
				}
				delete(model, key)
			case choice < 78:
				chunks.Split(nil)
			case choice < 80:
				set.WriteBack(true)
			default:
				var got []string
				for uint64(len(got)) < rows {
					chunk, ok := chunks.Chunk(slot, uint64(len(got)))
					for require.True(t, ok); len(chunk) > 0; got = append(got, row) {
						chunk, _ = chunks.Next(chunk, &row, nil, false)
					}
				}
				require.Equal(t, model[key], got)
			}
		}
		chunks.Split(nil)
		assert.Equal(t, len(slices.Concat(slices.Collect(maps.Values(model))...)), table.Len())
	})
}

func TestTheRowsOfAKeyAreFewEntries(t *testing.T) {
	store := newStore(t, nil)
	set, keys := open[int](t, Config{Store: store})
	chunks := NewChunks(set, store.Table("rows"), codecOf[int64](t))
	for n := range 3000 {
		chunks.Append(keys.Find(new(n%3), NoNumber), uint64(n/3), new(int64(n)))
	}
	set.WriteBack(true)
	assert.Equal(t, 3, store.Table("rows").Len())
}

func TestWhatComesAndGoesBetweenBarriersNeverReachesTheStore(t *testing.T) {
	store := newStore(t, nil)
	set, keys := open[int](t, Config{Store: store, Keys: 100})
	counts, timers := NewColumn(set, "counts", codecOf[int](t)), NewTimers(set, "timers", NoSuffix)
	for n := range 10_000 {
		set.Begin(1)
		slot := keys.Find(&n, NoNumber)
		counts.Get(slot)
		counts.Changed(slot)
		timers.Add(Timer{At: int64(n + 30), Slot: slot})
		if timer, due := timers.Pop(int64(n)); due {
			counts.Delete(timer.Slot)
		}
		require.Zero(t, store.Usage().LiveBytes)
		require.LessOrEqual(t, set.Len(), 100)
	}
}

func TestALargeValueIsStoredInIncrements(t *testing.T) {
	config := Config{Store: newStore(t, nil), Bytes: 1 << 20}
	reopen := func() (*Set, *Column[[]int64], Slot) {
		set, keys := open[int](t, config)
		lists := NewColumn(set, "lists", codecOf[[]int64](t))
		lists.Amendable(func(list, more *[]int64) { *list = append(*list, *more...) })
		return set, lists, keys.Find(new(1), NoNumber)
	}
	store := config.Store.(*state.Memory)
	store.Track(true)
	set, lists, slot := reopen()
	var want []int64
	var written int64
	for epoch := range int64(1000) {
		more := slices.Repeat([]int64{epoch}, 50)
		list, _ := lists.Get(slot)
		want, *list = append(want, more...), append(*list, more...)
		if lists.Amends(slot) {
			lists.Amend(slot, &more)
		} else {
			lists.Changed(slot)
		}
		set.WriteBack(true)
		written += store.Usage().ChangedBytes
		store.Freeze(uint64(epoch+1), state.Sweep{}).Finish(true)
		if epoch%97 == 0 {
			set, lists, slot = reopen()
		}
	}
	_, lists, slot = reopen()
	list, _ := lists.Get(slot)
	assert.Equal(t, want, *list)
	assert.Less(t, written, int64(4*8*len(want)), "whole, each time, it would be 500 times its size")
	assert.Len(t, lists.Keys(), 1)
	lists.Delete(slot)
	assert.Zero(t, lists.Table().Len())
}

func TestTheBudgetCountsTheHotSet(t *testing.T) {
	budget := state.NewBudget(1 << 20)
	var failure error
	set, keys := open[int](t, Config{Store: newStore(t, budget), Bytes: 1 << 30, Fail: func(err error) { failure = err }})
	values := NewValues(set, "values", codecOf[[100]int64](t))
	for n := 0; failure == nil; n++ {
		require.Less(t, n, 1400)
		set.Begin(1)
		values.Edit(keys.Find(&n, NoNumber))
	}
	assert.ErrorAs(t, failure, new(*state.BudgetError))
	set.Close()
	assert.Zero(t, budget.Used())
}

func TestValuesThatGrowInPlaceLeaveAFullSetBeforeTheNextBarrier(t *testing.T) {
	const valueBytes = 10 << 10
	set, keys := open[int](t, Config{Store: newStore(t, nil), Bytes: 1 << 20})
	values := NewValues(set, "values", codecOf[[]byte](t))
	for n := range 2000 {
		set.Begin(1)
		*values.Edit(keys.Find(&n, NoNumber)) = make([]byte, valueBytes)
		require.Less(t, set.Len()*valueBytes, 4<<20)
	}
}

func TestABarrierFindsFewValuesLeftToEncode(t *testing.T) {
	const limit, batch = 1000, 10
	set, keys := open[int](t, Config{Store: newStore(t, nil), Keys: limit})
	counts := NewColumn(set, "counts", codecOf[int](t))
	for n := range 10 * limit {
		if n%batch == 0 {
			set.Begin(batch)
		}
		slot := keys.Find(new(n%700), NoNumber) // They all fit, so no eviction writes them.
		counts.Get(slot)
		counts.Changed(slot)
		require.LessOrEqual(t, len(counts.changed), limit/2+batch)
	}
}
