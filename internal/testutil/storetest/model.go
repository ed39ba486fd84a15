// Package storetest holds the suites that every state store and every place for
// checkpoints must pass, and a plain model to check them against.
package storetest

import (
	"encoding/binary"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/internal/state"
)

// The names that a Model uses in a store. A table and a queue may share one.
const (
	smallTable = "step/small"
	mixedTable = "step/mixed"
	timerQueue = "step/small"
)

type cell struct{ table, key string }

type timer struct {
	at  int64
	key string
}

// A Model is what a store should hold.
type Model struct {
	cells  map[cell]string
	timers map[timer]bool
}

// NewModel returns the model of an empty store.
func NewModel() Model { return Model{map[cell]string{}, map[timer]bool{}} }

func (m Model) clone() Model { return Model{maps.Clone(m.cells), maps.Clone(m.timers)} }

// Key returns the n-th of a series of keys that are spread over the key groups.
func Key(n int) []byte {
	key := binary.AppendUvarint(state.Group(n*37%state.Groups).Append(nil), uint64(n))
	if n%101 == 100 {
		key = append(key, make([]byte, 300)...)
	}
	return key
}

func owner(key string, parallelism int) int {
	return state.Group(binary.BigEndian.Uint16([]byte(key))).Owner(parallelism)
}

// Change makes one random change to a key, in the model and in the store.
func (m Model) Change(store state.Store, random *rand.Rand, key []byte) {
	name, size := smallTable, 8
	if random.IntN(2) == 0 {
		name, size = mixedTable, random.IntN(1<<random.IntN(11))
	}
	table, at := store.Table(name), int64(random.IntN(4)-2)<<(16*random.IntN(2))
	switch choice := random.IntN(10); {
	case choice < 5:
		value := make([]byte, size)
		for i := 0; i < size; i += 1 + i/4 {
			value[i] = byte(random.Uint32())
		}
		if choice < 3 {
			table.Get(key)
		}
		table.Put(key, value)
		m.cells[cell{name, string(key)}] = string(value)
	case choice < 7:
		table.Delete(key)
		delete(m.cells, cell{name, string(key)})
	case choice < 9:
		store.Timers(timerQueue).Add(at, key)
		m.timers[timer{at, string(key)}] = true
	default:
		store.Timers(timerQueue).Remove(at, key)
		delete(m.timers, timer{at, string(key)})
	}
}

// Require fails the test unless the store holds just what the model does. It takes
// out the timers to see their order, and puts them back.
func (m Model) Require(t testing.TB, store state.Store) {
	t.Helper()
	cells, count := map[cell]string{}, 0
	for _, name := range []string{smallTable, mixedTable} {
		count += store.Table(name).Len()
		store.Table(name).Scan(func(key, value []byte) bool {
			cells[cell{name, string(key)}] = string(value)
			return true
		})
	}
	require.NoError(t, store.Err())
	require.Len(t, cells, count, "Len and Scan differ")
	for c, want := range m.cells {
		got, found := store.Table(c.table).Get([]byte(c.key))
		if !found || string(got) != want || cells[c] != want {
			require.Failf(t, "wrong entry", "%q: want %x, Get gave %x (%v) and Scan %x", c, want, got, found, cells[c])
		}
	}
	require.Equal(t, len(m.cells), count, "the store has entries that it should not")

	queue := store.Timers(timerQueue)
	require.Equal(t, len(m.timers), queue.Len())
	popped := popAll(queue)
	if want := slices.SortedFunc(maps.Keys(m.timers), compareTimers); !slices.Equal(want, popped) {
		require.Equal(t, want, popped)
	}
	for _, timer := range popped {
		queue.Add(timer.at, []byte(timer.key))
	}
}
