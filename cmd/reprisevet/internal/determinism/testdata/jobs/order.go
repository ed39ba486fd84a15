package jobs

import (
	"fmt"
	"maps"
	"slices"
	"sort"
	"strings"

	"github.com/reprise-stream/reprise/cmd/reprisevet/internal/determinism/testdata/helpers"
	"github.com/reprise-stream/reprise/stream"
)

var counts stream.Stream[map[int]int]

func orderShows(m map[int]int, list *stream.ListState[int], side *stream.SideOutput[int]) {
	stream.FlatMap(counts, func(m map[int]int, emit func(int)) {
		for k := range m { // want `emits in the order of a map; range over slices.Sorted\(maps.Keys\(m\)\), or use a MapState \(order\)`
			emit(k)
		}
		send := func(n int) { emit(n) }
		for v := range maps.Values(m) { // want `emits in the order`
			send(v)
		}
		var keys []int
		for k := range m { // want `builds a slice in the order`
			keys = append(keys, k)
		}
		for _, k := range keys {
			emit(k)
		}
	})
	stream.Process(keyed, "order", func(c *ctx, _ int) error {
		for k := range m { // want `emits in the order`
			c.Emit(k)
		}
		for k := range m { // want `emits in the order`
			side.Emit(c, k)
		}
		for k := range m { // want `emits in the order`
			list.Append(c, k)
		}
		for k := range m { // want `emits in the order`
			helpers.Send(c, k)
		}
		return nil
	})
	stream.Map(counts, func(m map[int]int) []int { return slices.Collect(maps.Keys(m)) }) // want `builds a slice`
	stream.Map(counts, func(m map[int]int) []int { return helpers.Keys(m) })              // want `builds a slice in the order of a map, by way of helpers.Keys`
	stream.Map(counts, func(m map[int]int) string {
		var text strings.Builder
		for k := range m { // want `builds text`
			fmt.Fprint(&text, k)
		}
		sum := 0.0
		for _, v := range m { // want `rounds floats`
			sum += 1 / float64(v)
		}
		return fmt.Sprint(text.String(), sum)
	})
}

func orderIsLost(fields *stream.MapState[int, int]) {
	stream.Process(stream.KeyBy(counts, func(map[int]int) int { return 0 }), "sorted", func(c *ctx, m map[int]int) error {
		for _, k := range slices.Sorted(maps.Keys(m)) {
			c.Emit(k)
		}
		var keys, stale []int
		sum, inverse := 0, map[int]float64{}
		for k, v := range m {
			keys, sum = append(keys, k), sum+v
			stale = append(stale, k)
			inverse[k] += float64(v)
			fields.Put(c, k, v)
		}
		for _, k := range stale {
			delete(inverse, k)
		}
		sort.Sort(sort.IntSlice(keys))
		others := helpers.Keys(m)
		slices.Sort(others)
		c.Emit(keys[0] + others[0] + len(helpers.Keys(m)) + len(stale))
		for k := range fields.All(c) {
			c.Emit(k)
		}
		for range m {
			c.Emit(1)
		}
		return nil
	})
}
