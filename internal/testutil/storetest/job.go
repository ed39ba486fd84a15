package storetest

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/internal/graph/plan"
	"github.com/reprise-stream/reprise/internal/state"
	"github.com/reprise-stream/reprise/internal/storage/checkpoint"
	"github.com/reprise-stream/reprise/task"
)

// Graph returns the job whose state a Model describes.
func Graph(parallelism int) *plan.Graph {
	return &plan.Graph{Vertices: []plan.Vertex{{Name: "step", Parallelism: parallelism, Steps: []plan.Step{{
		Name: "step", Kind: "model",
		Tables: []plan.Table{{Name: smallTable}, {Name: mixedTable}}, Timers: []plan.Table{{Name: timerQueue}},
	}}}}}
}

// A Job plays the tasks and the coordinator of a Graph.
type Job struct {
	Repository *checkpoint.Repository
	Replicas   []*checkpoint.Replica
	Models     []Model
	t          testing.TB
}

// Restore starts a job from a checkpoint, whose tasks had the given models, and
// requires that every task holds its share of them.
func Restore(t testing.TB, objects checkpoint.Objects, backend state.Backend, parallelism int, epoch task.Epoch, models []Model) *Job {
	t.Helper()
	j := &Job{Repository: checkpoint.NewRepository(objects, Graph(parallelism), backend), Models: Share(models, parallelism), t: t}
	t.Cleanup(j.Close)
	require.NoError(t, j.Repository.Check(epoch, nil))
	for subtask := range parallelism {
		j.Replicas = append(j.Replicas, j.Repository.Replica(0, subtask))
	}
	for subtask, replica := range j.Replicas {
		require.NoError(t, replica.Advance(epoch))
		// Require rewrites the timers, which would hide any that a snapshot forgot.
		probe := j.Repository.Replica(0, subtask)
		require.NoError(t, probe.Advance(epoch))
		j.Models[subtask].Require(t, probe.Store())
		require.NoError(t, probe.Close())
	}
	return j
}

// Share deals what some models hold to the given number of tasks.
func Share(models []Model, parallelism int) []Model {
	shares := make([]Model, parallelism)
	for i := range shares {
		shares[i] = NewModel()
	}
	for _, m := range models {
		for c, value := range m.cells {
			shares[owner(c.key, parallelism)].cells[c] = value
		}
		for timer := range m.timers {
			shares[owner(timer.key, parallelism)].timers[timer] = true
		}
	}
	return shares
}

// Change makes random changes to keys below a limit.
func (j *Job) Change(random *rand.Rand, changes, keys int) {
	for range changes {
		key := Key(random.IntN(keys))
		subtask := owner(string(key), len(j.Replicas))
		j.Models[subtask].Change(j.Replicas[subtask].Store(), random, key)
	}
}

// A Barrier is a checkpoint that has been captured.
type Barrier struct {
	Epoch     task.Epoch
	Snapshots []*checkpoint.Snapshot
	Models    []Model
}

// Capture passes a barrier through all tasks.
func (j *Job) Capture(epoch task.Epoch) Barrier {
	b := Barrier{Epoch: epoch}
	for subtask, replica := range j.Replicas {
		engine, own := fmt.Appendf(nil, "engine %d", subtask), fmt.Appendf(nil, "own %d", subtask)
		b.Snapshots = append(b.Snapshots, replica.Capture(epoch, engine, map[string][]byte{"step": own}))
		b.Models = append(b.Models, j.Models[subtask].clone())
	}
	return b
}

// Seal writes a barrier's snapshots and its manifest.
func (j *Job) Seal(b Barrier) error {
	var receipts [][]byte
	for _, snapshot := range b.Snapshots {
		if err := snapshot.Write(); err != nil {
			return err
		}
		receipts = append(receipts, snapshot.Receipt())
	}
	return j.Repository.Seal(b.Epoch, receipts)
}

// Completed tells the tasks of a completed checkpoint.
func (j *Job) Completed(epoch task.Epoch) {
	for _, replica := range j.Replicas {
		replica.Completed(epoch)
	}
}

// Checkpoint takes a checkpoint, prunes all others, and returns its models.
func (j *Job) Checkpoint(epoch task.Epoch) []Model {
	j.t.Helper()
	b := j.Capture(epoch)
	require.NoError(j.t, j.Seal(b))
	j.Completed(epoch)
	require.NoError(j.t, j.Repository.Prune([]task.Epoch{epoch}, epoch))
	return b.Models
}

// Close ends the tasks.
func (j *Job) Close() {
	for _, replica := range j.Replicas {
		assert.NoError(j.t, replica.Close())
	}
}
