package jobs

import (
	"bytes"
	"encoding/json"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/reprise-stream/reprise/cmd/reprisevet/internal/determinism/testdata/helpers"
	"github.com/reprise-stream/reprise/stream"
)

var total int

type counter struct {
	n    int
	seen map[int]bool
}

func (c *counter) next(int) int   { c.bump(); return c.n }
func (c *counter) bump()          { c.n++ }
func (c *counter) peek(int) int   { return c.n }
func (c counter) onACopy(int) int { c.n++; return c.n }

func sharedWrites(state *counter, names map[string]int, list []int, out chan int) {
	var (
		last   int
		buffer bytes.Buffer
		cache  sync.Map
		serial atomic.Int64
	)
	stream.Map(numbers, func(n int) int64 {
		last = n             // want `writes to the captured variable last; use a local variable, a ValueState, ListState or MapState, or Context.Count \(write\)`
		total += n           // want `writes to the package variable total`
		state.seen[n] = true // want `captured variable state`
		alias := state
		alias.n++                  // want `captured variable state`
		state.next(n)              // want `captured variable state`
		delete(names, "")          // want `captured variable names`
		helpers.Put(names, "")     // want `captured variable names`
		slices.Sort(list)          // want `captured variable list`
		buffer.Reset()             // want `captured variable buffer`
		cache.Store(n, n)          // want `captured variable cache`
		json.Unmarshal(nil, &last) // want `captured variable last`
		out <- n                   // want `uses a channel in the captured variable out`
		return serial.Add(1)       // want `captured variable serial`
	})
	stream.Map(numbers, state.next) // want `writes to state, the receiver of counter.next`
}

type visitor struct{ on func(int) }

func (v visitor) visit() { v.on(1) }

func sorted(list []int) []int {
	list = slices.Clone(list)
	slices.Sort(list)
	return list
}

func ownWrites(state *counter, list []int, handled *atomic.Int64) {
	stream.Map(numbers, state.peek)
	stream.Map(numbers, state.onACopy)
	stream.Map(numbers, func(n int) (sum int) {
		n++
		add := func(n int) { sum += n }
		add(n)
		visitor{on: func(n int) { sum += n }}.visit()
		copied := *state
		copied.next(n)
		helpers.Put(map[string]int{}, "")
		handled.Add(1)
		return sum + sorted(list)[0]
	})
	stream.MapInto(numbers, func(in, out *int) { *out = *in })
	stream.Fold(keyed.Running(), "fold", func(seen map[int]bool, n int) map[int]bool { seen[n] = true; return seen })
}
