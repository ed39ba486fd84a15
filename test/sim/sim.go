// Package sim runs whole jobs, through failures, on a simulated clock, network and
// disk. Workers, tasks, logs and the coordinator are the real ones, and all run on
// the caller's goroutine. A scenario fixes every choice, so a run can be repeated.
package sim

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"runtime/debug"
	"time"

	"github.com/reprise-stream/reprise/internal/storage/disk"
)

// A job that needs more than this after the last fault is stuck.
const (
	stuckAfter = 30 * time.Second
	maxEvents  = 3_000_000
)

// A Result is what one run came to.
type Result struct {
	// Violation is the first broken promise, or nil.
	Violation error
	// Digest sums up every event, message and committed row.
	Digest uint64
	Counts Counts
	// Prefetched is the most buffers that one worker has held of those read ahead.
	Prefetched int
}

// A world is all that one run consists of.
type world struct {
	Scenario
	random *rand.Rand
	trace  io.Writer
	result Result

	timeline
	network
	cluster
	viewChecker
	faults
	changes
	replies             replies
	service             service
	checkpoints, spills *disk.Sim
	job                 *job
	externalSystems     externalSystems
}

// Run plays a scenario. It writes what happens to trace, unless that is nil.
func Run(s Scenario, trace io.Writer) (result Result) {
	w := &world{
		Scenario: s, random: rand.New(rand.NewPCG(s.Seed, 1)), trace: trace, result: Result{Counts: Counts{}},
		checkpoints: disk.NewSim(s.Seed), spills: disk.NewSim(s.Seed),
	}
	defer func() {
		if recovered := recover(); recovered != nil {
			w.violate("panic: %v\n%s", recovered, debug.Stack())
		}
		result = w.result
	}()
	w.externalSystems.init()
	w.job = buildJob(w, jobName)
	w.schedulePushes()
	w.bootAll()
	w.scheduleFaults()
	w.runToEnd()
	w.releaseAll()
	if w.result.Violation == nil {
		w.result.Violation = errors.Join(w.job.check(), w.checkRestarts())
	}
	return w.result
}

func (w *world) runToEnd() {
	for !w.over() && w.next() {
		if w.now > w.faultsOverAt+stuckAfter || w.events > maxEvents {
			w.violate("the job has not finished %v after the last fault, in %d events", w.now-w.faultsOverAt, w.events)
		}
	}
}

func (w *world) over() bool { return w.finished || w.result.Violation != nil }

func (w *world) violate(format string, args ...any) {
	if w.result.Violation == nil {
		w.result.Violation = fmt.Errorf(format, args...)
		w.tracef("VIOLATION: %v", w.result.Violation)
	}
}

func (w *world) tracef(format string, args ...any) {
	if w.trace != nil {
		_, _ = fmt.Fprintf(w.trace, "%10.3fms  %s\n", w.now.Seconds()*1000, fmt.Sprintf(format, args...))
	}
}

func (w *world) count(what Count, n int) { w.result.Counts[what] += int64(n) }

func (w *world) digest(values ...uint64) { w.result.Digest = mix(w.result.Digest, mix(values...)) }

func (w *world) oneIn(n int) bool { return w.random.IntN(n) == 0 }

func (w *world) upTo(limit time.Duration) time.Duration {
	return 1 + time.Duration(w.random.Int64N(int64(max(limit, 1))))
}

// mix hashes numbers, in order.
func mix(values ...uint64) uint64 {
	h := uint64(0x9E3779B97F4A7C15)
	for _, v := range values {
		h = (h ^ v) * 0xBF58476D1CE4E5B9
		h ^= h >> 29
	}
	return h
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }
