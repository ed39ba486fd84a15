package storetest

import (
	"bytes"
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/internal/state"
)

// Backend checks the promises of state.Store.
func Backend(t *testing.T, backend state.Backend) {
	for _, test := range []struct {
		name string
		run  func(*testing.T, state.Tracked)
	}{
		{"random changes match a model", matchesModel},
		{"odd keys and values", oddEntries},
		{"a borrowed value can be put back", borrowedValues},
		{"a scan can stop, and can delete", scans},
		{"timers fire in order while more are added", timerOrder},
		{"an entry over the limit is refused by name", oversize},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(t, open(t, backend)) })
	}
	t.Run("stores share nothing", func(t *testing.T) {
		first, second := open(t, backend), open(t, backend)
		first.Table("t").Put(Key(1), []byte("first"))
		second.Table("t").Put(Key(1), []byte("second"))
		first.Table("t").Scan(func(_, _ []byte) bool { return true })
		require.NoError(t, second.Close())
		value, _ := first.Table("t").Get(Key(1))
		assert.Equal(t, "first", string(value))
		assert.Error(t, second.Err())
		_, found := open(t, backend).Table("t").Get(Key(1))
		assert.False(t, found)
	})
}

func open(t *testing.T, backend state.Backend) state.Tracked {
	store, err := backend.Open()
	require.NoError(t, err)
	store.Track(true)
	t.Cleanup(func() { assert.NoError(t, store.Close()) })
	return store
}

func matchesModel(t *testing.T, store state.Tracked) {
	random, model := rand.New(rand.NewPCG(1, 2)), NewModel()
	for _, keys := range []int{3, 100, 12_000, 100} {
		for range 3 * keys {
			model.Change(store, random, Key(random.IntN(keys)))
		}
		model.Require(t, store)
	}
	var liveBytes int64
	for c, value := range model.cells {
		liveBytes += state.EntryBytes([]byte(c.key), []byte(value))
	}
	for timer := range model.timers {
		liveBytes += state.EntryBytes([]byte(timer.key), nil) + state.TimeBytes
	}
	assert.Equal(t, liveBytes, store.Usage().LiveBytes)
}

func oddEntries(t *testing.T, store state.Tracked) {
	table := store.Table("t")
	keys := [][]byte{{}, {0}, {0, 0}, {0xFF, 0xFF}, bytes.Repeat([]byte{0xFF}, 254), bytes.Repeat([]byte{0xFF}, 255), make([]byte, 70_000)}
	for _, size := range []int{0, 255, 256, 4096, 300_000, 1 << 20, 1, 0} {
		for i, key := range keys {
			table.Put(key, bytes.Repeat([]byte{byte(i)}, size))
		}
		for i, key := range keys {
			value, found := table.Get(key)
			require.True(t, found && bytes.Equal(value, bytes.Repeat([]byte{byte(i)}, size)), "key %d with %d bytes", i, size)
		}
	}
	assert.Equal(t, len(keys), table.Len())
	assert.NoError(t, store.Err())
}

func borrowedValues(t *testing.T, store state.Tracked) {
	table, want := store.Table("t"), []byte(nil)
	for i := range 600 {
		value, _ := table.Get(Key(1))
		store.Table("other").Put(Key(i), make([]byte, 1000))
		if i%3 == 2 {
			value, want = value[1:], want[1:]
		} else {
			value, want = append(value, byte(i)), append(want, byte(i))
		}
		table.Put(Key(1), value)
	}
	value, _ := table.Get(Key(1))
	assert.Equal(t, want, value)
}

func scans(t *testing.T, store state.Tracked) {
	table, visited := store.Table("t"), 0
	for n := range 5000 {
		table.Put(Key(n), nil)
	}
	table.Scan(func(_, _ []byte) bool {
		visited++
		return visited < 10
	})
	assert.Equal(t, 10, visited)
	table.Scan(func(key, _ []byte) bool {
		table.Delete(key)
		return true
	})
	assert.Zero(t, table.Len())
}

func compareTimers(a, b timer) int { return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(a.key, b.key)) }

func popAll(queue state.Timers) (popped []timer) {
	for {
		at, key, found := queue.Pop(math.MaxInt64)
		if !found {
			return popped
		}
		popped = append(popped, timer{at, string(key)})
	}
}

func timerOrder(t *testing.T, store state.Tracked) {
	random, queue := rand.New(rand.NewPCG(3, 4)), store.Timers("q")
	var want []timer
	add := func(at int64, key []byte) {
		queue.Add(at, key)
		if i, found := slices.BinarySearchFunc(want, timer{at, string(key)}, compareTimers); !found {
			want = slices.Insert(want, i, timer{at, string(key)})
		}
	}
	for _, at := range []int64{math.MaxInt64, math.MinInt64, 0} {
		for _, key := range [][]byte{{0, 1, 0, 0, 0}, {0, 1}, {0, 1, 0}, {0, 1}} {
			add(at, key)
		}
	}
	for n := range 9000 {
		add(int64(random.IntN(2000)-1000), Key(n))
	}
	for len(want) > 0 {
		first := want[0]
		next, _ := queue.Next()
		if first.at > math.MinInt64 {
			_, _, early := queue.Pop(first.at - 1)
			require.False(t, early)
		}
		at, key, _ := queue.Pop(first.at)
		want = want[1:]
		if (timer{at, string(key)}) != first || next != at {
			require.Failf(t, "wrong timer", "want %v, got %d %x after Next gave %d", first, at, key, next)
		}
		if choice := random.IntN(8); choice < 2 {
			add(int64(random.IntN(2000)-1000), key)
		} else if choice == 2 && len(want) > 0 {
			i := random.IntN(len(want))
			queue.Remove(want[i].at, []byte(want[i].key))
			want = slices.Delete(want, i, i+1)
		}
	}
	assert.Empty(t, popAll(queue))
	assert.Zero(t, queue.Len())
}

func oversize(t *testing.T, store state.Tracked) {
	store.Table("large").Put(Key(1), make([]byte, state.MaxEntryBytes))
	assert.ErrorContains(t, store.Err(), `state "large"`)
	store.Table("large").Put(Key(2), nil)
	assert.Zero(t, store.Table("large").Len())
	_, err := store.Freeze(1, state.Sweep{}).Whole()
	assert.Error(t, err, "a failed store must not reach a checkpoint")
}
