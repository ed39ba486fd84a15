package state_test

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/internal/state"
)

type timer struct {
	at  int64
	key string
}

func compareTimers(a, b timer) int { return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(a.key, b.key)) }

// A trial does the same to a queue, to a sorted list, and through deltas to a set.
type trial struct {
	*testing.T
	*rand.Rand
	store  *state.Memory
	queue  state.Timers
	want   []timer
	stored map[timer]bool
	marks  uint64
	// times and keys say how many different ones there are, and step how far apart times lie.
	times, step, keys int64
}

func (r *trial) some() timer {
	n := r.Int64N(r.keys)
	return timer{(r.Int64N(r.times) - r.times/2) * r.step, string(key(int(n))) + "long"[:n%5]}
}

func (r *trial) add(count int) {
	for range count {
		added := r.some()
		r.queue.Add(added.at, []byte(added.key))
		r.want = append(r.want, added)
	}
	slices.SortFunc(r.want, compareTimers)
	r.want = slices.Compact(r.want)
}

func (r *trial) remove(count int) {
	for range count {
		removed := r.some()
		if len(r.want) > 0 && r.IntN(2) == 0 {
			removed = r.want[r.IntN(min(len(r.want), 1<<r.IntN(16)))]
		}
		r.queue.Remove(removed.at, []byte(removed.key))
		if i, found := slices.BinarySearchFunc(r.want, removed, compareTimers); found {
			r.want = slices.Delete(r.want, i, i+1)
		}
	}
}

func (r *trial) pop(count int, upTo int64) {
	for range count {
		at, key, found := r.queue.Pop(upTo)
		if len(r.want) == 0 || r.want[0].at > upTo {
			require.False(r, found)
			return
		}
		if got := (timer{at, string(key)}); got != r.want[0] {
			require.Equal(r, r.want[0], got)
		}
		r.want = r.want[1:]
	}
}

func (r *trial) checkpoint() {
	r.marks++
	delta := r.store.Freeze(r.marks, state.Sweep{})
	require.NoError(r, delta.Each(func(run state.Run, joined, _ []byte) error {
		if at, key := state.SplitTimerKey(joined); run.Op == state.Delete {
			delete(r.stored, timer{at, string(key)})
		} else {
			r.stored[timer{at, string(key)}] = true
		}
		return nil
	}))
	delta.Finish(true)
	require.Len(r, r.stored, len(r.want))
	require.False(r, slices.ContainsFunc(r.want, func(wanted timer) bool { return !r.stored[wanted] }))
}

// The sizes cross every limit between the generations, and between sorting and the heap.
func TestTimersFireInOrderAndOnceWhereverTheyAreKept(t *testing.T) {
	for seed := range uint64(24) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			r := trial{T: t, Rand: rand.New(rand.NewPCG(seed, 1)), store: tracked(t, nil), stored: map[timer]bool{}}
			r.queue, r.times, r.keys = r.store.Timers("q"), []int64{1, 3, 40, 1 << 20}[seed%4], []int64{50, 1 << 16}[seed/4%2]
			r.step = []int64{1, 1e6, math.MaxInt64 / (r.times/2 + 1)}[seed/8]
			r.queue.PrefetchOnPop(r.store.Table("t"), 3)
			for range 120 {
				switch size := 1 << r.IntN(12); r.IntN(20) {
				case 0:
					r.checkpoint()
				case 1:
					r.add(10 * size)
				case 2, 3:
					r.remove(min(size, 64))
				case 4, 5, 6, 7, 8, 9, 10:
					r.add(size)
				default:
					r.pop(size, r.some().at)
				}
				if r.IntN(2) == 0 && len(r.want) > 0 {
					at, found := r.queue.Next()
					require.True(t, found)
					require.Equal(t, r.want[0].at, at)
				}
			}
			r.pop(math.MaxInt, math.MaxInt64)
			r.checkpoint()
		})
	}
}
