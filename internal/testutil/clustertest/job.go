// Package clustertest runs a job that is not deterministic on real worker processes, for
// tests and benchmarks that kill, drain and cut off those. The workers share no file of the
// job's: its input comes through their pipes, and its output goes to a server in the test.
package clustertest

import (
	"cmp"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/reprise-stream/reprise/stream"
)

const keys = 64

// A row is the output for one number. The rows of a key form one chain only if every
// replay has drawn what was drawn before, and in the same order.
type row struct {
	Number, Turn    int64
	Previous, Drawn uint64
}

// counters are what one process has done, replays included. The job does not read them.
type counters struct{ drawn, sunk atomic.Int64 }

func newJob(input *feed, targetAddr string, done *counters) *stream.Job {
	job, last := stream.NewJob("chains"), stream.NewValueState[row]("last")
	numbers := stream.KeyBy(stream.From(job, "numbers", input), func(n int64) int64 { return n % keys })
	rows := stream.Process(numbers, "draw", func(c *stream.Context[int64, row], n int64) error {
		done.drawn.Add(1)
		previous, _ := last.Get(c)
		next := row{Number: n, Turn: previous.Turn + 1, Previous: previous.Drawn, Drawn: c.Rand().Uint64() ^ uint64(c.Now().UnixNano())}
		last.Set(c, next)
		c.Emit(next)
		return nil
	}, last)
	// Another shuffle, so that each of the sink's tasks depends on the draws of all processes.
	rows.Rebalance().To("rows", targetSink{targetAddr, &done.sunk})
	return job
}

// checkRows reports the first thing that a run without failures could not have made.
func checkRows(rows []row, numbers int64) error {
	seen := make([]bool, numbers)
	var last [keys]row
	for _, r := range slices.SortedFunc(slices.Values(rows), func(a, b row) int { return cmp.Compare(a.Turn, b.Turn) }) {
		if r.Number < 0 || r.Number >= numbers || seen[r.Number] {
			return fmt.Errorf("number %d is repeated, or was never read", r.Number)
		}
		before := &last[r.Number%keys]
		if r.Turn != before.Turn+1 || r.Previous != before.Drawn {
			return fmt.Errorf("row %+v does not follow from %+v", r, *before)
		}
		seen[r.Number], *before = true, r
	}
	if lost := slices.Index(seen, false); lost >= 0 {
		return fmt.Errorf("number %d is lost; there are %d rows for %d numbers", lost, len(rows), numbers)
	}
	return nil
}
