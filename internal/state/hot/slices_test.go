package hot

import (
	"bytes"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSlicesAreMapsWhateverIsHot(t *testing.T) {
	type place struct {
		key   int
		start int64
	}
	eachSize(t, func(t *testing.T, random *rand.Rand, config Config) {
		var (
			set    *Set
			keys   *Keys[int]
			tables *Slices[[]int]
		)
		model, listed := map[place][]int{}, map[place]bool{}
		restore := func() {
			set, keys = open[int](t, config)
			tables = NewSlices(set, "slices", codecOf[[]int](t))
			tables.Stored = func(slot Slot, start int64) {
				p := place{start: start}
				require.NoError(t, keys.Decode(slot, &p.key, nil))
				require.False(t, listed[p], "%v was stored before", p)
				listed[p] = true
			}
		}
		restore()
		for step := range 6000 {
			set.Begin(1)
			p := place{random.IntN(100), int64(random.IntN(3 * MostSlices))}
			slot := keys.Find(&p.key, NoNumber)
			slice := tables.At(p.start)
			value, found := slice.Get(slot)
			require.Equal(t, model[p], *value)
			require.Equal(t, model[p] != nil, found)
			require.Equal(t, listed[p], slice.IsStored(slot))
			switch choice := random.IntN(200); {
			case choice < 100:
				*value, model[p] = append(*value, step), append(model[p], step)
				slice.Changed(slot)
			case choice < 150:
				slice.Delete(slot)
				delete(model, p)
				delete(listed, p)
			case choice < 153:
				set.WriteBack(true)
				require.Equal(t, len(model), tables.Table().Len())
				if choice == 150 {
					restore()
				} else {
					tables.DropBefore(p.start)
				}
			}
		}
		set.WriteBack(true)
		assert.ElementsMatch(t, slices.Collect(maps.Keys(model)), slices.Collect(maps.Keys(listed)))
		tables.DropBefore(3 * MostSlices)
		assert.Zero(t, set.heldBytes)
	})
}

func TestASliceThatIsDroppedBetweenBarriersNeverReachesTheStore(t *testing.T) {
	set, keys := open[int](t, Config{Store: newStore(t, nil)})
	tables := NewSlices(set, "slices", codecOf[int](t))
	tables.Stored = func(Slot, int64) { t.Error("a value was stored") }
	for key := range 1000 {
		slot, slice := keys.Find(&key, NoNumber), tables.At(int64(key%3))
		slice.Get(slot)
		slice.Changed(slot)
	}
	tables.Use([]int64{0, 2})
	var sorted []Slot
	for slot, among := range tables.Keys {
		var key int
		require.NoError(t, keys.Decode(slot, &key, nil))
		require.Equal(t, Among(1<<(key%3/2)), among)
		require.Equal(t, among, tables.Holding(slot))
		sorted = append(sorted, slot)
	}
	assert.Len(t, sorted, 667)
	assert.True(t, slices.IsSortedFunc(sorted, func(a, b Slot) int { return bytes.Compare(set.Stored(a), set.Stored(b)) }))
	tables.DropBefore(3)
	set.WriteBack(true)
	assert.Zero(t, tables.Table().Len())
}

func TestAllTheSlicesOfARecordStayHot(t *testing.T) {
	const overlap = 3 * mostHotSlices
	set, keys := open[int](t, Config{Store: newStore(t, nil)})
	tables := NewSlices(set, "slices", codecOf[int](t))
	tables.Overlap(overlap)
	tables.Stored = func(Slot, int64) { t.Fatal("a value was stored") }
	slot := keys.Find(new(1), NoNumber)
	for start := range int64(2 * overlap) {
		value, found := tables.At(start % overlap).Get(slot)
		require.Equal(t, start >= overlap, found)
		*value++
		tables.At(start % overlap).Changed(slot)
	}
}
