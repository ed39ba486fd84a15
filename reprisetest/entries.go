package reprisetest

import (
	"cmp"
	"slices"
	"strings"

	"github.com/reprise-stream/reprise/internal/graph/plan"
	"github.com/reprise-stream/reprise/internal/state"
	"github.com/reprise-stream/reprise/internal/state/keyed"
	"github.com/reprise-stream/reprise/task"
)

// An entry is a row of a table, or a timer.
type entry struct {
	step, table, key, value string
	timer                   bool
	at                      int64
}

// entries is all that a store holds, in an order that depends on nothing else.
type entries []entry

func dump(store state.Store, steps []plan.Step) (all entries) {
	for _, step := range steps {
		for _, table := range step.Tables {
			first := len(all)
			store.Table(table.Name).Scan(func(key, value []byte) bool {
				all = append(all, entry{step: step.Name, table: table.Name, key: string(key), value: string(value)})
				return true
			})
			slices.SortFunc(all[first:], func(a, b entry) int { return cmp.Compare(a.key, b.key) })
		}
		for _, queue := range step.Timers {
			// A queue can only be read by emptying it.
			first, timers := len(all), store.Timers(queue.Name)
			for at, key, found := timers.Pop(task.MaxTime); found; at, key, found = timers.Pop(task.MaxTime) {
				all = append(all, entry{step: step.Name, table: queue.Name, key: string(key), timer: true, at: at})
			}
			all[first:].load(store)
		}
	}
	return all
}

// load adds the entries last first, to expose any step that relies on a table's order.
func (all entries) load(store state.Store) {
	for _, e := range slices.Backward(all) {
		if e.timer {
			store.Timers(e.table).Add(e.at, []byte(e.key))
		} else {
			store.Table(e.table).Put([]byte(e.key), []byte(e.value))
		}
	}
}

// differing returns the first table in which two dumps of a store differ.
func (all entries) differing(other entries) (table string, found bool) {
	if len(other) > len(all) {
		all, other = other, all
	}
	for i, e := range all {
		if i == len(other) || e != other[i] {
			if i < len(other) && e.table != other[i].table && !slices.Contains(all, other[i]) {
				return other[i].table, true
			}
			return e.table, true
		}
	}
	return "", false
}

// withChunksJoined makes one entry of all the chunks of a key, since a replay may cut them elsewhere.
func (all entries) withChunksJoined(steps []plan.Step) (joined entries) {
	for len(all) > 0 {
		e, n := all[0], 1
		if !e.timer && slices.ContainsFunc(steps, func(step plan.Step) bool { return slices.Contains(step.Chunked, e.table) }) {
			var rows strings.Builder
			e.key = e.key[:max(0, len(e.key)-keyed.NumberBytes)]
			for n = 0; n < len(all) && all[n].table == e.table && strings.HasPrefix(all[n].key, e.key); n++ {
				rows.WriteString(all[n].value)
			}
			e.value = rows.String()
		}
		joined, all = append(joined, e), all[n:]
	}
	return joined
}

// withBundlesOpened makes an entry of each timer in a bundle, since a replay may bundle them otherwise.
func (all entries) withBundlesOpened() (opened entries) {
	var room []byte
	var timers entries
	for _, e := range all {
		queue, bundled := state.CutBundled(e.table)
		if !e.timer || !bundled {
			opened = append(opened, e)
			continue
		}
		for key := range state.Unbundle([]byte(e.key), &room) {
			timers = append(timers, entry{step: e.step, table: queue, key: string(key), timer: true, at: e.at})
		}
	}
	slices.SortFunc(timers, func(a, b entry) int {
		return cmp.Or(cmp.Compare(a.table, b.table), cmp.Compare(a.at, b.at), cmp.Compare(a.key, b.key))
	})
	return append(opened, slices.Compact(timers)...)
}
