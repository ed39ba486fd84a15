package state_test

import (
	"encoding/binary"
	"fmt"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/internal/state"
	"github.com/reprise-stream/reprise/internal/testutil/storetest"
)

func tracked(t *testing.T, budget *state.Budget) *state.Memory {
	store := state.NewMemory(budget)
	store.Track(true)
	t.Cleanup(func() { assert.NoError(t, store.Close()) })
	return store
}

func key(n int) []byte {
	return binary.BigEndian.AppendUint64(state.Group(n%state.Groups).Append(nil), uint64(n))
}

func TestMemory(t *testing.T) {
	budget := state.NewBudget(1 << 30)
	t.Run("suite", func(t *testing.T) { storetest.Backend(t, state.MemoryBackend(budget)) })
	assert.Zero(t, budget.Used())
}

// An entry takes 4 bytes more from a change until the next checkpoint, so this takes
// checkpoints as a job would.
func TestAnEntryTakesAtMostTwiceItsBytesPlus16(t *testing.T) {
	for _, valueBytes := range []int{0, 1, 8, 49, 100, 1100, 5200} {
		budget := state.NewBudget(1 << 30)
		store, value := tracked(t, budget), make([]byte, valueBytes)
		entries := 8 << 20 / (valueBytes + 40)
		for n := 1; n <= entries; n++ {
			store.Table("t").Put(key(n), value)
			if n%(entries/32) == 0 {
				store.Freeze(uint64(n), state.Sweep{}).Finish(true)
			}
			if limit := int64(n * (2*(len(key(n))+valueBytes) + 16)); n > entries/8 && budget.Used() > limit {
				require.Failf(t, "too much memory", "%d values of %d bytes take %d bytes, over %d", n, valueBytes, budget.Used(), limit)
			}
		}
	}
}

func TestPastTheBudgetTheStoreFailsAndItsFrozenStateIsWhole(t *testing.T) {
	budget := state.NewBudget(1 << 20)
	store := tracked(t, budget)
	table := store.Table("t")
	for n := range 1000 {
		table.Put(key(n), []byte("before"))
	}
	frozen := store.Freeze(1, state.Sweep{})
	for n := 0; store.Err() == nil; n++ {
		table.Put(key(n), []byte("after!"))
		store.Timers("q").Add(int64(n), key(n))
	}
	assert.ErrorAs(t, store.Err(), new(*state.BudgetError))
	assert.ErrorContains(t, store.Err(), "state.memory")
	assert.ErrorContains(t, store.Err(), "store/pebble")
	assert.LessOrEqual(t, budget.Used(), int64(1<<20))

	values := map[string]int{}
	require.NoError(t, frozen.Each(func(_ state.Run, _, value []byte) error {
		values[string(value)]++
		return nil
	}))
	assert.Equal(t, map[string]int{"before": 1000}, values)
	_, err := store.Freeze(2, state.Sweep{}).Whole()
	assert.ErrorAs(t, err, new(*state.BudgetError))
}

func TestEveryAllocationMayBeTheOneThatFails(t *testing.T) {
	for limit := int64(0); limit < 300<<10; limit += 4 << 10 {
		budget := state.NewBudget(limit)
		store := tracked(t, budget)
		table, queue := store.Table("t"), store.Timers("q")
		for n := 0; store.Err() == nil; n++ {
			table.Put(key(n), nil)
			table.Put(key(n/2), make([]byte, n%30))
			table.Delete(key(n / 3))
			queue.Add(int64(n), key(n))
			queue.Pop(int64(n / 2))
			if n%100 == 99 {
				store.Freeze(uint64(n), state.Sweep{Begin: true, Bytes: 1000}).Finish(n%300 == 99)
			}
		}
		require.ErrorAs(t, store.Err(), new(*state.BudgetError))
		require.NoError(t, store.Close())
		require.Zero(t, budget.Used())
	}
}

func TestMemoryIsReusedWhateverBecomesOfCheckpoints(t *testing.T) {
	for _, saved := range []bool{true, false} {
		t.Run(fmt.Sprint("saved ", saved), func(t *testing.T) {
			store := tracked(t, state.NewBudget(2<<20))
			for round := range 200 {
				for n := range 1000 {
					store.Table("t").Put(key(n), make([]byte, 1+round%5*100))
				}
				store.Freeze(uint64(round+1), state.Sweep{}).Finish(saved)
			}
			assert.NoError(t, store.Err())
		})
	}
}

func TestADeltaHoldsOnlyWhatChanged(t *testing.T) {
	store := tracked(t, nil)
	table := store.Table("t")
	for n := range 10_000 {
		table.Put(key(n), []byte("old"))
	}
	store.Freeze(1, state.Sweep{}).Finish(true)
	for range 5 {
		table.Put(key(1), []byte("new"))
	}
	table.Delete(key(2))
	table.Put(key(20_000), []byte("brief"))
	table.Delete(key(20_000))

	changes := map[state.Op][][]byte{}
	require.NoError(t, store.Freeze(2, state.Sweep{}).Each(func(run state.Run, key, _ []byte) error {
		changes[run.Op] = append(changes[run.Op], key)
		return nil
	}))
	assert.Equal(t, map[state.Op][][]byte{state.Put: {key(1)}, state.Delete: {key(2)}}, changes)
}

func TestTheRecordPathAllocatesNothing(t *testing.T) {
	store := tracked(t, nil)
	table, queue, k, value := store.Table("t"), store.Timers("q"), key(1), make([]byte, 100)
	assert.Zero(t, testing.AllocsPerRun(100, func() {
		table.Get(k)
		table.Put(k, value[:8])
		table.Put(k, value)
		table.Delete(k)
		queue.Add(1, k)
		queue.Pop(math.MaxInt64)
	}))
}
