package clustertest

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// eachCommit runs a test with both ways of committing.
func eachCommit(t *testing.T, test func(t *testing.T, commit string)) {
	for _, commit := range []string{"checkpoint", "immediate"} {
		t.Run(commit, func(t *testing.T) {
			t.Parallel()
			test(t, commit)
		})
	}
}

func (c *Cluster) allBut(absent ...*Worker) []*Worker {
	return slices.DeleteFunc(slices.Clone(c.Workers), func(w *Worker) bool { return slices.Contains(absent, w) })
}

func TestARollingRestartReplaysNothingAndRestartsNoOtherTask(t *testing.T) {
	eachCommit(t, func(t *testing.T, commit string) {
		// A busy machine must add no failures of its own.
		c := New(t, Options{Workers: 5, Rate: 3000, Settings: map[string]string{
			"sink.commit": commit, "checkpoint.interval": "30ms", "failure.timeout": "30s",
		}})
		c.Start()
		first := c.AwaitStable(c.Workers...)
		before := first
		for _, w := range c.Workers {
			w.Drain()
			after := Tasks(c.AwaitStable(c.allBut(w)...))
			for i, task := range Tasks(before) {
				if task.Worker != w.Name {
					require.Equalf(t, task.Incarnation, after[i].Incarnation, "draining %s restarted task %d on %s", w.Name, i, task.Worker)
				}
			}
			w.Start()
			before = c.AwaitStable(c.Workers...)
		}
		assert.Greater(t, before.Term, first.Term, "the coordinator was among them")
		numbers := c.Finish()
		assert.Empty(t, c.Recoveries())
		assert.Equal(t, numbers, c.Progress().Drawn, "each row was made once")
	})
}
