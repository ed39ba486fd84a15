package sim

import (
	"fmt"
	"slices"

	"github.com/reprise-stream/reprise/stream"
	"github.com/reprise-stream/reprise/task"
)

// changes is how the program differs from the one that the run began with.
type changes struct {
	// code is a number that Stamp mixes into its results, and additions how many sinks are new.
	code, additions int
	// parallelism is the one that processes are started with.
	parallelism int
	// formerUntil is the last checkpoint after which an earlier program can have run without
	// a clean end, or 0.
	formerUntil task.Epoch
}

// changeCode gives new code to the processes that start from now on: to one, or to all.
func (w *world) changeCode(p *process, f Fault) {
	w.count(Count(f.Kind), 1)
	w.code++
	w.interrupted()
	if w.oneIn(3) {
		w.kill(p, false, f.Duration)
	} else {
		w.killAll(f.Duration)
	}
}

// changeJob adds a step. No process may be running.
func (w *world) changeJob() {
	w.additions++
	w.rescaled, w.job = true, buildJob(w, jobName)
	w.compile(w.parallelism)
}

// addAdditions leaves the rest of the job as it was, but for the numbers of its tasks.
func (j *job) addAdditions(to stream.Stream[item]) {
	for n := range j.w.additions {
		none := to.Filter(func(item) bool { return false })
		if (j.w.Seed+uint64(n))%2 == 0 {
			none = none.Rebalance()
		}
		none.To(fmt.Sprint("addition", n), sink[item]{j.w, itself}).CommitAtCheckpoints()
	}
}

// interrupted notes that an earlier program may have left something to replay.
func (w *world) interrupted() {
	if w.view != nil {
		w.formerUntil = max(w.formerUntil, w.view.Decided+1)
	}
}

// changing reports that a replay may have to repeat what an earlier program did.
func (w *world) changing() bool {
	return w.formerUntil != 0 && w.view.Completed <= w.formerUntil ||
		slices.ContainsFunc(w.slots, func(p *process) bool { return !p.dead && p.code != w.code })
}
